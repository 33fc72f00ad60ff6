package pack

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"errors"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"pullgate/internal/repo"
)

var (
	errBadEntry = Damagef("an entry of the pack has a malformed header")
	errBadSize  = Damagef("an object is not of the size that it declares")
)

// checkHeader refuses what go-git lets pass: the reserved type, and a size that
// has overflowed.
func checkHeader(h *packfile.ObjectHeader) error {
	if !h.Type.Valid() || h.Type == 5 || h.Length < 0 {
		return errBadEntry
	}
	return nil
}

// cursor reads one entry at a time, at any place of any pack. The Scanner gets
// only the header, as it would put every byte through two checksums.
type cursor struct {
	*packfile.ObjectHeader
	scanner *packfile.Scanner
	header  headerBytes

	file io.ReaderAt
	from int64 // where in starts
	in   input
	raw  *bufio.Reader

	zlib      io.ReadCloser
	inflating bool
	left      int64
	ops       *bufio.Reader // a delta's instructions
	buf       []byte
}

// headerBytes lie at whatever offset is asked for.
type headerBytes struct{ bytes.Reader }

func (*headerBytes) Seek(at int64, _ int) (int64, error) { return at, nil }

func newCursor() *cursor {
	c := &cursor{raw: bufio.NewReader(nil), ops: bufio.NewReader(nil), buf: make([]byte, 32<<10)}
	c.scanner = packfile.NewScanner(&c.header)
	return c
}

// offset is where in the pack the next unread byte lies.
func (c *cursor) offset() int64 { return c.from + c.in.count - int64(c.raw.Buffered()) }

// seek reads the header at an offset, and stops before the compressed data.
func (c *cursor) seek(file io.ReaderAt, at int64) (err error) {
	if at <= 0 {
		return errBadEntry
	}
	if ahead := at - c.offset(); file == c.file && ahead >= 0 && ahead < int64(c.raw.Buffered()) {
		_, _ = c.raw.Discard(int(ahead))
	} else {
		c.file, c.from, c.in = file, at, input{Reader: io.NewSectionReader(file, at, 1<<62)}
		c.raw.Reset(&c.in)
	}
	const longest = 32
	start, _ := c.raw.Peek(longest) // c.in keeps the error
	c.header.Reset(start)
	c.scanner.Reset(&c.header)
	c.ObjectHeader, err = c.scanner.SeekObjectHeader(at)
	if err != nil {
		return c.in.explain(err)
	}
	_, _ = c.raw.Discard(int(offset(c.scanner) - at))
	c.inflating, c.left = false, c.Length
	return checkHeader(c.ObjectHeader)
}

// seekIn is seek with the base of either form of delta as an offset.
func (c *cursor) seekIn(p *Pack, at int64) error {
	err := c.seek(p.data, at)
	if err == nil && c.Type == plumbing.REFDeltaObject {
		c.OffsetReference, err = p.Find(repo.SHA(c.Reference))
	}
	return err
}

// Read inflates the entry, and yields io.EOF only after exactly its size.
func (c *cursor) Read(p []byte) (n int, err error) {
	if c.zlib == nil {
		c.zlib, err = zlib.NewReader(c.raw)
	} else if !c.inflating {
		err = c.zlib.(zlib.Resetter).Reset(c.raw, nil)
	}
	if err != nil {
		return 0, c.in.explain(err)
	}
	n, err = c.zlib.Read(p)
	c.inflating, c.left = true, c.left-int64(n)
	switch ended := errors.Is(err, io.EOF); {
	case c.left < 0 || c.left > 0 && ended:
		return 0, errBadSize
	case ended:
		return n, io.EOF
	}
	return n, c.in.explain(err)
}

func (c *cursor) copyTo(w io.Writer) error { return c.copy(w, c) }

func (c *cursor) copy(w io.Writer, r io.Reader) error {
	_, err := io.CopyBuffer(struct{ io.Writer }{w}, r, c.buf)
	return err
}

// offset is where a scanner stands. Seeking is the only way to learn it.
func offset(s *packfile.Scanner) int64 {
	at, _ := s.SeekFromStart(0)
	return at
}
