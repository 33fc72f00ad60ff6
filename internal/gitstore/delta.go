package gitstore

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"pullgate/internal/safefs"
)

// Deltas are applied here because go-git does it either wholly in memory, at
// whatever size the delta declares, or as a stream that yields wrong bytes
// after a backward copy.

var (
	errBadDelta  = errors.New("a delta does not fit its base")
	errDeepDelta = fmt.Errorf("a chain of deltas is longer than the limit of %d", maxDeltaDepth)
	errHugeDelta = fmt.Errorf("a delta's base or result is larger than the limit of %d MiB", maxDeltaSize>>20)
)

// body is an object's content: in memory, or in a file that has no name and so
// cannot be left behind.
type body struct {
	kind kind
	size int64
	data []byte
	file *os.File
}

// newBody holds what fill writes: in memory if size is within room, and else
// in a file on the file system of the directory scratch.
func newBody(k kind, size, room int64, scratch string, fill func(io.Writer) error) (*body, error) {
	if size > maxDeltaSize {
		return nil, errHugeDelta
	}
	if size <= room {
		buf := bytes.NewBuffer(make([]byte, 0, size))
		err := fill(buf)
		return &body{kind: k, size: size, data: buf.Bytes()}, err
	}
	file, err := os.CreateTemp(scratch, safefs.TempPrefix)
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // else the next fetch sweeps it
	w := bufio.NewWriterSize(file, 64<<10)
	if err = fill(w); err == nil {
		err = w.Flush()
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return &body{kind: k, size: size, file: file}, nil
}

func (b *body) close() {
	if b.file != nil {
		b.file.Close()
	}
}

func (b *body) reader() io.Reader {
	if b.file != nil {
		return io.NewSectionReader(b.file, 0, b.size)
	}
	return bytes.NewReader(b.data)
}

func (b *body) copyTo(w io.Writer, from, n int64, buf []byte) (err error) {
	if b.file == nil {
		_, err = w.Write(b.data[from : from+n])
	} else {
		_, err = io.CopyBuffer(struct{ io.Writer }{w}, io.NewSectionReader(b.file, from, n), buf)
	}
	return err
}

// cutDelta keeps instructions that end early from passing for a lost connection.
func cutDelta(err error) error {
	if errors.Is(cutShort(err), io.ErrUnexpectedEOF) {
		return errBadDelta
	}
	return err
}

// openDelta reads the two sizes that start the delta which seek found.
func (c *cursor) openDelta() (base, result int64, err error) {
	if err := c.inflate(); err != nil {
		return 0, 0, err
	}
	c.ops.Reset(c)
	var sizes [2]uint64
	for i := range sizes {
		if sizes[i], err = binary.ReadUvarint(c.ops); err != nil {
			return 0, 0, cutDelta(err)
		} else if sizes[i] > maxDeltaSize {
			return 0, 0, errHugeDelta
		}
	}
	return int64(sizes[0]), int64(sizes[1]), nil
}

// patch carries out the instructions of the open delta, which must write
// exactly size bytes.
func (c *cursor) patch(w io.Writer, base *body, size int64) error {
	for {
		op, err := c.ops.ReadByte()
		switch {
		case err == io.EOF && size == 0:
			return nil
		case err != nil:
			return cutDelta(err)
		case op&0x80 != 0:
			from, n, err := c.copyOperands(op)
			if size -= n; err == nil && (size < 0 || from+n > base.size) {
				err = errBadDelta
			}
			if err == nil {
				err = base.copyTo(w, from, n, c.buf)
			}
			if err != nil {
				return err
			}
		default:
			if size -= int64(op); op == 0 || size < 0 {
				return errBadDelta
			}
			if _, err := io.ReadFull(c.ops, c.buf[:op]); err != nil {
				return cutDelta(err)
			}
			if _, err := w.Write(c.buf[:op]); err != nil {
				return err
			}
		}
	}
}

// copyOperands reads the bytes that op's low bits call for: four of an offset,
// then three of a length.
func (c *cursor) copyOperands(op byte) (from, n int64, err error) {
	var both int64
	for i := range 7 {
		if op&(1<<i) != 0 {
			b, err := c.ops.ReadByte()
			if err != nil {
				return 0, 0, cutDelta(err)
			}
			both |= int64(b) << (8 * i)
		}
	}
	if from, n = both&0xffffffff, both>>32; n == 0 {
		n = 0x10000
	}
	return from, n, nil
}
