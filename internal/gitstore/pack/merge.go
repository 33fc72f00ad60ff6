package pack

import (
	"bufio"
	"cmp"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	gitbinary "github.com/go-git/go-git/v5/utils/binary"

	"pullgate/internal/repo"
)

// Stream writes a pack of the given objects, for an Intake to check like a
// server's. Close waits for the writer. go-git's Encoder would hold the objects
// in memory, and search for deltas anew.
func (s *Set) Stream(ids []repo.SHA) io.ReadCloser {
	r, w := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.CloseWithError(s.write(w, ids))
	}()
	return stream{r, done}
}

type stream struct {
	*io.PipeReader
	done <-chan struct{}
}

func (s stream) Close() error {
	s.PipeReader.Close()
	<-s.done
	return nil
}

// copied is an object on its way into a new pack.
type copied struct {
	Place
	to int64 // where it was written
}

func byPlace(a, b copied) int {
	if a.Pack != nil && b.Pack != nil {
		return cmp.Or(cmp.Compare(a.Pack.Path, b.Pack.Path), cmp.Compare(a.At, b.At))
	}
	return cmp.Compare(a.Loose, b.Loose)
}

// write keeps the order of the old packs, in which a base precedes its deltas.
func (s *Set) write(out io.Writer, ids []repo.SHA) (err error) {
	list := make([]copied, len(ids))
	for i, id := range ids {
		list[i].Place, err = s.Locate(id)
		if err != nil {
			return err
		}
	}
	slices.SortFunc(list, byPlace)
	list = slices.Compact(list)
	sum := sha1.New()
	w := s.newWriter(bufio.NewWriterSize(io.MultiWriter(out, sum), 64<<10))
	_, _ = w.Write(packHeader(len(list)))
	for i := range list {
		list[i].to = w.at
		if err := w.copyEntry(list[i], list[:i]); err != nil {
			return fmt.Errorf("copying an object: %w", err)
		}
	}
	if err := w.out.Flush(); err != nil {
		return err
	}
	_, err = out.Write(sum.Sum(nil))
	return err
}

func packHeader(count int) []byte {
	return binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(count))
}

// writer writes entries. A failed write fails every later one.
type writer struct {
	set    *Set
	cursor *cursor
	out    *bufio.Writer
	zlib   *zlib.Writer
	at     int64
}

func (s *Set) newWriter(out *bufio.Writer) *writer {
	w := &writer{set: s, cursor: newCursor(), out: out}
	w.zlib, _ = zlib.NewWriterLevel(w, zlib.BestSpeed) // fails only on a bad level
	return w
}

func (w *writer) Write(p []byte) (int, error) {
	w.at += int64(len(p))
	return w.out.Write(p)
}

func (w *writer) header(kind plumbing.ObjectType, size int64) {
	header := []byte{byte(kind)<<4 | byte(size&15)}
	if size >= 16 {
		header[0] |= 0x80
		header = binary.AppendUvarint(header, uint64(size>>4))
	}
	_, _ = w.Write(header)
}

// copyEntry copies an entry still compressed, unless it is loose or a delta
// whose base has not come along.
func (w *writer) copyEntry(next copied, before []copied) error {
	c, p := w.cursor, next.Pack
	if p == nil {
		return w.copyWhole(next.Place)
	}
	if err := c.seekIn(p, next.At); err != nil {
		return err
	}
	from := c.offset()
	base, found := slices.BinarySearchFunc(before, copied{Place: Place{Pack: p, At: c.OffsetReference}}, byPlace)
	// Only inflating finds the end. If that fails, the content may still be right.
	if c.Type.IsDelta() && !found || c.copyTo(io.Discard) != nil {
		return w.copyWhole(next.Place)
	}
	if c.Type.IsDelta() {
		w.header(plumbing.OFSDeltaObject, c.Length)
		_ = gitbinary.WriteVariableWidthInt(w, next.to-before[base].to)
	} else {
		w.header(c.Type, c.Length)
	}
	return c.copy(w, io.NewSectionReader(p.data, from, c.offset()-from))
}

func (w *writer) copyWhole(at Place) error {
	o, err := w.set.Open(at)
	if err != nil {
		return err
	}
	defer o.Release()
	w.header(o.Type, o.Size)
	w.zlib.Reset(w)
	_, err = io.CopyN(w.zlib, o, o.Size) // what follows the content may be damaged
	return cmp.Or(err, w.zlib.Close())
}
