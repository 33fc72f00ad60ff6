package review

import (
	"bytes"

	"pullgate/internal/repo"
)

// The sizes of an LFS pointer, with room for extensions. Only files between them
// are read to find one.
const (
	minPointer = 120
	maxPointer = 400
)

// isPointer reports a file that stands in for one in Git LFS.
func isPointer(store repo.Reader, e *repo.Entry) (bool, error) {
	if !e.Regular() || e.Size < minPointer || e.Size > maxPointer {
		return false, nil
	}
	data, err := repo.ReadBlob(store, e)
	return bytes.HasPrefix(data, []byte("version https://git-lfs.github.com/spec/v1")) ||
		bytes.HasPrefix(data, []byte("version https://hawser.github.com/spec/v1")), err
}

// noteIncomplete warns of the entries whose content never reaches the host.
func (f *Facts) noteIncomplete(s Subject) {
	for _, e := range s.Tree.Odd() {
		switch {
		case e.Mode == repo.ModeSymlink || !s.uses(e):
		case !s.changed(e.Path):
			f.OldIncomplete++
		case e.Pointer:
			f.Pointers.add(e.Path)
		default:
			f.Submodules.add(e.Path)
		}
	}
}
