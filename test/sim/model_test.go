package sim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/internal/verdict"
	"pullgate/test/fakebot"
	"pullgate/test/sim/fake"
)

// model is an account of the host that owes nothing to the gate's code. It
// learns from the calls that the gate makes, and from what the owner does. What
// the saved state says, it takes as a claim to check.
type model struct {
	w *world

	offers   []*offer
	taps     map[spool.Approval]bool // the owner's, on messages as they were sent
	sent     []spool.Message
	attempts []*attempt
	attempt  *attempt // the one that has not ended

	applied, newest repo.SHA
	scope           pattern.List // of the applied commit
	past            map[repo.SHA]bool
	// barred may not be asked about; true if on the owner's word.
	barred map[repo.SHA]bool
	// earned counts the grounds that there were for each verdict.
	earned map[finding]int
	// reached names the states that the story got to.
	reached map[string]bool
	// The newest of each, by the order in which they were made.
	lastSeq      spool.Seq
	lastQuestion spool.QuestionID

	// files is what an apply command that trusts the list of changed files has
	// made of the host. tried are the commits begun since the last good end.
	files fake.Tree
	tried []repo.SHA
	// amnesia says that the state was replaced since the last good apply, so the
	// gate cannot know of every file; murky, that it ever was.
	amnesia, murky bool
	noticed        time.Time // when the gate last found it replaced
	needsResume    bool
	lastUnpaused   int // a call

	state    *gate.State // nil if there is none that can be read
	stateKey []byte      // its start, up to the serial
}

type finding struct {
	sha repo.SHA
	why verdict.Kind
}

func newModel(w *world) *model {
	return &model{w: w, taps: map[spool.Approval]bool{}, past: map[repo.SHA]bool{}, barred: map[repo.SHA]bool{}, earned: map[finding]int{},
		reached: map[string]bool{}}
}

func (m *model) reach(state string, now bool) {
	if now {
		m.reached[state] = true
	}
}

// offer is a question, a window or an approval in auto mode.
type offer struct {
	code           spool.Code
	id             spool.QuestionID
	sha            repo.SHA
	back, window   bool
	rules          *gate.Rules
	made, expires  time.Time
	text           string
	files          fake.Tree // of the host, when it was made
	exact          bool      // the host was then just at the applied commit
	yes, no        bool
	tapped         int    // the call before which a tap was in the inbox
	void           string // why
	deadlineMayHit bool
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
	return m.offer(func(o *offer) bool { return o.code == code })
}

func (m *model) void(why string, match func(*offer) bool) {
	for _, o := range m.offers {
		if o.void == "" && !o.window && match(o) {
			o.void = why
		}
	}
}

func all(*offer) bool { return true }

func (m *model) descends(sha, from repo.SHA) bool {
	return from.IsZero() || slices.Contains(m.w.Repo.History(sha), from)
}

// inScope is a commit's files, as far as they are in a scope of DIR/** patterns.
func (m *model) inScope(sha repo.SHA, scope pattern.List) fake.Tree {
	files := fake.Tree{}
	for path, f := range m.w.Repo.Files(sha) {
		if len(scope) == 0 || slices.ContainsFunc(scope, func(p pattern.Pattern) bool { return strings.HasPrefix(path, strings.TrimSuffix(string(p), "**")) }) {
			files[path] = f
		}
	}
	return files
}

func (m *model) start(command string) *process {
	return &process{Process: m.w.Start(), m: m, command: command, began: m.now(), asksAgain: command == "status --ask-again"}
}

func (m *model) end(p *process, err error) {
	if m.w.Locked() || m.state == nil {
		return
	}
	if pr := m.state.InProgress; pr != nil && pr.Running {
		m.needsResume = true
		m.earned[finding{pr.SHA, verdict.Held}]++
		if pr.Recipe.KeepWithin > 0 && !pr.CutOff && m.state.Serial >= m.w.Spool.Witness {
			m.cutOffBeforeKeep(pr.Question)
		}
	}
	if p.command == "run" && err == nil && !p.tip.IsZero() {
		m.void("its commit left the branch", func(o *offer) bool { return !o.back && !m.descends(p.tip, o.sha) })
	}
}

func (m *model) fetching(p *process) {
	m.w.require(m.attempt == nil, "a fetch, which may hang, began while an apply had not ended")
	if p.command == "run" {
		m.w.require(m.lastUnpaused > p.began.call, "a paused instance fetched")
		m.w.require(p.rules != nil && p.rules.Mode != gate.ModeOff, "an instance fetched while it was off, or its config refused")
	}
}

// offered sees a code being made.
func (m *model) offered(p *process, code spool.Code) {
	w := m.w
	o := &offer{code: code, rules: p.rules, made: w.Now, files: m.files, exact: len(m.tried) == 0 && !m.amnesia && !unclean(m.state)}
	m.offers = append(m.offers, o)
	if a := m.attempt; p.command == "apply" {
		if o.window = true; a != nil {
			o.sha, o.expires, a.window = a.sha, w.Now.Add(a.rules.Recipe.KeepWithin+slack), o
		}
		return
	}
	w.require(m.attempt == nil, "a question was asked while an apply had not ended")
	o.expires = w.Now.Add(p.rules.ApprovalTTL + slack)
	m.reach("/rollback", p.command == "requests")
	if o.back = p.command != "run"; o.back {
		return
	}
	o.sha, o.yes = p.tip, p.rules.Mode == gate.ModeAuto
	_, barred := m.barred[o.sha]
	w.require(!barred, "%s was offered again without --ask-again", o.sha.Short())
	w.require(p.rules.Check == nil || p.checked == o.sha, "%s was offered though its check had not passed", o.sha.Short())
	m.requireAllowed(o.sha, p.rules)
}

// requireAllowed holds a commit from the branch to the config.
func (m *model) requireAllowed(sha repo.SHA, r *gate.Rules) {
	w := m.w
	w.require(r.AllowOlder || sha == m.applied || m.descends(sha, m.newest), "%s got through, but does not descend from %s", sha.Short(), m.newest.Short())
	w.require(w.traits[sha] != badPath || len(r.Scope) > 0 && !r.Scope.Match("app/.git"), "%s got through with a bad path", sha.Short())
	w.require(m.unsigned(sha, r).IsZero(), "%s got through without a signature", m.unsigned(sha, r).Short())
}

// unsigned finds a commit that must be signed for sha to pass, and is not.
func (m *model) unsigned(sha repo.SHA, r *gate.Rules) repo.SHA {
	if r.Signed == "" {
		return repo.SHA{}
	}
	for _, c := range m.w.Repo.History(sha) {
		if m.w.Signed[c] == "" && (c == sha || r.Signed == gate.RequireAll && !m.applied.IsZero() && !m.descends(m.applied, c)) {
			return c
		}
	}
	return repo.SHA{}
}

var chatAnswers = map[spool.Word]string{spool.WordStatus: "status", spool.WordFetch: "fetching now", spool.WordPause: "paused",
	spool.WordResume: "resumed", spool.WordAskAgain: "the tip is no longer blocked"}

// sending sees a message on its way to the outbox.
func (m *model) sending(p *process, seq spool.Seq, msg spool.Message) {
	w := m.w
	w.require(msg.Kind == spool.Notice && p.command == "requests" ||
		bytes.Contains(w.Store.Data, fmt.Appendf(nil, `"seq":%d,`, seq)), "a message left before the state that owes it was saved")
	for word, answer := range chatAnswers {
		m.reach("/"+string(word), p.command == "requests" && strings.Contains(string(msg.Text), "</b>: "+answer+"\n"))
	}
	if msg.Kind != spool.Ask {
		return
	}
	o := m.byCode(msg.Code)
	o.text = string(msg.Text)
	w.require(strings.Contains(o.text, o.sha.String()), "the question does not show %s in full", o.sha)
	if o.window || !slices.Equal(o.rules.Watch, pattern.List{"policy/**"}) {
		return
	}
	changed, shown := 0, 0
	files := w.Repo.Files(o.sha)
	either := fake.Tree{}
	maps.Copy(either, files)
	maps.Copy(either, o.files)
	for path := range either {
		if strings.HasPrefix(path, "policy/") && files[path] != o.files[path] {
			changed++
		}
	}
	if _, rest, ok := strings.Cut(o.text, "Watched path changed ("); ok {
		_, _ = fmt.Sscanf(rest, "%d", &shown) // no number leaves 0
	}
	w.require(shown == changed || !o.exact && (shown > changed || m.murky), "the question counts %d watched changes of %d", shown, changed)
}

// tapped sees the owner press a button.
func (m *model) tapped(msg fakebot.Message, button fakebot.Button) {
	code, err := spool.ParseCode(button.Data[2:])
	if o := m.byCode(code); err == nil && o != nil && msg.Source == o.text {
		m.taps[spool.Approval{Code: code, Action: spool.Action(strings.ToLower(button.Text))}] = true
	}
}

// passedOn sees the listener write an approval.
func (m *model) passedOn(a spool.Approval) {
	m.w.require(m.taps[a], "the listener wrote %s without the owner's tap on the message as it was sent", a.Action)
	m.received(a)
}

func (m *model) received(a spool.Approval) {
	if o := m.byCode(a.Code); o != nil && o.answer(a.Action) && o.tapped == 0 {
		o.tapped = m.w.calls
	}
}

func (o *offer) answer(action spool.Action) bool {
	if o.window != (action == spool.ActionKeep || action == spool.ActionRevert) {
		return false
	}
	yes := action == spool.ActionApply || action == spool.ActionKeep
	o.yes, o.no = o.yes || yes, o.no || !yes
	return true
}

func (m *model) answeredAtTerminal(action spool.Action, sha repo.SHA) {
	for _, o := range m.offers {
		if o.sha == sha || o.window {
			o.answer(action)
		}
	}
}

// removing sees root unlink a file of the listener's.
func (m *model) removing(p *process, file gate.Received) {
	p.asksAgain = p.asksAgain || file.Request && bytes.Contains(file.Data, []byte(spool.WordAskAgain))
	if a, err := spool.ParseApproval(file.Data); err == nil && (a.Action == spool.ActionApply || a.Action == spool.ActionSkip) {
		m.w.require(!slices.ContainsFunc(m.state.Questions, func(q gate.Question) bool { return q.Code == a.Code }),
			"a tap's file was removed before the tap was in the state")
	}
}

func (m *model) clockJumps(d time.Duration) {
	if a := m.attempt; a != nil && a.window != nil && d < 0 {
		a.window.deadlineMayHit = true // the deadline moves back with the clock
	}
}

// waitsForKeep reports a window in which "apply --wait" would only sleep.
func (m *model) waitsForKeep() bool {
	if m.state == nil || m.state.InProgress == nil || m.state.InProgress.Window == nil {
		return false
	}
	window := m.state.InProgress.Window
	return !m.w.Now.Before(window.Asked) && m.w.Now.Before(window.Expires)
}

// read parses the state, unless it has had no transition since the last time.
func (m *model) read() (changed bool) {
	data := m.w.Store.Data
	key, _, _ := bytes.Cut(data, []byte(`"instance"`))
	if bytes.Equal(key, m.stateKey) {
		return false
	}
	m.state, m.stateKey = new(gate.State), key
	if json.Unmarshal(data, m.state) != nil || m.state.Version != gate.StateVersion {
		m.state = nil
	}
	return true
}

// replaced sees the state swapped behind the gate's back.
func (m *model) replaced() {
	if !m.read() {
		return
	}
	m.void("the state was replaced", all)
	for _, a := range m.attempts {
		a.forgotten = true
	}
	clear(m.barred)
	m.attempt, m.tried, m.amnesia, m.murky = nil, nil, true, true
	m.applied, m.newest = repo.SHA{}, repo.SHA{}
	if m.state != nil {
		m.applied, m.newest, m.needsResume = m.state.Applied.SHA, m.state.Newest, true
	}
}
