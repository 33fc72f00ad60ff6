package gitstore

import (
	"fmt"
	"os"
	"path/filepath"

	"pullgate/internal/gitstore/pack"
	"pullgate/internal/repo"
)

// The receipt says where the tip lies, so that a poll with no news can check
// it without loading an index. It only saves work, and so is not synced.
const receiptFile = "pullgate-receipt"

func (s *Store) writeReceipt(tip repo.SHA) {
	if at, err := s.objects.Locate(tip); err == nil && at.Pack != nil {
		_ = os.WriteFile(filepath.Join(s.dir, receiptFile), fmt.Appendln(nil, filepath.Base(at.Pack.Path), at.At), 0o600)
	}
}

// receiptHolds reports whether the tip lies, sound, where the receipt says.
func (s *Store) receiptHolds(tip repo.SHA) bool {
	var name string
	var at int64
	text, _ := os.ReadFile(filepath.Join(s.dir, receiptFile))
	_, _ = fmt.Sscan(string(text), &name, &at)
	packs, _ := s.objects.Packs()
	for _, p := range packs {
		if filepath.Base(p.Path) == name {
			return verify(s.objects.openAt(pack.Place{Pack: p, At: at}, tip, anyType)) == nil
		}
	}
	return false
}
