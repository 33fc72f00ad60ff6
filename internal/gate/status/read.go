package status

import (
	"fmt"
	"slices"
	"time"

	"pullgate/internal/fleet"
	"pullgate/internal/fleet/lead"
	"pullgate/internal/fleet/member"
	"pullgate/internal/gate"
	"pullgate/internal/gate/ask"
	"pullgate/internal/gate/drift"
	"pullgate/internal/gate/fault"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/gate/turn"
	"pullgate/internal/instance"
	"pullgate/internal/message"
	"pullgate/internal/plain"
	"pullgate/internal/review/tags"
	"pullgate/internal/review/verdict"
)

// Reader has the drivers of an instance whose state was peeked at.
type Reader struct {
	*ask.Driver
	Drifts *drift.Driver
	Lead   *lead.Driver
	Member *member.Driver

	Poll   turn.Poll
	Outbox []turn.Waiting
	// Busy says that a process holds the lock on a running apply.
	Busy       bool
	ConfigPath string
}

// Read gives all but the drift. The config is read, so what the next run will void
// shows as gone.
func (r Reader) Read() Status {
	st, now := r.State(), r.Now()
	s := Status{Instance: r.Name, Applied: orNull(st.Applied.SHA), Tip: orNull(r.Tip), Held: orNull(st.Held),
		Paused: r.Paused() != "", LastFetch: stamp(r.Poll.LastFetch), LastRun: stamp(r.Poll.LastRun),
		Policy: orNull(r.Policy), Outbox: len(r.Outbox), Drift: []string{}, Subjects: r.Subjects, Refusal: r.Refusal(),
		Opens: stamp(r.Opens()), Fleet: r.fleet(now), Tags: r.tags()}
	if rules := r.Rules(); rules != nil {
		s.Mode = &rules.Mode
	} else {
		s.ConfigError = new(gate.Cause(r.Refusal()))
	}
	if w := st.Window(); w != nil {
		s.Applied, s.Held, s.KeepBy = &w.SHA, nil, stamp(w.Expires)
	} else if pr := st.InProgress; pr != nil {
		s.InProgress = &Progress{pr.Phase, pr.SHA}
	}
	if q := st.Open(); q != nil && q.Live(now) {
		s.Question = &Question{SHA: q.SHA, Expires: *stamp(q.Expires),
			Quorum: max(q.Ballot.Need, 1), ApprovedBy: append([]string{}, quorum.Names(q.Ballot.Votes)...)}
	}
	if a := st.Approved; a.Waits() && now.Before(a.Expires) {
		s.Scheduled = &Scheduled{a.SHA, *stamp(a.NotBefore), *stamp(a.Expires)}
	}
	if f := st.Freeze; f.Until.After(now) {
		s.Freeze = &gate.Frozen{Until: *stamp(f.Until), Reason: f.Reason, By: f.By}
	}
	if r.Poll.Unsaved.Kind != "" {
		r.Fault = r.Poll.Unsaved
	}
	if f := r.Fault; f.Kind != "" {
		s.Fault = &Fault{f.Kind, f.Cause, *stamp(f.Since)}
		if f.Kind == fault.Fetch {
			s.FetchError = &f.Cause
		}
	}
	if len(r.Outbox) > 0 {
		s.OutboxSince = stamp(r.Outbox[0].Since)
	}
	s.Behind = s.Tip != nil && (s.Applied == nil || *s.Applied != r.Tip) && r.Marks.Tries(r.Tip, verdict.Unchanged) == 0
	if retry := st.Retry; s.Fault == nil && retry.Count > 0 && (st.InProgress != nil || s.Behind && !r.Marks.TurnedDown(r.Tip)) {
		s.Fault = &Fault{fault.Apply, retry.Cause, *stamp(retry.Since)}
	}
	wait := r.waitingFor(st, now)
	wait.Config, wait.Tags = r.ConfigPath, len(r.Source.Trail.Tags) > 0
	s.WaitingFor = r.Say().Waiting(wait)
	return s
}

// AddDrift goes through all synced files.
func (r Reader) AddDrift(s *Status) {
	if !r.Drifts.Possible() {
		return
	}
	found, err := r.Drifts.Find()
	s.DriftCount, s.Drifted = found.Drift.Count, found.Drift
	for _, at := range found.Drift.Paths {
		s.Drift = append(s.Drift, plain.Clean(at))
	}
	if err != nil {
		s.DriftUnchecked = new(gate.Cause(err))
	} else if n := len(found.Plan.Unchecked); n > 0 {
		s.DriftUnchecked = new(fmt.Sprintf("%d paths cannot be read", n))
	}
}

// Unreadable is the status of an instance whose state gave err.
func Unreadable(name instance.Name, paused gate.Pause, err error, now time.Time) Status {
	wait := message.Writer{Instance: name}.Waiting(message.Wait{For: message.NeedState})
	return Status{Instance: name, Paused: paused != "", Drift: []string{}, WaitingFor: wait,
		Fault: &Fault{fault.State, gate.Cause(err), *stamp(now)}}
}

// waitingFor is what run obeys, and what a run never sees: a state that it has yet to
// recover, an apply that holds the lock, and its own faults.
func (r Reader) waitingFor(st *gate.State, now time.Time) message.Wait {
	switch pr := st.InProgress; {
	case r.Outdated():
		return message.Wait{For: message.NeedRestoreChecked}
	case r.Busy:
		return message.Wait{For: message.NeedApplyEnded, SHA: pr.SHA, Phase: string(pr.Phase)}
	case pr != nil && pr.Running && !pr.OnlySyncing():
		return message.Wait{For: message.NeedCutOffChecked, SHA: pr.SHA, Phase: string(pr.Phase)}
	}
	if wait, holds := r.HoldsInstance(); holds {
		return wait
	}
	if wait, o := r.Awaited(); o != nil && o.Live(now) {
		unsent := slices.ContainsFunc(r.Outbox, func(w turn.Waiting) bool { return w.Seq == r.Tell.Of(o.ID).File })
		if q := st.Open(); unsent && q != nil && q.ID == o.ID {
			wait.For = message.NeedDelivery
		}
		return wait
	}
	wait := r.TipWaits()
	if wait.For != message.NeedThaw && r.Fault.Kind != "" {
		return message.Wait{For: message.NeedFaultGone, Cause: r.Fault.Cause}
	}
	if sentence := r.waitingForFleet(wait, now); wait.For != message.NeedThaw && sentence != "" {
		return message.Wait{For: message.NeedFleet, Cause: sentence}
	}
	return wait
}

// waitingForFleet is the sentence of status, if the fleet has the say.
func (r Reader) waitingForFleet(tip message.Wait, now time.Time) string {
	switch l := r.Lead.Lead; {
	case r.Member.Member != nil:
		return r.Say().MemberWaits(r.Member.Answer())
	case l == nil:
	case l.Rival > 0:
		return r.Say().SecondLeadWaits()
	case l.Rollout.Running():
		return r.Say().RolloutWaits(r.Lead.Facts())
	case l.Rollout.Stopped():
		return r.Say().StoppedRolloutWaits(r.Lead.Facts())
	case tip.For == message.NeedCommit || tip.Mark == verdict.Unchanged:
		return message.LeadWaits(l.Rows(r.Rules().Fleet, now))
	}
	return ""
}

// fleet is nil without one.
func (r Reader) fleet(now time.Time) *Fleet {
	switch l, m := r.Lead.Lead, r.Member.Member; {
	case l != nil:
		var rules fleet.Rules // a refused config hides no member
		if r.Rules() != nil {
			rules = r.Rules().Fleet
		}
		s := &Fleet{Name: l.Fleet, Role: fleet.RoleLead, Members: l.Rows(rules, now), Problems: r.Lead.Problems()}
		if ro := l.Rollout; ro.Running() || ro.Stopped() {
			s.Rollout = &Rollout{orNull(ro.Commit), ro.Phase, ro.Rollback}
		}
		return s
	case m != nil:
		s := &Fleet{Name: m.Fleet, Role: fleet.RoleMember, Members: []fleet.Row{}}
		if r.Rules() != nil && !m.Target.IsZero() {
			news := r.Member.Answer()
			s.Order = &Order{news.Commit, news.Rollback, *stamp(m.Expires), news.State, orNull(news.Detail)}
		}
		return s
	}
	return nil
}

// tags is nil where none are followed.
func (r Reader) tags() *Tags {
	st, rules := r.State(), r.Rules()
	if rules == nil || !rules.Tags.On() {
		return nil
	}
	s := &Tags{Applied: orNull(st.Applied.Tag.Name), Tip: orNull(r.Followed(r.Tip).Name), Passed: []PassedTag{}}
	if st.Window() != nil {
		s.Applied = orNull(st.InProgress.Tag.Name)
	}
	s.Ignored = []tags.Ignored{}
	if l := r.Source.Trail.Listing; l.Under(rules.Tags) {
		s.Ignored, s.IgnoredCount = append(s.Ignored, l.Ignored...), l.Count
	}
	for _, f := range r.Source.Trail.Tags {
		why := r.Source.PassedOver(f.Tag)
		if f.Moved {
			why = verdict.TagMoved
		}
		if why != "" && rules.Tags.Higher(f.Name, st.Applied.Tag.Name) {
			s.Passed = append(s.Passed, PassedTag{f.Name, why})
		}
	}
	return s
}
