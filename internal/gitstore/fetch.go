package gitstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/go-git/go-git/v5/plumbing/object"

	"pullgate/internal/gitstore/pack"
	"pullgate/internal/remote"
	"pullgate/internal/repo"
)

// Fetch returns the tip of the branch, with its history and its whole tree on
// disk. It repairs the store first if need be, and compacts it afterwards.
func (s *Store) Fetch(keep repo.Pins) (repo.SHA, error) {
	f := &fetch{Store: s, pins: append([]repo.SHA{keep.Applied}, keep.Others...)}
	s.objects.allowed = allowance{}
	if err := f.checkStore(); err != nil {
		return repo.SHA{}, err
	}
	ctx, cancel := s.remote.Deadline(s.ctx)
	defer cancel()
	src, err := connect(ctx, s.remote, s.packDir())
	if err == nil {
		err = src.Close(f.from(ctx, src))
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
	pins      []repo.SHA
	old, tip  repo.SHA // before and after
	asLeft    bool     // the receipt holds
	repairing bool     // objects may be missing anywhere
}

// checkStore is all that happens before the network is used, so that a store is
// readable again even while the server is down.
func (f *fetch) checkStore() (err error) {
	f.objects.Close()
	if _, err := os.Lstat(f.dir); errors.Is(err, fs.ErrNotExist) {
		f.damaged.Store(false)
		return nil
	}
	if err := cmp.Or(f.prepare(), f.sweep()); err != nil {
		return err
	}
	f.repairing, err = f.needsRepair()
	if err != nil {
		return err
	}
	f.old, _ = f.ref(refTip) // a damaged ref is as good as none
	f.asLeft = !f.repairing && f.receiptHolds(f.old)
	if !f.asLeft && !f.repairing && !f.old.IsZero() {
		_, err = f.objects.commit(f.old)
		f.repairing = pack.IsDamage(err)
	}
	if f.repairing {
		return f.repair()
	}
	return err
}

// from asks a source for its tip, and for what the store lacks of that.
func (f *fetch) from(ctx context.Context, src source) (err error) {
	f.tip, err = remote.Tip(src, f.remote.Branch)
	if err != nil || f.present(ctx) {
		return err
	}
	if err := f.prepare(); err != nil {
		return err
	}
	if haves := f.haves(); len(haves) > 0 {
		err := f.take(ctx, src, haves)
		if _, short := errors.AsType[incomplete](err); !short {
			return err
		}
		// The server took something for granted that the store does not have.
	}
	return f.take(ctx, src, nil)
}

// present reports whether the store has all that the tip needs.
func (f *fetch) present(ctx context.Context) bool {
	if !f.repairing {
		return f.tip == f.old || f.objects.checkTip(ctx, f.tip, f.old) == nil
	}
	_, whole, _ := f.objects.reach(ctx, []repo.SHA{f.tip}, nil)
	return whole && f.objects.checkTip(ctx, f.tip, repo.SHA{}) == nil
}

// haves are the commits to tell the server of. Those just behind the old tip
// keep the answer small after a force push.
func (f *fetch) haves() (ids []repo.SHA) {
	const recent = 32
	if f.repairing || f.objects.Has(f.tip) {
		return nil
	}
	// What cannot be read is not offered, and the server sends it again.
	_ = f.objects.walk(f.old, nil, func(c *object.Commit) bool {
		ids = append(ids, repo.SHA(c.Hash))
		return len(ids) < recent
	})
	for _, id := range f.pins {
		if !slices.Contains(ids, id) && f.objects.Has(id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// incomplete is an answer that does not add up to the tip.
type incomplete struct{ error }

func (i incomplete) Unwrap() error { return i.error }

// take publishes a pack if it completes the tip: on its own, or after a request
// with haves together with the store.
func (f *fetch) take(ctx context.Context, src source, haves []repo.SHA) (err error) {
	var beside []*pack.Pack
	var known repo.SHA
	have := holdings{commits: haves}
	if haves != nil {
		known, have.has = f.old, f.objects.Has
		if beside, err = f.objects.Packs(); err != nil {
			return err
		}
	}
	stream, err := src.pack(f.tip, have)
	if err != nil {
		return err
	}
	defer f.objects.Close()
	defer stream.Close()
	commits := &lineage{arrived: map[repo.SHA]bool{}}
	completes := func(p *pack.Pack) error {
		together := &guard{Set: pack.Over(f.packDir(), append([]*pack.Pack{p}, beside...)...)}
		if err := cmp.Or(commits.check(ctx, together), together.checkTip(ctx, f.tip, known)); err != nil {
			return incomplete{err}
		}
		return nil
	}
	_, err = pack.Intake{Dir: f.packDir(), Foreign: true, Commit: commits.add, Accept: completes}.Admit(ctx, f.remote.Capped(stream))
	return err
}

func (f *fetch) finish() error {
	if f.tip == f.old && f.asLeft {
		return nil
	}
	if err := f.setRef(refTip, f.tip); err != nil {
		return err
	}
	if f.repairing {
		if err := f.markRepaired(); err != nil {
			return err
		}
	}
	applied, _ := f.Pinned() // in case the state is older than the ref
	keep := slices.DeleteFunc(append(f.pins, f.tip, f.old, applied), repo.SHA.IsZero)
	if err := f.noteDamage(f.compact(keep)); err != nil {
		return fmt.Errorf("compacting the store: %w", err)
	}
	f.writeReceipt(f.tip)
	return nil
}
