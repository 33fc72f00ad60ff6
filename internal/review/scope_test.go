package review_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/message"
	"pullgate/internal/pattern"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

// released is a host on which an entry of repo.paths names only a file.
func released(t *testing.T, mode gate.Mode, entries ...pattern.Pattern) *rig {
	return newRig(t, func(r *gate.Rules) { r.Mode, r.Scope, r.Paths = mode, entries, entries })
}

// upgrade reads the same config, with the same digest, by today's meaning.
func (r *rig) upgrade() {
	if !r.Store.AsFirstRelease() {
		r.t.Fatalf("version 1 could not have written %s", r.Store.Data)
	}
	r.Rules.Scope = pattern.Scope(r.Rules.Paths...)
}

// settle applies whatever needs no tap.
func (r *rig) settle() {
	r.t.Helper()
	if err := drive.Apply(r.World()); err != nil {
		r.t.Fatalf("apply: %v", err)
	}
	r.last()
}

func (r *rig) hostHas(want string) {
	r.t.Helper()
	var got []string
	for _, ran := range r.Runner.Ran[max(len(r.Runner.Ran)-1, 0):] {
		for _, e := range ran.Tree.Under("") {
			got = append(got, e.Path)
		}
	}
	if strings.Join(got, " ") != want {
		r.t.Fatalf("the host has %q; want %q", got, want)
	}
}

var twoDirs = fake.Tree{"web/a": fake.Text("1\n"), "common/b": fake.Text("1\n")}

const widened = "repo.paths takes in all of each directory that it names"

func TestAWiderMeaningBringsFilesOnlyThroughAQuestion(t *testing.T) {
	for _, mode := range []gate.Mode{gate.ModeAsk, gate.ModeAuto} {
		r := released(t, mode, "web/**", "common")
		r.Repo.Push(twoDirs)
		if q := r.run(); q.Kind == spool.Ask {
			r.tap(q)
		}
		r.settle()
		r.Repo.Push(twoDirs.With("common/b", fake.Text("2\n")))
		r.run() // finds nothing in scope
		r.upgrade()
		q := r.run()
		r.says(q, widened, "Changed files (1):\n• common/b (added +1 -0)")
		r.settle()
		r.hostHas("web/a")
		r.tap(q)
		r.hostHas("common/b web/a")

		r.Repo.Push(twoDirs.With("common/c", fake.Text("")))
		if q := r.run(); (q.Kind == spool.Ask) != (mode == gate.ModeAsk) || strings.Contains(q.text, "⚠") {
			t.Fatalf("%s, afterwards: %q", mode, q.text)
		}
	}
}

func TestAScopeThatMatchedNothingIsAskedAboutAfterTheUpgrade(t *testing.T) {
	r := released(t, gate.ModeAuto, "common")
	r.Repo.Push(twoDirs)
	r.refused("repo.paths")
	r.upgrade()
	r.says(r.run(), widened, "• common/b (added")
	r.settle()
	r.hostHas("")
}

func TestFilesThatComeLongAfterTheUpgradeNeedAQuestionToo(t *testing.T) {
	r := released(t, gate.ModeAuto, "web/**", "common")
	for i := range 2 {
		r.Repo.Push(fake.Tree{"web/a": fake.Text(fmt.Sprint(i))})
		r.run()
		r.settle()
		if i == 0 {
			r.upgrade()
		}
	}
	r.says(r.ask(twoDirs), widened, "• common/b (added")
}

func TestAQuestionThatIsOpenDuringTheUpgradeAppliesWhatItShowed(t *testing.T) {
	r := released(t, gate.ModeAsk, "web/**", "common")
	q := r.ask(twoDirs)
	r.upgrade()
	if again := r.run(); again.text != "" {
		t.Fatalf("the upgrade disturbed the question: %s", again.text)
	}
	r.tap(q)
	r.hostHas("web/a")
	r.says(r.run(), widened, "• common/b (added")
}

func TestARollbackAcrossTheUpgradeGivesTheOldFiles(t *testing.T) {
	r := released(t, gate.ModeAsk, "web/**", "common")
	r.tap(r.ask(twoDirs))
	r.upgrade()
	r.tap(r.ask(twoDirs.With("web/a", fake.Text("2\n"))))
	if _, err := drive.Rollback(r.World(), ""); err != nil {
		t.Fatal(err)
	}
	q := r.last()
	r.says(q, "• common/b (removed from the scope")
	r.tap(q)
	r.hostHas("web/a")
	r.says(r.ask(twoDirs.With("web/a", fake.Text("3\n"))), "The scope changed", "• common/b (added")
}

func TestAnEntryThatNamesAFileUpgradesInSilence(t *testing.T) {
	for _, later := range []fake.Tree{nil, twoDirs.With("db/c", fake.Text(""))} {
		r := released(t, gate.ModeAsk, "web/a")
		r.tap(r.ask(twoDirs))
		if later != nil {
			r.Repo.Push(later)
		}
		r.upgrade()
		if s := r.run(); s.text != "" || later == nil && len(r.Store.State().Marks) > 0 {
			t.Fatalf("it said %q, and marked %v", s.text, r.Store.State().Marks)
		}
		r.omits(r.ask(twoDirs.With("web/a", fake.Text("2\n"))), "⚠")
	}
}

func TestPlanListsEveryFileAndEachPatternThatMatchesNothing(t *testing.T) {
	r := newRig(t, func(r *gate.Rules) {
		r.Scope, r.Watch, r.Hide = pattern.Scope("web", "comon"), pattern.Globs{"*.conf", "tls/"}, pattern.Globs{"common", "*.env"}
	})
	files := twoDirs.With("common/b", fake.Text("hidden\n"))
	for i := range 300 {
		files = files.With(fmt.Sprintf("web/a-rather-long-name-%d.conf", i), fake.Text("1\n"))
		r.Repo.Push(files)
	}
	for range 2 {
		plan, err := drive.Plan(r.World())
		var places []string
		for _, p := range plan.Unmatched {
			places = append(places, p.Place+" "+strings.Fields(p.Cause)[0])
		}
		if want := []string{`repo.paths "comon/**"`, `watch.paths "tls/"`, `diff.hide "*.env"`}; err != nil || !slices.Equal(places, want) {
			t.Fatalf("got %q, %v; want %q", places, err, want)
		}
		if text := message.Plain(plan.Text); len(r.Runner.Ran) == 0 {
			if strings.Count(text, "(added +1 -0)") != 301 || strings.Count(text, "• Change") != 300 || strings.Contains(text, "left out") {
				t.Fatal(text)
			}
			r.tap(r.run())
		}
	}
}
