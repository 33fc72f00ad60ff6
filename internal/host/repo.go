package host

import (
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/gitstore"
)

var errNoConfig = errors.New("no accepted config")

// repo is gate.Repo and gate.Signatures. It opens the store at its first use,
// so that a badly owned one is a fault which the gate can record and report.
type repo struct {
	h *Host

	mu    sync.Mutex // an export reads from several goroutines
	store *gitstore.Store
}

func (r *repo) open() (_ *gitstore.Store, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.store == nil {
		if r.store, err = gitstore.Open(r.h.ctx, r.h.inState(repoDir)); err == nil {
			r.store.Log = r.h.log
		}
	}
	return r.store, err
}

func (r *repo) close() (err error) {
	if r.store != nil {
		r.store, err = nil, r.store.Close()
	}
	return err
}

func with[T any](r *repo, use func(*gitstore.Store) (T, error)) (T, error) {
	s, err := r.open()
	if err != nil {
		return *new(T), err
	}
	return use(s)
}

func read[K, T any](r *repo, method func(*gitstore.Store, K) (T, error), key K) (T, error) {
	return with(r, func(s *gitstore.Store) (T, error) { return method(s, key) })
}

func (r *repo) Fetch(keep gate.Pins) (gate.SHA, error) {
	return with(r, func(s *gitstore.Store) (gate.SHA, error) {
		if r.h.good == nil {
			return gate.SHA{}, errNoConfig
		}
		s.SetRemote(r.h.remote(r.h.good.Instance))
		tip, err := s.Fetch(keep)
		// The store knows neither the config's file nor the instance's name.
		if p, ok := errors.AsType[*gate.Problem](err); ok {
			p.Place, p.Fix = r.h.good.Path+": "+p.Place, strings.ReplaceAll(p.Fix, "init NAME", "init "+string(r.h.name))
		}
		return tip, err
	})
}

func (r *repo) Pin(pins gate.Pins) error {
	s, err := r.open()
	if err != nil {
		return err
	}
	return s.Pin(pins)
}

func (r *repo) IsAncestor(commit, of gate.SHA) (bool, error) {
	return with(r, func(s *gitstore.Store) (bool, error) { return s.IsAncestor(commit, of) })
}

func (r *repo) Range(base, tip gate.SHA, limit int) ([]gate.SHA, error) {
	return with(r, func(s *gitstore.Store) ([]gate.SHA, error) { return s.Range(base, tip, limit) })
}

func (r *repo) Pinned() (gate.SHA, error)                { return with(r, (*gitstore.Store).Pinned) }
func (r *repo) Commit(id gate.SHA) (gate.Commit, error)  { return read(r, (*gitstore.Store).Commit, id) }
func (r *repo) Dir(id gate.SHA) ([]gate.DirEntry, error) { return read(r, (*gitstore.Store).Dir, id) }
func (r *repo) Size(id gate.SHA) (int64, error)          { return read(r, (*gitstore.Store).Size, id) }
func (r *repo) Blob(id gate.SHA) (io.ReadCloser, error)  { return read(r, (*gitstore.Store).Blob, id) }

func (r *repo) Verify(id gate.SHA) (gate.Signature, error) {
	if r.h.good == nil {
		return gate.Signature{}, errNoConfig
	}
	raw, err := read(r, (*gitstore.Store).RawCommit, id)
	if err != nil {
		return gate.Signature{}, err
	}
	return r.h.good.keys.Verify(raw, time.Now()), nil
}

// Resolve finds the fetched commit that starts with prefix.
func (h *Host) Resolve(prefix gate.Prefix) (gate.SHA, error) {
	return read(&h.repo, (*gitstore.Store).Resolve, prefix)
}
