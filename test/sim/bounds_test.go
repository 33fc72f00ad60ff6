package sim

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"pullgate/internal/gate"
	"pullgate/internal/gate/turn"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

func skipUnderRace(t *testing.T) {
	if share > 1 {
		t.Skip("slow under the race detector, and it has no goroutines")
	}
}

func unlimited(r *gate.Rules) { r.QuestionsPerDay = 1000 }

func TestQuestionsAndUnsentMessagesAreBoundedAndTheNewestSurvives(t *testing.T) {
	skipUnderRace(t)
	s := newScene(t, unlimited)
	s.failAll("Spool.Put")
	for range 105 {
		s.push(good)
		s.wantError(s.run(), "Spool.Put")
	}
	st := s.Store.State()
	wantLen(s, "questions in the state", st.Questions, 64)
	wantLen(s, "unsent messages", st.Pending, 100)
	s.way = nil
	s.must(s.run())
	for len(s.Spool.Outbox) > 0 && s.broken == "" {
		s.listen()
	}
	s.yes(s.Repo.Tip)
	s.wantApplied(s.Repo.Tip)
}

func TestAFullOutboxTakesNoMoreAndLosesNothingOwed(t *testing.T) {
	s := newScene(t)
	for seq := range spool.Seq(1000) {
		s.Spool.Outbox = append(s.Spool.Outbox, fake.Letter{Waiting: turn.Waiting{Seq: seq + 1, Since: s.Now}})
	}
	b := s.push(good)
	s.must(s.run())
	s.Request(spool.WordStatus)
	s.must(s.requests())
	wantLen(s, "the outbox", s.Spool.Take(), 1000)
	s.tick()
	s.question(b)
}

func TestPastSixteenFailedCommitsEveryFileCountsAsChanged(t *testing.T) {
	s := newScene(t, auto, unlimited)
	for range 17 {
		s.ship(failsApply)
	}
	wantLen(s, "dirty commits", s.Store.State().Dirty, 16)
	s.Runner.Ran = nil
	b := s.ship(good)
	changed := s.wantRan(apply(b))[0].Changed
	wantList(s, "the changed files", changed, "app/conf", "docs/readme")
}

func TestAnEditBeyondThoseThatAQuestionKeepsIsStillNoticed(t *testing.T) {
	s := newScene(t, synced)
	var paths []string
	for i := range 102 {
		paths = append(paths, fmt.Sprintf("app/%03d", i))
	}
	for _, path := range paths[:101] {
		s.handEdit(path[len("app/"):])
	}
	b := s.offer(good, paths...)
	wantLen(s, "edited paths that the question keeps", s.open().Shown.Drift.Paths, 100)
	s.question(b, "edited on the host (101)")
	s.handEdit("101")
	s.yes(b)
	s.wantRan()
	s.tick()
	s.question(b, "edited on the host (102)")
}

// many stores a directory of n entries that all name one object.
func (s *scene) many(n int, mode repo.FileMode, id repo.SHA) repo.SHA {
	entries := make([]repo.DirEntry, n)
	for i := range entries {
		entries[i] = repo.DirEntry{Name: fmt.Sprintf("%05d", i), Mode: uint32(mode), ID: id}
	}
	return s.Repo.AddDir(entries...)
}

func TestATreeOfTooManyLongPathsIsRefused(t *testing.T) {
	s := newScene(t)
	root := s.many(11_000, repo.ModeFile, s.Repo.AddBlob(""))
	for range 15 {
		root = s.Repo.AddDir(repo.DirEntry{Name: strings.Repeat("d", 255), Mode: uint32(repo.ModeDir), ID: root})
	}
	s.Repo.PushCommit(fake.Commit{Root: root})
	s.tick()
	s.wantTold(1, "too many long paths")
}

func TestATreeWithMillionsOfEntriesOutsideTheScopeIsRefused(t *testing.T) {
	skipUnderRace(t)
	s := emptyScene(t, func(r *gate.Rules) { r.Scope = pattern.List{"*/wanted"} })
	s.Repo.PushCommit(fake.Commit{Root: s.many(2300, repo.ModeDir, s.many(2300, repo.ModeFile, s.Repo.AddBlob("")))})
	s.tick()
	s.wantTold(1, "too many entries outside the scope")
}

func TestWhenWatchedLinksAreTooMuchWorkEveryPathIsWatched(t *testing.T) {
	s := emptyScene(t, func(r *gate.Rules) { r.Watch = pattern.Globs{"links/**"} })
	files := s.Repo.Files(s.base)
	for i := range 110 {
		files = files.With(fmt.Sprint("links/", i), fake.Symlink(strings.Repeat("./", 2000)+"x"))
	}
	s.must(s.adopt(s.commit(s.base, files, good)))
	s.question(s.offer(good, "docs/readme"), "Watched path changed (1): docs/readme")
}

func TestMoreTagsOnOneCommitThanTheStateKeepsLeaveItUpToDate(t *testing.T) {
	s := tagScene(t, scoped)
	for i := range 300 {
		s.tag(fmt.Sprintf("v2.0.%d", i), s.base)
		s.must(s.run())
	}
	s.wantRan()
	s.wantNoQuestion()
	wantLen(s, "marks", s.Store.State().Marks, 256)
	wantLen(s, "followed tags", s.Store.State().Tags, 64)
}

func TestPastSixtyFourNoesEverythingAsksOnce(t *testing.T) {
	s := newScene(t, func(r *gate.Rules) { r.QuestionsPerDay = 1000 })
	for i := range 65 {
		s.reset(s.base)
		s.no(s.offer(good, fmt.Sprint("app/", i)))
	}
	wantLen(s, "noes", s.Store.State().Noes, 64)
	s.reset(s.base)
	s.Edit(auto)
	sha := s.offer(good, "docs/readme")
	s.question(sha, "does not remember all that was refused")
	s.yes(sha)
	s.wantApplied(s.ship(good, "docs/readme"))
}

func TestANoToMoreFilesThanItKeepsIsOneToAll(t *testing.T) {
	for files, asks := range map[int]bool{pattern.MaxSet: false, pattern.MaxSet + 1: true} {
		s, tree := newScene(t), fake.Tree{}
		for i := range files {
			tree[fmt.Sprint("app/", i)] = fake.Text("1\n")
		}
		maps.Copy(tree, s.Repo.Files(s.base))
		s.commit(s.base, tree, good)
		s.tick()
		s.no(s.Repo.Tip)
		s.reset(s.base)
		s.Edit(auto)
		s.offer(good, "docs/readme")
		wantEqual(s, fmt.Sprint("whether it asks after a no to ", files), len(s.bot.Questions()) == 1, asks)
	}
}

func TestOnlyTheLastTenCommitsCanBeReturnedTo(t *testing.T) {
	s := newScene(t, func(r *gate.Rules) { r.QuestionsPerDay = 1000 })
	second := s.ship(good)
	for range gate.MaxPast {
		s.ship(good)
	}
	wantLen(s, "past commits", s.Store.State().Past, gate.MaxPast)
	s.wantError(s.rollback(s.base), "not one of the last 10")
	s.undo(second)
}
