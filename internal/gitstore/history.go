package gitstore

import (
	"cmp"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"

	"pullgate/internal/gitstore/pack"
	"pullgate/internal/repo"
)

// Ancestry goes by parents alone: the server chooses the dates.

type commitSet = map[plumbing.Hash]bool

// maxQueued bounds the bytes of commits that a walk holds. go-git queues a
// commit once for each child that names it.
const maxQueued = 32 << 20

// walkStorer is the guard as go-git's storer, for one walk. It keeps the first
// error, which go-git may take for the end of the history.
type walkStorer struct {
	storer.EncodedObjectStorer // nil: a walk only reads
	guard                      *guard
	err                        error
	queue                      []queued // as go-git's
	bytes                      int64
}

type queued struct {
	id    plumbing.Hash
	bytes int64
}

func (w *walkStorer) EncodedObject(kind plumbing.ObjectType, id plumbing.Hash) (plumbing.EncodedObject, error) {
	const overhead = 640
	data, err := w.guard.read(repo.SHA(id), kind)
	commit := shortCommit(repo.SHA(id), data)
	size := 2*commit.Size() + overhead
	w.queue, w.bytes = append(w.queue, queued{id, size}), w.bytes+size
	if err == nil && w.bytes > maxQueued {
		err = pack.PastLimit("its history has more than %d MiB of commits side by side", maxQueued>>20)
	}
	w.err = cmp.Or(w.err, err)
	return commit, w.err
}

// reached forgets the commits up to one that the walk has come to.
func (w *walkStorer) reached(id plumbing.Hash) {
	for at := (queued{}); at.id != id; w.queue = w.queue[1:] {
		at = w.queue[0]
		w.bytes -= at.bytes
	}
}

// walk visits the history of tip, nearer commits first, until visit returns
// false. It passes over the commits in skip.
func (g *guard) walk(tip repo.SHA, skip commitSet, visit func(*object.Commit) bool) error {
	w := &walkStorer{guard: g}
	first, err := object.GetCommit(w, plumbing.Hash(tip))
	if err == nil {
		err = object.NewCommitIterBSF(first, skip, nil).ForEach(func(c *object.Commit) error {
			w.reached(c.Hash)
			if !visit(c) {
				return storer.ErrStop
			}
			return nil
		})
	}
	if w.err == nil && err != nil {
		return unfitf("the history of %s: %v", tip, err)
	}
	return w.err
}

// IsAncestor reports whether id is of, or lies in its history.
func (s *Store) IsAncestor(id, of repo.SHA) (bool, error) {
	found, err := s.objects.isAncestor(id, of)
	return found, s.noteDamage(err)
}

func (g *guard) isAncestor(id, of repo.SHA) (found bool, err error) {
	_, err = g.commit(id)
	if err == nil {
		err = g.walk(of, nil, func(c *object.Commit) bool {
			found = repo.SHA(c.Hash) == id
			return !found
		})
	}
	return found, err
}

// Range lists the commits that tip reaches and base does not, nearer ones first.
func (s *Store) Range(base, tip repo.SHA, limit int) (ids []repo.SHA, err error) {
	behind, err := s.objects.border(base, tip)
	if err == nil {
		err = s.objects.walk(tip, behind, func(c *object.Commit) bool {
			ids = append(ids, repo.SHA(c.Hash))
			return len(ids) != limit
		})
	}
	if err != nil {
		return nil, s.noteDamage(err)
	}
	return ids, nil
}

// border returns enough of base's history to stop every walk from tip at it.
func (g *guard) border(base, tip repo.SHA) (commitSet, error) {
	if base.IsZero() {
		return nil, nil
	}
	if _, err := g.commit(base); err != nil {
		return nil, err
	}
	// Usually every path from the tip soon ends at base. Then each commit on
	// the way descends from base, and so cannot lie behind it.
	behind, onTop, soon := commitSet{plumbing.Hash(base): true}, true, 256
	err := g.walk(tip, behind, func(c *object.Commit) bool {
		soon--
		onTop = c.NumParents() > 0 && soon > 0
		return onTop
	})
	if err != nil || onTop {
		return behind, err
	}
	return behind, g.walk(base, nil, func(c *object.Commit) bool {
		behind[c.Hash] = true
		return true
	})
}
