package gitstore

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/go-git/go-git/v5/plumbing/object"

	"pullgate/internal/gitstore/pack"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
)

// maxWants is the most files to ask for at once.
const maxWants = 10_000

// Fetch returns the tip of the branch, with its history, its directories and its
// files in scope on disk, and likewise the files of each pin on the branch. It
// repairs the store first if need be.
func (s *Store) Fetch(keep repo.Pins) (repo.SHA, error) {
	return s.FetchChosen(keep, func(refs remote.Lister) (repo.SHA, error) { return remote.Tip(refs, s.remote.Branch) })
}

// FetchChosen is Fetch with the tip that choose picks: a commit, or an annotated
// tag that leads to one. It returns the commit.
func (s *Store) FetchChosen(keep repo.Pins, choose func(remote.Lister) (repo.SHA, error)) (repo.SHA, error) {
	f := &fetch{Store: s, keep: keep, choose: choose}
	f.capped = s.remote.Capped(&f.meter)
	s.objects.allowed, s.last = allowance{}, f
	if err := f.checkStore(); err != nil {
		return repo.SHA{}, err
	}
	ctx, cancel := s.remote.Deadline(s.ctx)
	defer cancel()
	err := f.attempt(ctx)
	if f.whole && err != nil && ctx.Err() == nil {
		err = f.attempt(ctx)
	}
	s.objects.allowed = allow(s.ctx, s.remote.TimeLimit())
	if err != nil {
		return repo.SHA{}, f.failure(explain(ctx, err))
	}
	if err := f.finish(); err != nil {
		return repo.SHA{}, err
	}
	return f.tip, nil
}

// fetch is one call of Fetch.
type fetch struct {
	*Store
	keep   repo.Pins
	choose func(remote.Lister) (repo.SHA, error)

	chosen    repo.SHA // the tip, or its tag
	old, tip  repo.SHA // before and after
	asLeft    repo.SHA // what was chosen before, if the receipt holds
	repairing bool     // objects may be missing anywhere
	whole     bool     // the server would not send single files, so ask for the whole branch

	receipt receipt
	filters bool // the source does
	meter   meter
	capped  io.Reader // meter, up to the limit of a fetch
	added   bool      // a pack
	done    bool
}

// checkStore is all that happens before the network is used, so that a store is
// readable again even while the server is down.
func (f *fetch) checkStore() (err error) {
	f.objects.Close()
	if _, err := os.Lstat(f.dir); errors.Is(err, fs.ErrNotExist) {
		f.damaged.Store(false)
		return nil
	}
	if err := cmp.Or(f.prepare(), f.sweep("objects/pack")); err != nil {
		return err
	}
	f.repairing, err = f.needsRepair()
	if err != nil {
		return err
	}
	f.old, _ = f.ref(refTip) // a damaged ref is as good as none
	if !f.repairing {
		f.receipt = f.readReceipt()
		f.asLeft = f.chosenAsLeft()
	}
	if f.asLeft.IsZero() && !f.repairing && !f.old.IsZero() {
		_, err = f.objects.commit(f.old)
		f.repairing = pack.IsDamage(err)
	}
	if f.repairing {
		f.receipt = receipt{}
		return f.repair()
	}
	return err
}

// attempt is one connection.
func (f *fetch) attempt(ctx context.Context) (err error) {
	src, err := connect(ctx, f.remote, f.packDir())
	if err != nil {
		return err
	}
	defer func() { err = src.Close(err) }()
	f.filters = filters(src)
	f.tip = f.old
	f.chosen, err = f.choose(src)
	if err != nil || f.chosen == f.asLeft {
		return err
	}
	if err := cmp.Or(f.prepare(), f.getHistory(ctx, src)); err != nil {
		return err
	}
	if err := f.getFiles(ctx, src); err != nil || !f.added || !f.isPartial() {
		return err
	}
	return f.objects.checkTip(ctx, f.tip, f.known()) // now with the types of all its files
}

// getHistory gets the tip's commits and directories. The files come along unless
// a scope and the server allow them to be picked.
func (f *fetch) getHistory(ctx context.Context, src source) error {
	if f.hasHistory(ctx) {
		return nil
	}
	r := remote.Request{Wants: []repo.SHA{f.chosen}, Haves: f.haves(), NoBlobs: f.filters && len(f.keep.Scope) > 0}
	r.Thin = len(r.Haves) > 0
	err := f.takeHistory(ctx, src, r)
	if r.Thin = false; errors.Is(err, pack.ErrThin) {
		err = f.takeHistory(ctx, src, r)
	}
	if _, short := errors.AsType[incomplete](err); short && len(r.Haves) > 0 {
		r.Haves = nil // the server took something for granted that the store does not have
		err = f.takeHistory(ctx, src, r)
	}
	return err
}

// known is a commit whose directories need no second look.
func (f *fetch) known() repo.SHA {
	if f.repairing {
		return repo.SHA{}
	}
	return f.old
}

func (f *fetch) hasHistory(ctx context.Context) bool {
	if f.repairing {
		partial := f.isPartial()
		_, whole, _ := f.objects.reach(ctx, []repo.SHA{f.chosen}, func(l link) bool { return partial && isFile(l) })
		if !whole {
			return false
		}
	}
	var err error
	f.tip, err = f.objects.peel(f.chosen)
	return err == nil && (f.tip == f.known() || f.objects.checkTip(ctx, f.tip, f.known()) == nil)
}

// haves are the commits to tell the server of. Those just behind the old tip
// keep the answer small after a force push.
func (f *fetch) haves() (ids []repo.SHA) {
	const recent = 32
	if f.repairing || f.objects.Has(f.chosen) {
		return nil
	}
	// What cannot be read is not offered, and the server sends it again.
	_ = f.objects.walk(f.old, nil, func(c *object.Commit) bool {
		ids = append(ids, repo.SHA(c.Hash))
		return len(ids) < recent
	})
	for _, pin := range f.keep.Files(repo.SHA{}) {
		if !slices.Contains(ids, pin.SHA) && f.objects.Has(pin.SHA) {
			ids = append(ids, pin.SHA)
		}
	}
	return ids
}

// getFiles gets the files that the tip and the pins still lack.
func (f *fetch) getFiles(ctx context.Context, src source) error {
	files, commits, err := f.lackingFiles(ctx)
	if err == nil && len(files) > 0 {
		err = f.getLacking(ctx, src, files)
	}
	if err == nil {
		f.receipt.addWhole(commits...)
	}
	return err
}

// getLacking gets files by their names, or else with the whole branch.
func (f *fetch) getLacking(ctx context.Context, src source, files []repo.DirEntry) (err error) {
	if src.Offers().ByID && !f.whole {
		err = f.takeFiles(ctx, src, files)
		// All servers of version 2 may be asked, but only one that filters has to answer.
		f.whole = err != nil && !f.filters && !f.meter.full
	} else {
		err = f.takeHistory(ctx, src, remote.Request{Wants: []repo.SHA{f.chosen}})
	}
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(files, func(e repo.DirEntry) bool { return !f.objects.Has(e.ID) }); i >= 0 {
		return withheld(files[i])
	}
	return nil
}

// lackingFiles also lists the commits that those files make whole. It passes over
// a pin that is lost, or that has left the branch: the server need not have its
// files any more.
func (f *fetch) lackingFiles(ctx context.Context) (all []repo.DirEntry, commits []repo.Scoped, _ error) {
	walk := f.objects.newFileWalk()
	for _, of := range f.keep.Files(f.tip) {
		files, err := walk.lacking(ctx, of, f.receipt.like(of))
		wanted := true
		if err == nil && len(files) > 0 {
			wanted, err = f.objects.isAncestor(of.SHA, f.tip)
		}
		switch {
		case err == nil && wanted:
			all, commits = append(all, files...), append(commits, of)
		case err == nil || pack.IsDamage(err) && of.SHA != f.tip:
			walk = f.objects.newFileWalk() // what it has seen may be lacking
		default:
			return nil, nil, f.noteDamage(err)
		}
	}
	return all, commits, nil
}

// failure tells the gate of a link that broke.
func (f *fetch) failure(err error) error {
	p, ok := errors.AsType[*problem.Problem](err)
	if !ok || !errors.Is(err, remote.ErrBroken) || f.meter.bytes == 0 {
		return err
	}
	p.Err = errors.Join(p.Err, repo.ErrLinkBroke)
	if f.added {
		p.Cause, p.Err = p.Cause+"; what arrived is kept", errors.Join(p.Err, repo.ErrPartKept)
	}
	return err
}

func (f *fetch) finish() error {
	if f.chosen != f.asLeft {
		if err := f.setRef(refTip, f.tip); err != nil {
			return err
		}
		wanted := f.keep.Files(f.tip)
		f.receipt.keepOnly(wanted)
		f.receipt.Wanted = wantedKey(wanted)
		f.writeReceipt()
	}
	f.done, f.fetched = true, true
	if f.repairing {
		return f.markRepaired()
	}
	return nil
}
