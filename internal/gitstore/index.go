package gitstore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/pjbgf/sha1cd"

	"pullgate/internal/repo"
)

// indexer works out the name of every object in a pack: of whole objects as
// they arrive, and of deltas afterwards. It stands in for go-git's Parser,
// which allocates whatever size an object declares and cannot be stopped.
type indexer struct {
	ctx context.Context
	dir string // of the packs
	// foreign is set for a pack from a remote: the limits apply, and the
	// parents of its commits are noted.
	foreign bool
	// lenient passes over a delta that cannot be resolved, to save the others.
	lenient bool

	records  []record // in the pack's order, until sort
	isDelta  []bool
	checksum repo.SHA
	end      int64 // of the pack, with its checksum
	inflated atomic.Int64

	mu      sync.Mutex
	waiting map[repo.SHA]link // the deltas that name their base
	parents idList
}

// idList grows by blocks, as a growing slice would hold its content twice.
type idList struct {
	blocks [][]repo.SHA
	count  int
}

func (l *idList) add(id repo.SHA) {
	const block = 4096
	if l.count%block == 0 {
		l.blocks = append(l.blocks, make([]repo.SHA, 0, block))
	}
	l.blocks[l.count/block] = append(l.blocks[l.count/block], id)
	l.count++
}

// record is one object of a pack. Its id is zero until it is known.
type record struct {
	at  int64
	id  repo.SHA
	crc uint32
	// The deltas on this object, and the next delta on this one's base.
	child, sibling link
}

// link is a place in records plus one, or 0 for none.
type link int32

func (x *indexer) record(l link) *record { return &x.records[l-1] }

// scan reads a pack as a stream. After an error, records holds the objects
// that came before it.
func (x *indexer) scan(r io.Reader) error {
	scanner := packfile.NewScanner(struct{ io.Reader }{r})
	_, count, err := scanner.Header()
	if err != nil {
		return cutShort(err)
	}
	if x.foreign && count > maxObjects {
		return pastLimit("%d objects in one fetch, of at most %d", count, maxObjects)
	}
	x.records, x.waiting = make([]record, 0, min(count, maxObjects)), map[repo.SHA]link{}
	n := x.newNamer()
	for range count {
		if err := x.scanObject(scanner, n); err != nil {
			return cutShort(err)
		}
	}
	sum, err := scanner.Checksum()
	x.checksum = repo.SHA(sum)
	x.end, _ = scanner.SeekFromStart(0) // cannot seek, but is the only way to learn the offset
	return cutShort(err)
}

func (x *indexer) scanObject(scanner *packfile.Scanner, n *namer) error {
	h, err := scanner.NextObjectHeader()
	if err != nil {
		return err
	}
	if !validKind(h.Type) || h.Length < 0 {
		return errBadEntry
	}
	if err := n.start(h.Type, h.Length); err != nil {
		return err
	}
	r, self := record{at: h.Offset}, link(len(x.records)+1)
	var size int64
	if size, r.crc, err = scanner.NextObject(n); err != nil {
		return err
	} else if size != h.Length {
		return errBadSize
	}
	switch h.Type {
	case kindOfsDelta:
		i, found := slices.BinarySearchFunc(x.records, h.OffsetReference, func(r record, at int64) int { return cmp.Compare(r.at, at) })
		if !found {
			return errors.New("a delta's base is not an object of the pack")
		}
		r.sibling, x.records[i].child = x.records[i].child, self
	case kindRefDelta:
		base := repo.SHA(h.Reference)
		r.sibling, x.waiting[base] = x.waiting[base], self
	default:
		if r.id, err = n.finish(); err != nil {
			return err
		}
	}
	x.records, x.isDelta = append(x.records, r), append(x.isDelta, h.Type.IsDelta())
	return nil
}

// namer hashes one object after another, within the limits and the deadline.
type namer struct {
	*indexer
	hash   sha1cd.CollisionResistantHash
	kind   kind
	commit []byte
}

func (x *indexer) newNamer() *namer {
	return &namer{indexer: x, hash: sha1cd.New().(sha1cd.CollisionResistantHash)}
}

func (n *namer) start(k kind, size int64) error {
	if n.foreign && (size > maxInflated || n.inflated.Add(size) > maxInflated) {
		return pastLimit("more than %d GiB once inflated", maxInflated>>30)
	}
	if n.foreign && k == kindCommit && size > maxInMemory {
		return pastLimit("a commit object of more than %d MiB", maxInMemory>>20)
	}
	if n.kind, n.commit = k, n.commit[:0]; !k.IsDelta() {
		startHash(n.hash, k, size)
	}
	return n.ctx.Err()
}

func (n *namer) Write(p []byte) (int, error) {
	if !n.kind.IsDelta() {
		n.hash.Write(p)
	}
	if n.foreign && n.kind == kindCommit {
		n.commit = append(n.commit, p...)
	}
	return len(p), n.ctx.Err()
}

func (n *namer) finish() (repo.SHA, error) {
	sum, collides := n.hash.CollisionResistantSum(nil)
	id := repo.SHA(sum)
	if collides {
		return id, errors.New("an object is built for a SHA-1 collision")
	}
	if !n.foreign || n.kind != kindCommit {
		return id, nil
	}
	c, err := parseCommit(id, n.commit)
	if err != nil {
		return id, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.parents.count+len(c.parents) > maxParents {
		return id, pastLimit("its commits name more than %d parents", maxParents)
	}
	for _, parent := range c.parents {
		n.parents.add(parent)
	}
	return id, nil
}

// sort puts the records in the index's order. A lenient indexer drops those
// that a strict one refuses.
func (x *indexer) sort() error {
	all := len(x.records)
	x.records = slices.DeleteFunc(x.records, func(r record) bool { return r.id.IsZero() })
	if len(x.records) < all && !x.lenient {
		return fmt.Errorf("%d of its deltas have no base in it", all-len(x.records))
	}
	slices.SortFunc(x.records, func(a, b record) int { return bytes.Compare(a.id[:], b.id[:]) })
	// With two objects of one name, a delta could be its own base.
	x.records = slices.CompactFunc(x.records, func(a, b record) bool { return a.id == b.id })
	if len(x.records) < all && !x.lenient {
		return errors.New("it holds an object twice")
	}
	return nil
}
