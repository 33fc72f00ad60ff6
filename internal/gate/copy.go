package gate

import (
	"slices"
)

// Whatever passes between the core and a driver is copied, as far as the core reads it.

// State gives a copy, which later transitions leave as it is.
func (tx *Tx) State() *State {
	st := *tx.st
	st.Host, st.Approvers, st.Owed = st.Clone(), st.Approvers.Clone(), slices.Clone(st.Owed)
	st.Noes, st.Questions = slices.Clone(st.Noes), slices.Clone(st.Questions)
	for i, n := range st.Noes {
		st.Noes[i].Paths = n.Paths.Clone()
	}
	for i, q := range st.Questions {
		st.Questions[i].Offer = q.clone()
	}
	st.Approved, st.Standing, st.Back = st.Approved.copy(), st.Standing.copy(), st.Back.copy()
	if ro := st.Rolling; ro != nil {
		st.Rolling = new(*ro)
		st.Rolling.Approval, st.Rolling.Buttons = *ro.copy(), ro.Buttons.clone()
	}
	if pr := st.InProgress; pr != nil {
		st.InProgress = new(pr.clone())
	}
	return &st
}

func (o Offer) clone() Offer {
	shown := &o.Shown
	o.Release, o.Ballot.Votes = o.Clone(), slices.Clone(o.Ballot.Votes)
	shown.Noes, shown.Paths, shown.Drift.Paths = slices.Clone(shown.Noes), shown.Paths.Clone(), slices.Clone(shown.Drift.Paths)
	shown.change, shown.changed = nil, nil
	return o
}

// copy leaves the order shared: its signature is checked at each use.
func (a *Approval) copy() *Approval {
	if a == nil {
		return nil
	}
	c := *a
	c.Offer = a.clone()
	return &c
}

func (pr Progress) clone() Progress {
	pr.Offer, pr.Recipe = pr.Offer.clone(), pr.Recipe.Clone()
	if pr.Window != nil {
		pr.Window = new(pr.Window.clone())
	}
	return pr
}

func (r Rules) clone() *Rules {
	r.Scope, r.Auto, r.Sync, r.Recipe = slices.Clone(r.Scope), slices.Clone(r.Auto), slices.Clone(r.Sync), r.Recipe.Clone()
	r.Watch, r.Own, r.Quorum.Panel = slices.Clone(r.Watch), slices.Clone(r.Own), r.Quorum.Clone()
	if r.Hours.Deny = slices.Clone(r.Hours.Deny); r.Hours.Allow != nil {
		r.Hours.Allow = new(*r.Hours.Allow)
	}
	return &r
}
