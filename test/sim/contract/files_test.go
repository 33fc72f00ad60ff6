package contract

import (
	"maps"
	"slices"
	"testing"

	"pullgate/internal/repo"
	"pullgate/internal/syncplan"
	"pullgate/test/sim/fake"
)

func entries(files fake.Tree) (list []repo.Entry) {
	for _, path := range slices.Sorted(maps.Keys(files)) {
		f := files[path]
		e := repo.Entry{Path: path, Mode: f.Mode, ID: f.ID(), Size: int64(len(f.Data))}
		if f.Mode == repo.ModeSymlink {
			e.Target = f.Data
		}
		list = append(list, e)
	}
	return list
}

// What has takes in place of a file.
var absent, directory = fake.File{}, fake.File{Mode: repo.ModeDir}

// has wants these files in the synced directory.
func (s side) has(files fake.Tree) {
	s.t.Helper()
	var want []syncplan.Found
	paths := slices.Sorted(maps.Keys(files))
	for _, path := range paths {
		switch f := files[path]; f {
		case absent:
			want = append(want, syncplan.Found{})
		case directory:
			want = append(want, syncplan.Found{Presence: syncplan.Directory})
		default:
			want = append(want, syncplan.Found{Presence: syncplan.Present, Mode: f.Mode, ID: f.ID()})
		}
	}
	is(s, want)(s.Files.Inspect(s.syncDir(), paths))
}

func (s side) sync(plan syncplan.Plan) {
	s.t.Helper()
	plan.Dir = s.syncDir()
	s.must(s.Files.Prepare(plan))
	s.must(s.Files.Sync(plan))
}

func TestASyncWritesAndRemovesFilesAndLeavesDirectories(t *testing.T) {
	both(t, func(s side) {
		files := fake.Tree{"d/e/conf": fake.Text("a"), "link": fake.Symlink("d"), "run": fake.Script("b")}
		s.fetched(repo.SHA{}, files)
		s.must(s.Files.Prepare(syncplan.Plan{Dir: s.syncDir(), Write: entries(files)}))
		s.has(fake.Tree{"d": absent, "run": absent})
		s.sync(syncplan.Plan{Write: entries(files)})
		s.has(files)
		s.has(fake.Tree{"d": directory, "link/e": absent, "run/below": absent})

		s.sync(syncplan.Plan{Remove: []string{"d/e/conf", "never there"}})
		s.has(fake.Tree{"d/e": directory, "d/e/conf": absent, "run": files["run"]})
		s.sync(syncplan.Plan{Write: entries(fake.Tree{"d": fake.Text("a")})})
		s.has(fake.Tree{"d": fake.Text("a"), "d/e": absent})
	})
}

func TestPrepareRefusesWhatTheSyncCouldNotDo(t *testing.T) {
	both(t, func(s side) {
		s.fetched(repo.SHA{}, version("a"))
		s.edit("d/data", "mine")
		for why, plan := range map[string]syncplan.Plan{
			"a file is in the directory that is in the way": {Write: entries(fake.Tree{"d": fake.Text("a")})},
			"a file is where a directory must be":           {Write: entries(fake.Tree{"d/data/conf": fake.Text("a")})},
			"the file to save is gone":                      {Save: []string{"gone"}, SaveAs: 1},
		} {
			plan.Dir = s.syncDir()
			s.want(s.Files.Prepare(plan) != nil, "no error, though %s", why)
		}
		s.has(fake.Tree{"d/data": fake.Text("mine")})
		s.sync(syncplan.Plan{Remove: []string{"d/data"}, Write: entries(fake.Tree{"d": fake.Text("a")})})
		s.has(fake.Tree{"d": fake.Text("a")})
	})
}

func TestAnEditIsSavedAndRestored(t *testing.T) {
	both(t, func(s side) {
		s.fetched(repo.SHA{}, version("a"))
		s.edit("conf", "mine")
		s.edit("d/data", "too")
		edits := []string{"conf", "d/data"}
		s.sync(syncplan.Plan{Save: edits, SaveAs: 7, Remove: edits[1:], Write: entries(version("a"))})
		s.has(version("a"))
		is(s, []repo.Entry{{Path: "conf", Mode: repo.ModeFile, ID: fake.Text("mine").ID()},
			{Path: "d/data", Mode: repo.ModeFile, ID: fake.Text("too").ID()}})(s.start().Files.Saved(7))
		s.sync(syncplan.Plan{Restore: edits, RestoreFrom: 7})
		s.has(fake.Tree{"conf": fake.Text("mine"), "d/data": fake.Text("too")})
		s.want(failure(s.Files.Saved(8)) != nil, "a set that is gone reads as empty")
	})
}

func TestCopiesAreCarriedIntoALaterSet(t *testing.T) {
	both(t, func(s side) {
		s.edit("a", "first")
		s.sync(syncplan.Plan{Save: []string{"a"}, SaveAs: 1, Remove: []string{"a"}})
		s.edit("b", "second")
		s.sync(syncplan.Plan{Save: []string{"b"}, SaveAs: 2, Remove: []string{"b"}, Carry: []string{"a"}, CarryFrom: 1})
		s.sync(syncplan.Plan{Restore: []string{"a", "b"}, RestoreFrom: 2})
		s.has(fake.Tree{"a": fake.Text("first"), "b": fake.Text("second")})
	})
}

func TestADirectoryOfAnotherUsersIsReadButNotChanged(t *testing.T) {
	both(t, func(s side) {
		s.fetched(repo.SHA{}, version("a"))
		s.edit("d/e/data", "theirs")
		s.giveAway("d")
		is(s, []syncplan.Found{{Presence: syncplan.Directory}, {Presence: syncplan.Present, Mode: repo.ModeFile, ID: fake.Text("theirs").ID(), Theirs: true},
			{Theirs: true}, {}})(s.Files.Inspect(s.syncDir(), []string{"d", "d/e/data", "d/new", "other"}))
		for _, plan := range []syncplan.Plan{{Remove: []string{"d/e/data"}}, {Write: entries(fake.Tree{"d/new": fake.Text("a")})}} {
			plan.Dir = s.syncDir()
			s.want(s.Files.Prepare(plan) != nil && s.Files.Sync(plan) != nil, "%+v is not refused", plan)
		}
		s.sync(syncplan.Plan{Write: entries(version("a"))})
	})
}

func TestPruneLeavesTheNewestSetsBesideThoseToKeep(t *testing.T) {
	both(t, func(s side) {
		s.must(s.Files.Prune(nil))
		s.edit("conf", "mine")
		const last = fake.KeptSaves + 3
		for id := syncplan.SaveID(1); id <= last; id++ {
			s.must(s.Files.Prepare(syncplan.Plan{Dir: s.syncDir(), Save: []string{"conf"}, SaveAs: id}))
		}
		s.must(s.Files.Prune([]syncplan.SaveID{1, last}))
		for id := syncplan.SaveID(1); id <= last; id++ {
			err := failure(s.Files.Saved(id))
			s.want((err != nil) == (id == 2), "set %d gave the error %v", id, err)
		}
	})
}
