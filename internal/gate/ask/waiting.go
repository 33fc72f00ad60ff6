package ask

import (
	"slices"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/gate"
	"pullgate/internal/message"
	"pullgate/internal/repo"
)

// The one answer to why an instance waits, in two parts: before the fetch, and
// after it. Run obeys it, and status prints it.

// HoldsInstance says why the branch is not to be looked at, if so.
func (d *Driver) HoldsInstance() (wait message.Wait, holds bool) {
	st, pr := d.State(), d.State().InProgress
	step := func(need message.Need) (message.Wait, bool) {
		return message.Wait{For: need, SHA: pr.SHA, Phase: string(pr.Phase), Cause: st.Retry.Cause}, true
	}
	switch {
	case st.Window() != nil:
		return message.Wait{For: message.NeedKeep, SHA: pr.SHA, Until: pr.Window.Expires}, true
	case pr.AwaitsRun(d.Now()):
		return message.Wait{For: message.NeedRunWorked, SHA: pr.SHA, Until: pr.ReachBy}, true
	case d.Paused() == gate.PausedByFailure && !pr.NeedsKeep():
		wait.For = message.NeedFailureChecked
	case d.Paused() != "" && !pr.NeedsKeep():
		wait.For = message.NeedResume
	case pr != nil && pr.Stuck:
		return step(message.NeedStepPossible)
	case pr != nil:
		return step(message.NeedStepTaken)
	case d.Rules() == nil:
		wait.For = message.NeedConfig
	case d.Rules().Mode == gate.ModeOff:
		wait.For = message.NeedMode
	default:
		return wait, false
	}
	return wait, true
}

// HoldsTip says why the tip needs no closer look, if so.
func (d *Driver) HoldsTip() (wait message.Wait, holds bool) {
	if wait, o := d.Awaited(); o != nil {
		a, covers := d.State().Approved, o.SHA == d.Tip || d.Tell.Of(o.ID).Covers == d.Tip
		if covers || o.Intent != gate.Forward || wait.For == message.NeedApply && a.Via != gate.ViaAuto {
			return wait, true
		}
		if a.Waits() && (a.SHA == d.Tip || d.Tell.Of(a.ID).Covers == d.Tip) {
			return wait, true
		}
	}
	wait = d.TipWaits()
	return wait, wait.For != message.NeedRun && wait.For != message.NeedDailyLimit
}

// Awaited is the offer that waits for apply, an answer or its hours, if any.
func (d *Driver) Awaited() (message.Wait, *gate.Offer) {
	st, now := d.State(), d.Now()
	switch a, q := st.Approved, st.Open(); {
	case a != nil && !a.Waits():
		return message.Wait{For: message.NeedApply, SHA: a.SHA}, &a.Offer
	case q != nil && d.OutsideHours(q.Offer):
		return message.Wait{For: message.NeedAnswerForLater, SHA: q.SHA, Until: d.Opens()}, &q.Offer
	case q != nil:
		rollback := q.Intent == gate.Rollback
		return message.Wait{For: message.NeedAnswer, Tally: d.Tell.Tally(q.Offer), SHA: q.SHA, Rollback: rollback}, &q.Offer
	case a != nil:
		return message.Wait{For: message.NeedHours, SHA: a.SHA, Until: d.Rules().Hours.In(a.NotBefore, now)}, &a.Offer
	}
	return message.Wait{}, nil
}

// TipWaits says what the tip waits for, where it has no offer.
func (d *Driver) TipWaits() message.Wait {
	st, r, now := d.State(), d.Rules(), d.Now()
	switch mark, blocked := d.Marks.Blocked(d.Tip); {
	case r.Hours.NoWaiting && now.Before(st.Freeze.Until):
		return message.Wait{For: message.NeedThaw, Until: d.Opens()}
	case d.Tip.IsZero():
		return message.Wait{For: message.NeedFirstFetch}
	case d.UpToDate(d.Tip):
		return message.Wait{For: message.NeedCommit}
	case blocked:
		return message.Wait{For: message.NeedUnblocking, SHA: d.Tip, Mark: mark.Why, Key: scopeKeys(r)}
	case now.Before(st.Retry.At()):
		return message.Wait{For: message.NeedRetry, Until: st.Retry.At(), Cause: st.Retry.Cause}
	case !d.NextAsk().IsZero():
		return message.Wait{For: message.NeedDailyLimit, Until: d.NextAsk()}
	}
	return message.Wait{For: message.NeedRun}
}

// UpToDate reports that the host, or the fleet, has all that the tip would bring.
func (d *Driver) UpToDate(tip repo.SHA) bool {
	st := d.State()
	return st.Applied.Same(d.Release(tip)) && !st.Unclean() && (st.Leads == "" || !d.Lead.Lacking())
}

// scopeKeys names the settings that can leave a host with no file.
func scopeKeys(r *gate.Rules) string {
	switch {
	case !slices.ContainsFunc(r.Sync, func(p syncplan.Place) bool { return p.From != "" }):
		return "repo.paths"
	case len(r.Scope) == 0:
		return "sync.from"
	}
	return "repo.paths or sync.from"
}
