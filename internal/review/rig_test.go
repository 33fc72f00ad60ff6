package review_test

import (
	"flag"
	"strings"
	"testing"

	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/pattern"
	"pullgate/internal/spool"
	"pullgate/test/fakebot"
	"pullgate/test/sim/fake"
)

// The tests here are about what a commit holds and what the owner is shown. The
// order of the gate's writes is tested in test/sim.

// tester is what *testing.T and *rapid.T share.
type tester interface {
	Helper()
	Fatalf(string, ...any)
}

// rig is a host in memory whose every message must pass the strict Bot API.
type rig struct {
	*fake.Host
	t tester
}

func newRig(t tester, edit func(*gate.Rules)) *rig {
	r := &rig{fake.New(), t}
	if edit != nil {
		r.Edit(edit)
	}
	return r
}

// shown is a message, and its text as Telegram keeps it.
type shown struct {
	spool.Message
	fakebot.Parsed
	text string
}

// last takes the outbox, and returns its last message.
func (r *rig) last() (s shown) {
	r.t.Helper()
	for _, m := range r.Spool.Take() {
		p, err := fakebot.ParseHTML(string(m.Text))
		if err != nil || len(p.Dropped) > 0 {
			r.t.Fatalf("Telegram would refuse or cut a message (%v, %d entities dropped):\n%s", err, len(p.Dropped), m.Text)
		}
		s = shown{m, p, p.Text}
	}
	return s
}

func (r *rig) run() shown {
	r.t.Helper()
	if err := drive.Run(r.World()); err != nil {
		r.t.Fatalf("run: %v", err)
	}
	return r.last()
}

// ask pushes files, and returns the question about them.
func (r *rig) ask(files fake.Tree) shown {
	r.t.Helper()
	r.Repo.Push(files)
	s := r.run()
	if s.Kind != spool.Ask {
		r.t.Fatalf("no question, but: %q\nlog: %q", s.text, r.Log)
	}
	return s
}

// tap answers Apply, and returns the report.
func (r *rig) tap(question shown) shown {
	r.t.Helper()
	r.Tap(question.Code, spool.ActionApply)
	if err := drive.Apply(r.World()); err != nil {
		r.t.Fatalf("apply: %v", err)
	}
	return r.last()
}

// change applies old, and returns the question about going on to new.
func (r *rig) change(old, new fake.Tree) shown {
	r.t.Helper()
	r.tap(r.ask(old))
	return r.ask(new)
}

func (r *rig) says(s shown, parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(s.Unfolded(), part) {
			r.t.Fatalf("the message lacks %q:\n%s", part, s.text)
		}
	}
}

// shows looks in the folded diff too.
func (r *rig) shows(s shown, parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(s.text, part) {
			r.t.Fatalf("the message lacks %q:\n%s", part, s.text)
		}
	}
}

// omits looks in the attachment too.
func (r *rig) omits(s shown, parts ...string) {
	r.t.Helper()
	all := s.text
	if s.Attachment != nil {
		all += string(s.Attachment.Data)
	}
	for _, part := range parts {
		if strings.Contains(all, part) {
			r.t.Fatalf("the message holds %q:\n%s", part, all)
		}
	}
}

func watching(patterns ...pattern.Glob) func(*gate.Rules) {
	return func(r *gate.Rules) { r.Watch = patterns }
}

func withPatch(r *gate.Rules) { r.Show = gate.ShowPatch }

// The property tests are seeded; -rapid.seed=0 draws a fresh seed.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}
