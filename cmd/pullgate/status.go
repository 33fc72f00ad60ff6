package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"strings"
	"time"

	"pullgate/internal/config"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/fault"
	"pullgate/internal/gate/status"
	"pullgate/internal/message"
	"pullgate/internal/plain"
)

func statusCommand() subcommand {
	return subcommand{name: "status", args: "[NAME]", what: "say what an instance waits for",
		help: `Without NAME it lists every instance. It never waits for the lock.`,
		bind: func(flags *flag.FlagSet) action {
			s := statusFlags{dirs: dirFlags(flags)}
			flags.BoolVar(&s.json, "json", false, "print one JSON object; without NAME, an array")
			flags.BoolVar(&s.metrics, "metrics", false, "print the Prometheus text format")
			flags.BoolVar(&s.pause, "pause", false, "first do as the command pause does")
			flags.BoolVar(&s.resume, "resume", false, "first do as the command resume does")
			flags.BoolVar(&s.askAgain, "ask-again", false, "first do as the command ask-again does")
			return s.run
		}}
}

type statusFlags struct {
	dirs                                   *config.Dirs
	json, metrics, pause, resume, askAgain bool
}

func (f *statusFlags) run(c *console, names []string) error {
	one := len(names) == 1
	switch {
	case f.json && f.metrics:
		return usageError("status: give --json or --metrics, not both")
	case f.pause && f.resume:
		return usageError("status: give --pause or --resume, not both")
	case !one && (f.pause || f.resume || f.askAgain):
		return usageError("status: --pause, --resume and --ask-again need a NAME")
	case !one:
		all, err := config.Instances(*f.dirs)
		if err != nil {
			return err
		}
		for _, name := range all {
			names = append(names, string(name))
		}
	}

	// One instance that cannot be read hides no other.
	all, failed := []status.Status{}, error(nil)
	for _, name := range names {
		err := c.withInstance(*f.dirs, name, func(in opened) error {
			if err := f.change(in); err != nil {
				return err
			}
			s, err := drive.ReadStatus(in.World, drive.WithDrift)
			if err != nil {
				all = append(all, drive.Unreadable(in.World, err))
				return err
			}
			all = append(all, s)
			if f.metrics || f.pause || f.resume {
				return nil // the job is done, and the output tells of the config
			}
			return s.Refusal
		})
		failed = errors.Join(failed, err)
	}

	switch {
	case f.metrics && len(all) == len(names):
		// A failure here would keep a collector's old file, which says that all is well.
		c.printf("%s", metrics(all))
		if failed != nil {
			c.log.Error(plain.Clean(failed.Error()))
		}
		return nil
	case one && len(all) == 0:
	case f.json && one:
		return errors.Join(failed, json.NewEncoder(c.stdout).Encode(all[0]))
	case f.json:
		return errors.Join(failed, json.NewEncoder(c.stdout).Encode(all))
	case len(names) == 0:
		c.printf("There is no instance in %s. Make one with: pullgate init NAME\n", f.dirs.Config)
	default:
		for i, s := range all {
			c.printf("%s%s", strings.Repeat("\n", min(i, 1)), describe(s, time.Now()))
		}
	}
	return failed
}

func (f *statusFlags) change(in opened) (err error) {
	if f.pause {
		err = drive.PauseNow(in.World, atTerminal())
	} else if f.resume {
		err = drive.Resume(in.World, caller())
	}
	if err == nil && f.askAgain {
		err = drive.AskAgain(in.World, atTerminal())
	}
	return err
}

func readable(s status.Status) bool { return s.Fault == nil || s.Fault.Kind != fault.State }

// localTime names the zone, since the sentence above the rows may be in the schedule's.
func localTime(t time.Time) string { return t.Local().Format(time.DateTime + " MST") }

// describe is one instance for a person. It leaves out the rows that say nothing.
func describe(s status.Status, now time.Time) string {
	var out strings.Builder
	row := func(label, format string, args ...any) {
		fmt.Fprintf(&out, "  %-12s %s\n", label, strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "\n"+strings.Repeat(" ", 15)))
	}
	at := func(t time.Time) string {
		return fmt.Sprintf("%s (%s)", localTime(t), message.Relative(t, now))
	}
	fmt.Fprintf(&out, "%s: %s\n", s.Instance, s.WaitingFor)
	if s.Mode != nil {
		row("mode", "%s", *s.Mode)
	}
	if s.Paused {
		row("paused", "yes")
	}
	if !readable(s) {
		return out.String() // the cause is the command's error
	}
	if s.Applied != nil {
		row("applied", "%s", s.Subjects.Name(*s.Applied))
	} else {
		row("applied", "nothing yet")
	}
	if s.Tip != nil {
		row("newest", "%s", s.Subjects.Name(*s.Tip))
	}
	if s.Tags != nil {
		for _, passed := range s.Tags.Passed {
			row("passed over", "%s %s", passed.Tag, message.Mark(passed.Why))
		}
		for _, ignored := range s.Tags.Ignored {
			row("ignored", "%s %s", ignored.Tag, ignored.Why.Words())
		}
		if more := s.Tags.IgnoredCount - len(s.Tags.Ignored); more > 0 {
			row("ignored", "and %d more", more)
		}
	}
	if s.Held != nil {
		row("held", "%s: the last apply failed", s.Subjects.Name(*s.Held))
	}
	if s.InProgress != nil {
		row("in progress", "%s of %s", s.InProgress.Phase, s.Subjects.Name(s.InProgress.SHA))
	}
	if s.Question != nil {
		row("question", "%s, open until %s", s.Subjects.Name(s.Question.SHA), at(s.Question.Expires))
	}
	if w := s.Scheduled; w != nil {
		row("approved", "%s, for %s", s.Subjects.Name(w.SHA), at(w.From))
	}
	if f := s.Freeze; f != nil {
		row("frozen", "by %s until %s", f.By, strings.TrimSpace(at(f.Until)+"\n"+f.Reason))
	}
	if s.Opens != nil && (s.Freeze == nil || !s.Opens.Equal(s.Freeze.Until)) {
		row("hours", "closed until %s", at(*s.Opens))
	}
	if s.KeepBy != nil {
		row("keep by", "%s", at(*s.KeepBy))
	}
	if s.LastFetch != nil {
		row("last fetch", "%s", at(*s.LastFetch))
	}
	if s.Fault != nil {
		row("fault", "since %s:\n%s", at(s.Fault.Since), s.Fault.Cause)
	}
	if s.ConfigError != nil {
		row("config", "refused: %s", *s.ConfigError)
	}
	if s.OutboxSince != nil {
		row("outbox", "%d waiting, the oldest since %s", s.Outbox, at(*s.OutboxSince))
	}
	if s.Fleet != nil {
		row("fleet", "%s", describeFleet(s.Fleet, now))
	}
	if s.Policy != nil {
		row("policy", "sha256:%s", s.Policy)
	}
	if s.DriftCount > 0 {
		row("drift", "%d changed on the host; see: pullgate diff %s", s.DriftCount, s.Instance)
		for _, label := range s.Drifted.Labels() {
			row("", "%s", plain.Clean(label))
		}
	}
	if s.DriftUnchecked != nil {
		row("drift", "unchecked: %s", *s.DriftUnchecked)
	}
	return out.String()
}

func printStatus(c *console, in opened) error {
	s, err := drive.ReadStatus(in.World, drive.WithoutDrift)
	if err == nil {
		c.printf("%s", describe(s, time.Now()))
	}
	return err
}
