package filesync_test

import (
	"crypto/sha1"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"golang.org/x/sys/unix"

	"pullgate/internal/export/filesync"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/repo"
	"pullgate/test/tools"
)

const stranger = 4242

// stack is a place on the real disk, which the real planner plans for.
type stack struct {
	*testing.T
	filesync.Files
	dir     string
	places  syncplan.Places
	applied syncplan.Release
	blobs   map[repo.SHA]string
	// reading, if set, runs as a blob's content is read.
	reading func(text string)
	sets    syncplan.SaveID
}

// things are written "MODE content", "-> target", "dir" or "fifo".
type things map[string]string

func newStack(t *testing.T, has things) *stack {
	top := tools.Dir(t)
	s := &stack{T: t, dir: top + "/stack", blobs: map[repo.SHA]string{}}
	s.places = syncplan.Places{{To: s.dir}}
	s.Files = filesync.Files{Name: "web", State: top + "/state", Locked: func() bool { return true }, Blob: s.blob}
	s.must(os.Mkdir(s.State, 0o700), os.Chmod(top, 0o755))
	s.make(has)
	return s
}

func (s *stack) blob(id repo.SHA) (io.ReadCloser, error) {
	text, ok := s.blobs[id]
	if !ok {
		return io.NopCloser(io.MultiReader(strings.NewReader("wrong"), iotest.ErrReader(repo.ErrDamaged))), nil
	}
	return io.NopCloser(io.MultiReader(strings.NewReader(text), hook(func() {
		if s.reading != nil {
			s.reading(text)
		}
	}))), nil
}

type hook func()

func (h hook) Read([]byte) (int, error) { h(); return 0, io.EOF }

func (s *stack) must(errs ...error) {
	s.Helper()
	if err := errors.Join(errs...); err != nil {
		s.Fatal(err)
	}
}

func (s *stack) make(all things) {
	for path, thing := range all {
		at := filepath.Join(s.dir, path)
		s.must(os.MkdirAll(filepath.Dir(at), 0o755))
		var mode uint32
		switch kind, text, _ := strings.Cut(thing, " "); kind {
		case "dir":
			s.must(os.MkdirAll(at, 0o755))
		case "fifo":
			s.must(unix.Mkfifo(at, 0o600))
		case "->":
			s.must(os.Symlink(text, at))
		default:
			_, err := fmt.Sscanf(kind, "%o", &mode)
			s.must(err, os.WriteFile(at, []byte(text), 0o600), unix.Chmod(at, mode))
		}
	}
}

// list leaves out the directories that hold something.
func (s *stack) list(dir string) things {
	found := things{}
	s.must(filepath.Walk(dir, func(at string, info fs.FileInfo, err error) error {
		if err != nil || at == dir {
			return err
		}
		path, _ := filepath.Rel(dir, at)
		delete(found, filepath.Dir(path))
		switch info.Mode().Type() {
		case fs.ModeDir:
			found[path] = "dir"
		case fs.ModeNamedPipe:
			found[path] = "fifo"
		case fs.ModeSymlink:
			target, _ := os.Readlink(at)
			found[path] = "-> " + target
		default:
			data, _ := os.ReadFile(at)
			found[path] = fmt.Sprintf("%o %s", info.Sys().(*syscall.Stat_t).Mode&0o7777, data)
		}
		return nil
	}))
	return found
}

func (s *stack) holds(dir string, want things) {
	s.Helper()
	if got := s.list(dir); !maps.Equal(got, want) {
		s.Errorf("%s holds\n%q, want\n%q", dir, got, want)
	}
}

func (s *stack) stat(path string) (st unix.Stat_t) {
	s.Helper()
	s.must(unix.Lstat(s.dir+"/"+path, &st))
	return st
}

// access wants "MODE UID:GID" of each path.
func (s *stack) access(want things) {
	s.Helper()
	for path, access := range want {
		st := s.stat(path)
		if got := fmt.Sprintf("%o %d:%d", st.Mode&0o7777, st.Uid, st.Gid); got != access {
			s.Errorf("%s is %s, want %s", path, got, access)
		}
	}
}

// copies is where the newest set has the files of the place.
func (s *stack) copies() string { return filepath.Join(s.State, "edited", s.sets.Dir(), s.dir) }

func (s *stack) release(commit things) syncplan.Release {
	var entries []repo.Entry
	for _, path := range slices.Sorted(maps.Keys(commit)) {
		kind, text, _ := strings.Cut(commit[path], " ")
		e := repo.Entry{Path: path, Mode: repo.ModeFile, Size: int64(len(text)), ID: sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(text), text))}
		switch kind {
		case "755":
			e.Mode = repo.ModeExec
		case "->":
			e.Mode, e.Target = repo.ModeSymlink, text
		}
		s.blobs[e.ID], entries = text, append(entries, e)
	}
	return syncplan.Release{Tree: repo.NewTree(sha1.Sum(fmt.Append(nil, commit)), entries), Places: slices.Clone(s.places)}
}

func (s *stack) complete(job syncplan.Job) syncplan.Job {
	s.sets++
	job.Places, job.Applied, job.SaveAs, job.Remembered = slices.Clone(s.places), s.applied, s.sets, s.Remembered
	return job
}

// cannot wants the planner itself to find an obstacle.
func (s *stack) cannot(commit things, cause string) {
	s.Helper()
	survey, err := syncplan.Make(s.complete(syncplan.Job{Want: s.release(commit)}), s.Inspect)
	if s.must(err); survey.Obstacle == nil || !strings.Contains(survey.Obstacle.Error(), cause) {
		s.Errorf("%q has the obstacle %v, want one with %q", commit, survey.Obstacle, cause)
	}
}

func (s *stack) survey(job syncplan.Job) syncplan.Survey {
	s.Helper()
	survey, err := syncplan.Make(s.complete(job), s.Inspect)
	s.must(err, survey.Obstacle)
	return survey
}

func (s *stack) plan(commit things) syncplan.Plan {
	s.Helper()
	return s.survey(syncplan.Job{Want: s.release(commit)}).Plan
}

func (s *stack) carryOut(plan syncplan.Plan) (late []string) {
	s.Helper()
	s.must(s.Try(plan), s.Prepare(plan))
	late, err := s.Sync(plan)
	s.must(err)
	return late
}

func (s *stack) apply(commit things) {
	s.Helper()
	s.carryOut(s.plan(commit))
	s.applied = s.release(commit)
}

// undo goes back from a commit whose sync made the newest set, if any.
func (s *stack) undo(failed things) syncplan.Survey {
	s.Helper()
	saved, _ := s.Saved(s.sets, "")
	survey := s.survey(syncplan.Job{Want: s.applied, Failed: []syncplan.Release{s.release(failed)}, Saved: saved, Restore: true, Undo: true})
	s.carryOut(survey.Plan)
	return survey
}

// rollBack is a rollback on request.
func (s *stack) rollBack(to things, renames map[string]string) syncplan.Survey {
	s.Helper()
	then, err := s.Since(s.release(to).Tree.SHA)
	s.must(err)
	survey := s.survey(syncplan.Job{Want: s.release(to), Back: true, Then: then, Renames: renames})
	s.carryOut(survey.Plan)
	s.applied = s.release(to)
	return survey
}

func (s *stack) drifts(want ...string) {
	s.Helper()
	if got := s.survey(syncplan.Job{Want: s.applied}).Drift.Labels(); !slices.Equal(got, want) {
		s.Errorf("the drift is %q, want %q", got, want)
	}
}

// stops wants the obstacle to be found both before the question and after the tap.
func (s *stack) stops(plan syncplan.Plan, cause string) {
	s.Helper()
	for _, err := range []error{s.Try(plan), s.Prepare(plan)} {
		if _, ok := errors.AsType[*syncplan.Obstacle](err); !ok || !strings.Contains(err.Error(), cause) {
			s.Errorf("got %v, want an obstacle with %q", err, cause)
		}
	}
}

// refuses is stops, and wants Sync to be safe even without it.
func (s *stack) refuses(plan syncplan.Plan, cause string) {
	s.Helper()
	s.stops(plan, cause)
	if _, err := s.Sync(plan); err == nil {
		s.Errorf("the sync worked, though %q", cause)
	}
}

func (s *stack) inspect(paths ...string) ([]syncplan.Found, error) {
	var queries []syncplan.Query
	for _, path := range paths {
		queries = append(queries, syncplan.Query{Spot: syncplan.Spot{Path: s.dir + "/" + path, Place: &s.places[0]}})
	}
	return s.Inspect(queries)
}

func (s *stack) presences(want map[string]syncplan.Presence) {
	s.Helper()
	for path, presence := range want {
		if found, err := s.inspect(path); err != nil || found[0].Presence != presence {
			s.Errorf("at %s stands %v, %v; want the presence %d", path, found, err, presence)
		}
	}
}

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}
