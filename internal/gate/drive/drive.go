// Package drive is pullgate's commands. Each opens the core, joins the drivers to it
// and puts their work in order. It alone holds the whole World, and root's terminal.
package drive

import (
	"encoding/json"
	"time"

	"pullgate/internal/export/install"
	"pullgate/internal/fleet/lead"
	"pullgate/internal/fleet/member"
	"pullgate/internal/gate"
	"pullgate/internal/gate/ask"
	"pullgate/internal/gate/drift"
	"pullgate/internal/gate/follow"
	"pullgate/internal/gate/marks"
	"pullgate/internal/gate/saved"
	"pullgate/internal/gate/tell"
	"pullgate/internal/gate/turn"
	"pullgate/internal/repo"
	"pullgate/internal/review/tags"
	"pullgate/internal/spool"
)

// process is one command at work, with all its drivers.
type process struct {
	*turn.Turn
	w        turn.World
	terminal *gate.Terminal
	sections saved.Sections

	tell   *tell.Driver
	marks  *marks.Driver
	source *follow.Driver
	ask    *ask.Driver
	drift  *drift.Driver
	lead   *lead.Driver
	member *member.Driver

	// wantsRun says that an apply needs the server, which only a run can reach.
	wantsRun bool
	arrived  bool // at another release
}

func newProcess(w turn.World) *process {
	p := &process{w: w}
	s := &p.sections
	t := turn.New(w, &s.Common, drivers{p})
	p.Turn, p.tell = t, &tell.Driver{Turn: t, Remarks: &s.Remarks}
	p.marks = &marks.Driver{Turn: t, Verdicts: &s.Verdicts}
	p.source = &follow.Driver{Turn: t, Trail: &s.Trail, Marks: p.marks}
	p.lead = &lead.Driver{Turn: t, Leading: &s.Leading, Marks: p.marks, Tell: p.tell}
	p.ask = &ask.Driver{Turn: t, Asking: &s.Asking, Marks: p.marks, Source: p.source, Tell: p.tell, Lead: p.lead}
	p.drift = drift.New(t, &s.Known, w.Host())
	p.member = &member.Driver{Turn: t, Membership: &s.Membership, Ask: p.ask, Drift: &s.Known,
		Recheck: func() (*install.Failure, bool) { return w.Host().Recheck(w.Repo, t.State().Host, t.Rules().Recipe) }}
	p.member.Unpause = func() error {
		return p.resume(gate.PausedByFailure, gate.Answerer{By: "the lead", Via: gate.ViaFleet})
	}
	p.marks.Marked = p.member.Marked
	return p
}

// drivers is the process as its Turn sees it.
type drivers struct{ p *process }

func (d drivers) Opened(terminal *gate.Terminal)      { d.p.terminal = terminal }
func (d drivers) Upgrade(data []byte) ([]byte, error) { return saved.Upgrade(data, d.p.w) }
func (d drivers) Followed(sha repo.SHA) tags.Tag      { return d.p.sections.Last(sha) }
func (d drivers) HasWork() bool                       { return d.p.member.SoakDue() }

func (d drivers) Load(data []byte) error {
	d.p.sections = saved.Sections{}
	if data == nil {
		return nil
	}
	return spool.DecodeStrict(data, &d.p.sections)
}

func (d drivers) Save() ([]byte, error) {
	d.p.sections.Tidy(d.p.State())
	return json.Marshal(&d.p.sections)
}

func (d drivers) Follow(o gate.Outcome) {
	p := d.p
	p.member.Hear(o) // before the marks, as it has more to say of a failure
	p.ask.Hear(o)
	p.marks.Hear(o)
	p.tell.Hear(o)
	p.source.Hear(o)
	p.lead.Hear(o)
	if o.Kind == gate.Repairing || o.Kind == gate.Stuck && o.Apply.Damaged {
		p.wantsRun = true
	}
	p.arrived = p.arrived || o.Kind == gate.Arrived
}

func (d drivers) Keeps() (commits []repo.SHA) {
	for _, m := range d.p.source.Quiet() {
		commits = append(commits, m.SHA)
	}
	return commits
}

// locked runs work under the lock, after the recovery that every process owes.
func (p *process) locked(wait time.Duration, work func(*process) error) error {
	defer p.End()
	if err := p.Begin(wait); err != nil {
		return err
	}
	if err := work(p); err != nil {
		return err
	}
	return p.FlushErr
}

// peek is a process that only reads.
func peek(w turn.World) (*process, error) {
	p := newProcess(w)
	return p, p.Peek()
}

// peekConfigured is peek with a good config.
func peekConfigured(w turn.World) (*process, error) {
	p, err := peek(w)
	if err != nil {
		return nil, err
	}
	p.Configure()
	return p, p.Refusal()
}

func (p *process) inFleet() bool { return p.sections.Lead != nil || p.sections.Member != nil }
