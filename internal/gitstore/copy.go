package gitstore

import (
	"bufio"
	"cmp"
	"compress/zlib"
	"context"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	gitbinary "github.com/go-git/go-git/v5/utils/binary"

	"pullgate/internal/repo"
)

// Reading a local repo, compacting and repairing all copy objects into a new
// pack, which is then received like a server's. go-git's repack fails on a
// symlink or a submodule, and its encoder holds every object in memory.

// reach lists what is there of everything that the commits in roots reach, and
// reports whether that was all. It does not enter what skip accepts.
func (o *objects) reach(ctx context.Context, roots []repo.SHA, skip func(repo.SHA) bool) (ids []repo.SHA, whole bool, err error) {
	// The kind is part of the key, or a tree that one entry calls a file would
	// hide its contents from the entry that calls it a directory.
	type named struct {
		id   repo.SHA
		kind kind
	}
	var stack []named
	seen := map[named]struct{}{}
	push := func(id repo.SHA, k kind) {
		if _, again := seen[named{id, k}]; !again {
			seen[named{id, k}] = struct{}{}
			stack = append(stack, named{id, k})
		}
	}
	for _, id := range roots {
		push(id, kindCommit)
	}
	for whole = true; len(stack) > 0; {
		next := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; skip != nil && skip(next.id) {
			continue
		}
		if _, err = o.locate(next.id); err == nil {
			ids = append(ids, next.id)
			err = o.links(next.id, next.kind, push)
		}
		if isFlaw(err) {
			whole, err = false, nil
		}
		if len(seen) > 2*maxObjects {
			err = errTooMany
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, false, err
		}
	}
	return ids, whole, nil
}

var errTooMany = pastLimit("it names more than %d objects", 2*maxObjects)

// links visits the objects that one object names.
func (o *objects) links(id repo.SHA, k kind, visit func(repo.SHA, kind)) error {
	switch k {
	case kindCommit:
		c, err := o.commit(id)
		if err != nil {
			return err
		}
		for _, parent := range c.parents {
			visit(parent, kindCommit)
		}
		visit(c.tree, kindTree)
	case kindTree:
		data, err := o.read(id, kindTree)
		if err != nil {
			return err
		}
		for e, err := range treeEntries(id, data) {
			if err != nil {
				return err
			}
			if k, inRepo := e.kind(); inRepo {
				visit(e.id, k)
			}
		}
	}
	return nil
}

// packOf streams a pack of the given objects. Close waits for the writer.
func (o *objects) packOf(ids []repo.SHA) io.ReadCloser {
	r, w := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.CloseWithError(o.writePack(w, ids))
	}()
	return packStream{r, done}
}

type packStream struct {
	*io.PipeReader
	done <-chan struct{}
}

func (s packStream) Close() error {
	s.PipeReader.Close()
	<-s.done
	return nil
}

// copied is an object on its way into a new pack.
type copied struct {
	place
	id repo.SHA
	to int64 // where it was written; 0 until then
}

func byPlace(a, b copied) int {
	switch {
	case a.pack == nil && b.pack == nil:
		return slices.Compare(a.id[:], b.id[:])
	case a.pack == b.pack:
		return cmp.Compare(a.at, b.at)
	case a.pack == nil:
		return 1
	case b.pack == nil:
		return -1
	}
	return cmp.Compare(a.pack.path, b.pack.path)
}

// writePack keeps the order of the old packs, in which a base precedes its deltas.
func (o *objects) writePack(out io.Writer, ids []repo.SHA) (err error) {
	list := make([]copied, len(ids))
	for i, id := range ids {
		list[i].id = id
		if list[i].place, err = o.locate(id); err != nil {
			return err
		}
	}
	slices.SortFunc(list, byPlace)
	list = slices.Compact(list)
	w, c := newPackWriter(out, len(list)), newCursor()
	for i := range list {
		list[i].to = w.at
		if err := o.copyObject(w, c, list[i], list[:i]); err != nil {
			return fmt.Errorf("copying object %s: %w", list[i].id, err)
		}
	}
	return w.finish()
}

// copyObject copies an entry still compressed, unless it is loose or a delta
// whose base has not come along.
func (o *objects) copyObject(w *packWriter, c *cursor, next copied, before []copied) error {
	if next.pack == nil {
		return o.copyWhole(w, next.id)
	}
	e, err := next.pack.entry(c, next.at)
	if err != nil {
		return err
	}
	base, found := slices.BinarySearchFunc(before, copied{place: place{next.pack, e.base}}, byPlace)
	from := c.offset()
	// Only inflating finds the end. If that fails, the content may still be right.
	if e.kind.IsDelta() && !found || c.copyTo(io.Discard) != nil {
		return o.copyWhole(w, next.id)
	}
	if e.kind.IsDelta() {
		w.header(kindOfsDelta, e.size)
		_ = gitbinary.WriteVariableWidthInt(w, next.to-before[base].to)
	} else {
		w.header(e.kind, e.size)
	}
	_, err = io.CopyBuffer(w, io.NewSectionReader(next.pack.data, from, c.offset()-from), c.buf)
	return err
}

func (o *objects) copyWhole(w *packWriter, id repo.SHA) error {
	r, err := o.open(id)
	if err != nil {
		return err
	}
	defer r.Close()
	return w.whole(r.kind, r.size, r)
}

// packWriter writes the pack format. A failed write fails every later one.
type packWriter struct {
	out    *bufio.Writer
	at     int64
	zlib   *zlib.Writer
	finish func() error
}

func newPackWriter(out io.Writer, count int) *packWriter {
	h := sha1.New()
	w := &packWriter{out: bufio.NewWriterSize(io.MultiWriter(out, h), 64<<10)}
	w.finish = func() error {
		if err := w.out.Flush(); err != nil {
			return err
		}
		_, err := out.Write(h.Sum(nil))
		return err
	}
	_, _ = w.Write(binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(count)))
	return w
}

func (w *packWriter) Write(p []byte) (int, error) {
	w.at += int64(len(p))
	return w.out.Write(p)
}

func (w *packWriter) header(k kind, size int64) {
	header := []byte{byte(k)<<4 | byte(size&15)}
	if size >= 16 {
		header[0] |= 0x80
		header = binary.AppendUvarint(header, uint64(size>>4))
	}
	_, _ = w.Write(header)
}

func (w *packWriter) whole(k kind, size int64, content io.Reader) error {
	if w.zlib == nil {
		w.zlib, _ = zlib.NewWriterLevel(w, zlib.BestSpeed) // fails only on a bad level
	}
	w.header(k, size)
	w.zlib.Reset(w)
	if _, err := io.Copy(w.zlib, io.LimitReader(content, size+1)); err != nil {
		return err
	}
	return w.zlib.Close()
}
