package pack

import (
	"bufio"
	"cmp"
	"crypto/sha1"
	"errors"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"pullgate/internal/repo"
)

// ErrThin is a pack whose deltas lean on an object that Intake.Bases lacks, or
// holds damaged. A pack that is not thin would do.
var ErrThin = errors.New("the store cannot complete the thin pack")

// thicken appends the bases that the deltas still wait for, so that the pack
// can be read, and repaired, on its own.
func (x *indexer) thicken(file *os.File) error {
	if x.Bases == nil || len(x.waiting) == 0 {
		return nil
	}
	// In the pack's order, as an earlier delta may give the base of a later one.
	byDelta := func(a, b repo.SHA) int { return cmp.Compare(x.waiting[a], x.waiting[b]) }
	crc, start := crc32.NewIEEE(), x.scanned
	w := x.Bases.newWriter(bufio.NewWriter(io.MultiWriter(io.NewOffsetWriter(file, start), crc)))
	r := &resolver{namer: x.newNamer(), cursor: newCursor(), file: file}
	for _, id := range slices.SortedFunc(maps.Keys(x.waiting), byDelta) {
		if x.waiting[id] == 0 || !x.Bases.Has(id) {
			continue
		}
		crc.Reset()
		at, err := x.Bases.Locate(id)
		if err == nil {
			err = cmp.Or(w.copyEntry(copied{Place: at}, nil), w.out.Flush())
		}
		if err == nil {
			x.records = append(x.records, record{at: x.scanned, id: id, crc: crc.Sum32()})
			err = x.Grow(start + w.at - x.scanned)
			x.scanned = start + w.at
		}
		if err == nil {
			err = r.borrowed(x.record(link(len(x.records))))
		}
		if IsDamage(err) {
			return ErrThin
		} else if err != nil {
			return err
		}
	}
	if x.checkNames() != nil || len(x.records) > MaxObjects {
		return ErrThin
	}
	return x.reseal(file)
}

// borrowed hashes a base that was appended, and resolves the deltas on it.
func (r *resolver) borrowed(whole *record) error {
	r.cursor.file = nil // what it has read ahead is from before the append
	base, err := r.hold(whole)
	if err != nil {
		return err
	}
	if id, err := r.name(base); err != nil || id != whole.id {
		base.close()
		return cmp.Or(err, ErrThin)
	}
	return r.climb(base, r.children(whole), 1)
}

// reseal gives a pack that has grown its new count and checksum.
func (x *indexer) reseal(file *os.File) error {
	if _, err := file.WriteAt(packHeader(len(x.records)), 0); err != nil {
		return err
	}
	sum := sha1.New()
	if _, err := io.Copy(sum, io.NewSectionReader(file, 0, x.scanned)); err != nil {
		return err
	}
	x.checksum = plumbing.Hash(sum.Sum(nil))
	_, err := file.WriteAt(x.checksum[:], x.scanned)
	return err
}
