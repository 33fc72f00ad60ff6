package gate

import (
	"cmp"
	"slices"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/fleet"
	"pullgate/internal/gate/reason"
	"pullgate/internal/pattern"
	"pullgate/internal/review"
	"pullgate/internal/review/change"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// Intent is the direction of an offer.
type Intent string

const (
	Forward  Intent = ""
	Rollback Intent = "rollback" // to a release that the host ran
	Reapply  Intent = "reapply"  // the applied release, once more
	// Recall takes back what a stopped rollout has done. Any one approver may.
	Recall Intent = "recall"
)

// Effect is what a release does to the host, as far as its approval depends on it.
type Effect struct {
	// Content is the digest of the files in scope, and Paths are those that change.
	Content digest.Sum  `json:"content,omitzero"`
	Paths   pattern.Set `json:"paths,omitzero"`
	Watched int         `json:"watched,omitempty"`
	// Routine says that all of Paths are plain files in auto.paths.
	Routine bool `json:"routine,omitempty"`
	// Noes are those that it touches. NoElsewhere is one on a member of the fleet.
	Noes        []spool.QuestionID `json:"noes,omitempty"`
	NoElsewhere bool               `json:"no_elsewhere,omitempty"`
	// Dormant is a tag that was there before pullgate was upgraded, and did not count.
	Dormant bool `json:"dormant,omitempty"`
	// NewPlace is a return that puts files where the host did not run them.
	NewPlace bool `json:"new_place,omitempty"`
	// Drift is the edits on the host that it overwrites.
	Drift syncplan.Drift `json:"drift,omitzero"`

	// While the trees are at hand: the change itself, and Paths in full.
	change  *change.Change
	changed []string
}

// Effect works out all but the drift and what a fleet adds. more are the paths that
// only some of a lead's members get.
func (tx *Tx) Effect(c *change.Change, more ...string) Effect {
	e := Effect{Content: c.Content, change: c, changed: append(c.Paths(), more...)}
	e.Watched = review.Watched(c.Subject(), tx.rules.Watched())
	e.Routine = tx.rules.Mode == ModeAsk && c.Within(tx.rules.Auto)
	e.Paths = pattern.SetOf(e.changed)
	if c.Back {
		ran, _ := tx.st.Ran(c.Release)
		e.NewPlace = len(c.NewlyPlaced(ran.Sync)) > 0
		return e
	}
	for _, n := range tx.st.Noes {
		if n.bars(c.Release, e.Content, tx.rules) || len(n.Paths.Among(e.changed)) > 0 {
			e.Noes = append(e.Noes, n.ID)
		}
	}
	return e
}

// NeedsPerson is the one answer to whether somebody must be asked.
func NeedsPerson(intent Intent, e Effect, r *Rules) bool {
	switch {
	case intent != Forward || e.heldBack():
		return true
	case r.Mode == ModeAuto:
		return r.Quorum.Ballot(e.Watched).Shared()
	}
	return !e.Routine || len(r.Auto) == 0 || e.Watched > 0 || e.Drift.Count > 0
}

func (e Effect) heldBack() bool { return len(e.Noes) > 0 || e.NoElsewhere || e.Dormant }

// situation is what authorise knows beside the approval.
type situation struct {
	*State
	pause Pause
	// order is what the approval's order says to this host, if the lead signed it
	// and it is in time.
	order fleet.Target
	// started is an approval whose rollout has begun. Its expiry and its config
	// count no more.
	started bool
	now     time.Time
}

// authorise holds an approval to today's rules, and says why root may not act on
// it, if so. e is what it would do now. The reasons that last come first.
func authorise(a *Approval, e Effect, r *Rules, s situation) reason.Reason {
	switch {
	case a == nil:
		return reason.NoApproval
	case !s.started && a.Waits() && !s.now.Before(a.Expires):
		return reason.HoursEnded
	case !s.started && !a.Live(s.now):
		return reason.ApplyTooLate
	case r == nil:
		return reason.ConfigRefused
	case !s.started && (a.Config != r.Digest || !a.Sync.Equal(r.Sync)),
		!s.started && a.Intent == Forward && !pattern.Scope(a.Scope...).Equal(pattern.Scope(r.Scope...)):
		return reason.ConfigChanged
	}
	return cmp.Or(wasGiven(a, e, r, s), wasShown(a, e, s), idle(s.pause, r), inHours(a, e, r, s))
}

// wasGiven holds an approval to who may give one.
func wasGiven(a *Approval, e Effect, r *Rules, s situation) reason.Reason {
	member := r.Fleet.Role == fleet.RoleMember
	switch {
	case a.Via == ViaFleet && member:
		return wasOrdered(a, e, r, s)
	case member && (a.Intent == Forward || a.Via != ViaTerminal):
		return reason.NeedsOrder
	case a.Via == ViaTerminal: // root stands for the whole quorum
		return ""
	case a.Via == ViaAuto:
		e.Drift = a.Shown.Drift // wasShown refuses an edit that is new, and names it
		return when(NeedsPerson(a.Intent, a.Shown, r) || NeedsPerson(a.Intent, e, r), reason.NeedsPerson)
	case a.Via == ViaTelegram:
		return when(r.Quorum.Count(a.Ballot.Votes) < need(a.Intent, max(a.Shown.Watched, e.Watched), r), reason.TooFewVotes)
	}
	return reason.NoApproval
}

// need is how many different people must tap.
func need(intent Intent, watched int, r *Rules) int {
	if intent == Recall {
		return 1
	}
	return max(r.Quorum.Ballot(watched).Need, 1)
}

// wasOrdered lets an order stand in for the tap, and for nothing else.
func wasOrdered(a *Approval, e Effect, r *Rules, s situation) reason.Reason {
	order := s.order
	unnamed := func(n No) bool {
		return slices.Contains(e.Noes, n.ID) && n.Kind != verdict.Failed && n.ID > order.Cover.No
	}
	switch {
	case order.IsZero() || order.Commit != a.SHA || order.Rollback != (a.Intent != Forward):
		return reason.OrderWithdrawn
	case order.Rollback && !r.Fleet.AllowRollback:
		return reason.NotAllowedBack
	case order.Uncovered(a.Scope, e.changed) != "",
		e.change != nil && order.Unseen(e.change, r.Scope, r.Watched(), a.Shown.Drift) != "":
		return reason.OutsideOrder
	case order.Cover.Files != "" && slices.ContainsFunc(s.Noes, unnamed):
		return reason.UnseenNo
	}
	return when(order.ByNobody() && e.heldBack(), reason.NeedsPerson)
}

// wasShown holds an approval to what its question showed.
func wasShown(a *Approval, e Effect, s situation) reason.Reason {
	_, ran := s.Ran(a.Release)
	switch shown := a.Shown; {
	case a.Intent != Forward && !ran && !s.started:
		return reason.NeverRan
	case e.Content != shown.Content || len(shown.Paths.Among(e.changed)) < len(e.changed):
		return reason.UnseenChange
	case !shown.Drift.Covers(e.Drift):
		return reason.UnseenDrift
	}
	// A no to a later question is none to this one, unless both are of the same files.
	return when(slices.ContainsFunc(s.Noes, func(n No) bool {
		unseen := slices.Contains(e.Noes, n.ID) && !slices.Contains(a.Shown.Noes, n.ID)
		return unseen && (n.ID <= a.ID || n.isOf(a.Release, e.Content))
	}), reason.UnseenNo)
}

func idle(paused Pause, r *Rules) reason.Reason {
	return cmp.Or(when(paused != "", reason.IsPaused), when(r != nil && r.Mode == ModeOff, reason.IsOff))
}

// inHours lets two things pass the hours and a freeze: an Apply now where the
// config allows that, and a return to what the host ran, in the same places.
func inHours(a *Approval, e Effect, r *Rules, s situation) reason.Reason {
	if a.Urgent && r.Hours.Override || passesHours(a.Intent, e) {
		return ""
	}
	closed := r.Hours.Next(s.now, s.Freeze.Until).From.After(s.now)
	return when(closed || s.now.Before(a.NotBefore), reason.OutsideHours)
}

func passesHours(intent Intent, e Effect) bool { return intent != Forward && !e.NewPlace }

func when(holds bool, why reason.Reason) reason.Reason {
	if holds {
		return why
	}
	return ""
}

// ask gathers the situation for authorise.
func (tx *Tx) ask(a *Approval, e Effect, started bool) reason.Reason {
	s := situation{State: tx.st, pause: tx.paused, started: started, now: tx.now()}
	if r := tx.rules; a != nil && a.Via == ViaFleet && r != nil && r.Fleet.Role == fleet.RoleMember {
		order, _, err := fleet.OpenOrder(fleet.Post{Files: a.Order}, r.Fleet.Name, tx.w.Keys.VerifyLead)
		if err == nil && order.Live(s.now) == nil {
			s.order = order.For(r.Fleet.Host)
		}
	}
	return authorise(a, e, tx.rules, s)
}

// asShown is an approval's effect without a look at the trees: what its question
// showed, and the noes since.
func (tx *Tx) asShown(a *Approval) Effect {
	e := a.clone().Shown
	for _, n := range tx.st.Noes {
		if a.Intent == Forward && n.ID > a.ID && (n.bars(a.Release, e.Content, tx.rules) || n.Paths.Meets(e.Paths)) {
			e.Noes = append(e.Noes, n.ID)
		}
	}
	return e
}
