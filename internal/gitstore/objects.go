package gitstore

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"pullgate/internal/repo"
)

// objects finds objects in packs and in loose files. Alternates and replace
// refs do not count.
type objects struct {
	dir     string // a repo's objects directory; empty for a fixed set of packs
	scratch string // where large delta bases may be put

	mu     sync.RWMutex
	packs  []*pack // the largest first
	listed bool
	strays int // files in the pack directory that made no usable pair

	cursors sync.Pool
	bases   baseCache
	allowed allowance
}

// place is where an object lies: at an offset of a pack, or loose if pack is nil.
type place struct {
	pack *pack
	at   int64
}

// over reads just these packs, which stay their owner's to close.
func over(scratch string, packs ...*pack) *objects {
	return &objects{scratch: scratch, packs: packs, listed: true}
}

// list opens the packs that have appeared since it last ran.
func (o *objects) list() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	// A compaction can remove a pack between the listing and the open. It has
	// published the replacement by then, so the next listing has that.
	for range 3 {
		if err := o.listOnce(); err != nil || o.strays == 0 {
			return err
		}
	}
	return nil
}

func (o *objects) listOnce() error {
	paths, err := packPaths(filepath.Join(o.dir, "pack"))
	if err != nil {
		return err
	}
	packs := slices.Clone(o.packs) // readers may be going through the old slice
	o.strays = 0
	for _, path := range paths {
		if slices.ContainsFunc(packs, func(p *pack) bool { return p.path == path }) {
			continue
		}
		switch p, openErr := openPack(path); {
		case openErr == nil:
			packs = append(packs, p)
		case unsound(openErr) || errors.Is(openErr, fs.ErrNotExist):
			o.strays++
		default:
			err = openErr
		}
	}
	slices.SortStableFunc(packs, func(a, b *pack) int { return cmp.Compare(b.size, a.size) })
	o.packs, o.listed = packs, err == nil
	return err
}

// packPaths lists the packs of which either file is there, without extension.
func packPaths(dir string) (paths []string, err error) {
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, f := range files {
		if ext := filepath.Ext(f.Name()); f.Name()[0] != '.' && (ext == ".pack" || ext == ".idx") {
			paths = append(paths, filepath.Join(dir, strings.TrimSuffix(f.Name(), ext)))
		}
	}
	return slices.Compact(paths), nil
}

// all returns the open packs.
func (o *objects) all() ([]*pack, error) {
	o.mu.RLock()
	packs, listed := o.packs, o.listed
	o.mu.RUnlock()
	if listed {
		return packs, nil
	}
	if err := o.list(); err != nil {
		return nil, err
	}
	return o.all()
}

// reset closes the packs. The next read lists them afresh.
func (o *objects) reset() {
	for _, p := range o.packs {
		p.close()
	}
	o.packs, o.listed, o.bases = nil, false, baseCache{}
}

// find looks for an object in the packs that are open, and among loose files.
func (o *objects) find(id repo.SHA) (_ place, found bool, err error) {
	packs, err := o.all()
	for _, p := range packs {
		if at, err := p.find(id); at != 0 || err != nil {
			return place{p, at}, err == nil, err
		}
	}
	if err != nil || o.dir == "" || id.IsZero() {
		return place{}, false, err
	}
	if _, err = os.Lstat(o.loosePath(id)); errors.Is(err, fs.ErrNotExist) {
		return place{}, false, nil
	}
	return place{}, err == nil, err
}

// has is find for callers that do without what they cannot find.
func (o *objects) has(id repo.SHA) bool {
	_, found, _ := o.find(id)
	return found
}

// locate is find for an object that must be there, if only in a pack that
// another process has just published.
func (o *objects) locate(id repo.SHA) (place, error) {
	if err := o.allowed.check(); err != nil {
		return place{}, err
	}
	at, found, err := o.find(id)
	if !found && err == nil && o.dir != "" {
		if err = o.list(); err == nil {
			at, found, err = o.find(id)
		}
	}
	if !found && err == nil {
		err = flawf("object %x is missing", id[:])
	}
	return at, err
}

func (o *objects) loosePath(id repo.SHA) string {
	name := id.String()
	return filepath.Join(o.dir, name[:2], name[2:])
}

func (o *objects) cursor() *cursor {
	if c, ok := o.cursors.Get().(*cursor); ok {
		return c
	}
	return newCursor()
}

// baseCache keeps the objects that deltas were last applied to. When the newer
// half is full, it becomes the older one.
type baseCache struct {
	mu           sync.Mutex
	newer, older map[place]*body
	size         int64
}

const baseCacheHalf = 2 << 20

func (c *baseCache) get(at place) *body {
	c.mu.Lock()
	defer c.mu.Unlock()
	return cmp.Or(c.newer[at], c.older[at])
}

func (c *baseCache) put(at place, b *body) {
	if b.file != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.newer == nil || c.size > baseCacheHalf {
		c.newer, c.older, c.size = map[place]*body{}, c.newer, 0
	}
	const overhead = 128
	c.newer[at], c.size = b, c.size+b.size+overhead
}
