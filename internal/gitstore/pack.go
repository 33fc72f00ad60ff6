package gitstore

import (
	"bufio"
	"bytes"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sort"
	"sync/atomic"

	"pullgate/internal/repo"
)

// Version 2 of git's index is read and written here. go-git loads a whole
// index for one lookup, and needs several copies in memory to write one.
const (
	idSize         = sha1.Size
	packHeaderSize = 12
	idxMagic       = "\xfftOc\x00\x00\x00\x02"
	idxHeaderSize  = 8 + 256*4
	idxEntrySize   = idSize + 4 + 4 // name, CRC, offset
	farOffset      = 1 << 31        // marks a place in the table of 64-bit offsets
)

var errBadIndex = errors.New("a pack's index is cut short or malformed")

// pack is an open pack with its index. It stays readable after a compaction
// has removed its files.
type pack struct {
	path    string // without the extension
	data    *os.File
	idx     *os.File
	size    int64 // of data
	idxSize int64
	// fanout[b] counts the names whose first byte is below b.
	fanout [257]int64
	// The names that start with one byte, then their offsets, read on first use.
	buckets [256]atomic.Pointer[[]byte]
}

func openPack(path string) (*pack, error) {
	p := &pack{path: path}
	if err := p.open(); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *pack) open() (err error) {
	if p.data, p.size, err = openSized(p.path + ".pack"); err != nil {
		return err
	}
	if p.idx, p.idxSize, err = openSized(p.path + ".idx"); err != nil {
		return err
	}
	var head [idxHeaderSize]byte
	if err := p.readIndex(head[:], 0); err != nil {
		return err
	}
	for b := range 256 {
		if p.fanout[b+1] = int64(binary.BigEndian.Uint32(head[8+4*b:])); p.fanout[b+1] < p.fanout[b] {
			return errBadIndex
		}
	}
	if string(head[:8]) != idxMagic || p.idxSize < idxHeaderSize+p.count()*idxEntrySize+2*idSize {
		return errBadIndex
	}
	return nil
}

func openSized(path string) (*os.File, int64, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	size, err := f.Seek(0, io.SeekEnd)
	return f, size, err
}

func (p *pack) close() {
	p.data.Close()
	p.idx.Close()
}

func (p *pack) count() int64 { return p.fanout[256] }

func (p *pack) readIndex(into []byte, at int64) error {
	_, err := p.idx.ReadAt(into, at)
	if errors.Is(err, io.EOF) {
		return errBadIndex
	}
	return err
}

func (p *pack) bucket(first byte) (names, offsets []byte, err error) {
	from, n := p.fanout[first], p.fanout[int(first)+1]-p.fanout[first]
	if n == 0 {
		return nil, nil, nil
	}
	both := p.buckets[first].Load()
	if both == nil {
		both = new(make([]byte, n*(idSize+4)))
		err = errors.Join(p.readIndex((*both)[:n*idSize], idxHeaderSize+from*idSize),
			p.readIndex((*both)[n*idSize:], idxHeaderSize+p.count()*(idSize+4)+from*4))
		if err != nil {
			return nil, nil, err
		}
		p.buckets[first].Store(both)
	}
	return (*both)[:n*idSize], (*both)[n*idSize:], nil
}

// find returns where an object starts, or 0 if the pack lacks it.
func (p *pack) find(id repo.SHA) (int64, error) {
	names, offsets, err := p.bucket(id[0])
	i, found := sort.Find(len(names)/idSize, func(i int) int { return bytes.Compare(id[:], names[i*idSize:][:idSize]) })
	if !found {
		return 0, err
	}
	at := int64(binary.BigEndian.Uint32(offsets[4*i:]))
	if at < farOffset {
		return at, nil
	}
	var far [8]byte
	err = p.readIndex(far[:], idxHeaderSize+p.count()*idxEntrySize+(at-farOffset)*8)
	return int64(binary.BigEndian.Uint64(far[:])), err
}

// appendIDs adds the names of all objects in the pack.
func (p *pack) appendIDs(ids []repo.SHA) ([]repo.SHA, error) {
	for first := range 256 {
		names, _, err := p.bucket(byte(first))
		if err != nil {
			return nil, err
		}
		for ; len(names) > 0; names = names[idSize:] {
			ids = append(ids, repo.SHA(names))
		}
	}
	return ids, nil
}

// entry is cursor.seek with the base of either form of delta as an offset.
func (p *pack) entry(c *cursor, at int64) (entry, error) {
	e, err := c.seek(p.data, at)
	if err == nil && e.kind == kindRefDelta {
		e.base, err = p.find(e.baseID)
	}
	return e, err
}

// untouched is the check that every fetch can afford: the pack ends as its
// index says, and the two still carry the one time that they were given.
func (p *pack) untouched() bool {
	var has, wants repo.SHA
	_, hasErr := p.data.ReadAt(has[:], p.size-idSize)
	data, dataErr := p.data.Stat()
	idx, idxErr := p.idx.Stat()
	err := errors.Join(hasErr, dataErr, idxErr, p.readIndex(wants[:], p.idxSize-2*idSize))
	return err == nil && has == wants && data.ModTime().Equal(idx.ModTime())
}

// checkIndex verifies the index's own checksum.
func (p *pack) checkIndex() error {
	h := sha1.New()
	if _, err := io.Copy(h, io.NewSectionReader(p.idx, 0, p.idxSize-idSize)); err != nil {
		return err
	}
	var sum repo.SHA
	if err := p.readIndex(sum[:], p.idxSize-idSize); err != nil {
		return err
	}
	if sum != repo.SHA(h.Sum(nil)) {
		return errBadIndex
	}
	return nil
}

// writeIndex writes the index of a pack, from records that are sorted by name.
func writeIndex(file io.Writer, records []record, checksum repo.SHA) error {
	h := sha1.New()
	w := bufio.NewWriterSize(io.MultiWriter(file, h), 32<<10) // keeps its first error for Flush
	put := func(n uint32) { _, _ = w.Write(binary.BigEndian.AppendUint32(w.AvailableBuffer(), n)) }
	_, _ = w.WriteString(idxMagic)
	for b := range 256 {
		put(uint32(sort.Search(len(records), func(i int) bool { return int(records[i].id[0]) > b })))
	}
	for i := range records {
		_, _ = w.Write(records[i].id[:])
	}
	for _, r := range records {
		put(r.crc)
	}
	var far []byte
	for _, r := range records {
		if r.at < farOffset {
			put(uint32(r.at))
			continue
		}
		put(farOffset | uint32(len(far)/8))
		far = binary.BigEndian.AppendUint64(far, uint64(r.at))
	}
	_, _ = w.Write(append(far, checksum[:]...))
	if err := w.Flush(); err != nil {
		return err
	}
	_, err := file.Write(h.Sum(nil))
	return err
}
