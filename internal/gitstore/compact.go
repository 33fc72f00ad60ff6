package gitstore

import (
	"cmp"
	"errors"
	"slices"

	"pullgate/internal/repo"
)

// A compaction is due when there are more than maxPacks packs, or when the
// others together outgrow the largest by maxGrowth.
const (
	maxPacks  = 16
	maxGrowth = 64 << 20
)

// toMerge picks, from packs that are sorted largest first, the tail to merge.
// A pack is left alone while it is twice the size of all smaller ones together,
// so each byte is copied only a few times in the life of a store.
func toMerge(packs []*pack) (merge []*pack) {
	var smaller, count int64
	due := len(packs) > maxPacks
	for i, p := range slices.Backward(packs) {
		if count += p.count(); count > maxObjects {
			break
		}
		if p.size < 2*smaller {
			merge = packs[i:]
		}
		due = due || i == 0 && smaller > p.size+maxGrowth
		smaller += p.size
	}
	if !due {
		return nil
	}
	return merge
}

// compact merges packs if that is due.
func (s *Store) compact(keep []repo.SHA) error {
	packs, err := s.objects.all()
	merge := toMerge(packs)
	if err != nil || merge == nil {
		return err
	}
	if len(merge) < len(packs) {
		keep = nil
	}
	return s.merge(merge, keep)
}

// merge makes one pack of several. If they are all that the store has, keep may
// name commits, and what none of those reaches is left out.
func (s *Store) merge(packs []*pack, keep []repo.SHA) (err error) {
	var ids []repo.SHA
	for _, p := range packs {
		// A wrong name in an index would pass for an object that nothing needs.
		if err := p.checkIndex(); err != nil {
			return err
		}
		if ids, err = p.appendIDs(ids); err != nil {
			return err
		}
	}
	if keep != nil {
		if needed, _, err := s.objects.reach(s.ctx, keep, nil); err == nil {
			ids = needed
		} else if !errors.Is(err, errTooMany) {
			return err
		}
	}
	defer s.objects.reset()
	return s.replace(&s.objects, ids, packs)
}

// replace publishes a pack of the given objects, and only then removes the old
// packs. A crash on the way leaves some objects twice.
func (s *Store) replace(from *objects, ids []repo.SHA, old []*pack) (err error) {
	var path string
	if len(ids) > 0 {
		if path, err = s.copyIn(from, ids); err != nil {
			return err
		}
	}
	for _, p := range old {
		if p.path != path {
			err = errors.Join(err, removePack(p.path))
		}
	}
	return err
}

func (s *Store) copyIn(from *objects, ids []repo.SHA) (path string, err error) {
	stream := from.packOf(ids)
	defer stream.Close()
	x := &indexer{ctx: s.ctx, dir: s.packDir()}
	return x.admit(stream, func(p *pack) error {
		for _, id := range ids {
			if at, err := p.find(id); err != nil || at == 0 {
				return cmp.Or(err, wrongBytes(id))
			}
		}
		return nil
	})
}
