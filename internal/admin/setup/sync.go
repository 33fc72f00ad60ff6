package setup

import (
	"fmt"
	"os/user"

	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

func (o *Options) syncEntries() draft {
	return draft{
		{key: "sync.to", to: &o.syncTo, example: `"/srv/stack"`, note: "is brought to the commit after the tap",
			flag: "sync-to", usage: "bring `DIR` to the commit after a tap"},
		{key: "sync.from", to: new(string), example: `"hosts/{host}"`, note: "the part of the repo that goes there",
			flag: "sync-from", usage: "take only `PATH` of the repo there"},
		{key: "sync.owner", to: &o.syncOwner, example: `"root:www-data"`,
			flag: "sync-owner", usage: "give the synced files to `USER[:GROUP]`"},
		{key: "sync.mode", to: new(string), example: `"0640"`,
			flag: "sync-mode", usage: "give the synced files the `MODE`, such as 0640"},
		{key: "sync.dir_mode", to: &o.syncDirMode, example: `"0755"`},
		{key: "sync.validate", to: new([]string), example: `["/usr/sbin/nginx", "-t"]`, note: "judges the new files before they go live"},
		{key: "sync.on_change", to: new([]string), example: `["/usr/bin/systemctl", "reload", "nginx"]`},
	}
}

// settleSync completes the draft of an instance that syncs.
func (s *setUp) settleSync() error {
	if s.syncTo == "" && s.syncReader != "" {
		return problem.Refuse("--sync-reader", "has no directory to open", "add --sync-to")
	} else if s.syncTo == "" {
		return nil
	}
	// With no command, going back undoes all that an apply did.
	if s.cfg.Rules.Recipe.Apply == nil && builtIn(s.cfg, "on_failure") {
		if s.onFailure = "rollback"; s.tryDraft() != nil { // a policy may forbid it
			s.onFailure = ""
		}
	}
	if !s.cfg.Rules.Recipe.HasCommand() && builtIn(s.cfg, "commands.trees") {
		if s.trees = new(false); s.tryDraft() != nil {
			s.trees = nil
		}
	}
	switch {
	case s.syncReader != "":
		return s.letRead(s.syncReader)
	case safefs.Exists(s.cfg.Rules.Sync[0].To) || !builtIn(s.cfg, "sync.owner") || !builtIn(s.cfg, "sync.dir_mode"):
		return nil
	case !s.term.Attended():
		s.term.Say("As a new directory, %s will be open only to root. If a service must read it, "+
			`set sync.owner in the config, such as "root:www-data"; --sync-reader does that.`, s.syncTo)
		return nil
	}
	for {
		const question = `Who must read %s? A user such as www-data, or "everyone" (empty for only root):`
		reader, err := s.term.Ask(s.ctx, fmt.Sprintf(question, s.syncTo))
		if err != nil {
			return err
		}
		if err = s.letRead(reader); err == nil {
			return nil
		}
		s.term.Say("%v", err)
		s.syncOwner, s.syncDirMode = "", ""
	}
}

// letRead opens the place to a user through their group. The files stay root's.
func (s *setUp) letRead(reader string) error {
	switch reader {
	case "", "root":
	case "everyone":
		s.syncDirMode = "0755"
	default:
		u, err := user.Lookup(reader)
		if err != nil {
			return problem.Refuse("--sync-reader", fmt.Sprintf("%.40q is not a user of this host", reader),
				`install its service first, or write "everyone" or "root"`)
		} else if s.syncOwner != "" {
			return problem.Refuse("--sync-reader", "and --sync-owner both set sync.owner", "leave one of them out")
		}
		s.syncOwner = "root:" + u.Gid
		if group, err := user.LookupGroupId(u.Gid); err == nil {
			s.syncOwner = "root:" + group.Name
		}
	}
	return s.tryDraft()
}
