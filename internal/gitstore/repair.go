package gitstore

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"pullgate/internal/gitstore/pack"
	"pullgate/internal/repo"
)

// damageMark is the file by which a reader asks a later fetch for a repair.
const damageMark = "pullgate-damaged"

// noteDamage turns an error of the data into repo.ErrDamaged, and orders a repair.
func (s *Store) noteDamage(err error) error {
	if !pack.IsDamage(err) {
		return err
	}
	if !s.damaged.Load() {
		_ = s.markDamaged() // without the mark, the next process finds the damage by its own read
	}
	return fmt.Errorf("%w: %s: %w", repo.ErrDamaged, s.dir, err)
}

func (s *Store) markDamaged() error {
	s.damaged.Store(true)
	return writeDurably(filepath.Join(s.dir, damageMark), "")
}

func (s *Store) markRepaired() error {
	s.damaged.Store(false)
	return remove(filepath.Join(s.dir, damageMark))
}

// needsRepair reports whether a read has met damage, or a quick look at the packs does.
func (s *Store) needsRepair() (bool, error) {
	untouched, err := s.objects.Untouched()
	_, markErr := os.Lstat(filepath.Join(s.dir, damageMark))
	return s.damaged.Load() || markErr == nil || !untouched, err
}

// repair leaves only packs in which every object is sound. Objects may be
// missing afterwards, so the mark stays until a fetch has made up for them.
func (s *Store) repair() error {
	if err := s.markDamaged(); err != nil {
		return err
	}
	s.objects.Close()
	paths, err := pack.Paths(s.packDir())
	for _, path := range paths {
		err = errors.Join(err, s.repairPack(path))
	}
	return err
}

// repairPack indexes a pack afresh. If it turns out damaged, what can still be
// read moves to a new one.
func (s *Store) repairPack(path string) error {
	packSound, indexSound, err := pack.Reindex(s.ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		s.Log(path + ".pack is gone")
		return pack.Remove(path)
	}
	if err == nil && !indexSound {
		s.Log(path + ".idx is missing or damaged, and is made anew")
	}
	if err != nil || packSound {
		return err
	}
	p, err := pack.Open(path)
	if err != nil {
		return err
	}
	defer p.Close()
	ids, err := pack.IDs(p)
	if err != nil {
		return err
	}
	from := &guard{Set: pack.Over(s.packDir(), p)}
	var good []repo.SHA
	for _, id := range ids {
		if err := cmp.Or(s.ctx.Err(), verify(from.open(id, anyType))); err == nil {
			good = append(good, id)
		} else if !pack.IsDamage(err) {
			return err
		}
	}
	s.Log(fmt.Sprintf("%s.pack is damaged; %d of its objects are saved", path, len(good)))
	return s.replace([]*pack.Pack{p}, from.Set, good, s.ownIntake())
}
