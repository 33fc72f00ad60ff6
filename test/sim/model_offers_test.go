package sim

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

// offer is a question, a window or an approval in auto mode.
type offer struct {
	code          spool.Code
	id            spool.QuestionID
	sha           repo.SHA
	isRollback    bool
	isReapply     bool // a rollback to where the host is
	isWindow      bool
	routine       bool // it changes only auto.paths
	rules         *gate.Rules
	made, expires time.Time
	text          string
	files         fake.Tree // of the host, when it was made
	exact         bool      // the host was then just at the applied commit
	yes, no       bool
	atTerminal    bool   // root said yes there
	tapped        int    // the call before which a tap was in the inbox
	void          string // why
	// mayBePastDeadline says that the gate can have seen a window's time run out.
	mayBePastDeadline bool

	// Of an approval that waits for the hours: its buttons' code, and its texts.
	cancelCode     spool.Code
	promises       []string
	waited, urgent bool
}

// slack covers the looks at the clock between making a code and a question.
const slack = time.Millisecond

func (m *model) offer(match func(*offer) bool) *offer {
	for _, o := range slices.Backward(m.offers) {
		if match(o) {
			return o
		}
	}
	return nil
}

func (m *model) byCode(code spool.Code) *offer {
	return m.offer(func(o *offer) bool { return o.code == code || !code.IsZero() && o.cancelCode == code })
}

func (m *model) void(why string, match func(*offer) bool) {
	for _, o := range m.offers {
		if o.void == "" && !o.isWindow && match(o) {
			o.void = why
		}
	}
}

func all(*offer) bool { return true }

// offered sees a code being made.
func (m *model) offered(p *process, code spool.Code) {
	o := &offer{code: code, rules: p.rules, made: m.w.Now, files: m.files, exact: len(m.tried) == 0 && !m.hostUnknown && !unclean(m.state)}
	m.offers = append(m.offers, o)
	if p.command == "apply" || m.attempt != nil && m.attempt.lockout {
		m.offeredWindow(o)
	} else {
		m.offeredQuestion(p, o)
	}
	for _, f := range m.w.features {
		if f.offered != nil {
			f.offered(p, o)
		}
	}
}

func (m *model) offeredWindow(o *offer) {
	o.isWindow = true
	if a := m.attempt; a != nil {
		o.sha, o.expires, a.window = a.sha, o.made.Add(a.rules.Recipe.KeepWithin+slack), o
	}
}

func (m *model) offeredQuestion(p *process, o *offer) {
	w := m.w
	w.require(m.attempt == nil, "a question was asked while an apply had not ended")
	o.expires, o.isRollback = o.made.Add(p.rules.ApprovalTTL+slack), p.command != "run"
	if o.isRollback {
		return
	}
	o.sha, o.yes = p.tip, p.rules.Mode == gate.ModeAuto
	_, blocked := m.blocked[o.sha]
	w.require(!blocked, "%s was offered again without ask-again", o.sha.Short())
	w.require(p.rules.Check == nil || p.checked == o.sha, "%s was offered though its check had not passed", o.sha.Short())
	m.requireAllowed(o.sha, p.rules)
}

// sending sees a message on its way to the outbox.
func (m *model) sending(p *process, seq spool.Seq, msg spool.Message) {
	m.w.require((msg.Kind == spool.Notice || msg.Kind == spool.Update) && p.command == "requests" ||
		bytes.Contains(m.w.Store.Data, fmt.Appendf(nil, `"seq":%d,`, seq)), "a message left before the state that owes it was saved")
	m.written = append(m.written, msg)
	if msg.Kind == spool.Ask {
		m.asking(m.byCode(msg.Code), string(msg.Text))
	}
	for _, f := range m.w.features {
		if f.sending != nil {
			f.sending(p, msg)
		}
	}
}

// asking holds a question's text to its commit.
func (m *model) asking(o *offer, text string) {
	o.text = text
	m.w.require(strings.Contains(text, o.sha.String()), "the question does not show %s in full", o.sha)
	if o.isWindow || o.isRollback && o.rules.Own != nil || !slices.Equal(o.rules.Watch, pattern.Globs{"policy/**"}) {
		return
	}
	changed, shown := m.watchedChanges(o), 0
	if _, rest, ok := strings.Cut(text, "Watched path changed ("); ok {
		_, _ = fmt.Sscanf(rest, "%d", &shown) // no number leaves 0
	}
	m.w.require(shown == changed || !o.exact && (shown > changed || m.everReplaced), "the question counts %d watched changes of %d", shown, changed)
}

// watchedChanges counts the files below policy/, and the gate's own, that o would change on the host.
func (m *model) watchedChanges(o *offer) (changed int) {
	files, either := m.w.Repo.Files(o.sha), fake.Tree{}
	maps.Copy(either, files)
	maps.Copy(either, o.files)
	for path := range either {
		if strings.HasPrefix(path, "policy/") && files[path] != o.files[path] {
			changed++
		}
	}
	if o.rules.Own != nil && !o.isRollback && m.inScope(o.sha, o.rules.Scope)[gateFile] != o.files[gateFile] {
		changed++
	}
	return changed
}
