package gitstore

import (
	"cmp"
	"io"
	"sync"
	"sync/atomic"
)

// Each resolver keeps at most resolverRoom bytes of bases in memory, and any
// more on disk.
const (
	resolvers    = 2
	resolverRoom = 12 << 20
)

// resolve names the deltas of the pack that was scanned, and sorts the records.
// It goes from each whole object up through the deltas on it, so that no entry
// is inflated twice.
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
				if errs[w] = r.excuse(r.root(x.record(link(i)))); errs[w] != nil {
					next.Store(count)
				}
			}
		})
	}
	workers.Wait()
	if err := cmp.Or(errs[:]...); err != nil {
		return err
	}
	return x.sort()
}

type resolver struct {
	*namer
	cursor           *cursor
	file             io.ReaderAt
	inMemory, onDisk int64
}

func (r *resolver) excuse(err error) error {
	if r.lenient && unsound(err) {
		return nil
	}
	return err
}

// children returns the first of all deltas on an object whose name is known.
func (r *resolver) children(of *record) link {
	r.mu.Lock()
	first := r.waiting[of.id]
	delete(r.waiting, of.id)
	r.mu.Unlock()
	if first == 0 {
		return of.child
	}
	last := r.record(first)
	for last.sibling != 0 {
		last = r.record(last.sibling)
	}
	last.sibling = of.child
	return first
}

func (r *resolver) root(whole *record) error {
	first := r.children(whole)
	if first == 0 {
		return nil
	}
	e, err := r.cursor.seek(r.file, whole.at)
	if err != nil {
		return err
	}
	b, err := r.hold(e.kind, e.size, r.cursor.copyTo)
	if err != nil {
		return err
	}
	return r.climb(b, first, 1)
}

// climb resolves the deltas on base, and those on them. It releases base as
// early as it can, so a plain chain holds two objects at a time.
func (r *resolver) climb(base *body, next link, depth int) error {
	defer func() { r.release(base) }()
	if next != 0 && depth > maxDeltaDepth {
		return errDeepDelta
	}
	for next != 0 {
		delta := r.record(next)
		result, err := r.apply(delta, base)
		if next = delta.sibling; next == 0 {
			r.release(base)
			base = nil
		}
		if err == nil {
			err = r.climb(result, r.children(delta), depth+1)
		}
		if err = r.excuse(err); err != nil {
			return err
		}
	}
	return nil
}

func (r *resolver) apply(delta *record, base *body) (*body, error) {
	if _, err := r.cursor.seek(r.file, delta.at); err != nil {
		return nil, err
	}
	baseSize, size, err := r.cursor.openDelta()
	if err == nil && baseSize != base.size {
		err = errBadDelta
	}
	if err == nil {
		err = r.start(base.kind, size)
	}
	if err != nil {
		return nil, err
	}
	result, err := r.hold(base.kind, size, func(w io.Writer) error {
		return r.cursor.patch(io.MultiWriter(r.namer, w), base, size)
	})
	if err != nil {
		return nil, err
	}
	id, err := r.finish()
	if err != nil {
		r.release(result)
		return nil, err
	}
	delta.id = id
	return result, nil
}

func (r *resolver) hold(k kind, size int64, fill func(io.Writer) error) (*body, error) {
	if r.foreign && size <= maxDeltaSize && r.onDisk+size > maxScratch {
		return nil, pastLimit("its deltas need more than %d GiB of bases at once", maxScratch>>30)
	}
	b, err := newBody(k, size, min(maxInMemory, resolverRoom-r.inMemory), r.dir, fill)
	if err != nil {
		return nil, err
	}
	*r.account(b) += size
	return b, nil
}

func (r *resolver) release(b *body) {
	if b != nil {
		*r.account(b) -= b.size
		b.close()
	}
}

func (r *resolver) account(b *body) *int64 {
	if b.file != nil {
		return &r.onDisk
	}
	return &r.inMemory
}
