package gate

import (
	"slices"
	"time"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/message"
)

// waitingFor is what has to happen next.
func (p *process) waitingFor(busy bool, outbox []Waiting, now time.Time) message.Wait {
	st, r, pr, q := p.st, p.rules, p.st.InProgress, p.st.open()
	step := func(need message.Need) message.Wait {
		return message.Wait{For: need, SHA: pr.SHA, Phase: string(pr.Phase), Cause: st.Retry.Cause}
	}
	switch {
	case p.saved != nil && st.Serial < p.witness:
		return message.Wait{For: message.NeedRestoreChecked}
	case busy:
		return step(message.NeedApplyEnded)
	case pr != nil && pr.Running && !pr.onlySyncing():
		return step(message.NeedCutOffChecked)
	case st.window() != nil:
		return message.Wait{For: message.NeedKeep, SHA: pr.SHA, Until: pr.Window.Expires}
	case p.paused == PausedByFailure && !pr.needsKeep():
		return message.Wait{For: message.NeedFailureChecked}
	case p.paused != "" && !pr.needsKeep():
		return message.Wait{For: message.NeedResume}
	case pr != nil && pr.Stuck:
		return step(message.NeedStepPossible)
	case pr != nil:
		return step(message.NeedStepTaken)
	case r == nil:
		return message.Wait{For: message.NeedConfig}
	case r.Mode == ModeOff:
		return message.Wait{For: message.NeedMode}
	case st.Approved != nil:
		return message.Wait{For: message.NeedApply, SHA: st.Approved.SHA}
	case q != nil && q.live(now):
		rollback := q.Return && !q.Again
		if slices.ContainsFunc(outbox, func(w Waiting) bool { return w.Seq == q.File }) {
			return message.Wait{For: message.NeedDelivery, SHA: q.SHA, Rollback: rollback}
		}
		if p.outsideHours(q, now) {
			return message.Wait{For: message.NeedAnswerForLater, SHA: q.SHA, Until: p.opens(now)}
		}
		return message.Wait{For: message.NeedAnswer, Tally: st.tally(q), SHA: q.SHA, Rollback: rollback}
	case st.Scheduled != nil && now.Before(st.Scheduled.Hours.Until):
		return message.Wait{For: message.NeedHours, SHA: st.Scheduled.SHA, Until: r.Hours.In(st.Scheduled.Hours.From, now)}
	case r.Hours.NoWaiting && now.Before(st.Freeze.Until):
		return message.Wait{For: message.NeedThaw, Until: p.opens(now)}
	case st.Fault.Kind != "":
		return message.Wait{For: message.NeedFaultGone, Cause: st.Fault.Cause}
	}
	if sentence := p.waitingForFleet(now); sentence != "" {
		return message.Wait{For: message.NeedFleet, Cause: sentence}
	}
	if st.Tip.IsZero() {
		return message.Wait{For: message.NeedFirstFetch}
	}
	return st.waitingForTip(r, now)
}

// scopeKeys names the settings that can leave a host with no file.
func (r *Rules) scopeKeys() string {
	switch {
	case !slices.ContainsFunc(r.Sync, func(p syncplan.Place) bool { return p.From != "" }):
		return "repo.paths"
	case len(r.Scope) == 0:
		return "sync.from"
	}
	return "repo.paths or sync.from"
}

func (st *State) waitingForTip(r *Rules, now time.Time) message.Wait {
	mark, blocked := st.blocked(st.Tip, r)
	switch next := st.nextAsk(r, now); {
	case st.upToDate(st.Tip, r):
		return message.Wait{For: message.NeedCommit}
	case blocked:
		return message.Wait{For: message.NeedUnblocking, SHA: st.Tip, Mark: mark.Why, Key: r.scopeKeys()}
	case now.Before(st.Retry.at()):
		return message.Wait{For: message.NeedRetry, Until: st.Retry.at(), Cause: st.Retry.Cause}
	case !next.IsZero():
		return message.Wait{For: message.NeedDailyLimit, Until: next}
	}
	return message.Wait{For: message.NeedRun}
}
