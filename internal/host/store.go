package host

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

// The state directory.
const (
	stateFile     = "state.json"
	lockFile      = "lock"
	fetchLockFile = "fetch.lock"
	pauseFile     = "paused"
	pauseLockFile = "pause.lock"
	wakeFile      = "auto-approval"
	nudgeFile     = "fetch-now"
	servedFile    = "served.json"
	repoDir       = "repo.git"
	treesDir      = "trees"
)

// maxSmallFile bounds the files that hold a word, a number or a few times.
const maxSmallFile = 4 << 10

// tempLife is when a temporary file counts as left by a crash.
const tempLife = time.Minute

// store is turn.Store.
type store struct{ *Host }

func (h *Host) inState(name string) string { return filepath.Join(h.dirs.StateOf(h.name), name) }

func (s store) Path() string { return s.inState(stateFile) }

// create makes the directory, which check_user must be able to pass through.
func (s store) create() error { return safefs.EnsureDir(s.inState(""), 0o711) }

// enter checks the directory before a write. A mistyped name leaves nothing
// behind, as it has no config.
func (s store) enter() error {
	err := safefs.CheckDir(s.inState(""))
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := s.load(); err != nil {
		return err
	}
	return s.create()
}

// guarded are the directories beside the state's own on which a lock's next
// holder builds. Those of the refs are not: they are repaired from the state.
func (s store) guarded() []string {
	return []string{filepath.Dir(s.dirs.State), s.dirs.State,
		s.inState(repoDir), s.inState(repoDir + "/objects"), s.inState(repoDir + "/objects/pack"),
		filepath.Dir(s.dirs.Spool), s.dirs.Spool, s.inSpool(""), s.inSpool(outboxDir), s.inSpool(inboxDir), s.inSpool(requestsDir)}
}

func (s store) acquire(file string, wait time.Duration) (*safefs.Lock, error) {
	if err := s.enter(); err != nil {
		return nil, err
	}
	lock, err := safefs.Acquire(s.ctx, s.inState(file), wait, s.guarded()...)
	if errors.Is(err, safefs.ErrLocked) {
		return nil, gate.ErrBusy
	}
	return lock, err
}

func (s store) Lock(wait time.Duration) (unlock func(), err error) {
	lock, err := s.acquire(lockFile, wait)
	if err != nil {
		return nil, err
	}
	// What was read without the lock may be stale, and so may all that is read
	// under it once it is released.
	s.locked, s.good = true, nil
	s.tidy(errors.Join(s.forgetPacks(), sweep(s.inState(""))))
	return func() {
		s.locked = false
		s.tidy(errors.Join(s.forgetPacks(), lock.Close()))
	}, nil
}

func (s store) LockFetch(wait time.Duration) (unlock func(), err error) {
	lock, err := s.acquire(fetchLockFile, wait)
	if err != nil {
		return nil, err
	}
	s.tidy(s.forgetPacks())
	s.fetchLocked = true
	return func() {
		s.fetchLocked = false
		s.tidy(errors.Join(s.forgetPacks(), lock.Close()))
	}, nil
}

// forgetPacks closes the store, unless this is the one process that may change it.
func (h *Host) forgetPacks() error {
	if h.fetchLocked {
		return nil
	}
	return h.repo.close()
}

// tidy logs the failure of housekeeping, which must hold up no rollback.
func (h *Host) tidy(err error) {
	if err != nil {
		h.log(plain.Clean(err.Error()))
	}
}

func sweep(path string) error {
	return safefs.InDir(path, func(d *safefs.Dir) error { return d.Sweep(time.Now().Add(-tempLife)) })
}

// ifThere drops the error for something that does not exist.
func ifThere(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// remove durably takes a file away, and costs no sync if there is none.
func remove(path string) error {
	if _, err := os.Lstat(path); err != nil {
		return ifThere(err)
	}
	return safefs.InDir(filepath.Dir(path), func(d *safefs.Dir) error { return d.Remove(filepath.Base(path)) })
}

func (s store) write(name string, data []byte) error {
	return safefs.WriteFile(s.inState(name), data, 0o600, safefs.Self())
}

func (s store) Locked() (bool, error) { return safefs.Held(s.inState(lockFile)) }

func (s store) Load() ([]byte, error) {
	data, err := safefs.ReadFile(s.Path(), gate.MaxStateBytes)
	return data, ifThere(err)
}

func (s store) Save(data []byte) error { return s.write(stateFile, data) }

// Paused takes anything under the name for a pause, so "touch" makes one.
func (s store) Paused() (gate.Pause, error) {
	if _, err := os.Lstat(s.inState(pauseFile)); err != nil {
		return "", ifThere(err)
	}
	data, _ := safefs.ReadFile(s.inState(pauseFile), maxSmallFile) // unreadable, it is the strictest kind
	if by := gate.Pause(strings.TrimSpace(string(data))); by == gate.PausedByChat || by == gate.PausedByFailure {
		return by, nil
	}
	return gate.PausedByHand, nil
}

// withPause keeps /resume from lifting a pause that came after its look.
func (s store) withPause(change func(now gate.Pause) error) error {
	if err := s.enter(); err != nil {
		return err
	}
	lock, err := safefs.Acquire(context.WithoutCancel(s.ctx), s.inState(pauseLockFile), time.Minute)
	if err != nil {
		return err
	}
	defer lock.Close()
	now, err := s.Paused()
	if err != nil {
		return err
	}
	return change(now)
}

func (s store) Pause(by gate.Pause) error {
	return s.withPause(func(now gate.Pause) error {
		switch {
		case !by.Replaces(now):
			return nil
		case by == gate.PausedByHand: // an empty file fits on a full disk
			return s.write(pauseFile, nil)
		}
		return s.write(pauseFile, []byte(by+"\n"))
	})
}

func (s store) Unpause(only gate.Pause) error {
	return s.withPause(func(now gate.Pause) error {
		if only != "" && only != now {
			return nil
		}
		return remove(s.inState(pauseFile))
	})
}

// Wake's file is empty: the approval is in the state, so a file that was
// copied or restored approves nothing.
func (s store) Wake(wanted bool) error {
	if !wanted {
		return remove(s.inState(wakeFile))
	}
	if _, err := os.Lstat(s.inState(wakeFile)); err == nil {
		return nil
	}
	return s.write(wakeFile, nil)
}

// Nudge writes in place, as the path unit waits for the close of a write.
func (s store) Nudge() error {
	if err := s.enter(); err != nil {
		return err
	}
	return os.WriteFile(s.inState(nudgeFile), nil, 0o600)
}

type served struct {
	Version int         `json:"version"`
	Times   []time.Time `json:"times"`
}

func (s store) Served() ([]time.Time, error) {
	data, err := safefs.ReadFile(s.inState(servedFile), maxSmallFile)
	if err != nil {
		return nil, ifThere(err)
	}
	var file served
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, &problem.Problem{Place: s.inState(servedFile), Cause: "it is damaged", Fix: "remove it; it only counts the last minute's chat commands"}
	}
	return file.Times, nil
}

func (s store) SetServed(times []time.Time) error {
	data, err := json.Marshal(served{1, times})
	if err != nil {
		return err
	}
	return s.write(servedFile, data)
}
