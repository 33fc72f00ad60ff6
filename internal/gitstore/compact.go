package gitstore

import (
	"cmp"
	"errors"
	"slices"

	"pullgate/internal/gitstore/pack"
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
func toMerge(packs []*pack.Pack) (merge []*pack.Pack) {
	var smaller, count int64
	due := len(packs) > maxPacks
	for i, p := range slices.Backward(packs) {
		count += p.Objects
		if count > pack.MaxObjects {
			break
		}
		if p.Size < 2*smaller {
			merge = packs[i:]
		}
		due = due || i == 0 && smaller > p.Size+maxGrowth
		smaller += p.Size
	}
	if !due {
		return nil
	}
	return merge
}

// compact merges packs if that is due.
func (s *Store) compact(keep []repo.SHA) error {
	packs, err := s.objects.Packs()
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
func (s *Store) merge(packs []*pack.Pack, keep []repo.SHA) error {
	ids, err := pack.IDs(packs...)
	if err != nil {
		return err
	}
	if keep != nil {
		if needed, _, err := s.objects.reach(s.ctx, keep, nil); err == nil {
			ids = needed
		} else if !errors.Is(err, errTooMany) {
			return err
		}
	}
	defer s.objects.Close()
	return s.replace(packs, s.objects.Set, ids)
}

// replace publishes a pack of the given objects, and only then removes the old
// packs. A crash on the way leaves some objects twice.
func (s *Store) replace(old []*pack.Pack, from *pack.Set, ids []repo.SHA) (err error) {
	var path string
	if len(ids) > 0 {
		stream := from.Stream(ids)
		defer stream.Close()
		holdsAll := func(p *pack.Pack) error {
			for _, id := range ids {
				if at, err := p.Find(id); at == 0 {
					return cmp.Or(err, wrongBytes(id))
				}
			}
			return nil
		}
		if path, err = (pack.Intake{Dir: s.packDir(), Accept: holdsAll}).Admit(s.ctx, stream); err != nil {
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
