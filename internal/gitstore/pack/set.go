package pack

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"pullgate/internal/repo"
)

// Set finds objects in packs and in loose files, from several goroutines.
// Alternates and replace refs do not count.
type Set struct {
	Dir     string // a repo's objects directory; empty for a fixed set of packs
	Scratch string // where large delta bases may be put

	mu     sync.Mutex
	packs  []*Pack // the largest first
	listed bool
	loose  atomic.Bool // there are directories of loose objects
	strays int         // packs that lack one of their two files

	cursors sync.Pool
	bases   baseCache
}

// Place is where an object lies: at an offset of a pack, or in a loose file.
type Place struct {
	Pack  *Pack
	At    int64
	Loose string
}

// Over reads just these packs, which stay their owner's to close.
func Over(scratch string, packs ...*Pack) *Set {
	return &Set{Scratch: scratch, packs: packs, listed: true}
}

// Packs returns the packs, the largest first.
func (s *Set) Packs() (_ []*Pack, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Another process can remove a pack between the listing and the open. It
	// has published the replacement by then, so the next listing has that.
	for try := 1; !s.listed && err == nil; try++ {
		err = s.list()
		s.listed = err == nil && (s.strays == 0 || try == 3)
	}
	return s.packs, err
}

// list opens the packs that are new, or have a new index.
func (s *Set) list() error {
	dirs, dirsErr := os.ReadDir(s.Dir)
	s.loose.Store(dirsErr != nil || slices.ContainsFunc(dirs, func(d fs.DirEntry) bool { return len(d.Name()) == 2 }))
	paths, err := Paths(filepath.Join(s.Dir, "pack"))
	s.packs, s.strays = slices.Clone(s.packs), 0 // readers may be going through the old slice
	for _, path := range paths {
		idx, _ := os.Stat(path + ".idx") // else Open says why
		if slices.ContainsFunc(s.packs, func(p *Pack) bool { return os.SameFile(p.idxInfo, idx) }) {
			continue
		}
		switch p, openErr := Open(path); {
		case openErr == nil:
			s.packs = append(s.packs, p)
		case errors.Is(openErr, fs.ErrNotExist):
			s.strays++
		default:
			err = openErr
		}
	}
	slices.SortStableFunc(s.packs, func(a, b *Pack) int { return cmp.Compare(b.Size, a.Size) })
	return err
}

// Untouched reports whether a quick look finds every pack as it was published.
func (s *Set) Untouched() (bool, error) {
	packs, err := s.Packs()
	return s.strays == 0 && !slices.ContainsFunc(packs, func(p *Pack) bool { return !p.Untouched() }), err
}

// Refresh makes the next read look for new packs. The open ones keep their indexes.
func (s *Set) Refresh() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listed = false
}

// HasLoose reports that git has put objects beside the packs.
func (s *Set) HasLoose() bool { return s.loose.Load() }

// Close closes the packs. The next read lists them afresh.
func (s *Set) Close() {
	for _, p := range s.packs {
		p.Close()
	}
	s.packs, s.listed, s.bases = nil, false, baseCache{}
}

// find returns the zero Place for an object that is not there. An unreadable
// index is an error only then.
func (s *Set) find(id repo.SHA) (Place, error) {
	packs, err := s.Packs()
	for _, p := range packs {
		at, findErr := p.Find(id)
		if at != 0 {
			return Place{Pack: p, At: at}, nil
		}
		err = cmp.Or(err, findErr)
	}
	if !s.loose.Load() || id.IsZero() {
		return Place{}, err
	}
	name := id.String()
	path := filepath.Join(s.Dir, name[:2], name[2:])
	_, looseErr := os.Lstat(path)
	if errors.Is(looseErr, fs.ErrNotExist) {
		return Place{}, err
	}
	return Place{Loose: path}, looseErr
}

// Has is for callers that do without what they cannot find.
func (s *Set) Has(id repo.SHA) bool {
	at, err := s.find(id)
	return err == nil && at != Place{}
}

// Locate finds an object that must be there, if only in a pack that another
// process has just published.
func (s *Set) Locate(id repo.SHA) (Place, error) {
	at, err := s.find(id)
	if at == (Place{}) && s.Dir != "" {
		s.Refresh()
		at, err = s.find(id)
	}
	if at == (Place{}) && err == nil {
		err = Damagef("object %x %w", id[:], ErrMissing)
	}
	return at, err
}

// Starting lists the objects whose names start with prefix, some maybe twice.
func (s *Set) Starting(prefix repo.Prefix) ([]repo.SHA, error) {
	packs, err := s.Packs()
	ids, indexErr := IDs(packs...)
	first := string(prefix[:min(len(prefix), 2)])
	loose, _ := os.ReadDir(filepath.Join(s.Dir, first)) // there only if git wrote here
	for _, file := range loose {
		if id, err := repo.ParseSHA(first + file.Name()); err == nil {
			ids = append(ids, id)
		}
	}
	return slices.DeleteFunc(ids, func(id repo.SHA) bool { return !prefix.Names(id) }), cmp.Or(err, indexErr)
}
