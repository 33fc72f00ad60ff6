package repo

import (
	"encoding/binary"

	"pullgate/internal/digest"
)

// Memory is a Reader that can save a judge work. Nothing that it says, or has
// forgotten, changes a result.
type Memory interface {
	// Shelf has the directories that were judged before, and whose files are still there.
	Shelf() *Shelf
	// Plain reports a blob that is known to hold only printable ASCII, tabs and newlines.
	Plain(SHA) bool
}

// Shelf holds Folders by their keys. The zero value is empty.
type Shelf struct {
	// Latest is the top of the last tree that was put here.
	Latest *Folder

	folders map[digest.Sum]*Folder
	stored  map[*Folder]bool
	tops    map[*Folder]bool // of the trees that this process has read
}

// Get returns nil for a key that it lacks.
func (s *Shelf) Get(key digest.Sum) *Folder { return s.folders[key] }

// Put adds a Folder whose subdirectories are on the shelf.
func (s *Shelf) Put(f *Folder) *Folder {
	if s.folders == nil {
		s.folders, s.stored, s.tops = map[digest.Sum]*Folder{}, map[*Folder]bool{}, map[*Folder]bool{}
	}
	s.folders[f.Key] = f
	return f
}

// Use notes a Folder of the shelf as the top of a tree that is worth keeping.
func (s *Shelf) Use(top *Folder) { s.Latest, s.tops[top] = top, true }

// A record is a Folder's key, its work, the number and the keys of its
// subdirectories, and its rows.
const (
	keySize    = len(digest.Sum{})
	headerSize = keySize + 8 + 4
)

// Record appends the form in which a Folder is stored.
func (f *Folder) Record(to []byte) []byte {
	to = binary.LittleEndian.AppendUint64(append(to, f.Key[:]...), uint64(f.work))
	to = binary.LittleEndian.AppendUint32(to, uint32(len(f.subs)))
	for _, sub := range f.subs {
		to = append(to, sub.Key[:]...)
	}
	return append(to, f.rows...)
}

// RecordSize is the length of the Record.
func (f *Folder) RecordSize() int { return headerSize + keySize*len(f.subs) + len(f.rows) }

// Load puts a record on the shelf, and keeps its bytes. It refuses one that is
// malformed, or comes before one of its subdirectories.
func (s *Shelf) Load(record []byte) bool {
	if len(record) < headerSize {
		return false
	}
	l := Listing{rows: record[headerSize:]}
	for range binary.LittleEndian.Uint32(record[keySize+8:]) {
		if len(l.rows) < keySize || s.Get(digest.Sum(l.rows)) == nil {
			return false
		}
		l.subs, l.rows = append(l.subs, s.Get(digest.Sum(l.rows))), l.rows[keySize:]
	}
	f := l.Folder(digest.Sum(record), int64(binary.LittleEndian.Uint64(record[keySize:])))
	if f != nil {
		s.Put(f)
		s.Latest, s.stored[f] = f, true
	}
	return f != nil
}

// InUse lists the Folders of the trees that were used, each after its
// subdirectories, and those of them that Load did not bring.
func (s *Shelf) InUse() (all, fresh []*Folder) {
	seen := map[*Folder]bool{}
	var add func(*Folder)
	add = func(f *Folder) {
		if seen[f] {
			return
		}
		seen[f] = true
		for _, sub := range f.subs {
			add(sub)
		}
		if all = append(all, f); !s.stored[f] {
			fresh = append(fresh, f)
		}
	}
	for top := range s.tops {
		add(top)
	}
	return all, fresh
}
