package repo

import (
	"encoding/binary"
	"sort"

	"pullgate/internal/digest"
)

// Folder is the part in scope of a directory that was found valid, with all that
// is below it. It never changes, and trees that have the same one share it.
type Folder struct {
	// Key names the directory and the scope. It is zero if the files have no sizes.
	Key digest.Sum
	Totals

	work   int64    // of reading this directory alone
	rows   []byte   // packed, in git's order
	starts []uint32 // of each row
	subs   []*Folder
}

// Totals are what the limits of a tree ask of a Folder, at any depth.
type Totals struct {
	Count, Leaves int64 // entries, with and without the directories
	Odd           int64 // links, submodules and pointers
	Bytes         int64
	Paths         int64 // bytes of all relative paths
	Targets       int64 // bytes of the links' targets
	Work          int64 // of reading it, also outside the scope
	Depth         int
	Longest       int // relative path
}

// row is one entry of a Folder: its mode, ID and size, the length of its name, the
// name, and a link's target. A directory's name ends in a slash, and its size is
// its place in subs.
type row []byte

const (
	idAt, sizeAt, lengthAt, nameAt = 2, 22, 30, 32

	pointerBit = 0o1000 // in the mode, which is canonical and so has it free
)

func (r row) flags() FileMode { return FileMode(binary.LittleEndian.Uint16(r)) }
func (r row) mode() FileMode  { return r.flags() &^ pointerBit }
func (r row) size() int64     { return int64(binary.LittleEndian.Uint64(r[sizeAt:])) }
func (r row) nameEnd() int    { return nameAt + int(binary.LittleEndian.Uint16(r[lengthAt:])) }
func (r row) name() []byte    { return r[nameAt:r.nameEnd()] }
func (r row) odd() bool       { return r.flags() != ModeFile && r.flags() != ModeExec }

func (r row) entry(path string) Entry {
	e := Entry{Path: path, Mode: r.mode(), ID: SHA(r[idAt:]), Size: r.size(), Pointer: r.flags()&pointerBit != 0}
	if e.Mode == ModeSymlink {
		e.Target = string(r[r.nameEnd():][:e.Size])
	}
	return e
}

// Listing is a Folder in the making. Its entries must come in git's order.
type Listing struct {
	rows []byte
	subs []*Folder
}

// Add adds a file, a link or a submodule.
func (l *Listing) Add(name string, e Entry) {
	if e.Pointer {
		e.Mode |= pointerBit
	}
	l.rows = append(binary.LittleEndian.AppendUint16(l.rows, uint16(e.Mode)), e.ID[:]...)
	l.rows = binary.LittleEndian.AppendUint64(l.rows, uint64(e.Size))
	l.rows = binary.LittleEndian.AppendUint16(l.rows, uint16(len(name)))
	l.rows = append(append(l.rows, name...), e.Target...)
}

// AddFolder adds a directory.
func (l *Listing) AddFolder(name string, f *Folder) {
	l.Add(name+"/", Entry{Mode: ModeDir, Size: int64(len(l.subs))})
	l.subs = append(l.subs, f)
}

// Folder adds up the totals. It gives nil for rows that Add did not write.
func (l Listing) Folder(key digest.Sum, work int64) *Folder {
	f := &Folder{Key: key, Totals: Totals{Work: work}, work: work, rows: l.rows, subs: l.subs}
	f.starts = make([]uint32, 0, len(l.rows)/(nameAt+12)) // for names of a usual length
	for at := 0; at < len(l.rows); {
		r := row(l.rows[at:])
		if len(r) < nameAt || len(r) < r.nameEnd() || r.size() < 0 {
			return nil
		}
		f.starts, at = append(f.starts, uint32(at)), at+r.nameEnd()
		switch mode := r.mode(); {
		case mode == ModeDir && r.size() >= int64(len(l.subs)), mode == ModeSymlink && r.size() > int64(len(l.rows)-at):
			return nil
		case mode == ModeDir:
			f.addDir(len(r.name()), f.sub(r).Totals)
		case mode == ModeSymlink:
			f.Targets, at = f.Targets+r.size(), at+int(r.size())
			fallthrough
		default:
			f.addLeaf(r)
		}
	}
	return f
}

func (t *Totals) addLeaf(r row) {
	t.Count, t.Leaves, t.Bytes, t.Paths = t.Count+1, t.Leaves+1, t.Bytes+r.size(), t.Paths+int64(len(r.name()))
	t.Depth, t.Longest = max(t.Depth, 1), max(t.Longest, len(r.name()))
	if r.odd() {
		t.Odd++
	}
}

// addDir takes the length of the directory's name with its slash.
func (t *Totals) addDir(prefix int, sub Totals) {
	t.Count, t.Leaves, t.Odd = t.Count+1+sub.Count, t.Leaves+sub.Leaves, t.Odd+sub.Odd
	t.Bytes, t.Targets, t.Work = t.Bytes+sub.Bytes, t.Targets+sub.Targets, t.Work+sub.Work
	t.Paths += int64(prefix-1) + int64(prefix)*sub.Count + sub.Paths
	t.Depth, t.Longest = max(t.Depth, 1+sub.Depth), max(t.Longest, prefix-1)
	if sub.Count > 0 {
		t.Longest = max(t.Longest, prefix+sub.Longest)
	}
}

func (f *Folder) row(i int) row { return f.rows[f.starts[i]:] }

// sub is nil unless r is a directory.
func (f *Folder) sub(r row) *Folder {
	if r == nil || r.mode() != ModeDir {
		return nil
	}
	return f.subs[r.size()]
}

// search finds a row by its name. A nil Folder has none.
func (f *Folder) search(name string) row {
	if f == nil {
		return nil
	}
	i := sort.Search(len(f.starts), func(i int) bool { return string(f.row(i).name()) >= name })
	if i < len(f.starts) && string(f.row(i).name()) == name {
		return f.row(i)
	}
	return nil
}

// Sub returns the directory of that name, or nil.
func (f *Folder) Sub(name string) *Folder { return f.sub(f.search(name + "/")) }

// Leaf returns the entry of that name, with no path, or else the zero Entry.
func (f *Folder) Leaf(name string) Entry {
	if r := f.search(name); r != nil {
		return r.entry("")
	}
	return Entry{}
}

// each visits the leaves in the order of their paths, which are only lent.
func (f *Folder) each(prefix []byte, onlyOdd bool, visit func(path []byte, r row)) {
	if onlyOdd && f.Odd == 0 {
		return
	}
	for i := range f.starts {
		r := f.row(i)
		path := append(prefix, r.name()...)
		if sub := f.sub(r); sub != nil {
			sub.each(path, onlyOdd, visit)
		} else if !onlyOdd || r.odd() {
			visit(path, r)
		}
		prefix = path[:len(prefix)] // which may have grown
	}
}
