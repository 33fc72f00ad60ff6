package main

import (
	"errors"
	"flag"
	"fmt"
	"strings"
	"time"

	"pullgate/internal/config"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/status"
	"pullgate/internal/plain"
	"pullgate/internal/repo"
)

const maxWait = 7 * 24 * time.Hour

func waitCommand() subcommand {
	return subcommand{name: "wait", args: "NAME SHA", what: "wait until a commit is live",
		help: `The exit status is 0 once that commit, or a later one that contains it, is live
or changes nothing here. It is 1 if it failed, was refused or skipped, or time
is up. On a lead, live means on the whole fleet. If the commit has not been
fetched yet, it starts a run.`,
		bind: func(flags *flag.FlagSet) action {
			timeout := 10 * time.Minute
			const usage = "give up after `TIME`, of at most 7d; 0 looks once (default 10m)"
			flags.Func("timeout", usage, func(s string) (err error) {
				if timeout, err = config.ParseDuration(s); err != nil || timeout < 0 || timeout > maxWait {
					return errors.New("give a time from 0 to 7d, such as 90s or 10m")
				}
				return nil
			})
			dirs := dirFlags(flags)
			return func(c *console, args []string) error {
				prefix, err := repo.ParsePrefix(args[1], repo.SafeDigits)
				if err != nil {
					return usageError(err.Error())
				}
				w := &waiter{console: c, prefix: prefix, deadline: time.Now().Add(timeout)}
				return w.wait(*dirs, args[0])
			}
		}}
}

type waiter struct {
	*console
	prefix       repo.Prefix
	deadline     time.Time
	nudged, done bool
}

// wait opens the instance afresh for each look, so as to see what was fetched since.
func (w *waiter) wait(dirs config.Dirs, name string) error {
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		if err := w.withInstance(dirs, name, w.look); err != nil || w.done {
			return err
		}
		select {
		case <-w.ctx.Done():
			return errors.New("the wait was interrupted")
		case <-time.After(min(pause, time.Until(w.deadline))):
		}
	}
}

func (w *waiter) look(in opened) error {
	last := !time.Now().Before(w.deadline)
	live, err := drive.Liveness(in.World, w.prefix)
	switch says := plain.Clean(live.Says); {
	case errors.Is(err, repo.ErrDamaged) && !last: // a run may be repacking the store, or will repair it
		return nil
	case err != nil:
		return err
	case live.Fate == status.Live:
		w.done = true
		w.printf("%s\n", says)
	case live.Fate == status.Lost:
		return fmt.Errorf("%s\n  fix: see what happened: pullgate history %s", says, in.Name)
	case last:
		s, err := drive.ReadStatus(in.World, drive.WithoutDrift)
		why := strings.TrimSpace(says + " " + s.WaitingFor)
		return errors.Join(fmt.Errorf("time is up, and %s is not live. %s", w.prefix, why), err)
	case live.Fate == status.Unknown && !w.nudged:
		w.nudged = true
		if err := in.Store.Nudge(); err != nil {
			w.log.Warn("no run could be started, so this waits for the timer: " + err.Error())
		}
	}
	return nil
}
