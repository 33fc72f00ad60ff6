// Package diff compares trees and files through go-git, finds copies, and
// writes patches.
//
// It is pure, and its bounds count work, never time: the same commits give the
// same answer on every host. Past a bound it gives no answer, never a wrong one.
package diff

import (
	"github.com/go-git/go-git/v5/utils/merkletrie"
	"github.com/go-git/go-git/v5/utils/merkletrie/noder"

	"pullgate/internal/repo"
)

// Paths lists, in order, the paths at which two validated trees differ.
func Paths(old, new []repo.Entry) ([]string, error) {
	changes, err := merkletrie.DiffTree(&top{entries: old}, &top{entries: new}, func(a, b noder.Hasher) bool {
		x, y := a.(noder.Path).Last().(*leaf), b.(noder.Path).Last().(*leaf)
		return x.Mode == y.Mode && x.ID == y.ID
	})
	paths := make([]string, len(changes))
	for i, c := range changes {
		if c.To == nil {
			paths[i] = c.From.Name()
		} else {
			paths[i] = c.To.Name()
		}
	}
	return paths, err
}

// top has every entry as its child, named by its whole path. A directory's ID
// would say nothing here, since the two trees may have different scopes.
type top struct {
	leaf
	entries []repo.Entry
}

func (t *top) IsDir() bool               { return true }
func (t *top) NumChildren() (int, error) { return len(t.entries), nil }

func (t *top) Children() ([]noder.Noder, error) {
	children := make([]noder.Noder, len(t.entries))
	for i := range t.entries {
		children[i] = (*leaf)(&t.entries[i])
	}
	return children, nil
}

type leaf repo.Entry

func (l *leaf) Hash() []byte                     { return l.ID[:] }
func (l *leaf) Name() string                     { return l.Path }
func (l *leaf) String() string                   { return l.Path }
func (l *leaf) IsDir() bool                      { return false }
func (l *leaf) Skip() bool                       { return false }
func (l *leaf) Children() ([]noder.Noder, error) { return nil, nil }
func (l *leaf) NumChildren() (int, error)        { return 0, nil }
