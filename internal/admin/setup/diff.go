package setup

func (o *Options) diffEntries() draft {
	return draft{
		{key: "diff.show", to: &o.diff, example: `"patch"`, note: `with "patch", Telegram sees file contents`,
			flag: "diff", usage: "show `WHAT` in a question: names, stat or patch; with patch, Telegram sees file contents"},
		{key: "diff.hide", to: new([]string), example: `["secrets", "*.env"]`, note: "but never those of these"},
	}
}

func (s *setUp) offerPatch() error {
	if !s.term.Attended() || !s.cfg.Rules.Chat || !builtIn(s.cfg, "diff.show") {
		return nil
	}
	s.diff = "patch"
	if _, forbidden := s.parse(s.instanceFile.text()); forbidden != nil {
		return nil
	}
	yes, err := s.term.Confirm(s.ctx, "Show the full diff in each question? Telegram then sees file contents.")
	if !yes {
		return err
	}
	return s.tryDraft()
}
