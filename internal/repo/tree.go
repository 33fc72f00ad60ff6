package repo

import (
	"crypto/sha256"
	"io"
	"slices"
	"strconv"
	"strings"

	"pullgate/internal/digest"
)

// Tree is the part of one commit that is in scope, sorted by path.
type Tree struct {
	SHA     SHA
	Entries []Entry
}

func (t *Tree) search(p string) (int, bool) {
	return slices.BinarySearchFunc(t.Entries, p, func(e Entry, p string) int { return strings.Compare(e.Path, p) })
}

// Find returns the entry at p, or nil. A nil tree is empty.
func (t *Tree) Find(p string) *Entry {
	if t != nil {
		if i, ok := t.search(p); ok {
			return &t.Entries[i]
		}
	}
	return nil
}

// Under returns the entries below dir; "" is the top.
func (t *Tree) Under(dir string) []Entry {
	if t == nil {
		return nil
	}
	if dir == "" {
		return t.Entries
	}
	from, _ := t.search(dir + "/")
	to, _ := t.search(dir + string(rune('/'+1)))
	return t.Entries[from:to]
}

// Digest is the same for trees with the same files.
func (t *Tree) Digest() digest.Sum {
	h := sha256.New()
	var row []byte
	for _, e := range t.Entries {
		row = append(strconv.AppendUint(row[:0], uint64(e.Mode), 8), ' ')
		row = append(append(append(row, e.Path...), 0), e.ID[:]...)
		h.Write(row)
	}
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
