package gate

import (
	"errors"
	"log/slog"
	"strings"
	"time"

	"pullgate/internal/message"
	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
)

// applyWait outlasts any run that systemd lets live.
const applyWait = day

// Apply is "pullgate apply": take the taps, then do at most one apply, or go on
// with one that has a step due.
func Apply(w World) error {
	p, before := &process{World: w}, uint64(0)
	err := p.locked(applyWait, func(p *process) error {
		before = p.st.Serial
		unread := p.takeTaps()
		if unsaved(unread) {
			return unread
		}
		// An inbox that cannot be read must not cancel a deadline.
		p.st.revertIfOverdue(p.now())
		p.followHours(p.now())
		if unread == nil { // or a Cancel may lie there
			p.takeDue(p.now())
		}
		if err := p.commit(); err != nil {
			return err
		}
		var err error
		switch {
		case p.st.InProgress != nil:
			err = p.resume()
		case p.refusal != nil:
			err = p.refusal
		case p.st.Approved.awaitsRepair():
		case p.st.Approved != nil:
			err = p.begin()
		case p.soakDue():
			err = p.soak()
		}
		return errors.Join(unread, err, p.Runner.Clear())
	})
	if errors.Is(err, ErrBusy) && w.Clock.Stopping() {
		return nil
	}
	if p.st != nil && p.st.inFleet() && p.st.Serial != before { // only run talks to the board
		err = errors.Join(err, w.Store.Nudge())
	}
	return err
}

// ApplyAndWait is Apply for the unit: it stays through a keep-or-revert window,
// without the lock, so that the revert starts on time.
func ApplyAndWait(w World) error {
	logged := ""
	for {
		err := Apply(w)
		if !awaitWindow(w) {
			return err
		}
		if err != nil && err.Error() != logged { // on a full disk, it tries twice a second
			logged = err.Error()
			w.Log(slog.LevelError, plain.Clean(logged))
		}
	}
}

// begin starts the approved apply. All that can fail without touching the host
// comes before the write that says the apply is in progress.
func (p *process) begin() error {
	st, a := p.st, p.st.Approved
	var j *job
	var err error
	if p.idle() == "" {
		j, err = p.prepareApproved(a)
		if err == nil {
			p.paused, err = p.Store.Paused() // the export took a while
		}
	}
	v, refused := errors.AsType[*verdict.Verdict](err)
	switch now := p.now(); {
	case p.Clock.Stopping():
		return nil // the approval keeps for the next start
	case refused:
		st.dropApproval(message.RefusedAtApply, st.say().VerdictDetail(v), now)
		return p.commit()
	case errors.Is(err, errDrift):
		st.Drift = j.sync.Drift
		st.dropApproval(message.UnseenDrift, message.Quote(strings.Join(j.sync.Drift.Labels(), "\n")), now)
		return p.commit()
	case errors.Is(err, repo.ErrDamaged) && a.Repair != RepairDone:
		return p.awaitRepair(err)
	case err != nil:
		st.Approved = nil
		st.couldNotStart(&a.Question, err, now)
		return errors.Join(err, p.finish())
	case p.idle() != "":
		st.dropApproval(p.idle(), "", now)
		return p.commit()
	case !a.live(now):
		st.dropApproval(message.ApplyTooLate, "", now)
		return p.commit()
	case p.outsideHours(&a.Question, now) && !a.Urgent:
		st.dropApproval(message.OutsideHours, "", now)
		return p.commit()
	case st.Lead != nil:
		return p.beginRollout(j.touched)
	}

	st.begin(p.rules, p.now())
	p.beginSync(st.InProgress, j)
	st.InProgress.Summary = message.Summary(j.changed-a.Renames, a.name())
	if err := p.commitRunning(); err != nil {
		st.abandon(err, p.now())
		return errors.Join(err, p.finish())
	}
	return p.proceed(j)
}

var errDrift = errors.New("drift that the question did not show")

func (p *process) prepareApproved(a *Approved) (*job, error) {
	var c *candidate
	var err error
	if a.Return {
		c, err = p.compareBack(a.Release)
	} else {
		c, err = p.judge(a.Release)
	}
	if err != nil {
		return nil, err
	}
	if c.fleet != nil {
		return &job{touched: c.fleet.Touched}, nil
	}
	j := &job{sha: c.SHA, tag: c.Tag.Name, old: p.st.Applied.SHA, rollback: a.Return && !a.Again, again: a.Again, changed: len(c.changes), places: c.Sync}
	if err := p.exportAndPlan(j, c, c.old(p.st), p.rules.Recipe); err != nil {
		return nil, err
	}
	if !a.Drift.Covers(j.sync.Drift) {
		return j, errDrift
	}
	if a.Again {
		j.changed = j.sync.Drift.Count
	}
	return j, p.saveEdits(j)
}

// resume goes on with the step that is due.
func (p *process) resume() error {
	if p.st.window() != nil || !p.wantsApply() {
		return p.refusal
	}
	p.booting = bootTime - p.Clock.Uptime()
	return p.proceed(nil)
}

// bootTime is how long after a boot the host's services may still be starting.
const bootTime = 2 * time.Minute
