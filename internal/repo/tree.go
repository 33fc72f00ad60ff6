package repo

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"pullgate/internal/digest"
)

// Tree is the part of one commit that is in scope. Every list of it is sorted by
// path, and must not be changed. A nil Tree is empty.
//
// It lists a directory only when asked to, so only Under and Digest take longer
// for the files that a change leaves alone.
type Tree struct {
	SHA SHA

	top   *Folder // nil for a tree that was given as a list
	mu    sync.Mutex
	lists map[string][]Entry // of directories, once Under has given them
}

// NewTree is a tree of entries that are sorted by path.
func NewTree(sha SHA, entries []Entry) *Tree {
	return &Tree{SHA: sha, lists: map[string][]Entry{"": entries}}
}

// Tree is the tree that has f as its top.
func (f *Folder) Tree(sha SHA) *Tree { return &Tree{SHA: sha, top: f, lists: map[string][]Entry{}} }

// listed returns all entries, if there is a list of them already.
func (t *Tree) listed() (all []Entry, ok bool) {
	if t == nil {
		return nil, true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	all, ok = t.lists[""]
	return all, ok || t.top == nil
}

func search(all []Entry, p string) (int, bool) {
	return slices.BinarySearchFunc(all, p, func(e Entry, p string) int { return strings.Compare(e.Path, p) })
}

// descend returns the Folder that would hold p, and p's last name.
func (t *Tree) descend(p string) (*Folder, string) {
	f := t.top
	for end := strings.IndexByte(p, '/') + 1; end > 0; end = strings.IndexByte(p, '/') + 1 {
		f, p = f.sub(f.search(p[:end])), p[end:]
	}
	return f, p
}

// folder returns the one at dir, if any, and what its paths start with.
func (t *Tree) folder(dir string) (f *Folder, prefix string) {
	if dir != "" {
		prefix = dir + "/"
	}
	f, _ = t.descend(prefix)
	return f, prefix
}

// Find returns the entry at p, or nil.
func (t *Tree) Find(p string) *Entry {
	if all, ok := t.listed(); ok {
		if i, found := search(all, p); found {
			return &all[i]
		}
		return nil
	}
	f, name := t.descend(p)
	if r := f.search(name); r != nil {
		return new(r.entry(p))
	}
	return nil
}

// Under returns the entries below dir; "" is the top.
func (t *Tree) Under(dir string) []Entry {
	if all, ok := t.listed(); ok && dir == "" {
		return all
	} else if ok {
		from, _ := search(all, dir+"/")
		to, _ := search(all, dir+string(rune('/'+1)))
		return all[from:to]
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if f, prefix := t.folder(dir); f != nil && t.lists[dir] == nil {
		t.lists[dir] = f.list(make([]Entry, 0, f.Leaves), prefix)
	}
	return t.lists[dir]
}

// list appends the leaves. Their paths share one allocation.
func (f *Folder) list(entries []Entry, prefix string) []Entry {
	var paths strings.Builder
	paths.Grow(int(f.Paths + f.Leaves*int64(len(prefix))))
	f.each([]byte(prefix), false, func(path []byte, r row) {
		paths.Write(path)
		entries = append(entries, r.entry(paths.String()[paths.Len()-len(path):]))
	})
	return entries
}

// Holds reports whether there is an entry below dir; "" is the top.
func (t *Tree) Holds(dir string) bool {
	if _, ok := t.listed(); ok {
		return len(t.Under(dir)) > 0
	}
	f, _ := t.folder(dir)
	return f != nil && f.Leaves > 0
}

// Odd returns the links, the submodules and the pointers.
func (t *Tree) Odd() (odd []Entry) {
	if t != nil && t.top != nil {
		t.top.each(nil, true, func(path []byte, r row) { odd = append(odd, r.entry(string(path))) })
		return odd
	}
	for _, e := range t.Under("") {
		if !e.Regular() || e.Pointer {
			odd = append(odd, e)
		}
	}
	return odd
}

// Apart lists two trees, but may leave out of both lists what they share.
func Apart(a, b *Tree) (inA, inB []Entry) {
	if a == nil || b == nil || a.top == nil || b.top == nil {
		return a.Under(""), b.Under("")
	}
	var p parting
	p.part(a.top, b.top, "")
	return p[0], p[1]
}

type parting [2][]Entry

func (p *parting) part(a, b *Folder, prefix string) {
	if a.Key == b.Key && a.Key != (digest.Sum{}) {
		return
	}
	for i, j := 0, 0; i < len(a.starts) || j < len(b.starts); {
		switch {
		case j == len(b.starts) || i < len(a.starts) && bytes.Compare(a.row(i).name(), b.row(j).name()) < 0:
			p.add(0, a, a.row(i), prefix)
			i++
		case i == len(a.starts) || !bytes.Equal(a.row(i).name(), b.row(j).name()):
			p.add(1, b, b.row(j), prefix)
			j++
		default:
			if x, y := a.row(i), b.row(j); x.mode() == ModeDir {
				p.part(a.sub(x), b.sub(y), prefix+string(x.name()))
			} else if !bytes.Equal(x[:sizeAt], y[:sizeAt]) {
				p.add(0, a, x, prefix)
				p.add(1, b, y, prefix)
			}
			i, j = i+1, j+1
		}
	}
}

func (p *parting) add(side int, f *Folder, r row, prefix string) {
	if path := prefix + string(r.name()); r.mode() == ModeDir {
		p[side] = f.sub(r).list(p[side], path)
	} else {
		p[side] = append(p[side], r.entry(path))
	}
}

// Digest is the same for trees with the same files. The state stores it, so its
// form must not change.
func (t *Tree) Digest() digest.Sum {
	h := sha256.New()
	out := bufio.NewWriter(h)
	add := func(mode FileMode, path, id []byte) {
		line := append(strconv.AppendUint(out.AvailableBuffer(), uint64(mode), 8), ' ')
		_, _ = out.Write(append(append(append(line, path...), 0), id...)) // to a hash
	}
	if t.top != nil {
		t.top.each(nil, false, func(path []byte, r row) { add(r.mode(), path, r[idAt:sizeAt]) })
	} else {
		for _, e := range t.Under("") {
			add(e.Mode, []byte(e.Path), e.ID[:])
		}
	}
	_ = out.Flush()
	return digest.Sum(h.Sum(nil))
}

// ReadBlob reads an entry whose size the caller has bounded.
func ReadBlob(from Reader, e *Entry) ([]byte, error) {
	r, err := e.Open(from.Blob)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data := make([]byte, e.Size)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, err
	}
	_, err = io.Copy(io.Discard, r) // the hash is checked at the end
	return data, err
}
