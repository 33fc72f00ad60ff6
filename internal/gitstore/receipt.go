package gitstore

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"pullgate/internal/gitstore/pack"
	"pullgate/internal/repo"
)

const receiptFile = "pullgate-receipt"

// receipt is what the last fetch found out. It holds while its packs are there
// and undamaged. It only saves work, and is not synced.
type receipt struct {
	Packs []string
	// Whole are commits whose files in scope are all there. A fetch looks only at
	// what differs from them.
	Whole []repo.Scoped
	// Era changes whenever an object may have left the store.
	Era uint32

	// What was asked for, and where the tip lies. So a poll with no news loads no index.
	Wanted  string
	Chosen  repo.SHA
	TipPack string
	TipAt   int64
}

func packName(p *pack.Pack) string { return filepath.Base(p.Path) }

func wantedKey(files []repo.Scoped) string {
	var lines []string
	for _, f := range files {
		lines = append(lines, fmt.Sprintf("%s %q", f.SHA, f.Scope))
	}
	slices.Sort(lines)
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, lines)))
}

// readReceipt gives the zero receipt unless the stored one holds.
func (s *Store) readReceipt() (r receipt) {
	text, _ := os.ReadFile(filepath.Join(s.dir, receiptFile))
	damaged, err := s.needsRepair()
	if damaged || err != nil || json.Unmarshal(text, &r) != nil ||
		slices.ContainsFunc(r.Packs, func(name string) bool { return s.packNamed(name) == nil }) {
		return receipt{}
	}
	return r
}

func (s *Store) packNamed(name string) *pack.Pack {
	packs, _ := s.objects.Packs()
	if i := slices.IndexFunc(packs, func(p *pack.Pack) bool { return packName(p) == name }); i >= 0 {
		return packs[i]
	}
	return nil
}

// chosenAsLeft returns what led to the old tip, if nothing has changed and that tip is sound.
func (f *fetch) chosenAsLeft() repo.SHA {
	r := f.receipt
	at := pack.Place{Pack: f.packNamed(r.TipPack), At: r.TipAt}
	if at.Pack == nil || r.Wanted != wantedKey(f.keep.Files(f.old)) ||
		verify(f.objects.openAt(at, f.old, anyType)) != nil {
		return repo.SHA{}
	}
	return r.Chosen
}

// writeReceipt follows a fetch that went well, and again a merge.
func (f *fetch) writeReceipt() {
	at, _ := f.objects.Locate(f.tip)
	packs, _ := f.objects.Packs()
	if at.Pack == nil {
		return
	}
	r := &f.receipt
	r.Chosen, r.TipPack, r.TipAt, r.Packs = f.chosen, packName(at.Pack), at.At, nil
	for _, p := range packs {
		r.Packs = append(r.Packs, packName(p))
	}
	if f.objects.HasLoose() { // nothing would show that one of them went
		r.Whole, r.Era = nil, 0
	} else if r.Era == 0 {
		r.Era = rand.Uint32() | 1
	}
	text, _ := json.Marshal(r) // of strings and numbers
	_ = os.WriteFile(filepath.Join(f.dir, receiptFile), text, 0o600)
}

func (r *receipt) keepOnly(kept []repo.Scoped) {
	r.Whole = slices.DeleteFunc(r.Whole, func(w repo.Scoped) bool { return !slices.ContainsFunc(kept, w.Equal) })
}

func (r *receipt) addWhole(of ...repo.Scoped) {
	for _, w := range of {
		if !slices.ContainsFunc(r.Whole, w.Equal) {
			r.Whole = slices.Insert(r.Whole, 0, w)
		}
	}
}

// like is the commit to compare another with: itself if it is whole, or else the
// latest whole one of the same scope.
func (r *receipt) like(of repo.Scoped) (like repo.SHA) {
	for _, w := range r.Whole {
		if w.Equal(of) || like.IsZero() && w.Scope.Equal(of.Scope) {
			like = w.SHA
		}
	}
	return like
}
