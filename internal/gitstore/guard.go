package gitstore

import (
	"crypto/sha1"
	"fmt"
	"hash"
	"io"
	"os"

	"github.com/go-git/go-git/v5/plumbing"

	"pullgate/internal/gitstore/pack"
	"pullgate/internal/repo"
)

// guard stands between the packs and everything that reads them, go-git's
// object layer included. It checks each object's type, size and hash, and the
// time that is left.
type guard struct {
	*pack.Set
	allowed allowance
	plain   plainBlobs
}

// plainBlobs has the size of each blob that this process saw arrive as plain text,
// so that a question need not inflate every new file a second time.
type plainBlobs map[repo.SHA]int32

func (b plainBlobs) add(id repo.SHA, size int64) {
	const most = 100_000 // git sends the newest first
	if len(b) < most {
		b[id] = int32(size)
	}
}

// anyType is for a read that only checks the hash.
const anyType = plumbing.AnyObject

func (g *guard) locate(id repo.SHA) (pack.Place, error) {
	if err := g.allowed.check(); err != nil {
		return pack.Place{}, err
	}
	return g.Locate(id)
}

func checkType(id repo.SHA, is, want plumbing.ObjectType) error {
	if is != want && want != anyType {
		return unfitf("object %s is a %s, not a %s", id, is, want)
	}
	return nil
}

// stat reads headers alone.
func (g *guard) stat(id repo.SHA) (plumbing.ObjectType, int64, error) {
	at, err := g.locate(id)
	if err != nil {
		return 0, 0, err
	}
	if size, ok := g.plain[id]; ok {
		return plumbing.BlobObject, int64(size), nil
	}
	kind, size, err := g.Stat(at)
	if err != nil {
		return 0, 0, fmt.Errorf("object %s: %w", id, err)
	}
	return kind, size, nil
}

func (g *guard) size(id repo.SHA, want plumbing.ObjectType) (int64, error) {
	kind, size, err := g.stat(id)
	if err != nil {
		return 0, err
	}
	return size, checkType(id, kind, want)
}

func (g *guard) open(id repo.SHA, want plumbing.ObjectType) (*hashed, error) {
	at, err := g.locate(id)
	if err != nil {
		return nil, err
	}
	return g.openAt(at, id, want)
}

func (g *guard) openAt(at pack.Place, id repo.SHA, want plumbing.ObjectType) (*hashed, error) {
	o, err := g.Open(at)
	if err != nil {
		return nil, fmt.Errorf("object %s: %w", id, err)
	}
	if err := checkType(id, o.Type, want); err != nil {
		o.Release()
		return nil, err
	}
	h := &hashed{Object: o, id: id, hash: sha1.New(), left: o.Size}
	pack.StartHash(h.hash, o.Type, o.Size)
	return h, nil
}

// read returns a whole commit or tree.
func (g *guard) read(id repo.SHA, want plumbing.ObjectType) ([]byte, error) {
	h, err := g.open(id, want)
	if err != nil {
		return nil, err
	}
	defer h.Close()
	if h.Size > pack.MaxInMemory {
		return nil, unfitf("%s %s is larger than the limit of %d MiB", want, id, pack.MaxInMemory>>20)
	}
	data := make([]byte, h.Size)
	_, _ = io.ReadFull(h, data) // h keeps the error
	return data, h.drain()
}

// verify reads an object to its end.
func verify(h *hashed, err error) error {
	if err != nil {
		return err
	}
	defer h.Close()
	return h.drain()
}

// hashed streams one object and hashes it on the way. Plain SHA-1 will do:
// collisions were looked for when it arrived.
type hashed struct {
	*pack.Object
	id   repo.SHA
	hash hash.Hash
	left int64
	err  error // the first
}

// Read holds the last bytes back unless the hash is right, so that a caller who
// stops at the size learns of damage too.
func (h *hashed) Read(p []byte) (n int, err error) {
	if h.err != nil {
		return 0, h.err
	}
	if h.left > 0 {
		n, err = h.Reader.Read(p[:min(int64(len(p)), h.left)])
		h.hash.Write(p[:n])
		h.left -= int64(n)
	}
	switch {
	case h.left == 0 && repo.SHA(h.hash.Sum(nil)) == h.id:
		h.err = io.EOF
		return n, io.EOF
	case h.left == 0 || err == io.EOF:
		h.err = wrongBytes(h.id)
	case err != nil:
		h.err = fmt.Errorf("object %s: %w", h.id, err)
	default:
		return n, nil
	}
	return 0, h.err
}

func (h *hashed) drain() error {
	_, err := io.Copy(io.Discard, h)
	return err
}

func (h *hashed) Close() error {
	if h.Object != nil {
		h.Release()
	}
	h.Object, h.err = nil, os.ErrClosed
	return nil
}

func wrongBytes(id repo.SHA) error { return pack.Damagef("object %s does not match its name", id) }
