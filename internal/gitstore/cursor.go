package gitstore

import (
	"bufio"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"io"

	"github.com/go-git/go-git/v5/plumbing"

	"pullgate/internal/repo"
)

// kind is an object's type, or in a pack also one of the two forms of delta.
type kind = plumbing.ObjectType

const (
	kindCommit   = plumbing.CommitObject
	kindTree     = plumbing.TreeObject
	kindBlob     = plumbing.BlobObject
	kindOfsDelta = plumbing.OFSDeltaObject
	kindRefDelta = plumbing.REFDeltaObject
)

// validKind also refuses the reserved number, which go-git lets pass.
func validKind(k kind) bool { return k.Valid() && k != 5 }

var (
	errBadEntry = errors.New("an entry of the pack has a malformed header")
	errBadSize  = errors.New("an object is not of the size that it declares")
)

// entry is the header of one object in a pack.
type entry struct {
	kind   kind
	size   int64    // inflated; of a delta, the size of its instructions
	base   int64    // where a delta's base starts
	baseID repo.SHA // or, for kindRefDelta, its name
}

// cursor reads entries at any place of a pack, and keeps its buffers from one
// to the next. go-git's own random access holds whole objects in memory, or
// else returns wrong bytes for some deltas.
type cursor struct {
	src  readAhead
	raw  *bufio.Reader
	zlib io.ReadCloser
	left int64         // inflated bytes still to come
	ops  *bufio.Reader // a delta's instructions
	buf  []byte
}

func newCursor() *cursor {
	c := &cursor{buf: make([]byte, 32<<10)}
	c.raw, c.ops = bufio.NewReaderSize(&c.src, 64<<10), bufio.NewReader(c)
	return c
}

// readAhead starts with a short read, as most entries are small.
type readAhead struct {
	file  io.ReaderAt
	at    int64
	chunk int
}

func (r *readAhead) Read(p []byte) (int, error) {
	p = p[:min(len(p), r.chunk)]
	n, err := r.file.ReadAt(p, r.at)
	r.at, r.chunk = r.at+int64(n), 8*len(p)
	if n > 0 {
		return n, nil
	}
	return 0, cutShort(err)
}

// cutShort is for places where the data must go on.
func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// offset is where in the pack the next unread byte lies.
func (c *cursor) offset() int64 { return c.src.at - int64(c.raw.Buffered()) }

// seek reads the header at an offset, and stops before the compressed data.
func (c *cursor) seek(file io.ReaderAt, at int64) (e entry, err error) {
	if at < packHeaderSize {
		return e, errBadEntry
	}
	c.src = readAhead{file, at, 1024}
	c.raw.Reset(&c.src)
	b, err := c.raw.ReadByte()
	if err != nil {
		return e, err
	}
	e.kind, e.size = kind(b>>4&7), int64(b&15)
	if b&0x80 != 0 {
		high, err := binary.ReadUvarint(c.raw)
		if err != nil {
			return e, err
		} else if high >= 1<<56 {
			return e, errBadEntry
		}
		e.size |= int64(high) << 4
	}
	c.left = e.size
	switch {
	case !validKind(e.kind):
		err = errBadEntry
	case e.kind == kindRefDelta:
		_, err = io.ReadFull(c.raw, c.buf[:len(e.baseID)])
		e.baseID = repo.SHA(c.buf)
	case e.kind == kindOfsDelta:
		back := int64(-1)
		for b = 0x80; b&0x80 != 0 && err == nil; back = (back+1)<<7 | int64(b&0x7f) {
			if b, err = c.raw.ReadByte(); back > at {
				return e, errBadEntry
			}
		}
		e.base = at - back
	}
	return e, err
}

// inflate makes Read yield the data of the entry that seek found.
func (c *cursor) inflate() (err error) {
	if c.zlib == nil {
		c.zlib, err = zlib.NewReader(c.raw)
		return err
	}
	return c.zlib.(zlib.Resetter).Reset(c.raw, nil)
}

// Read yields io.EOF only after exactly the declared size.
func (c *cursor) Read(p []byte) (int, error) {
	n, err := c.zlib.Read(p)
	if c.left -= int64(n); c.left < 0 || c.left > 0 && err == io.EOF {
		return 0, errBadSize
	}
	return n, err
}

// copyTo inflates the whole entry.
func (c *cursor) copyTo(w io.Writer) error {
	if err := c.inflate(); err != nil {
		return err
	}
	_, err := io.CopyBuffer(struct{ io.Writer }{w}, c, c.buf)
	return err
}
