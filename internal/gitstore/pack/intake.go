package pack

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha1"
	"encoding/binary"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"

	"pullgate/internal/repo"
	"pullgate/internal/safefs"
)

// Intake is the only way into a directory of packs.
type Intake struct {
	Dir string
	// Foreign is set for a pack from a remote, to which the limits apply.
	Foreign bool
	// Budget, if set, is a lower limit on the bytes of all its objects, past
	// which comes ErrOverBudget.
	Budget int64
	// Bases, if set, holds the objects that a thin pack leans on. Grow hears how
	// many bytes each adds to the pack, and may refuse them.
	Bases *Set
	Grow  func(bytes int64) error
	// Commit, if set, sees each commit in turn.
	Commit func(id repo.SHA, data []byte) error
	// Plain, if set, hears of each blob of up to MaxPlain bytes that holds only
	// printable ASCII, tabs and newlines.
	Plain func(id repo.SHA, size int64)
	// Accept decides on the indexed pack.
	Accept func(*Pack) error
	// Promisor tells git that the pack's trees may name files that are not there.
	Promisor bool
	// Cut, if set, hears why a pack could not be read to its end, and can get
	// the entries up to there as a pack of their own.
	Cut func(why error, start func() io.Reader)
}

// Admit writes the pack from r and its index under a temporary name, which no
// reader and no git looks at, and publishes them if they are accepted. It
// returns their path without the extension.
func (in Intake) Admit(ctx context.Context, r io.Reader) (string, error) {
	x, temp := &indexer{Intake: in, ctx: ctx}, tempPath(in.Dir)
	defer removeTemp(temp)
	file, err := os.OpenFile(temp+".pack", os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o400)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if err := x.scan(io.TeeReader(r, file)); err != nil {
		if in.Cut != nil && len(x.records) > 0 {
			in.Cut(err, func() io.Reader { return resealed(file, len(x.records), x.scanned) })
		}
		return "", err
	}
	if err := x.resolve(file); err != nil {
		return "", err
	}
	if err := x.thicken(file); err != nil {
		return "", err
	}
	if err := x.checkNames(); err != nil {
		return "", err
	}
	if err := x.writeIndex(temp+".idx", temp+".pack"); err != nil {
		return "", err
	}
	p, err := Open(temp)
	if err != nil {
		return "", err
	}
	defer p.Close()
	if err := in.Accept(p); err != nil {
		return "", err
	}
	if err := file.Sync(); err != nil {
		return "", err
	}
	path := filepath.Join(in.Dir, "pack-"+x.checksum.String())
	if in.Promisor {
		if err := os.WriteFile(path+".promisor", nil, 0o600); err != nil {
			return "", err
		}
	}
	// A crash between the two leaves a pack without an index, which the next
	// fetch makes anew.
	return path, rename(temp, path, ".pack", ".idx")
}

// resealed is the first count entries of a pack, which reach up to end, under a
// header and a checksum of their own.
func resealed(file io.ReaderAt, count int, end int64) io.Reader {
	head := packHeader(count)
	content := func() io.Reader {
		return io.MultiReader(bytes.NewReader(head), io.NewSectionReader(file, int64(len(head)), end-int64(len(head))))
	}
	sum := sha1.New()
	_, _ = io.Copy(sum, content()) // else the checksum is wrong
	return io.MultiReader(content(), bytes.NewReader(sum.Sum(nil)))
}

// Reindex reads a stored pack through, and reports whether it and its index
// are sound. It writes a new index unless the old one is of more use: a scan
// stops at the first damage, and a sound index knows the objects beyond it.
func Reindex(ctx context.Context, path string) (packSound, indexSound bool, err error) {
	file, err := os.Open(path + ".pack")
	if err != nil {
		return false, false, err
	}
	defer file.Close()
	x := &indexer{Intake: Intake{Dir: filepath.Dir(path)}, ctx: ctx, lenient: true}
	scanErr := x.scan(file)
	if scanErr != nil && !IsDamage(scanErr) {
		return false, false, scanErr
	}
	if err := x.resolve(file); err != nil {
		return false, false, err
	}
	packSound = cmp.Or(scanErr, x.checkNames()) == nil
	if p, err := Open(path); err == nil {
		_, err = p.index()
		indexSound = err == nil
		p.Close()
	}
	if packSound || !indexSound {
		temp := tempPath(x.Dir)
		defer removeTemp(temp)
		if err = x.writeIndex(temp+".idx", path+".pack"); err == nil {
			err = rename(temp, path, ".idx")
		}
	}
	return packSound, indexSound, err
}

// checkNames leaves one record for each name, and fails if that drops any.
// With two objects of one name, a delta could be its own base.
func (x *indexer) checkNames() error {
	all := len(x.records)
	x.records = slices.DeleteFunc(x.records, func(r record) bool { return r.id.IsZero() })
	named := len(x.records)
	slices.SortFunc(x.records, func(a, b record) int { return slices.Compare(a.id[:], b.id[:]) })
	x.records = slices.CompactFunc(x.records, func(a, b record) bool { return a.id == b.id })
	switch {
	case named < all:
		return Damagef("%d of its deltas have no base in it", all-named)
	case len(x.records) < named:
		return Damagef("it holds an object twice")
	}
	return nil
}

// writeIndex writes and syncs a new index. It gives it and its pack one time,
// so that a later write to either shows.
func (x *indexer) writeIndex(path, pack string) error {
	index := indexOf(x.records, x.checksum)
	x.records, x.isDelta, x.waiting = nil, nil, nil
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o400)
	if err != nil {
		return err
	}
	out, past := bufio.NewWriter(file), time.Now().Add(-time.Second).Truncate(time.Second)
	_, err = idxfile.NewEncoder(out).Encode(index)
	return cmp.Or(err, out.Flush(), os.Chtimes(path, past, past), os.Chtimes(pack, past, past), file.Sync(), file.Close())
}

// indexOf stands in for go-git's Writer, which would hold the sorted records
// twice more.
func indexOf(records []record, checksum plumbing.Hash) *idxfile.MemoryIndex {
	names, crcs, offsets := make([]byte, 0, len(records)*int(idSize)), make([]byte, 0, len(records)*4), make([]byte, 0, len(records)*4)
	index := &idxfile.MemoryIndex{Version: idxfile.VersionSupported, PackfileChecksum: checksum}
	for _, r := range records {
		if r.at > math.MaxInt32 { // goes into the table of long offsets
			index.Offset64 = binary.BigEndian.AppendUint64(index.Offset64, uint64(r.at))
			r.at = 1<<31 | int64(len(index.Offset64)/8-1)
		}
		names, crcs = append(names, r.id[:]...), binary.BigEndian.AppendUint32(crcs, r.crc)
		offsets = binary.BigEndian.AppendUint32(offsets, uint32(r.at))
	}
	// The Encoder writes bucket after bucket, so the first may hold all.
	index.Names, index.CRC32, index.Offset32 = [][]byte{names, nil}, [][]byte{crcs, nil}, [][]byte{offsets, nil}
	for b := range index.Fanout {
		index.Fanout[b] = uint32(sort.Search(len(records), func(i int) bool { return int(records[i].id[0]) > b }))
		index.FanoutMapping[b] = min(b, 1)
	}
	return index
}

// rename durably renames files of one directory, one extension after another.
func rename(from, to string, extensions ...string) error {
	return safefs.InDir(filepath.Dir(from), func(d *safefs.Dir) error {
		for _, extension := range extensions {
			if err := d.Rename(filepath.Base(from)+extension, filepath.Base(to)+extension); err != nil {
				return err
			}
		}
		return nil
	})
}

func tempPath(dir string) string { return filepath.Join(dir, safefs.TempPrefix+rand.Text()) }

// removeTemp may fail: the next fetch sweeps what it leaves.
func removeTemp(path string) { _ = Remove(path) }
