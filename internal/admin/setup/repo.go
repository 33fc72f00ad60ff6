package setup

import (
	"bytes"
	"cmp"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"pullgate/internal/admin/prompt"
	"pullgate/internal/config"
	"pullgate/internal/gitstore"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/host"
	"pullgate/internal/problem"
	"pullgate/internal/review/tags"
	"pullgate/internal/safefs"
)

// unknownBranch holds the place of the branch until the server can be asked.
const unknownBranch = `# branch = "main"  # pullgate init puts the server's default branch here`

func (o *Options) repoEntries() draft {
	r := &o.repo
	return draft{
		{key: "repo.url", to: &r.URL, flag: "repo", usage: "follow the repo at `URL`"},
		{key: "repo.branch", to: &r.Branch, flag: "branch", usage: "follow `BRANCH`, not the repo's default branch"},
		{key: "repo.tags", to: &o.tags.Pattern, flag: "tags", usage: "follow the highest version among the tags that match `PATTERN`, such as 'v*'"},
		{key: "repo.prereleases", to: &o.tags.Prereleases, flag: "prereleases", usage: "with --tags, follow pre-releases too"},
		{key: "repo.jump", to: &r.Jump, flag: "jump", usage: "reach the repo through the SSH server at `USER@HOST:PORT`"},
		{key: "repo.allow_https", to: &r.AllowHTTPS},
		{key: "repo.deploy_key", to: &r.DeployKey},
		{key: "repo.known_hosts", to: &r.KnownHosts},
		{key: "repo.token_file", to: &r.TokenFile},
		{key: "repo.username", to: &r.Username},
		{key: "repo.ca_file", to: &r.CAFile},
		{key: "repo.paths", to: new([]string), example: `["hosts/web1/**"]`, note: "only these reach the host"},
	}
}

func (s *setUp) askURL() (err error) {
	for {
		s.repo.URL, err = s.term.Ask(s.ctx, "Repo URL, such as git@github.com:you/config.git:")
		_, wrong := remote.ParseURL(s.repo.URL)
		if err != nil || wrong == nil {
			return err
		}
		s.term.Say("%v", wrong)
	}
}

// nameFiles fills in the keys that the kind of URL calls for.
func (s *setUp) nameFiles(given *config.Instance) (err error) {
	url, err := remote.ParseURL(cmp.Or(s.repo.URL, given.Repo.URL))
	if err != nil {
		return refusal(err)
	}
	key, pin, token := besideConfig(s.dirs, s.Name)
	switch url.Scheme {
	case remote.SSH:
		if given.Repo.DeployKey == "" && given.Secrets.File {
			s.repo.DeployKey = key
		}
		if given.Repo.KnownHosts == "" {
			s.repo.KnownHosts = pin
		}
	case remote.HTTPS:
		s.repo.AllowHTTPS = !given.Repo.AllowHTTPS
		if s.HTTPSTokenFile == "" && s.invited == nil && s.term.Attended() {
			s.httpsToken, err = s.term.AskSecret(s.ctx, "Access token that can read the repo (not shown; empty for a public repo):")
		}
		if given.Repo.TokenFile == "" && given.Secrets.File && (s.HTTPSTokenFile != "" || s.httpsToken != "") {
			s.repo.TokenFile = token
		}
	}
	s.findBranch = s.repo.Branch == "" && !s.tags.On() && !given.Rules.Tags.On() && builtIn(given, "repo.branch")
	return err
}

// planRepo gets this host into the repo.
func (s *setUp) planRepo() error {
	s.url, _ = remote.ParseURL(s.cfg.Repo.URL) // the config was accepted
	if err := remote.CheckBranch(cmp.Or(s.repo.Branch, s.cfg.Repo.Branch)); err != nil {
		return refusal(err)
	}
	server := host.Remote(s.cfg)
	server.Timeout = host.ProbeTimeout

	var place secret
	switch s.url.Scheme {
	case remote.Local:
		if inPrivateTmp(s.url.Path) {
			return problem.Refuse("repo.url", s.url.Path+" lies in a temporary directory, which pullgate's units cannot see", "move the repo to /srv")
		}
	case remote.SSH:
		place = instanceSecret(s.Name, s.cfg.Repo.DeployKey, config.DeployKey)
		server.DeployKey = remote.Secret{Path: place.path}
		s.planSSH(server, place)
	case remote.HTTPS:
		place = instanceSecret(s.Name, s.cfg.Repo.TokenFile, config.HTTPSToken)
		if err := s.planHTTPSToken(place); err != nil {
			return err
		}
		if safefs.Exists(place.path) || s.httpsToken != "" {
			server.Token = remote.Secret{Path: place.path}
		}
	}
	if !place.supplied(s.ctx) { // else the first run is the first to try
		s.add("reach the repo", func() error { return s.waitFor(server, func() error { return s.probe(server) }) })
	}
	return nil
}

func inPrivateTmp(path string) bool {
	path = filepath.Clean(path) + "/"
	return strings.HasPrefix(path, "/tmp/") || strings.HasPrefix(path, "/var/tmp/")
}

func (s *setUp) planHTTPSToken(place secret) error {
	if s.HTTPSTokenFile != "" {
		data, err := readToken("--https-token-file", s.HTTPSTokenFile)
		if err != nil {
			return err
		}
		s.httpsToken = string(data)
	}
	if s.HTTPSTokenFile != "" || s.httpsToken != "" && s.invited == nil && !safefs.Exists(place.path) {
		s.add("store the access token in "+place.path, func() error { return place.store(s.ctx, []byte(s.httpsToken)) })
	}
	return nil
}

// waitFor waits for what the owner can mend at the server: the key's access, and
// a first push. It slows down, since servers ban hosts that keep failing.
func (s *setUp) waitFor(server remote.Remote, try func() error) error {
	end, said := time.Now().Add(s.Wait), ""
	url, _ := server.Parse() // the config was accepted
	for pause := time.Second; ; pause = min(2*pause, 15*time.Second) {
		err := try()
		shut := errors.Is(err, remote.ErrRefused) || errors.Is(err, remote.ErrNoRepo)
		wantsKey := shut && url.Scheme == remote.SSH
		if !wantsKey && !errors.Is(err, remote.ErrEmpty) && !errors.Is(err, remote.ErrNoBranch) && !errors.Is(err, tags.ErrNoRelease) &&
			(said == "" || !errors.Is(err, remote.ErrUnreachable)) {
			return err
		}
		if wantsKey && said == "" {
			if err := s.showKeys(server, problem.All(err)[0]); err != nil {
				return err
			}
		}
		if !time.Now().Before(end) {
			return errors.Join(err, errors.New("  then run the same command again, and it carries on"))
		}
		if cause := problem.All(err)[0].Cause; cause != said {
			said = cause
			s.term.Say("Waiting, as %s", cause)
		}
		sleep(s.ctx, min(pause, time.Until(end)))
		if s.ctx.Err() != nil {
			return prompt.ErrNoAnswer
		}
	}
}

func (s *setUp) branchUnknown() bool {
	return bytes.Contains(s.text, []byte(unknownBranch)) && builtIn(s.cfg, "repo.branch") && !s.cfg.Rules.Tags.On()
}

// probe also settles the branch, if the config leaves that to the server.
func (s *setUp) probe(server remote.Remote) (err error) {
	if s.branchUnknown() {
		server.Branch = s.repo.Branch
	}
	if server.Branch == "" {
		server.Branch, err = gitstore.DefaultBranch(s.ctx, server)
	}
	if err != nil {
		return err
	}
	if err := host.ProbeRepo(s.ctx, s.cfg, server); err != nil || !s.branchUnknown() {
		return err
	}
	// Read afresh, as the owner may have edited it during the wait.
	text, err := safefs.ReadFile(s.cfg.Path, config.MaxSize)
	if err != nil {
		return err
	}
	text = bytes.Replace(text, []byte(unknownBranch), []byte("branch = "+literal(server.Branch)), 1)
	if err := s.try(text); err != nil {
		return err
	}
	s.term.Say("  following the branch %s", server.Branch)
	return rewrite(s.cfg.Path, text)
}
