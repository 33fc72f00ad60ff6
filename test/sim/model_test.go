package sim

import (
	"bytes"
	"encoding/json"
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/gate/saved"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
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
	written  []spool.Message // also those whose write gave an error, and may have arrived
	attempts []*attempt
	attempt  *attempt // the one that has not ended

	applied, newest repo.SHA
	scope           pattern.List // of the applied commit
	past            map[repo.SHA]bool
	// blocked may not be asked about; true if on the owner's word.
	blocked map[repo.SHA]bool
	// noes are what people have refused, and nobody has approved since.
	noes []*refusal
	// grounds counts the failed commands that could justify each verdict.
	grounds map[finding]int
	// reached names the states that the story got to.
	reached map[string]bool
	// The newest of each, by the order in which they were made.
	lastSeq      spool.Seq
	lastQuestion spool.QuestionID

	// files is what an apply command that trusts the list of changed files has
	// made of the host. tried are the commits begun since the last good end.
	files fake.Tree
	tried []repo.SHA
	// hostUnknown says that the state was replaced since the last good apply, so
	// the gate cannot know of every file.
	hostUnknown   bool
	everReplaced  bool      // the state, in this story
	foundReplaced time.Time // when the gate last noticed that
	needsResume   bool
	adoptedOnce   bool
	lastUnpaused  int // a call

	state    *saved.File // nil if there is none that can be read
	stateKey []byte      // its start, up to the serial
}

type finding struct {
	sha repo.SHA
	why verdict.Kind
}

func newModel(w *world) *model {
	return &model{w: w, taps: map[spool.Approval]bool{}, past: map[repo.SHA]bool{}, blocked: map[repo.SHA]bool{}, grounds: map[finding]int{},
		reached: map[string]bool{}}
}

func (m *model) reach(state string, now bool) {
	if now {
		m.reached[state] = true
	}
}

func (m *model) start(command string) *process {
	return &process{Process: m.w.Start(), m: m, command: command, began: m.now(), asksAgain: command == "ask-again"}
}

func (m *model) end(p *process, err error) {
	if m.w.Locked() || m.state == nil {
		return
	}
	failedUnsaved := m.w.Store.Pause == gate.PausedByFailure && m.state.Paused != gate.PausedByFailure
	if pr := m.state.InProgress; pr != nil && pr.Running && pr.Syncing && pr.SyncCuts < 5 && !failedUnsaved {
		if p.command == "apply" && p.exported.call > 0 && !p.inPhase { // it may go on, though it had touched nothing
			m.beginPhase(p)
		}
	} else if pr != nil && pr.Running {
		m.needsResume = true
		m.grounds[finding{pr.SHA, verdict.Held}]++
		if pr.Recipe.KeepWithin > 0 && !pr.CutOff && m.state.Serial >= m.w.Spool.Witness {
			m.cutOffBeforeKeep(pr.ID)
		}
	}
	if p.command == "run" && err == nil && !p.tip.IsZero() {
		m.fetched(p)
	}
}

func (m *model) fetching(p *process) {
	lock, fetchLock := p.Holds()
	m.w.require(!lock && fetchLock, "a fetch, which may hang, holds the instance's lock or lacks its own")
	if p.command == "run" {
		m.w.require(m.lastUnpaused > p.began.call, "a paused instance fetched")
		m.w.require(p.rules != nil && p.rules.Mode != gate.ModeOff, "an instance fetched while it was off, or its config refused")
	}
}

// read parses the state, unless it has had no transition since the last time.
func (m *model) read() (changed bool) {
	data := m.w.Store.Data
	key, _, _ := bytes.Cut(data, []byte(`"instance"`))
	if bytes.Equal(key, m.stateKey) {
		return false
	}
	m.state, m.stateKey = new(saved.File), key
	if json.Unmarshal(data, m.state) != nil || m.state.Version < 1 || m.state.Version > gate.StateVersion {
		m.state = nil
	} else if m.state.Version < gate.StateVersion {
		_ = json.Unmarshal(data, &m.state.Sections) // it had them at its top
	}
	return true
}
