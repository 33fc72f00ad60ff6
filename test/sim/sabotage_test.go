package sim

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"pullgate/internal/command"
	"pullgate/internal/digest"
	"pullgate/internal/export/install"
	"pullgate/internal/gate"
	"pullgate/internal/gate/history"
	"pullgate/internal/gate/turn"
	"pullgate/internal/repo"
)

// sabotage makes the gate break one rule, by changing what its World does or
// tells it. The model sees the truth, and no line of the gate is touched.
type sabotage struct {
	name string
	do   func(*turn.World)
	// finding is a part of what the model must then say.
	finding string
}

func sabotages() []sabotage {
	return []sabotage{
		{"a message goes before its state", savesLate, "a message left before the state"},
		{"a crash drops what is owed", forgets("pending"), "got no report"},
		{"a tap is unlinked before it is recorded", unlinksEarly, "removed before the tap was in the state"},
		{"a new config voids nothing", misreads(func(r *gate.Rules) { r.Digest = digest.Sum{1} }), "given under another config"},
		{"no commit leaves the branch", findsEveryAncestor, "its commit left the branch"},
		{"a check that cannot start is a verdict", takes(command.NotStarted, command.Failed), "marked check_failed without"},
		{"a question that was never sent expires", seesNoOutbox, "marked expired without"},
		{"the clock orders the messages", forgets("last_seq"), "a message would overtake"},
		{"the clock orders the questions", forgets("last_question"), "a lower ID"},

		{"no tap is needed", misreads(func(r *gate.Rules) { r.Mode = gate.ModeAuto }), "without an approval"},
		{"one vote is enough", misreads(func(r *gate.Rules) { r.Quorum.Need = 1 }), "votes of"},
		{"a watched path needs no more votes", misreads(func(r *gate.Rules) { r.Quorum.NeedWatched = 1 }), "votes of"},
		{"a late tap counts", misreads(func(r *gate.Rules) { r.ApprovalTTL *= 1000 }), "outside the time of its question"},
		{"any direction will do", misreads(func(r *gate.Rules) { r.AllowOlder = true }), "does not descend"},
		{"no signature is needed", misreads(func(r *gate.Rules) { r.Signed = "" }), "without a signature"},
		{"no check is needed", misreads(func(r *gate.Rules) { r.Check = nil }), "its check had not passed"},
		{"no Keep is needed", misreads(func(r *gate.Rules) { r.Recipe.KeepWithin = 0 }), "without a Keep"},
		{"any hour will do", misreads(func(r *gate.Rules) { r.Hours.Allow = nil }), "applied outside the hours"},
		{"anyone may override", misreads(func(r *gate.Rules) { r.Hours.Override = true }), "applied outside the hours"},
		{"nothing is watched", misreads(func(r *gate.Rules) { r.Watch = nil }), "watched changes"},
		{"a failure counts as applied", takes(command.Failed, command.Passed), "as applied, not"},
		{"a pause stops nothing", seesNoPause, "paused"},
		{"a restore goes unnoticed", seesNoWitness, "a host that it lost track of"},
		{"a failed apply is forgotten", forgets("dirty"), "may be part way"},
		{"a skip is forgotten", forgets("marks"), "offered again"},
		{"a no is forgotten", forgets("noes"), "after a no"},
		{"the history loses events", recordsNothing, "the history lacks"},
	}
}

// The schedules must find each without a story that was written for it.
func TestTheSchedulesNoticeEachBrokenRule(t *testing.T) {
	skipUnderRace(t)
	const seeds = 10_000
	for _, s := range sabotages() {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(seeds) {
				w := perform(func(w *world) {
					w.sabotage = s.do
					seededSchedule(seed)(w)
				})
				if strings.Contains(w.broken, s.finding) && !strings.HasPrefix(w.broken, "panic") {
					t.Logf("seed %d: %s", seed, w.broken)
					return
				}
			}
			t.Errorf("none of %d schedules found %q", seeds, s.finding)
		})
	}
}

// misreads gives the gate another config than the host's.
func misreads(change func(*gate.Rules)) func(*turn.World) {
	return func(w *turn.World) {
		config := w.Config
		w.Config = func() (gate.Rules, error) {
			rules, err := config()
			change(&rules)
			return rules, err
		}
	}
}

// forgets drops a key of state.json whenever that is read.
func forgets(key string) func(*turn.World) {
	return func(w *turn.World) { w.Store = forgetfulStore{w.Store, key} }
}

type forgetfulStore struct {
	turn.Store
	key string
}

func (s forgetfulStore) Load() ([]byte, error) {
	data, err := s.Store.Load()
	var state map[string]json.RawMessage
	if err != nil || json.Unmarshal(data, &state) != nil {
		return data, err
	}
	var sections map[string]json.RawMessage
	if json.Unmarshal(state["sections"], &sections) == nil {
		delete(sections, s.key)
		state["sections"], _ = json.Marshal(sections)
	}
	delete(state, s.key)
	return json.Marshal(state)
}

// savesLate keeps each state in memory until the next one is saved.
func savesLate(w *turn.World) { w.Store = &lateStore{Store: w.Store} }

type lateStore struct {
	turn.Store
	held []byte
}

func (s *lateStore) Save(data []byte) error {
	earlier := s.held
	s.held = data
	if earlier == nil {
		return nil
	}
	return s.Store.Save(earlier)
}

func seesNoPause(w *turn.World) { w.Store = unpausedStore{w.Store} }

type unpausedStore struct{ turn.Store }

func (unpausedStore) Paused() (gate.Pause, error) { return "", nil }

func recordsNothing(w *turn.World) { w.Store = silentStore{w.Store} }

type silentStore struct{ turn.Store }

func (silentStore) Record([]history.Event) error { return nil }

func unlinksEarly(w *turn.World) { w.Spool = hastySpool{w.Spool} }

type hastySpool struct{ turn.Spool }

func (s hastySpool) Inbox() ([]gate.Received, error) {
	files, err := s.Spool.Inbox()
	for _, file := range files {
		err = errors.Join(err, s.Remove(file))
	}
	return files, err
}

func seesNoOutbox(w *turn.World) { w.Spool = emptySpool{w.Spool} }

type emptySpool struct{ turn.Spool }

func (emptySpool) Outbox() ([]turn.Waiting, error) { return nil, nil }

func seesNoWitness(w *turn.World) { w.Spool = unwitnessedSpool{w.Spool} }

type unwitnessedSpool struct{ turn.Spool }

func (unwitnessedSpool) Witness() (uint64, error) { return 0, nil }

func findsEveryAncestor(w *turn.World) { w.Repo = credulousRepo{w.Repo} }

type credulousRepo struct{ turn.Repo }

func (credulousRepo) IsAncestor(_, _ repo.SHA) (bool, error) { return true, nil }

// takes reports one outcome of a command as another.
func takes(truth, told command.Outcome) func(*turn.World) {
	return func(w *turn.World) { w.Runner = lyingRunner{w.Runner, truth, told} }
}

type lyingRunner struct {
	install.Runner
	truth, told command.Outcome
}

func (r lyingRunner) Run(c command.Spec) command.Result {
	res := r.Runner.Run(c)
	if res.Outcome == r.truth {
		res.Outcome = r.told
	}
	return res
}
