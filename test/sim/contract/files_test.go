package contract

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/repo"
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

func (s side) spot(path string) syncplan.Spot {
	return syncplan.Spot{Path: s.syncDir() + "/" + path, Place: &syncplan.Place{To: s.syncDir()}}
}

func (s side) find(path string) syncplan.Found {
	s.t.Helper()
	found, err := s.Files.Inspect([]syncplan.Query{{Spot: s.spot(path)}})
	s.must(err)
	return found[0]
}

// has wants these files in the synced directory.
func (s side) has(files fake.Tree) {
	s.t.Helper()
	for path, want := range files {
		got := s.find(path)
		switch want {
		case absent:
			s.want(got.Presence == syncplan.Absent, "%s is %+v, want nothing", path, got)
		case directory:
			s.want(got.Presence == syncplan.Directory, "%s is %+v, want a directory", path, got)
		default:
			s.want(got.Presence == syncplan.Present && got.Mode == want.Mode && got.ID == want.ID(), "%s is %+v, want %v", path, got, want)
		}
	}
}

// release has its files in the synced directory. With none, it is no release.
func (s side) release(files fake.Tree) (r syncplan.Release) {
	if files != nil {
		r = syncplan.Release{Tree: repo.NewTree(repo.SHA{}, entries(files)), Places: syncplan.Places{{To: s.syncDir()}}}
	}
	return r
}

func (s side) plan(job syncplan.Job) syncplan.Plan {
	s.t.Helper()
	job.Places = job.Want.Places
	survey, err := syncplan.Make(job, s.Files.Inspect)
	s.must(err)
	return survey.Plan
}

func (s side) change(from, to fake.Tree, saveAs syncplan.SaveID) syncplan.Plan {
	s.t.Helper()
	return s.plan(syncplan.Job{Applied: s.release(from), Want: s.release(to), SaveAs: saveAs})
}

func (s side) sync(plan syncplan.Plan) {
	s.t.Helper()
	s.must(s.Files.Try(plan))
	s.must(s.Files.Prepare(plan))
	is(s, []string(nil))(s.Files.Sync(plan))
}

func (s side) saved(id syncplan.SaveID) []syncplan.Copy {
	s.t.Helper()
	saved, err := s.start().Files.Saved(id, s.syncDir())
	s.must(err)
	return saved
}

func (s side) undo(applied, failed fake.Tree, set syncplan.SaveID) {
	s.t.Helper()
	s.sync(s.plan(syncplan.Job{Applied: s.release(applied), Want: s.release(applied), Failed: []syncplan.Release{s.release(failed)},
		Saved: s.saved(set), Restore: true, Undo: true, SaveAs: 99}))
}

func (s side) stopsAt(why string, plan syncplan.Plan) {
	s.t.Helper()
	for _, err := range []error{s.Files.Try(plan), s.Files.Prepare(plan)} {
		_, ok := errors.AsType[*syncplan.Obstacle](err)
		s.want(ok, "got %v, want an obstacle, as %s", err, why)
	}
}

func TestASyncWritesAndRemovesFilesAndLeavesDirectories(t *testing.T) {
	both(t, func(s side) {
		files := fake.Tree{"d/e/conf": fake.Text("a"), "link": fake.Symlink("d"), "run": fake.Script("b")}
		s.fetched(repo.SHA{}, files)
		s.must(s.Files.Prepare(s.change(nil, files, 1)))
		s.has(fake.Tree{"d": absent, "run": absent})
		s.sync(s.change(nil, files, 1))
		s.has(files)
		s.has(fake.Tree{"d": directory, "link/e": absent, "run/below": absent})
		is(s, []byte("d"))(s.Files.Read(s.spot("link"), 10))
		is(s, []byte{})(s.Files.Read(s.spot("run"), 0))

		fewer := files.With("d/e/conf", absent)
		s.sync(s.change(files, fewer, 2))
		s.has(fake.Tree{"d/e": directory, "d/e/conf": absent, "run": files["run"]})
		s.sync(s.change(fewer, fewer.With("d", fake.Text("a")), 3))
		s.has(fake.Tree{"d": fake.Text("a"), "d/e": absent})
	})
}

func TestAFileGetsTheModeOfItsPlaceOrKeepsItsOwn(t *testing.T) {
	both(t, func(s side) {
		one, two := fake.Tree{"d/conf": fake.Text("a")}, fake.Tree{"d/conf": fake.Script("b")}
		s.fetched(s.fetched(repo.SHA{}, one), two)
		private := s.release(one)
		private.Places[0].Mode, private.Places[0].DirMode = 0o640, 0o710
		s.sync(s.plan(syncplan.Job{Want: private}))
		is(s, []syncplan.Perm{0o640, 0o710})([]syncplan.Perm{s.find("d/conf").Perm, s.find("d").Perm}, nil)
		s.sync(s.change(one, two, 1))
		is(s, []syncplan.Perm{0o750, 0o710})([]syncplan.Perm{s.find("d/conf").Perm, s.find("d").Perm}, nil)
	})
}

func TestPrepareRefusesWhatTheSyncCouldNotDo(t *testing.T) {
	both(t, func(s side) {
		s.fetched(repo.SHA{}, version("a"))
		plan := s.change(nil, fake.Tree{"d/data/conf": fake.Text("a")}, 1)
		s.edit("d/data", "mine")
		s.stopsAt("a file is where a directory must be", plan)
		s.stopsAt("a file is in the directory that is in the way", s.change(nil, fake.Tree{"d": fake.Text("a")}, 1))
		gone := syncplan.Step{Spot: s.spot("gone"), Was: syncplan.Found{Presence: syncplan.Present}}
		s.want(s.Files.Prepare(syncplan.Plan{Save: []syncplan.Step{gone}, SaveAs: 1}) != nil, "no error, though the file to save is gone")
		s.want(errors.Is(s.Files.Prepare(s.change(nil, version("never fetched"), 1)), repo.ErrDamaged), "no damage, though a blob is missing")
		s.has(fake.Tree{"d/data": fake.Text("mine")})
	})
}

func TestAnEditIsSavedAndRestored(t *testing.T) {
	both(t, func(s side) {
		s.fetched(repo.SHA{}, version("a"))
		applied := fake.Tree{"conf": fake.Text("a"), "d/data": fake.Text("a"), "deleted": fake.Text("a")}
		failed := applied.With("d/data", absent)
		s.edit("conf", "mine")
		s.edit("d/data", "too")
		s.sync(s.change(applied, failed, 7))
		s.has(failed)
		s.undo(applied, failed, 7)
		s.has(fake.Tree{"conf": fake.Text("mine"), "d/data": fake.Text("too"), "deleted": absent})
		s.want(failure(s.Files.Saved(8, s.syncDir())) != nil, "a set that is gone reads as empty")
	})
}

func TestALateEditIsSavedInASetThatCarriesTheEarlierOnes(t *testing.T) {
	both(t, func(s side) {
		s.fetched(repo.SHA{}, version("a"))
		first, second := fake.Tree{"a": fake.Text("a")}, fake.Tree{"a": fake.Text("a"), "b": fake.Text("a")}
		s.edit("a", "first")
		s.sync(s.change(fake.Tree{}, first, 1))
		plan := s.plan(syncplan.Job{Want: s.release(second), Failed: []syncplan.Release{s.release(first)}, Saved: s.saved(1), SaveAs: 2})
		s.must(s.Files.Prepare(plan))
		s.edit("b", "second")
		is(s, []string{s.syncDir() + "/b"})(s.Files.Sync(plan))
		s.undo(fake.Tree{}, second, 2)
		s.has(fake.Tree{"a": fake.Text("first"), "b": fake.Text("second")})
	})
}

func TestADirectoryOfAnotherUsersIsReadButNotChanged(t *testing.T) {
	both(t, func(s side) {
		s.fetched(repo.SHA{}, version("a"))
		applied := fake.Tree{"d/e/data": fake.Text("theirs")}
		s.edit("d/e/data", "theirs")
		s.giveAway("d")
		s.has(applied)
		for path, theirs := range map[string]bool{"d": false, "d/e/data": true, "d/new": true, "other": false} {
			is(s, theirs)(s.find(path).Theirs, nil)
		}
		for _, next := range []fake.Tree{{}, applied.With("d/new", fake.Text("a"))} {
			plan := s.change(applied, next, 1)
			s.stopsAt("the directory is another user's", plan)
			s.want(failure(s.Files.Sync(plan)) != nil, "%+v is not refused", plan)
		}
		s.sync(s.change(applied, applied.With("conf", fake.Text("a")), 1))
	})
}

func TestPruneLeavesTheNewestSetsBesideThoseToKeep(t *testing.T) {
	both(t, func(s side) {
		s.must(s.Files.Prune(nil))
		s.edit("conf", "mine")
		const last = syncplan.KeptSets + 3
		for id := syncplan.SaveID(1); id <= last; id++ {
			s.must(s.Files.Prepare(s.change(version("a"), fake.Tree{}, id)))
		}
		s.must(s.Files.Prune([]syncplan.SaveID{1, last}))
		s.edit("conf", "since")
		for id := syncplan.SaveID(1); id <= last; id++ {
			err := s.Files.Prepare(s.plan(syncplan.Job{Want: s.release(fake.Tree{}), Saved: s.saved(id), Restore: true, Undo: true}))
			s.want((err != nil) == (id == 2), "set %d gave the error %v", id, err)
		}
	})
}

func TestTheTimeOfALookLastsUntilTheNextSync(t *testing.T) {
	both(t, func(s side) {
		s.fetched(repo.SHA{}, version("a"))
		at := time.Unix(1_800_000_000, 0)
		is(s, time.Time{})(s.Files.Looked())
		s.must(s.Files.SetLooked(at))
		is(s, at)(s.start().Files.Looked())
		s.sync(syncplan.Plan{})
		is(s, time.Time{})(s.Files.Looked())
	})
}
