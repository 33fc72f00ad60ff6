// Package pack indexes, reads and merges git's packs with go-git's idxfile,
// Scanner and PatchDelta. Its memory does not depend on a size that a pack
// declares. It names objects as they come in; what it reads back is for the
// caller to hash.
package pack

import (
	"bufio"
	"bytes"
	"crypto"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/hash"

	"pullgate/internal/repo"
)

// The fixed limits. docs/store.md lists them.
const (
	MaxObjects    = 1_000_000 // in one pack
	MaxInMemory   = 8 << 20   // of a commit or a tree; a larger blob is never held whole
	MaxPlain      = 100_000   // of a blob that is looked into as it arrives
	maxInflated   = 32 << 30  // bytes of all objects in one fetch
	maxDeltaDepth = 4095      // the most that git writes
	maxDeltaSize  = 512 << 20 // of a delta's base or result; git keeps larger files whole
	maxScratch    = 2 << 30   // bytes of delta bases on disk, for each worker
)

const idSize = int64(len(repo.SHA{}))

// go-git would also look for collisions in the checksum of a whole pack or index,
// which only tells of damage. The names of objects come from a namer, which does.
func init() { _ = hash.RegisterHash(crypto.SHA1, sha1.New) } // fails only for another algorithm

// Pack is an open pack. It stays readable after its files are removed.
type Pack struct {
	Path    string // without the extension
	Size    int64
	Objects int64 // at most; worked out from the size of the index

	data, idx         *os.File
	dataInfo, idxInfo fs.FileInfo
	index             func() (*idxfile.MemoryIndex, error) // loads it at the first call
}

// Open opens a pack and its index, and reads neither.
func Open(path string) (_ *Pack, err error) {
	p := &Pack{Path: path}
	p.data, p.dataInfo, err = openFile(path + ".pack")
	if err == nil {
		p.idx, p.idxInfo, err = openFile(path + ".idx")
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	const fixed, perObject = 8 + 256*4 + 2*idSize, idSize + 8
	p.Size, p.Objects, p.index = p.dataInfo.Size(), (p.idxInfo.Size()-fixed)/perObject, sync.OnceValues(p.loadIndex)
	return p, nil
}

func openFile(path string) (*os.File, fs.FileInfo, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	return f, info, err
}

func (p *Pack) Close() {
	p.data.Close()
	p.idx.Close()
}

// sizedInput has go-git check an index's counts against its size before it
// allocates by them.
type sizedInput struct {
	input
	info fs.FileInfo
}

func (s *sizedInput) Stat() (fs.FileInfo, error) { return s.info, nil }

func (p *Pack) loadIndex() (*idxfile.MemoryIndex, error) {
	in, index := &sizedInput{input{Reader: bufio.NewReaderSize(p.idx, 32<<10)}, p.idxInfo}, idxfile.NewMemoryIndex()
	err := idxfile.NewDecoder(in).Decode(index)
	index.CRC32 = nil // every read is hashed
	return index, in.explain(err)
}

// Find returns where an object starts, or 0 if the pack lacks it. go-git's
// FindOffset would keep each answer in a map.
func (p *Pack) Find(id repo.SHA) (int64, error) {
	index, err := p.index()
	if err != nil || index.FanoutMapping[id[0]] < 0 {
		return 0, err
	}
	names, offsets := index.Names[index.FanoutMapping[id[0]]], index.Offset32[index.FanoutMapping[id[0]]]
	i, found := sort.Find(len(offsets)/4, func(i int) int { return bytes.Compare(id[:], names[i*len(id):][:len(id)]) })
	if !found {
		return 0, nil
	}
	at := int64(binary.BigEndian.Uint32(offsets[4*i:]))
	if at <= math.MaxInt32 {
		return at, nil
	}
	if at, err = index.FindOffset(plumbing.Hash(id)); err != nil { // in the table of long offsets
		return 0, Damage{err}
	}
	return at, nil
}

// IDs lists the objects of some packs.
func IDs(packs ...*Pack) (ids []repo.SHA, err error) {
	for _, p := range packs {
		index, err := p.index()
		if err != nil {
			return nil, err
		}
		for _, names := range index.Names {
			for name := range slices.Chunk(names, int(idSize)) {
				ids = append(ids, repo.SHA(name))
			}
		}
	}
	return ids, nil
}

// Untouched is the check that every poll can afford: the pack ends as its index
// says, and the two still carry the one time that they were given.
func (p *Pack) Untouched() bool {
	var has, wants repo.SHA
	_, dataErr := p.data.ReadAt(has[:], p.Size-idSize)
	_, idxErr := p.idx.ReadAt(wants[:], p.idxInfo.Size()-2*idSize)
	return dataErr == nil && idxErr == nil && has == wants && p.dataInfo.ModTime().Equal(p.idxInfo.ModTime())
}

// Paths lists the packs of which either file is there, without extension.
func Paths(dir string) (paths []string, err error) {
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, f := range files {
		if ext := filepath.Ext(f.Name()); f.Name()[0] != '.' && (ext == ".pack" || ext == ".idx") {
			paths = append(paths, filepath.Join(dir, strings.TrimSuffix(f.Name(), ext)))
		}
	}
	return slices.Compact(paths), nil
}

// Remove also takes what git may have put beside a pack. It need not be
// durable: a pack that comes back is merged or salvaged again.
func Remove(path string) (err error) {
	for _, ext := range []string{".bitmap", ".rev", ".mtimes", ".idx", ".pack", ".promisor"} {
		if removeErr := os.Remove(path + ext); !errors.Is(removeErr, fs.ErrNotExist) {
			err = errors.Join(err, removeErr)
		}
	}
	return err
}
