package gitstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"pullgate/internal/remote"
	"pullgate/internal/repo"
)

// Fetch returns the tip of the branch, with its history and its whole tree on
// disk. It repairs the store first if need be, and compacts it afterwards.
func (s *Store) Fetch(keep repo.Pins) (repo.SHA, error) {
	f := &fetch{Store: s, pins: append([]repo.SHA{keep.Applied}, keep.Others...)}
	s.objects.allowed = allowance{}
	if err := f.mend(); err != nil {
		return repo.SHA{}, err
	}
	ctx, cancel := s.remote.Deadline(s.ctx)
	defer cancel()
	err := f.attempt(ctx, false)
	if _, short := errors.AsType[incomplete](err); short && f.partial {
		// The server took something for granted that the store does not have.
		err = f.attempt(ctx, true)
	}
	if err != nil {
		return repo.SHA{}, explain(ctx, err)
	}
	s.objects.allowed = allow(s.ctx, s.remote.TimeLimit())
	if err := f.finish(); err != nil {
		return repo.SHA{}, err
	}
	return f.tip, nil
}

// fetch is one call of Fetch.
type fetch struct {
	*Store
	pins         []repo.SHA
	old, oldTree repo.SHA // the tip before, if it can be relied on
	mending      bool     // objects may be missing anywhere

	tip     repo.SHA
	partial bool // the last attempt counted on objects in the store
}

// incomplete is an answer that does not add up to the tip.
type incomplete struct{ error }

func (i incomplete) Unwrap() error { return i.error }

// mend is all that happens before the network is used, so that a store is
// readable again even while the server is down.
func (f *fetch) mend() (err error) {
	f.objects.reset()
	if _, err := os.Lstat(f.dir); errors.Is(err, fs.ErrNotExist) {
		f.damaged.Store(false)
		return nil
	}
	if err := f.prepare(); err != nil {
		return err
	}
	if err := f.sweep(); err != nil {
		return err
	}
	if f.mending, err = f.suspect(); err != nil {
		return err
	}
	if f.old, _ = f.ref(refTip); !f.mending && !f.old.IsZero() { // a damaged ref is as good as none
		c, err := f.objects.commit(f.old)
		if f.oldTree, f.mending = c.tree, unsound(err); err != nil && !f.mending {
			return err
		}
	}
	if !f.mending {
		return nil
	}
	return f.repair()
}

// attempt asks the remote for its tip, and for the objects that the store lacks
// or else for all of them.
func (f *fetch) attempt(ctx context.Context, all bool) (err error) {
	src, err := connect(ctx, f.remote, f.packDir())
	if err != nil {
		return err
	}
	defer func() { err = src.Close(err) }()
	if f.tip, err = remote.Tip(src, f.remote.Branch); err != nil {
		return err
	}
	if !all && f.present(ctx) {
		return nil
	}
	if err := f.prepare(); err != nil {
		return err
	}
	var have holdings
	if !all && !f.mending && !f.objects.has(f.tip) {
		have.commits = f.haves()
	}
	if f.partial = len(have.commits) > 0; f.partial {
		have.has = f.objects.has
	}
	stream, err := src.pack(f.tip, have)
	if err != nil {
		return err
	}
	defer stream.Close()
	return f.take(ctx, stream)
}

// present reports whether the store has all that the tip needs.
func (f *fetch) present(ctx context.Context) bool {
	switch {
	case !f.objects.has(f.tip):
		return false
	case f.mending:
		_, whole, _ := f.objects.reach(ctx, []repo.SHA{f.tip}, nil)
		return whole && f.objects.checkTip(ctx, f.tip, repo.SHA{}) == nil
	}
	return f.tip == f.old || f.objects.checkTip(ctx, f.tip, f.oldTree) == nil
}

// haves are the commits to tell the server of. Those just behind the old tip
// keep the answer small after a force push.
func (f *fetch) haves() (ids []repo.SHA) {
	const recent = 32
	if !f.old.IsZero() {
		// What cannot be read is not offered, and the server sends it again.
		_ = f.objects.walk(f.old, idSet{}, func(id repo.SHA, _ commit) bool {
			ids = append(ids, id)
			return len(ids) < recent
		})
	}
	for _, id := range f.pins {
		if !slices.Contains(ids, id) && f.objects.has(id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// take publishes a pack if it completes the tip: on its own, or after a partial
// request together with the store.
func (f *fetch) take(ctx context.Context, stream io.Reader) (err error) {
	var beside []*pack
	var known repo.SHA
	if f.partial {
		known = f.oldTree
		if beside, err = f.objects.all(); err != nil {
			return err
		}
	}
	defer f.objects.reset()
	x := &indexer{ctx: ctx, dir: f.packDir(), foreign: true}
	_, err = x.admit(f.remote.Capped(stream), func(p *pack) error {
		together := over(f.packDir(), append([]*pack{p}, beside...)...)
		err := together.checkParents(ctx, x.parents)
		if err == nil {
			err = together.checkTip(ctx, f.tip, known)
		}
		if err != nil {
			return incomplete{err}
		}
		return nil
	})
	return err
}

func (f *fetch) finish() error {
	if err := f.setRef(refTip, f.tip); err != nil {
		return err
	}
	if f.mending {
		if err := f.repaired(); err != nil {
			return err
		}
	}
	if f.tip == f.old && !f.mending {
		return nil
	}
	applied, _ := f.Pinned() // in case the state is older than the ref
	keep := slices.DeleteFunc(append(f.pins, f.tip, f.old, applied), repo.SHA.IsZero)
	if err := f.blame(f.compact(keep)); err != nil {
		return fmt.Errorf("compacting the store: %w", err)
	}
	return nil
}
