package gitstore

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"pullgate/internal/repo"
)

// damageMark is the file by which a reader asks a later fetch for a repair.
const damageMark = "pullgate-damaged"

func (s *Store) markDamaged() error {
	s.damaged.Store(true)
	return writeDurably(filepath.Join(s.dir, damageMark), "")
}

// suspect reports whether a read has met damage, or a quick look at the packs does.
func (s *Store) suspect() (bool, error) {
	packs, err := s.objects.all()
	if err != nil {
		return false, err
	}
	_, markErr := os.Lstat(filepath.Join(s.dir, damageMark))
	return s.damaged.Load() || markErr == nil || s.objects.strays > 0 ||
		slices.ContainsFunc(packs, func(p *pack) bool { return !p.untouched() }), nil
}

// repair leaves only packs in which every object is sound. Objects may be
// missing afterwards, so the mark stays until a fetch has made up for them.
func (s *Store) repair() error {
	if err := s.markDamaged(); err != nil {
		return err
	}
	s.objects.reset()
	paths, err := packPaths(s.packDir())
	for _, path := range paths {
		err = errors.Join(err, s.repairPack(path))
	}
	return err
}

func (s *Store) repaired() error {
	s.damaged.Store(false)
	return remove(filepath.Join(s.dir, damageMark))
}

// repairPack indexes a pack afresh. If it turns out damaged, what can still be
// read moves to a new one.
func (s *Store) repairPack(path string) error {
	file, size, err := openSized(path + ".pack")
	if errors.Is(err, fs.ErrNotExist) {
		s.Log(path + ".pack is gone")
		return removePack(path)
	} else if err != nil {
		return err
	}
	defer file.Close()
	x := &indexer{ctx: s.ctx, dir: s.packDir(), lenient: true}
	scanErr := x.scan(bufio.NewReaderSize(&readAhead{file: file, chunk: 64 << 10}, 64<<10))
	if scanErr != nil && !unsound(scanErr) {
		return scanErr
	}
	scanned := len(x.records)
	if err := x.resolve(file); err != nil {
		return err
	}
	sound := scanErr == nil && x.end == size && len(x.records) == scanned
	// A scan stops at the first damage, while the old index also knows the
	// objects beyond it.
	intact := indexIntact(path)
	if !intact {
		s.Log(path + ".idx is missing or damaged, and is made anew")
	}
	if sound || !intact {
		if err := x.install(path); err != nil || sound {
			return err
		}
	}
	return s.salvage(path)
}

func indexIntact(path string) bool {
	p, err := openPack(path)
	if err != nil {
		return false
	}
	defer p.close()
	return p.checkIndex() == nil
}

// install makes the records the index of the pack at path.
func (x *indexer) install(path string) error {
	temp := x.tempPath()
	defer removeTemp(temp)
	if err := x.save(temp + ".idx"); err != nil {
		return err
	}
	if err := stamp(path+".pack", temp+".idx"); err != nil {
		return err
	}
	return rename(temp, path, ".idx")
}

func (s *Store) salvage(path string) error {
	p, err := openPack(path)
	if err != nil {
		return err
	}
	defer p.close()
	ids, err := p.appendIDs(nil)
	if err != nil {
		return err
	}
	from := over(s.packDir(), p)
	var good []repo.SHA
	for _, id := range ids {
		if err := cmp.Or(s.ctx.Err(), from.verify(id)); err == nil {
			good = append(good, id)
		} else if !unsound(err) {
			return err
		}
	}
	s.Log(fmt.Sprintf("%s.pack is damaged; %d of its objects are saved", path, len(good)))
	return s.replace(from, good, []*pack{p})
}

// removePack also takes what git may have put beside a pack. It need not be
// durable: a pack that comes back is merged or salvaged again.
func removePack(path string) (err error) {
	for _, ext := range []string{".bitmap", ".rev", ".mtimes", ".idx", ".pack"} {
		if removeErr := os.Remove(path + ext); !errors.Is(removeErr, fs.ErrNotExist) {
			err = errors.Join(err, removeErr)
		}
	}
	return err
}
