package setup

import (
	"bytes"
	"slices"

	"pullgate/internal/config"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

// planConfig reads the instance's config, or makes one from the answers. It is
// written early, so that a second run need not ask them again.
func (s *setUp) planConfig() (err error) {
	path := s.dirs.ConfigOf(s.Name)
	s.apply, err = splitCommand(s.Apply)
	if err != nil {
		return err
	} else if safefs.Exists(path) {
		return s.keepConfig(path)
	}
	if s.NoTelegram {
		s.chatEnabled = new(false)
	}

	// What a managed policy settles is neither asked nor written.
	given, err := s.parse(s.instanceFile[:1].text())
	if given == nil {
		return err
	}
	s.refuseIncomplete = builtIn(given, "limits.refuse_incomplete")
	var questions []func() error
	if s.repo.URL == "" && given.Repo.URL == "" {
		s.lack("--repo")
		questions = append(questions, s.askURL)
	}
	questions = append(questions, func() error { return s.nameFiles(given) }, func() error { return s.nameFleetFiles(given) })
	if s.apply == nil && s.syncTo == "" && given.Rules.Recipe.Apply == nil && given.Rules.Sync == nil && !s.leads(given) {
		s.lack("--apply or --sync-to")
		questions = append(questions, s.askAction)
	}
	s.add("write "+path, func() error { return create(path, s.text, 0o644, safefs.Self()) })
	return inOrder(slices.Concat([]func() error{s.unanswered}, questions, []func() error{s.tryDraft, s.settleSync, s.offerPatch})...)
}

func (s *setUp) parse(text []byte) (*config.Instance, error) {
	dropIns, err := config.ReadDropIns(s.dirs.ConfigOf(s.Name))
	if err != nil {
		return nil, err
	}
	cfg, err := config.ParseInstance(s.Name, s.dirs.ConfigOf(s.Name), text, s.policy,
		append(dropIns, s.invitedDropIn()...)...)
	return cfg, besidesTrustFile(err)
}

// try takes a text for the instance's config, if it is accepted.
func (s *setUp) try(text []byte) error {
	cfg, err := s.parse(text)
	if err == nil {
		s.cfg, s.text = cfg, text
	}
	return err
}

func (s *setUp) tryDraft() error {
	text := s.instanceFile.text()
	if s.findBranch {
		text = bytes.Replace(text, []byte("\n\n[commands]"), []byte("\n"+unknownBranch+"\n\n[commands]"), 1)
	}
	return s.try(text)
}

func (s *setUp) keepConfig(path string) error {
	text, err := safefs.ReadFile(path, config.MaxSize)
	if err == nil {
		err = s.try(text)
	}
	if err != nil {
		return refusal(err)
	}
	s.noteKept(path, slices.DeleteFunc(slices.Clone(s.instanceFile), func(e entry) bool { return e.key == "repo.branch" && s.branchUnknown() }), s.cfg.Settings())
	if s.NoTelegram && s.cfg.Rules.Chat {
		return problem.Refuse("--no-telegram", "goes against "+path+", which stays as it is", "add to that file: [listener] enabled = false")
	}
	return nil
}
