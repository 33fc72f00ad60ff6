package host

import (
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"pullgate/internal/gitstore"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
)

var errNoConfig = errors.New("no accepted config")

// objects is turn.Repo and repo.Signatures. It opens the store at its first use,
// so that a badly owned one is a fault which the gate can record and report.
type objects struct {
	h *Host

	mu    sync.Mutex // an export reads from several goroutines
	store *gitstore.Store
}

func (r *objects) open() (_ *gitstore.Store, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.store == nil {
		r.store, err = gitstore.Open(r.h.ctx, r.h.inState(repoDir))
		if err == nil {
			r.store.Log = r.h.log
		}
	}
	return r.store, err
}

func (r *objects) close() (err error) {
	if r.store != nil {
		r.store, err = nil, r.store.Close()
	}
	return err
}

func with[T any](r *objects, use func(*gitstore.Store) (T, error)) (T, error) {
	s, err := r.open()
	if err != nil {
		return *new(T), err
	}
	return use(s)
}

func read[K, T any](r *objects, method func(*gitstore.Store, K) (T, error), key K) (T, error) {
	return with(r, func(s *gitstore.Store) (T, error) { return method(s, key) })
}

func (r *objects) Fetch(keep repo.Pins) (repo.SHA, error) {
	return r.fetch(func(s *gitstore.Store) (repo.SHA, error) { return s.Fetch(keep) })
}

func (r *objects) fetch(how func(*gitstore.Store) (repo.SHA, error)) (repo.SHA, error) {
	return with(r, func(s *gitstore.Store) (repo.SHA, error) {
		if r.h.good == nil {
			return repo.SHA{}, errNoConfig
		}
		s.SetRemote(r.h.remote(r.h.good.Instance))
		s.MaxBytes = r.h.good.MaxStoreBytes
		tip, err := how(s)
		// The store knows neither the config's file nor the instance's name.
		if p, ok := errors.AsType[*problem.Problem](err); ok {
			p.Place, p.Fix = r.h.good.Path+": "+p.Place, strings.ReplaceAll(p.Fix, "init NAME", "init "+string(r.h.name))
		}
		return tip, err
	})
}

func (r *objects) Compact(keep repo.Pins) error {
	s, err := r.open()
	if err != nil {
		return nil // the fetch has said so
	}
	return s.Compact(keep)
}

func (r *objects) Pin(pins repo.Pins) error {
	s, err := r.open()
	if err != nil {
		return err
	}
	return s.Pin(pins)
}

func (r *objects) IsAncestor(commit, of repo.SHA) (bool, error) {
	return with(r, func(s *gitstore.Store) (bool, error) { return s.IsAncestor(commit, of) })
}

func (r *objects) Range(base, tip repo.SHA, limit int) ([]repo.SHA, error) {
	return with(r, func(s *gitstore.Store) ([]repo.SHA, error) { return s.Range(base, tip, limit) })
}

func (r *objects) Pinned() (repo.SHA, error) { return with(r, (*gitstore.Store).Pinned) }
func (r *objects) Commit(id repo.SHA) (repo.Commit, error) {
	return read(r, (*gitstore.Store).Commit, id)
}
func (r *objects) Dir(id repo.SHA) ([]repo.DirEntry, error) {
	return read(r, (*gitstore.Store).Dir, id)
}
func (r *objects) Size(id repo.SHA) (int64, error) { return read(r, (*gitstore.Store).Size, id) }
func (r *objects) Blob(id repo.SHA) (io.ReadCloser, error) {
	return read(r, (*gitstore.Store).Blob, id)
}

var _ repo.Memory = (*objects)(nil)

func (r *objects) Shelf() *repo.Shelf {
	if s, err := r.open(); err == nil {
		return s.Shelf()
	}
	return new(repo.Shelf) // the first read says what is wrong
}

func (r *objects) Plain(id repo.SHA) bool {
	s, err := r.open()
	return err == nil && s.Plain(id)
}

func (r *objects) Verify(id repo.SHA) (repo.Signature, error) {
	if r.h.good == nil {
		return repo.Signature{}, errNoConfig
	}
	raw, err := read(r, (*gitstore.Store).RawCommit, id)
	if err != nil {
		return repo.Signature{}, err
	}
	return r.h.good.keys.Verify(raw, time.Now()), nil
}

// Resolve finds the fetched commit that starts with prefix.
func (h *Host) Resolve(prefix repo.Prefix) (repo.SHA, error) {
	return read(&h.repo, (*gitstore.Store).Resolve, prefix)
}
