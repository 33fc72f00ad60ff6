package pack

import (
	"cmp"
	"io"
	"sync"
	"sync/atomic"

	"pullgate/internal/repo"
)

// Each resolver keeps at most resolverRoom bytes of bases in memory, and any
// more on disk.
const (
	resolvers    = 2
	resolverRoom = 12 << 20
)

// resolve names the deltas of the pack that was scanned. It goes from each
// whole object up through the deltas on it, so that no entry is inflated twice.
func (x *indexer) resolve(file io.ReaderAt) error {
	var (
		workers sync.WaitGroup
		next    atomic.Int64
		errs    [resolvers]error
	)
	count := int64(len(x.records))
	for w := range errs {
		workers.Go(func() {
			r := &resolver{namer: x.newNamer(), cursor: newCursor(), file: file}
			for i := next.Add(1); i <= count; i = next.Add(1) {
				if x.isDelta[i-1] {
					continue
				}
				if err := r.root(x.record(link(i))); r.isFatal(err) {
					errs[w] = err
					next.Store(count)
				}
			}
		})
	}
	workers.Wait()
	return cmp.Or(errs[:]...)
}

type resolver struct {
	*namer
	cursor           *cursor
	file             io.ReaderAt
	inMemory, onDisk int64
}

func (r *resolver) isFatal(err error) bool { return err != nil && (!r.lenient || !IsDamage(err)) }

// children returns the first of all deltas on an object whose name is known.
func (r *resolver) children(of *record) link {
	r.mu.Lock()
	first := r.waiting[of.id]
	delete(r.waiting, of.id)
	r.mu.Unlock()
	last := &first
	for *last != 0 {
		last = &r.record(*last).sibling
	}
	*last = of.child
	return first
}

func (r *resolver) root(whole *record) error {
	first := r.children(whole)
	if first == 0 {
		return nil
	}
	b, err := r.hold(whole)
	if err != nil {
		return err
	}
	return r.climb(b, first, 1)
}

func (r *resolver) hold(whole *record) (*body, error) {
	c := r.cursor
	if err := c.seek(r.file, whole.at); err != nil {
		return nil, err
	}
	return r.room().hold(c.Type, c.Length, c.copyTo)
}

// climb resolves the deltas on base, and those on them. It releases base as
// early as it can, so a plain chain holds two objects at a time.
func (r *resolver) climb(base *body, next link, depth int) error {
	used := &r.inMemory
	if base.file != nil {
		used = &r.onDisk
	}
	*used += base.size
	release := func() {
		*used -= base.size
		base.close()
		*base = body{}
	}
	defer release()
	switch {
	case next != 0 && depth > maxDeltaDepth:
		return errDeepDelta
	case r.Foreign && r.onDisk > maxScratch:
		return PastLimit("its deltas need more than %d GiB of bases at once", maxScratch>>30)
	}
	for next != 0 {
		delta := r.record(next)
		result, err := r.apply(delta, base)
		next = delta.sibling
		if next == 0 {
			release()
		}
		if err == nil {
			err = r.climb(result, r.children(delta), depth+1)
		}
		if r.isFatal(err) {
			return err
		}
	}
	return nil
}

func (r *resolver) apply(delta *record, base *body) (*body, error) {
	result, err := r.cursor.applyDelta(r.file, delta.at, base, r.room())
	if err != nil {
		return nil, err
	}
	if delta.id, err = r.name(result); err != nil {
		result.close()
	}
	return result, err
}

func (r *resolver) name(b *body) (repo.SHA, error) {
	if err := r.start(b.kind, b.size); err != nil {
		return repo.SHA{}, err
	}
	if err := r.cursor.copy(r.namer, b.section(0, b.size)); err != nil {
		return repo.SHA{}, err
	}
	return r.finish()
}

func (r *resolver) room() room {
	return room{min(MaxInMemory, resolverRoom-r.inMemory), r.Dir, r.Budget}
}
