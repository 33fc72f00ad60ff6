package gate

import (
	"errors"
	"fmt"
	"log/slog"

	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
)

// Only run can repair the store, as only it can reach the server. So an apply
// that meets damage waits for a run, and the approval stands meanwhile.

// Repair is how far the store's repair for an approval has come.
type Repair string

const (
	RepairDue Repair = "due"
	// RepairTried is one without the server, which may have been enough.
	RepairTried Repair = "tried"
	// RepairDone is a whole one. Damage that outlasts it ends the approval.
	RepairDone Repair = "done"
)

func (a *Approved) awaitsRepair() bool { return a != nil && a.Repair == RepairDue }

// awaitRepair keeps the approval of an apply that met damage before it began.
func (p *process) awaitRepair(cause error) error {
	st, a := p.st, p.st.Approved
	first := a.Repair == ""
	a.Repair = RepairDue
	if first {
		st.reply(a.ID, st.say().Repairing(a.about(), cause), p.now())
		defer p.startRepair()
	}
	return errors.Join(cause, p.finish())
}

func (p *process) startRepair() {
	if err := p.Store.Nudge(); err != nil {
		p.Log(slog.LevelWarn, "the repair waits for the next run: "+plain.Clean(err.Error()))
	}
}

// repairForApply fetches for an apply that waits for that, and wakes it.
func (p *process) repairForApply() error {
	pr, approved := p.st.InProgress, p.st.Approved
	if (pr == nil || !pr.Damaged) && !approved.awaitsRepair() || p.paused != "" {
		return nil
	}
	if p.rules == nil { // an apply under keep_within starts without them
		p.configure()
	}
	if p.refusal != nil || p.idle() != "" {
		return nil
	}
	tip, err := p.fetch()
	if unsaved(err) {
		return err
	}
	if a := p.st.Approved; a.awaitsRepair() && approved != nil {
		a.Repair = RepairDone
		if err != nil {
			a.Repair = RepairTried
		} else if p.st.Member == nil { // before apply is woken: the commit may have left the branch
			err = p.followTip(tip)
		}
	}
	if unsaved(err) {
		return err
	} else if errors.Is(err, errOvertaken) {
		err = nil
	}
	return errors.Join(err, p.commit())
}

// lost reports an object that not even the repair brought back.
func (p *process) lost(err error) bool { return p.repaired && errors.Is(err, repo.ErrDamaged) }

// explainLost explains that an applied commit is gone for good.
func (p *process) explainLost(sha repo.SHA, err error) error {
	if !p.lost(err) {
		return err
	}
	return &problem.Problem{Place: "the applied commit " + sha.String() + " cannot be read", Cause: err.Error(), Err: err,
		Fix: fmt.Sprintf("push it to the branch again; or move %s away and run: pullgate adopt %s SHA", p.Store.Path(), p.Name)}
}

// withRepair runs work, which starts with a fetch, a second time if it met a
// damaged store: that fetch repairs it.
func (p *process) withRepair(work func() error) error {
	err := work()
	if errors.Is(err, repo.ErrDamaged) {
		p.Log(slog.LevelWarn, "repairing the store: "+plain.Clean(err.Error()))
		p.repaired = true
		err = work()
	}
	return err
}
