package setup

import (
	"encoding/json"
	"strings"

	"pullgate/internal/problem"
)

func (o *Options) commandEntries() draft {
	return draft{
		{key: "commands.check", to: new([]string), example: `["/usr/local/bin/check"]`, note: "before the question, unprivileged"},
		{key: "commands.apply", to: &o.apply, flag: "apply", example: `["/usr/local/sbin/apply"]`, note: "after the tap, as root, in the commit's tree"},
		{key: "commands.health", to: new([]string), example: `["/usr/local/sbin/health"]`, note: "tells whether the apply worked"},
		{key: "commands.trees", to: &o.trees, note: "take this out if you add a command that reads the commit's tree"},
	}
}

func (s *setUp) askAction() (err error) {
	s.term.Say("After a tap, pullgate can bring a directory to the commit, run a command, or both.")
	for {
		s.syncTo, err = s.term.Ask(s.ctx, "Directory, such as /srv/"+string(s.Name)+" (empty for none):")
		if err != nil {
			return err
		}
		line, err := s.term.Ask(s.ctx, "Command to run as root in the commit's tree, such as /usr/local/sbin/deploy (empty for none):")
		if err != nil {
			return err
		}
		s.apply, err = splitCommand(line)
		if err == nil {
			err = s.tryDraft()
		}
		if err == nil || refusal(err, "--apply", "commands.apply", "sync.to") != nil {
			return err
		}
		s.term.Say("%v", err)
	}
}

// splitCommand reads --apply: plain words, or a list as in the config.
func splitCommand(line string) (argv []string, err error) {
	const fix = `no shell reads it: name a script, or write a list such as ["/bin/sh", "-c", "make && make install"]`
	switch line = strings.TrimSpace(line); {
	case line == "":
		return nil, nil
	case line[0] == '[':
		if json.Unmarshal([]byte(line), &argv) != nil {
			return nil, problem.Refuse("--apply", "is not a list of strings in double quotes", fix)
		}
		return argv, nil
	case strings.ContainsAny(line, "\"'`$&|;<>*\\"):
		return nil, problem.Refuse("--apply", "has quotes or other shell syntax", fix)
	}
	return strings.Fields(line), nil
}
