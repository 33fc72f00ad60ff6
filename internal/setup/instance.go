package setup

import (
	"cmp"
	"slices"

	"pullgate/internal/config"
	"pullgate/internal/gate"
	"pullgate/internal/gitstore"
	"pullgate/internal/safefs"
)

// planConfig reads the instance's config, or makes one from the answers. It is
// written early, so that a second run need not ask them again.
func (s *setUp) planConfig() (err error) {
	path := s.dirs.ConfigOf(s.Name)
	apply, err := splitCommand(s.Apply)
	if err != nil {
		return err
	}
	if exists(path) {
		return s.keepConfig(path, apply)
	}

	file := instanceFile{profile: s.Profile, url: s.Repo, branch: s.Branch, apply: apply, syncTo: s.SyncTo, diff: s.Diff, noTelegram: s.NoTelegram}
	// What a managed policy settles is neither asked nor written.
	given, err := s.policy.TryInstance(s.dirs, s.Name, instanceFile{profile: s.Profile}.text())
	if given == nil {
		return err
	}
	needURL := file.url == "" && given.Repo.URL == ""
	needAction := apply == nil && file.syncTo == "" && given.Rules.Recipe.Apply == nil && given.Rules.Sync.To == ""
	if needURL {
		s.lack("--repo")
	}
	if needAction {
		s.lack("--apply or --sync-to")
	}
	if err := s.unanswered(); err != nil {
		return err
	}

	if needURL {
		if file.url, err = s.askURL(); err != nil {
			return err
		}
	}
	if err := s.nameFiles(&file, given); err != nil {
		return err
	}
	if needAction {
		if err := s.askAction(&file); err != nil {
			return err
		}
	}
	if err := s.try(file); err != nil {
		return err
	}
	if err := s.offerPatch(file); err != nil {
		return err
	}
	s.add("write "+path, func() error { return create(path, s.text, 0o644, safefs.Self()) })
	return nil
}

func (s *setUp) keepConfig(path string, apply []string) (err error) {
	if s.cfg, err = s.policy.Instance(s.dirs, s.Name); err != nil {
		return err
	}
	if s.text, err = safefs.ReadFile(path, config.MaxSize); err != nil {
		return err
	}
	rules := s.cfg.Rules
	s.noteKept(path, "--repo", s.Repo, s.cfg.Repo.URL)
	s.noteKept(path, "--apply", quoteList(apply), quoteList(rules.Recipe.Apply))
	s.noteKept(path, "--sync-to", s.SyncTo, rules.Sync.To)
	s.noteKept(path, "--diff", s.Diff, string(rules.Show))
	s.noteKept(path, "--profile", s.Profile, s.cfg.Profile)
	if !s.branchUnknown() {
		s.noteKept(path, "--branch", s.Branch, s.cfg.Repo.Branch)
	}
	if s.NoTelegram && rules.Chat {
		return refuse("--no-telegram", "goes against "+path+", which stays as it is", "add to that file: [listener] enabled = false")
	}
	return nil
}

// try takes a config for the one to write, if it is accepted.
func (s *setUp) try(file instanceFile) error {
	cfg, err := s.policy.TryInstance(s.dirs, s.Name, file.text())
	if err == nil {
		s.cfg, s.text = cfg, file.text()
	}
	return err
}

func (s *setUp) askURL() (string, error) {
	for {
		url, err := s.term.ask(s.ctx, "Repo URL, such as git@github.com:you/config.git:")
		if err != nil {
			return "", err
		}
		if _, err = gitstore.ParseURL(url); err == nil {
			return url, nil
		}
		s.term.say("%v", err)
	}
}

// nameFiles fills in the keys that the kind of URL calls for.
func (s *setUp) nameFiles(file *instanceFile, given *config.Instance) error {
	url, err := gitstore.ParseURL(cmp.Or(file.url, given.Repo.URL))
	if err != nil {
		return asRefusal(err)
	}
	key, pin, token := besideConfig(s.dirs, s.Name)
	files := s.policy.Sources().File
	switch url.Scheme {
	case gitstore.SSH:
		if given.Repo.DeployKey == "" && files {
			file.deployKey = key
		}
		if given.Repo.KnownHosts == "" {
			file.knownHosts = pin
		}
	case gitstore.HTTPS:
		file.https = !given.Repo.AllowHTTPS
		if s.HTTPSTokenFile == "" && s.term.attended() {
			if s.httpsToken, err = s.term.askSecret(s.ctx, "Access token that can read the repo (not shown; empty for a public repo):"); err != nil {
				return err
			}
		}
		if given.Repo.TokenFile == "" && files && (s.HTTPSTokenFile != "" || s.httpsToken != "") {
			file.tokenFile = token
		}
	}
	file.findBranch = file.branch == "" && builtIn(given, "repo.branch")
	return nil
}

// builtIn reports a key that neither the file nor a policy has set.
func builtIn(cfg *config.Instance, key string) bool {
	return slices.ContainsFunc(cfg.Settings(), func(s config.Setting) bool { return s.Key == key && s.Origin == config.FromBuiltIn })
}

func (s *setUp) askAction(file *instanceFile) (err error) {
	s.term.say("After a tap, pullgate can bring a directory to the commit, run a command, or both.")
	for {
		if file.syncTo, err = s.term.ask(s.ctx, "Directory, such as /srv/"+string(s.Name)+" (empty for none):"); err != nil {
			return err
		}
		line, err := s.term.ask(s.ctx, "Command to run as root in the commit's tree, such as /usr/local/sbin/deploy (empty for none):")
		if err != nil {
			return err
		}
		if file.apply, err = splitCommand(line); err == nil {
			err = s.try(*file)
		}
		if err == nil || !about(err, "--apply", "commands.apply", "sync.to") {
			return err
		}
		s.term.say("%v", err)
	}
}

func (s *setUp) offerPatch(file instanceFile) error {
	if !s.term.attended() || !s.cfg.Rules.Chat || !builtIn(s.cfg, "diff.show") {
		return nil
	}
	file.diff = string(gate.ShowPatch)
	if _, forbidden := s.policy.TryInstance(s.dirs, s.Name, file.text()); forbidden != nil {
		return nil
	}
	yes, err := s.term.confirm(s.ctx, "Show the full diff in each question? Telegram then sees file contents.")
	if !yes {
		return err
	}
	return s.try(file)
}
