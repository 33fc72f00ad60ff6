// Package setup puts an instance on a host, and takes it off again.
//
// Init keeps no record of its own. Each step looks at the host and does what is
// missing, so it can be cut off anywhere and run again, and it replaces nothing
// that the owner wrote.
package setup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"pullgate/internal/admin/prompt"
	"pullgate/internal/config"
	"pullgate/internal/config/managed"
	"pullgate/internal/fleet/board"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/status"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/host"
	"pullgate/internal/host/service"
	"pullgate/internal/instance"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
	"pullgate/systemd"
)

// setUp is one run of Init. It first plans, which changes nothing, so that a
// wrong or missing answer is refused before the first step.
type setUp struct {
	*Options
	ctx    context.Context
	term   *prompt.Terminal
	dirs   config.Dirs
	policy *config.Policy

	text []byte // of the instance's config
	cfg  *config.Instance

	url        remote.URL
	httpsToken string
	findBranch bool // the server is to name it
	firstPin   *pin // that is missing, of the host that is dialled first

	invited  *invitation // of --join
	coming   []string    // the secrets that it brings
	inviting bool        // the keys to add are those that a lead hands out

	board *board.Board // if this process can log in there
	shown []string     // the keys that were printed

	steps   []step
	lacking []string // flags that stand for a question which nobody is there to answer
}

type step struct {
	what string
	do   func() error
}

// Init does what is missing for an instance to ask its first question.
func Init(ctx context.Context, term *prompt.Terminal, o *Options) error {
	s := &setUp{Options: o, ctx: ctx, term: term, dirs: config.DefaultDirs()}
	if err := needHost("init"); err != nil && !o.DryRun {
		return err
	}
	if err := s.plan(); err != nil {
		return err
	}
	s.add("enable the units, and fetch", s.start)
	for _, step := range s.steps {
		if o.DryRun {
			term.Say("would %s", step.what)
			continue
		}
		term.Say("* %s", step.what)
		if err := step.do(); ctx.Err() != nil {
			return prompt.ErrNoAnswer
		} else if err != nil {
			if errors.Is(err, remote.ErrNoRepo) {
				term.Say("If the address is wrong, correct it in %s, which now wins over the flags.", s.dirs.ConfigOf(o.Name))
			}
			return err
		}
	}
	if !o.DryRun {
		return s.report()
	}
	if path := s.dirs.ConfigOf(o.Name); !safefs.Exists(path) {
		term.Say("\n%s would be:\n\n%s", path, s.text)
	}
	return nil
}

func (s *setUp) plan() error {
	policy, err := managed.Load(s.dirs)
	if err != nil {
		return err
	}
	s.policy = policy.Content()
	return inOrder(
		s.planProgram,
		s.planInvitation,
		s.planConfig,
		s.planInvitedFiles,
		s.planFleetKeys,
		s.planRepo,
		s.planBoard,
		s.planDirectories,
		s.planEvery,
		s.planTelegram,
		s.planApprovers,
		s.unanswered,
		s.confirmHostKey, // last, as it alone uses the network
	)
}

// inOrder stops at the first error.
func inOrder(parts ...func() error) error {
	for _, part := range parts {
		if err := part(); err != nil {
			return err
		}
	}
	return nil
}

func (s *setUp) planDirectories() error {
	s.add("make the state and spool directories", func() error { return host.Prepare(s.dirs, s.cfg) })
	return nil
}

func (s *setUp) add(what string, do func() error) { s.steps = append(s.steps, step{what, do}) }

// lack notes a question that is going to be asked.
func (s *setUp) lack(flag string) {
	if !s.term.Attended() {
		s.lacking = append(s.lacking, flag)
	}
}

func (s *setUp) unanswered() error {
	if len(s.lacking) == 0 {
		return nil
	}
	fix := "add that, or run init at a terminal"
	if slices.Contains(s.lacking, "--owner-id") {
		fix += "; or do without a bot: --no-telegram"
	}
	return problem.Refuse("init", "has no terminal to ask at, and lacks "+strings.Join(s.lacking, ", "), fix)
}

// start runs the first fetch ahead of the timers, which could take its lock.
func (s *setUp) start() error {
	triggers := systemd.Triggers(string(s.Name))
	units, restart := triggers, "try-restart" // since the program or the units may be new
	if s.cfg.Rules.Chat {
		units, restart = append(units, systemd.Listener), "restart"
	}
	if err := service.Control(s.ctx, "enable", units...); err != nil {
		return err
	}
	if err := service.Control(s.ctx, restart, systemd.Listener); err != nil {
		return err
	}
	failed := service.Control(s.ctx, "start", systemd.Run(string(s.Name)))
	if failed != nil {
		cause := "it failed"
		if status, err := readStatus(s.ctx, s.dirs, s.Name); err != nil {
			cause = err.Error()
		} else if status.Fault != nil {
			cause = status.Fault.Cause
		}
		failed = problem.New("the first run", cause,
			fmt.Sprintf("the timer tries it again; see: pullgate doctor %s, and: journalctl -u pullgate-run@%[1]s", s.Name))
	}
	return errors.Join(failed, service.Control(context.WithoutCancel(s.ctx), "start", triggers...))
}

func readStatus(ctx context.Context, dirs config.Dirs, name instance.Name) (status.Status, error) {
	h := host.Open(ctx, dirs, name)
	defer h.Close()
	return drive.ReadStatus(h.World(), drive.WithoutDrift)
}

// delivered gives the listener some time to empty an instance's outbox.
func delivered(ctx context.Context, dirs config.Dirs, name instance.Name, wait time.Duration) bool {
	h := host.Open(ctx, dirs, name)
	defer h.Close()
	for end := time.Now().Add(wait); ; sleep(ctx, 100*time.Millisecond) {
		outbox, err := h.World().Spool.Outbox()
		if empty := err == nil && len(outbox) == 0; empty || ctx.Err() != nil || time.Now().After(end) {
			return empty
		}
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// report claims no more than has happened.
func (s *setUp) report() error {
	if s.cfg.Rules.Chat && !delivered(s.ctx, s.dirs, s.Name, 30*time.Second) {
		return problem.New(string(s.Name), "is set up, but its first message has not reached the chat",
			fmt.Sprintf("pullgate doctor %s", s.Name))
	}
	status, err := readStatus(s.ctx, s.dirs, s.Name)
	if err != nil {
		return err
	}
	s.term.Say("\n%s is set up. Its config is %s.", s.Name, s.cfg.Path)
	if status.Question != nil && s.cfg.Rules.Chat {
		s.term.Say("The question is in your chat.")
	}
	s.term.Say("%s", status.WaitingFor)
	if s.invited != nil {
		s.term.Say("It has joined the fleet %s as %s. Delete %s, which holds private keys.", s.invited.Fleet,
			s.invited.Host, s.Fleet.Join)
	} else if s.cfg.Rules.Fleet.Role != "" {
		s.sayNextInFleet()
	}
	return nil
}
