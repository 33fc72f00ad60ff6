package gate

import (
	"slices"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/fleet"
	"pullgate/internal/message"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// Rollout is to a lead what Progress is to a host. The lead's applied commit is
// that of the last finished rollout, and a commit is dirty from its approval on.
type Rollout struct {
	Release
	Question spool.QuestionID `json:"question"`
	// Urgent is an Apply now, which passes the hours for every wave.
	Urgent bool `json:"urgent,omitempty"`
	// Need is the approval's quorum, and Chosen what the votes on Buttons are for.
	Need   int          `json:"need,omitempty"`
	Chosen spool.Action `json:"chosen,omitempty"`
	// Notes are the warnings that no question showed.
	Notes spool.HTML `json:"notes,omitempty"`
	// Buttons is the message that can be tapped, and Shown its text.
	Buttons *Question  `json:"buttons,omitempty"`
	Shown   digest.Sum `json:"shown,omitzero"`
}

func (st *State) rollingOut() bool { return st.Lead != nil && st.Lead.Rollout.Running() }

// tighten holds what is left of a rollout to a new config, where that is stricter.
func (ro *Rollout) tighten(r *Rules) {
	if ro != nil {
		ro.Need, ro.Urgent = max(ro.Need, r.Quorum.Need), ro.Urgent && r.Hours.Override
	}
}

// beginRollout is begin on a lead, which applies nothing itself.
func (p *process) beginRollout(touched map[fleet.Host]bool) error {
	st, a, now := p.st, p.st.Approved, p.now()
	st.Approved = nil
	st.voidAll(message.ApplyStarted, now)
	st.unmarkAll(verdict.Unchanged)
	st.Rollout = &Rollout{Release: a.Release, Question: a.ID, Urgent: a.Urgent, Need: a.Ballot.Need, Notes: a.Warnings}
	st.record(Event{Event: EventStarted, SHA: a.SHA, Question: a.ID}, now)
	if a.Return {
		st.rollBack(a.Content, a.Names(), now)
	} else {
		st.markDirty(a.Release)
		st.Lead.Start(p.rules.Fleet, a.SHA, a.terms(a.Names()), touched)
	}
	p.showRollout(now)
	return p.commit()
}

func (r Release) terms(by []string) fleet.Terms {
	return fleet.Terms{By: by, Scope: r.Scope, Tag: r.Tag.Name}
}

// rollBack orders the fleet back to the rollout's release. That is the lead's
// applied commit at once, so that no later question takes the undone one as seen.
func (st *State) rollBack(left digest.Sum, by []string, now time.Time) {
	goal, undone := st.Rollout.Release, append(slices.Clone(st.Dirty), st.Applied)
	st.Lead.RollBack(goal.SHA, goal.terms(by), now)
	st.settleRollout(&Progress{Release: goal, Return: true, Content: left})
	st.Newest = goal.SHA
	for _, r := range undone {
		if r.SHA != goal.SHA {
			st.markDirty(r)
		}
	}
}

func (st *State) settleRollout(pr *Progress) {
	st.InProgress = pr
	st.makeApplied()
}

// showRollout tells the owner how a rollout that was running stands now.
func (p *process) showRollout(now time.Time) {
	st, ro := p.st, p.st.Lead.Rollout
	switch ro.Phase {
	case fleet.Running:
		facts := st.rolloutFacts()
		facts.Paused = p.paused != ""
		if p.rules != nil && !ro.Rollback {
			facts.Opens = p.waveOpens(now)
		}
		p.offerButtons(st.say().RolloutLive(facts), now)
	case fleet.Stopped:
		p.noteRolloutStopped(Answerer{}, now)
	case fleet.Finished:
		st.finishRollout(now)
	}
}

func (st *State) rolloutFacts() message.Rollout {
	ro := st.Lead.Rollout
	return message.Rollout{SHA: ro.Commit, Rollback: ro.Rollback, By: ro.By, Steps: st.Lead.Steps(),
		Need: st.Rollout.Need, Notes: st.Rollout.Notes, Terminal: !st.Chat}
}

func (st *State) finishRollout(now time.Time) {
	ro, facts := st.Rollout, st.rolloutFacts()
	e := Event{Event: EventApplied, SHA: ro.SHA, Question: ro.Question}
	if facts.Rollback {
		e.Event, st.Dirty = EventRolledBack, nil
	} else {
		st.settleRollout(&Progress{Release: ro.Release})
	}
	st.record(e, now)
	st.closeButtons(st.say().RolloutOver(facts, fleet.Finished), now)
	st.reply(ro.Question, st.say().RolledOut(facts), now)
	st.Rollout, st.Lead.Rollout = nil, nil
}

// noteRolloutStopped follows the end of a rollout at a host's word, or at who's.
func (p *process) noteRolloutStopped(who Answerer, now time.Time) {
	st, facts := p.st, p.st.rolloutFacts()
	ro := st.Rollout
	if !facts.Rollback {
		st.mark(Mark{SHA: ro.SHA, Why: verdict.Stopped})
	}
	st.record(Event{Event: EventStopped, SHA: ro.SHA, Question: ro.Question, Answerer: who, Detail: facts.Culprits()}, now)
	st.closeButtons(st.say().RolloutOver(facts, fleet.Stopped), now)
	p.offerButtons(st.say().RolloutStopped(facts, who.name()), now)
}

// buttonsLast is for a lead whose config, and so approval_ttl, is not at hand.
const buttonsLast = time.Hour

// offerButtons posts m, or puts it in place of the message that is open.
func (p *process) offerButtons(m spool.Message, now time.Time) {
	st, ro, ttl := p.st, p.st.Rollout, buttonsLast
	if p.rules != nil {
		ttl = p.rules.ApprovalTTL
	}
	text := digest.Of([]byte(m.Text))
	switch {
	case ro.Buttons == nil:
		m.Kind, ro.Buttons = spool.Ask, new(st.issue(Question{}, p.Clock.NewCode(), ttl, now))
	case ro.Shown != text || ro.Buttons.Expires.Sub(now) < buttonsLast/2:
		m.Kind = spool.Update
	default:
		return
	}
	if st.rollingOut() { // Stop must work for as long as the rollout runs
		ro.Buttons.Expires = now.Add(max(ttl, buttonsLast))
	}
	m.Question, m.Code, m.Expires, ro.Shown = ro.Buttons.ID, ro.Buttons.Code, ro.Buttons.Expires, text
	st.queue(m, now)
}

func (st *State) closeButtons(m spool.Message, now time.Time) {
	if ro := st.Rollout; ro != nil && ro.Buttons != nil {
		st.close(ro.Buttons.ID, m, now)
		ro.Buttons = nil
	}
}

// voidChoices closes the buttons of a stopped rollout, whenever a question would be void.
func (st *State) voidChoices(why message.Reason, now time.Time) {
	if st.Lead != nil && st.Lead.Rollout.Stopped() {
		st.closeButtons(st.say().ChoicesClosed(st.Rollout.SHA, why), now)
	}
}

func (st *State) dropRollout(why message.Reason, now time.Time) {
	st.closeButtons(st.say().ChoicesClosed(repo.SHA{}, why), now)
	st.Rollout = nil
}
