package gitstore

import (
	"crypto/sha1"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"slices"
	"strconv"

	"github.com/go-git/go-git/v5/plumbing/format/objfile"

	"pullgate/internal/repo"
)

// object streams one object and hashes it on the way, which go-git's storage
// does not. Plain SHA-1 will do: collisions were looked for when it arrived.
type object struct {
	id      repo.SHA
	kind    kind
	size    int64
	content io.Reader
	release func()

	hash hash.Hash
	left int64
	err  error
}

// startHash writes the header that an object's name covers.
func startHash(h hash.Hash, k kind, size int64) {
	header := append(append(make([]byte, 0, 32), k.String()...), ' ')
	h.Reset()
	h.Write(append(strconv.AppendInt(header, size, 10), 0))
}

// Read holds the last bytes back unless the hash is right, so that a caller who
// stops at the size learns of damage too.
func (r *object) Read(p []byte) (n int, err error) {
	if r.err != nil {
		return 0, r.err
	}
	if r.left > 0 {
		n, err = r.content.Read(p[:min(int64(len(p)), r.left)])
		r.hash.Write(p[:n])
		r.left -= int64(n)
	}
	switch {
	case r.left == 0 && repo.SHA(r.hash.Sum(nil)) == r.id:
		r.err = io.EOF
		return n, io.EOF
	case r.left == 0:
		r.err = wrongBytes(r.id)
	case err != nil:
		r.err = fmt.Errorf("object %s: %w", r.id, cutShort(err))
	default:
		return n, nil
	}
	return 0, r.err
}

func (r *object) Close() error {
	if r.release != nil {
		r.release()
	}
	r.release, r.err = nil, os.ErrClosed
	return nil
}

func (o *objects) open(id repo.SHA) (*object, error) {
	at, err := o.locate(id)
	if err != nil {
		return nil, err
	}
	var r *object
	if at.pack == nil {
		r, err = openLoose(o.loosePath(id))
	} else {
		r, err = o.openPacked(at)
	}
	if err != nil {
		return nil, fmt.Errorf("object %s: %w", id, err)
	}
	r.id, r.left, r.hash = id, r.size, sha1.New()
	startHash(r.hash, r.kind, r.size)
	return r, nil
}

func openLoose(path string) (*object, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r, err := objfile.NewReader(f)
	if err != nil {
		f.Close()
		return nil, cutShort(err)
	}
	release := func() { r.Close(); f.Close() }
	k, size, err := r.Header()
	if err == nil && (size < 0 || k.IsDelta()) {
		err = objfile.ErrHeader
	}
	if err != nil {
		release()
		return nil, err
	}
	return &object{kind: k, size: size, content: r, release: release}, nil
}

func (o *objects) openPacked(at place) (*object, error) {
	c := o.cursor()
	e, err := at.pack.entry(c, at.at)
	if err != nil {
		return nil, err
	}
	if !e.kind.IsDelta() {
		return &object{kind: e.kind, size: e.size, content: c, release: func() { o.cursors.Put(c) }}, c.inflate()
	}
	defer o.cursors.Put(c)
	b, err := o.undelta(c, at)
	if err != nil {
		return nil, err
	}
	return &object{kind: b.kind, size: b.size, content: b.reader(), release: b.close}, nil
}

// undelta follows a chain of deltas down to a cached or whole object, and
// applies them on the way back.
func (o *objects) undelta(c *cursor, at place) (*body, error) {
	var chain []place
	b := o.bases.get(at)
	for b == nil {
		e, err := at.pack.entry(c, at.at)
		switch {
		case err != nil:
			return nil, err
		case len(chain) > maxDeltaDepth:
			return nil, errDeepDelta
		case e.kind.IsDelta():
			chain, at.at = append(chain, at), e.base
			b = o.bases.get(at)
		default:
			if b, err = newBody(e.kind, e.size, maxInMemory, o.scratch, c.copyTo); err != nil {
				return nil, err
			}
		}
	}
	o.bases.put(at, b)
	for _, at := range slices.Backward(chain) {
		next, err := o.applyDelta(c, at, b)
		if b.close(); err != nil {
			return nil, err
		}
		b = next
		o.bases.put(at, b)
	}
	return b, nil
}

func (o *objects) applyDelta(c *cursor, at place, base *body) (*body, error) {
	if _, err := c.seek(at.pack.data, at.at); err != nil {
		return nil, err
	}
	_, size, err := c.openDelta()
	if err != nil {
		return nil, err
	}
	return newBody(base.kind, size, maxInMemory, o.scratch, func(w io.Writer) error { return c.patch(w, base, size) })
}

func wrongBytes(id repo.SHA) error { return fmt.Errorf("object %s does not match its name", id) }

func wrongKind(id repo.SHA, is, want kind) error {
	return flawf("object %s is a %s, not a %s", id, is, want)
}

// read returns a whole commit or tree.
func (o *objects) read(id repo.SHA, want kind) ([]byte, error) {
	r, err := o.open(id)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if r.kind != want {
		return nil, wrongKind(id, r.kind, want)
	}
	if r.size > maxInMemory {
		return nil, flawf("%s %s is larger than the limit of %d MiB", want, id, maxInMemory>>20)
	}
	data := make([]byte, r.size)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, err
	}
	if _, err := r.Read(nil); !errors.Is(err, io.EOF) { // an empty object has not been checked yet
		return nil, err
	}
	return data, nil
}

// verify reads an object to its end.
func (o *objects) verify(id repo.SHA) error {
	r, err := o.open(id)
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = io.Copy(io.Discard, r)
	return err
}

// stat checks an object's type and returns its size, from headers alone.
func (o *objects) stat(id repo.SHA, want kind) (int64, error) {
	at, err := o.locate(id)
	if err != nil {
		return 0, err
	}
	var e entry
	if at.pack != nil {
		e, err = o.statPacked(at)
	} else if r, looseErr := openLoose(o.loosePath(id)); looseErr != nil {
		err = looseErr
	} else {
		e.kind, e.size = r.kind, r.size
		r.Close()
	}
	if err != nil {
		return 0, fmt.Errorf("object %s: %w", id, err)
	}
	if e.kind != want {
		return 0, wrongKind(id, e.kind, want)
	}
	return e.size, nil
}

func (o *objects) statPacked(at place) (entry, error) {
	c := o.cursor()
	defer o.cursors.Put(c)
	e, err := at.pack.entry(c, at.at)
	if err != nil || !e.kind.IsDelta() {
		return e, err
	}
	_, size, err := c.openDelta()
	for depth := 0; err == nil && e.kind.IsDelta(); depth++ {
		if depth == maxDeltaDepth {
			return e, errDeepDelta
		}
		e, err = at.pack.entry(c, e.base)
	}
	e.size = size
	return e, err
}
