package pack

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"hash"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/pjbgf/sha1cd"

	"pullgate/internal/problem"
	"pullgate/internal/repo"
)

// indexer works out the name of every object in a pack: of whole objects as
// they arrive, and of deltas afterwards. It stands in for go-git's Parser,
// which allocates whatever size an object declares and cannot be stopped.
type indexer struct {
	Intake
	ctx context.Context
	// lenient passes over a delta that cannot be resolved, to save the others.
	lenient bool

	records  []record // in the pack's order
	isDelta  []bool
	scanned  int64 // where the last record ends
	checksum plumbing.Hash
	inflated atomic.Int64

	mu      sync.Mutex
	waiting map[repo.SHA]link // the deltas that name their base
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

// scan reads a pack to the end of its stream. After an error, records holds the
// objects that came before it.
func (x *indexer) scan(r io.Reader) error {
	in := &input{Reader: bufio.NewReaderSize(r, 64<<10)}
	scanner := packfile.NewScanner(in)
	_, count, err := scanner.Header()
	if err != nil {
		return in.explain(err)
	}
	if x.Foreign && count > MaxObjects {
		return PastLimit("%d objects in one fetch, of at most %d", count, MaxObjects)
	}
	x.records, x.waiting = make([]record, 0, min(count, MaxObjects)), map[repo.SHA]link{}
	n := x.newNamer()
	for range count {
		if err := x.scanObject(scanner, in, n); err != nil {
			return err
		}
		x.scanned = offset(scanner)
	}
	x.checksum, err = scanner.Checksum()
	if err != nil {
		return in.explain(err)
	}
	if _, err := io.Copy(io.Discard, io.LimitReader(in, 1)); err != nil || offset(scanner) == in.count {
		return in.explain(err)
	}
	return Damagef("other data follows the pack")
}

func (x *indexer) scanObject(scanner *packfile.Scanner, in *input, n *namer) error {
	h, err := scanner.NextObjectHeader()
	if err != nil {
		return in.explain(err)
	}
	if err := cmp.Or(checkHeader(h), n.start(h.Type, h.Length)); err != nil {
		return err
	}
	size, crc, err := scanner.NextObject(n)
	if err == nil && size != h.Length && n.isCommit && h.Length > MaxInMemory {
		return PastLimit("it declares a commit object of more than %d MiB", MaxInMemory>>20)
	}
	if err != nil || size != h.Length {
		return cmp.Or(x.ctx.Err(), in.explain(err), errBadSize)
	}
	r, self := record{at: h.Offset, crc: crc}, link(len(x.records)+1)
	switch h.Type {
	case plumbing.OFSDeltaObject:
		i, found := slices.BinarySearchFunc(x.records, h.OffsetReference, func(r record, at int64) int { return cmp.Compare(r.at, at) })
		if !found {
			return Damagef("a delta's base is not an object of the pack")
		}
		r.sibling, x.records[i].child = x.records[i].child, self
	case plumbing.REFDeltaObject:
		base := repo.SHA(h.Reference)
		r.sibling, x.waiting[base] = x.waiting[base], self
	default:
		r.id, err = n.finish()
		if err != nil {
			return err
		}
	}
	x.records, x.isDelta = append(x.records, r), append(x.isDelta, h.Type.IsDelta())
	return nil
}

// StartHash writes the header that an object's name covers.
func StartHash(h hash.Hash, kind plumbing.ObjectType, size int64) {
	h.Reset()
	fmt.Fprintf(h, "%s %d\x00", kind, size)
}

// namer hashes one object after another, within the limits and the deadline.
// go-git's Hasher would not tell of a collision.
type namer struct {
	*indexer
	hash     sha1cd.CollisionResistantHash
	isCommit bool // and someone wants to see it
	commit   []byte
	isPlain  bool // so far, and someone wants to know
	size     int64
}

func (x *indexer) newNamer() *namer {
	return &namer{indexer: x, hash: sha1cd.New().(sha1cd.CollisionResistantHash)}
}

func (n *namer) start(kind plumbing.ObjectType, size int64) error {
	if n.Foreign && (size > maxInflated || n.inflated.Add(size) > maxInflated) {
		return PastLimit("more than %d GiB once inflated", maxInflated>>30)
	}
	if n.Budget > 0 && n.inflated.Load() > n.Budget {
		return ErrOverBudget
	}
	n.isCommit, n.commit = n.Commit != nil && kind == plumbing.CommitObject, n.commit[:0]
	n.isPlain, n.size = n.Plain != nil && kind == plumbing.BlobObject && size <= MaxPlain, size
	StartHash(n.hash, kind, size)
	return n.ctx.Err()
}

func (n *namer) Write(p []byte) (int, error) {
	n.hash.Write(p)
	n.isPlain = n.isPlain && isPlain(p)
	if n.isCommit && len(n.commit) <= MaxInMemory {
		n.commit = append(n.commit, p...)
	}
	return len(p), n.ctx.Err()
}

func isPlain(text []byte) bool {
	for _, c := range text {
		if c-' ' > '~'-' ' && c != '\n' && c != '\t' {
			return false
		}
	}
	return true
}

func (n *namer) finish() (repo.SHA, error) {
	sum, collides := n.hash.CollisionResistantSum(nil)
	if collides {
		return repo.SHA{}, Damagef("an object is built for a SHA-1 collision")
	}
	if n.isPlain {
		n.mu.Lock()
		n.Plain(repo.SHA(sum), n.size)
		n.mu.Unlock()
	}
	if !n.isCommit {
		return repo.SHA(sum), nil
	}
	if len(n.commit) > MaxInMemory {
		return repo.SHA{}, problem.New("repo.url", fmt.Sprintf("%x is a commit object of more than %d MiB, the most that pullgate reads", sum, MaxInMemory>>20),
			"give that commit a shorter message, and push the branch again")
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return repo.SHA(sum), n.Commit(repo.SHA(sum), n.commit)
}
