package gate

import (
	"time"

	"pullgate/internal/fleet"
	"pullgate/internal/message"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
)

// FleetStatus is the fleet as one of its instances sees it.
type FleetStatus struct {
	Name fleet.Name `json:"name"`
	Role fleet.Role `json:"role"`
	// Members and Rollout are a lead's; Order is a member's.
	Members []fleet.Row    `json:"members"`
	Rollout *RolloutStatus `json:"rollout"`
	Order   *OrderStatus   `json:"order"`
}

// RolloutStatus is a rollout that runs or is stopped.
type RolloutStatus struct {
	SHA      *repo.SHA   `json:"sha"`
	State    fleet.Phase `json:"state"`
	Rollback bool        `json:"rollback"`
}

// OrderStatus is a member's last good order, and how far it got.
type OrderStatus struct {
	SHA      repo.SHA    `json:"sha"`
	Rollback bool        `json:"rollback"`
	Expires  time.Time   `json:"expires"`
	State    fleet.State `json:"state"`
	Detail   *string     `json:"detail"`
}

// fleetStatus is nil without a fleet.
func (p *process) fleetStatus(now time.Time) *FleetStatus {
	l, m := p.st.Lead, p.st.Member
	switch {
	case l != nil:
		var r fleet.Rules // a refused config hides no member
		if p.rules != nil {
			r = p.rules.Fleet
		}
		s := &FleetStatus{Name: l.Fleet, Role: fleet.RoleLead, Members: l.Rows(r, now)}
		if ro := l.Rollout; ro.Running() || ro.Stopped() {
			s.Rollout = &RolloutStatus{orNull(ro.Commit), ro.Phase, ro.Rollback}
		}
		return s
	case m != nil:
		s := &FleetStatus{Name: m.Fleet, Role: fleet.RoleMember, Members: []fleet.Row{}}
		if p.rules != nil && !m.Target.IsZero() {
			p.followOrder() // in memory
			news := m.Answer(p.memberFacts())
			s.Order = &OrderStatus{news.Commit, news.Rollback, *stamp(m.Expires), news.State, orNull(news.Detail)}
		}
		return s
	}
	return nil
}

// waitingForFleet is the sentence of status, if the fleet has the say.
func (p *process) waitingForFleet(now time.Time) string {
	st := p.st
	switch {
	case st.Member != nil:
		p.followOrder() // in memory
		return st.say().MemberWaits(st.Member.Answer(p.memberFacts()))
	case st.rollingOut():
		facts := st.rolloutFacts()
		facts.Opens = p.waveOpens(now)
		return st.say().RolloutWaits(facts)
	case st.Lead != nil && st.Lead.Rollout.Stopped():
		return st.say().StoppedRolloutWaits(st.rolloutFacts())
	case st.Lead != nil && !st.Tip.IsZero():
		if wait := st.waitingForTip(p.rules, now); wait.For == message.NeedCommit || wait.Mark == verdict.Unchanged {
			return message.LeadWaits(st.Lead.Rows(p.rules.Fleet, now))
		}
	}
	return ""
}

func (s *FleetStatus) members() []fleet.Row {
	if s == nil {
		return nil
	}
	return s.Members
}
