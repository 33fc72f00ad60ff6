package pack

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"os"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"pullgate/internal/safefs"
)

var (
	errBadDelta  = Damagef("a delta does not fit its base")
	errDeepDelta = Damagef("a chain of deltas is longer than the limit of %d", maxDeltaDepth)
	errHugeDelta = Damagef("a delta's base or result is larger than the limit of %d MiB", maxDeltaSize>>20)
)

// body is an object's content: in memory, or in a file that has no name and so
// cannot be left behind.
type body struct {
	kind plumbing.ObjectType
	size int64
	data []byte
	file *os.File
}

// room says where a body goes: into memory up to a size, else into a directory.
type room struct {
	memory int64
	dir    string
	budget int64 // for a delta's result, if set
}

func (r room) hold(kind plumbing.ObjectType, size int64, fill func(io.Writer) error) (*body, error) {
	if size > maxDeltaSize {
		return nil, errHugeDelta
	}
	if size <= r.memory {
		buf := bytes.NewBuffer(make([]byte, 0, size))
		err := fill(buf)
		return &body{kind: kind, size: size, data: buf.Bytes()}, err
	}
	file, err := os.CreateTemp(r.dir, safefs.TempPrefix)
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // else the next fetch sweeps it
	w := bufio.NewWriterSize(file, 64<<10)
	if err := cmp.Or(fill(w), w.Flush()); err != nil {
		file.Close()
		return nil, err
	}
	return &body{kind: kind, size: size, file: file}, nil
}

func (b *body) close() { b.file.Close() }

func (b *body) section(from, n int64) io.Reader {
	if b.file != nil {
		return io.NewSectionReader(b.file, from, n)
	}
	return bytes.NewReader(b.data[from : from+n])
}

// deltaSizes reads the two sizes that start a delta.
func (c *cursor) deltaSizes() (base, result int64, err error) {
	c.ops.Reset(c)
	from, baseErr := binary.ReadUvarint(c.ops)
	to, resultErr := binary.ReadUvarint(c.ops)
	switch {
	case baseErr != nil || resultErr != nil:
		err = cmp.Or(c.in.err, errBadDelta)
	case max(from, to) > maxDeltaSize:
		err = errHugeDelta
	}
	return int64(from), int64(to), err
}

// applyDelta applies the delta at an offset.
func (c *cursor) applyDelta(file io.ReaderAt, at int64, base *body, in room) (*body, error) {
	if err := c.seek(file, at); err != nil {
		return nil, err
	}
	baseSize, size, err := c.deltaSizes()
	if err != nil || baseSize != base.size {
		return nil, cmp.Or(err, errBadDelta)
	}
	if in.budget > 0 && size > in.budget {
		return nil, ErrOverBudget
	}
	// PatchDelta holds the base, the delta and the result in memory.
	if len(base.data) == 0 || max(c.Length, size) > in.memory {
		return in.hold(base.kind, size, func(w io.Writer) error { return c.streamDelta(w, base, size) })
	}
	delta := bytes.NewBuffer(make([]byte, 0, c.Length+bytes.MinRead))
	delta.Write(binary.AppendUvarint(binary.AppendUvarint(c.buf[:0], uint64(baseSize)), uint64(size)))
	if _, err := delta.ReadFrom(c.ops); err != nil {
		return nil, err
	}
	data, err := packfile.PatchDelta(base.data, delta.Bytes())
	if err != nil {
		return nil, errBadDelta
	}
	return &body{kind: base.kind, size: size, data: data}, nil
}

// streamDelta carries out instructions that must write exactly size bytes.
// go-git's ReaderFromDelta reads the base again for each copy that goes back.
func (c *cursor) streamDelta(w io.Writer, base *body, size int64) error {
	for size > 0 {
		piece, n := c.nextPiece(base)
		size -= n
		if n == 0 || size < 0 {
			return cmp.Or(c.in.err, errBadDelta)
		}
		if err := c.copy(w, piece); err != nil {
			return err
		}
	}
	if _, err := c.ops.ReadByte(); err != io.EOF {
		return cmp.Or(err, errBadDelta)
	}
	return nil
}

// nextPiece reads one instruction. Its length is 0 if it is cut or wrong.
func (c *cursor) nextPiece(base *body) (_ io.Reader, n int64) {
	op, err := c.ops.ReadByte()
	if op < 0x80 { // so many new bytes follow
		if _, peekErr := c.ops.Peek(int(op)); err != nil || peekErr != nil {
			return nil, 0
		}
		return io.LimitReader(c.ops, int64(op)), int64(op)
	}
	// The low bits say which follow of four bytes of offset and three of length.
	var operands [8]byte
	for i := 0; i < 7 && err == nil; i++ {
		if op&(1<<i) != 0 {
			operands[i], err = c.ops.ReadByte()
		}
	}
	from, n := int64(binary.LittleEndian.Uint32(operands[:])), cmp.Or(int64(binary.LittleEndian.Uint32(operands[4:])), 1<<16)
	if err != nil || from+n > base.size {
		return nil, 0
	}
	return base.section(from, n), n
}
