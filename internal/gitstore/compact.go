package gitstore

import (
	"cmp"
	"errors"
	"os"
	"slices"

	"pullgate/internal/gitstore/pack"
	"pullgate/internal/repo"
)

// The small packs are merged when there are more than maxPacks. All are, to drop
// what is no longer needed, when those beside the largest have grown to a third
// of it, so that a byte is copied only a few times in a store's life. As such a
// merge reads the whole history, the growth must also be worth that.
const (
	maxPacks        = 16
	minGrowth       = 2 << 20
	growthPerObject = 512
)

// toMerge picks, from packs that are sorted largest first, the tail to merge.
func toMerge(packs []*pack.Pack) (merge []*pack.Pack) {
	var smaller, count int64
	for i, p := range slices.Backward(packs) {
		count += p.Objects
		switch {
		case count > pack.MaxObjects:
			return merge
		case i == 0 && smaller > max(p.Size/3, minGrowth, count*growthPerObject):
			return packs
		case len(packs) > maxPacks && p.Size < 2*smaller:
			merge = packs[i:]
		}
		smaller += p.Size
	}
	return merge
}

// Compact follows a Fetch, whether that failed or not, while no other process
// fetches or pins. It merges packs if that is due. A merge of all of them keeps
// only the history, and the files in scope, of the tip, the tip before and the pins.
func (s *Store) Compact(keep repo.Pins) error {
	f := s.last
	s.last = nil
	if _, err := os.Lstat(s.dir); err != nil || f == nil {
		return nil
	}
	if err := s.sweep(".", "refs/pullgate", refsKeep); err != nil || !f.added && !f.meter.full {
		return err
	}
	packs, err := s.objects.Packs()
	if err != nil {
		return err
	}
	// A merge that runs out of time must leave some for the question.
	defer func() { s.objects.allowed = allow(s.ctx, s.remote.TimeLimit()) }()
	// A first fetch has nothing to drop yet, and one that failed needs all that it got.
	mayDrop := f.meter.full || f.done && !f.old.IsZero()
	merge := toMerge(packs)
	if f.meter.full {
		merge = packs
	}
	switch {
	case mayDrop && len(merge) == len(packs):
		needed := f.toKeep(keep)
		f.receipt.keepOnly(needed.files)
		f.receipt.Era, f.receipt.Wanted = 0, ""
		err = s.merge(packs, needed)
	case len(packs) > maxPacks:
		err = s.merge(merge, nil)
	default:
		return nil
	}
	if err == nil && f.done {
		f.writeReceipt()
	}
	return s.noteDamage(err)
}

// needs is what a merge of all packs must keep.
type needs struct {
	files []repo.Scoped
	tags  []repo.SHA
}

// toKeep takes in the refs, in case the state is older than they are.
func (f *fetch) toKeep(keep repo.Pins) *needs {
	tip, _ := f.ref(refTip)
	applied, _ := f.Pinned()
	keep.Others = append(slices.Clip(keep.Others), f.old, applied)
	fetched := repo.Pins{Scope: f.keep.Scope}
	if !f.filters { // the server takes all the tip's files for granted, and may not send one by itself
		fetched.Scope = nil
	}
	return &needs{append(keep.Files(tip), fetched.Files(tip)...), append(slices.Clip(keep.Tags), f.chosen)}
}

// merge makes one pack of several. If they are all that the store has, keep may
// say what is still needed.
func (s *Store) merge(packs []*pack.Pack, keep *needs) error {
	ids, err := pack.IDs(packs...)
	if err != nil {
		return err
	}
	defer s.objects.Close()
	into := s.ownIntake()
	if keep != nil {
		needed, leftOut, err := s.needed(keep)
		if err == nil {
			ids, into.Promisor = needed, into.Promisor || leftOut
		} else if !errors.Is(err, errTooMany) {
			return err
		}
	}
	if len(packs) == 1 && int64(len(ids)) == packs[0].Objects {
		return nil
	}
	return s.replace(packs, s.objects.Set, ids, into)
}

// needed lists what is there of the history of some commits, and of their files
// in scope. It reports whether that leaves out a file which the history names.
func (s *Store) needed(keep *needs) (ids []repo.SHA, leftOut bool, err error) {
	roots, files, walk := keep.tags, map[repo.SHA]bool{}, s.objects.newFileWalk()
	for _, of := range keep.files {
		roots = append(roots, of.SHA)
		err := walk.files(s.ctx, of, repo.SHA{}, func(e repo.DirEntry) { files[e.ID] = true })
		if err != nil && !isUnfit(err) {
			return nil, false, err
		}
	}
	ids, _, err = s.objects.reach(s.ctx, roots, func(l link) bool {
		skip := isFile(l) && !files[l.id]
		leftOut = leftOut || skip
		return skip
	})
	return ids, leftOut, err
}

// ownIntake is for a pack made of the store's own objects.
func (s *Store) ownIntake() pack.Intake {
	return pack.Intake{Dir: s.packDir(), Promisor: s.isPartial()}
}

// replace publishes a pack of the given objects, and only then removes the old
// packs. A crash on the way leaves some objects twice.
func (s *Store) replace(old []*pack.Pack, from *pack.Set, ids []repo.SHA, into pack.Intake) (err error) {
	var path string
	if len(ids) > 0 {
		stream := from.Stream(ids)
		defer stream.Close()
		into.Accept = func(p *pack.Pack) error {
			for _, id := range ids {
				if at, err := p.Find(id); at == 0 {
					return cmp.Or(err, wrongBytes(id))
				}
			}
			if into.Promisor {
				return s.allowPromisors()
			}
			return nil
		}
		if path, err = into.Admit(s.ctx, stream); err != nil {
			return err
		}
	}
	for _, p := range old {
		if p.Path != path {
			err = errors.Join(err, pack.Remove(p.Path))
		}
	}
	return err
}
