// Package tell turns what the core has done into messages and history. It decides
// nothing, and package message has the words.
package tell

import (
	"log/slog"
	"maps"
	"slices"

	"pullgate/internal/digest"
	"pullgate/internal/gate"
	"pullgate/internal/gate/history"
	"pullgate/internal/gate/turn"
	"pullgate/internal/message"
	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// Remarks is its section of the state: what the messages about an offer need to
// know later. Each lasts as long as the core knows the offer.
type Remarks struct {
	ByOffer map[spool.QuestionID]*Remark `json:"remarks,omitempty"`
}

// Remark is that of one offer.
type Remark struct {
	// File is the ask in the outbox; while it lies there, nobody has seen it.
	File spool.Seq `json:"file,omitempty"`
	// Covers is a later tip with the same files in scope.
	Covers repo.SHA `json:"covers,omitzero"`
	// Renames is how many pairs of changed paths were shown as one file.
	Renames int `json:"renames,omitempty"`

	// For the report: what failed or why it was reverted, and what else to say.
	Cause    spool.HTML `json:"cause,omitempty"`
	Notes    spool.HTML `json:"notes,omitempty"`
	Summary  spool.HTML `json:"summary,omitempty"`
	Reverted bool       `json:"reverted,omitempty"`
	// LastTry says that a failure keeps the commit from being asked about again.
	LastTry bool `json:"last_try,omitempty"`
}

// Of gives an offer's remark, to read or to change.
func (r *Remarks) Of(id spool.QuestionID) *Remark {
	if r.ByOffer == nil {
		r.ByOffer = map[spool.QuestionID]*Remark{}
	}
	if r.ByOffer[id] == nil {
		r.ByOffer[id] = new(Remark)
	}
	return r.ByOffer[id]
}

// Tidy drops the remarks that no message can need.
func (r *Remarks) Tidy(st *gate.State) {
	offers := st.Offers()
	maps.DeleteFunc(r.ByOffer, func(id spool.QuestionID, remark *Remark) bool {
		known := st.InProgress != nil && st.InProgress.ID == id || st.Rolling != nil && st.Rolling.ID == id ||
			slices.ContainsFunc(offers, func(o gate.Offer) bool { return o.ID == id })
		return !known || remark == nil || *remark == Remark{}
	})
}

// Driver follows the core.
type Driver struct {
	*turn.Turn
	*Remarks
	// By is who has just changed the pause file, if this process knows.
	By gate.Answerer
	// Failures are those of the steps that this process has run.
	Failures error
	// answered is the ask of the question that has just got its yes.
	answered spool.Message
}

// Hear takes one outcome.
func (d *Driver) Hear(o gate.Outcome) {
	d.ofInstance(o)
	d.ofQuestion(o)
	d.ofApproval(o)
	d.ofApply(o)
}

// About is an offer as messages name it.
func About(o gate.Offer) message.About {
	return message.About{SHA: o.SHA, Rollback: o.Intent != gate.Forward, Again: o.Intent == gate.Reapply}
}

// Event is a line of the history about an offer.
func Event(kind history.Kind, o gate.Offer, who gate.Answerer, detail string) history.Event {
	return history.Event{Event: kind, SHA: o.SHA, Tag: o.Tag.Name, Question: o.ID, Answerer: who, Detail: detail}
}

func (d *Driver) record(kind history.Kind, o gate.Outcome, detail string) {
	e := Event(kind, o.Offer, o.Who, detail)
	if kind == history.Voted || kind == history.Approved || kind == history.Kept {
		e.Policy = d.Policy
	}
	d.Record(e)
}

func (d *Driver) ofInstance(o gate.Outcome) {
	switch o.Kind {
	case gate.Configured:
		d.configured(d.Rules())
	case gate.Restored:
		d.restored(o.Apply.Window, o.Who.Via)
	case gate.PauseChanged:
		d.pauseChanged(o.Who)
	case gate.Adopted:
		d.NoteSubjects()
		d.record(history.Adopted, o, "")
	case gate.Malformed:
		d.Log(slog.LevelWarn, "removing "+plain.Clean(o.Err.Error()))
	case gate.Unmatched:
		d.Log(slog.LevelWarn, "ignoring a tap that matches no question, or is by somebody who may not approve")
	}
}

func (d *Driver) configured(r *gate.Rules) {
	follows := r.Branch
	if r.Tags.On() {
		follows = "tags " + r.Tags.Pattern
	}
	source := digest.Of([]byte(r.URL + "\x00" + follows))
	moved := !d.Source.IsZero() && d.Source != source
	d.Hostname, d.Chat, d.Words, d.AlertAfter, d.Source, d.Policy = r.Host, r.Chat, r.Words, r.AlertAfter, source, r.Policy
	if moved {
		d.Notice(d.Say().Moved(r.URL, follows))
	}
}

func (d *Driver) restored(window *gate.Offer, found gate.Via) {
	// The listener remembers the names that the lost states gave out. They came
	// from the clock, which may step back yet, or from counters ahead of it.
	const leap = 1000 // for each transition
	st := d.State()
	d.Pending, d.LastSeq = nil, d.LastSeq.Next(d.Now())+spool.Seq(st.Serial*leap)
	if window != nil {
		d.CloseQuestion(window.ID, d.Say().WindowClosed(window.SHA, message.WindowRestored, ""))
	}
	d.Record(history.Event{Event: history.Restored, SHA: st.Applied.SHA})
	if found == gate.ViaFleet {
		d.Notice(d.Say().LeadRestored())
	} else {
		d.Notice(d.Say().Restored())
	}
}

// pauseChanged tells the chat, unless that has had an answer to its own command,
// or the report of a failure.
func (d *Driver) pauseChanged(who gate.Answerer) {
	if d.By.Via == who.Via || d.By.Via != "" && d.By.Via != gate.ViaTelegram && d.Paused() == "" {
		who = d.By
	}
	e := history.Event{Event: history.Paused, SHA: d.State().Applied.SHA, Answerer: who}
	m := d.Say().PausedAtTerminal(who.Called())
	switch d.Paused() {
	case gate.PausedByFailure:
		e.Answerer, e.Detail = gate.Answerer{}, "after a failure"
	case "":
		e.Event, m = history.Resumed, d.Say().ResumedAtTerminal(who.Called())
	}
	d.Record(e)
	if e.Via == gate.ViaTerminal {
		d.Notice(m)
	}
}
