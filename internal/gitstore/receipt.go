package gitstore

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"pullgate/internal/gitstore/pack"
	"pullgate/internal/repo"
)

// The receipt says that the packs were found to hold the files of the tip and
// the pins, and where the tip lies. So a poll with no news loads no index. It
// only saves work, and is not synced.
const receiptFile = "pullgate-receipt"

func receiptKey(packs []*pack.Pack, files []repo.Scoped) string {
	var lines []string
	for _, p := range packs {
		lines = append(lines, filepath.Base(p.Path))
	}
	for _, f := range files {
		lines = append(lines, fmt.Sprintf("%s %q", f.SHA, f.Scope))
	}
	slices.Sort(lines)
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, lines)))
}

func (s *Store) writeReceipt(chosen, tip repo.SHA, keep repo.Pins) {
	at, _ := s.objects.Locate(tip)
	packs, _ := s.objects.Packs()
	if at.Pack != nil {
		text := fmt.Appendln(nil, receiptKey(packs, keep.Files(tip)), filepath.Base(at.Pack.Path), at.At, chosen)
		_ = os.WriteFile(filepath.Join(s.dir, receiptFile), text, 0o600)
	}
}

// readReceipt returns what led to the tip, if nothing has changed and the tip is sound.
func (s *Store) readReceipt(tip repo.SHA, keep repo.Pins) (chosen repo.SHA) {
	var key, name, digits string
	var at int64
	text, _ := os.ReadFile(filepath.Join(s.dir, receiptFile))
	_, _ = fmt.Sscan(string(text), &key, &name, &at, &digits)
	packs, _ := s.objects.Packs()
	i := slices.IndexFunc(packs, func(p *pack.Pack) bool { return filepath.Base(p.Path) == name })
	if i >= 0 && key == receiptKey(packs, keep.Files(tip)) &&
		verify(s.objects.openAt(pack.Place{Pack: packs[i], At: at}, tip, anyType)) == nil {
		chosen, _ = repo.ParseSHA(digits)
	}
	return chosen
}
