package filesync

import (
	"cmp"
	"errors"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"pullgate/internal/export/syncplan"
)

const (
	// batchSize bounds the temporaries on the disk, and so the open descriptors.
	batchSize = 256
	// maxFlushes are under way at once. A disk takes many in the time of one.
	maxFlushes = 32
)

// flusher puts files on disk side by side, and closes them. It waits until it has
// many: neighbours share blocks of inodes and of names, which then go out once.
type flusher struct {
	mu    sync.Mutex
	files []*os.File
	err   error
}

func (fl *flusher) add(f *os.File) {
	fl.mu.Lock()
	defer fl.mu.Unlock()
	if fl.files = append(fl.files, f); len(fl.files) > batchSize {
		fl.err = fl.wait()
	}
}

// wait returns once all that was added is on disk, or with the first failure.
func (fl *flusher) wait() error {
	errs := append(make([]error, len(fl.files)), fl.err)
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(len(fl.files), maxFlushes) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(fl.files); i = int(next.Add(1)) - 1 {
				errs[i] = errors.Join(fl.files[i].Sync(), fl.files[i].Close())
			}
		})
	}
	workers.Wait()
	fl.files, fl.err = fl.files[:0], nil
	return cmp.Or(errs...)
}

// inParallel runs work for each of n items, on every core if they are many, and
// stops at the first failure.
func inParallel(n int, work func(i int, buf []byte) error) error {
	const leastShare = 8
	var next atomic.Int64
	var workers sync.WaitGroup
	errs := make([]error, min(runtime.GOMAXPROCS(0), (n+leastShare-1)/leastShare))
	for w := range errs {
		workers.Go(func() {
			buf := make([]byte, 64<<10)
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if errs[w] = work(i, buf); errs[w] != nil {
					next.Store(int64(n))
				}
			}
		})
	}
	workers.Wait()
	return cmp.Or(errs...)
}

// piece is a file or a directory on its way into place.
type piece struct {
	syncplan.Step
	at         *cursor
	dir        *dir // that will hold it
	name, temp string
	source     *content // if it is a copy
	seen       fingerprint
}

// stages are what a batch does for each of its pieces.
type stages struct {
	// open, if set, comes first, one piece after the other.
	open func(*piece) error
	// write makes the piece under its temporary name, beside others.
	write func(p *piece, buf []byte) error
	// ready comes just before the rename. It may say that none is needed.
	ready func(*piece) (needed bool, err error)
}

// install works through steps, at most size at a time. A batch is written under
// temporary names and put on disk, and only then renamed.
func (cs *cursors) install(steps []syncplan.Step, size int, t temps, do stages) error {
	for batch := range slices.Chunk(steps, size) {
		pieces, err := cs.gather(batch, t, do)
		if err == nil {
			err = inParallel(len(pieces), func(i int, buf []byte) error { return do.write(&pieces[i], buf) })
		}
		err = errors.Join(err, cs.flush.wait())
		for i := range pieces {
			err = pieces[i].finish(err, do)
			if i+1 == len(pieces) || pieces[i+1].dir != pieces[i].dir {
				err = errors.Join(err, pieces[i].dir.close())
			}
		}
		if err != nil {
			return err
		}
	}
	return cs.flush.wait()
}

// gather finds the directory of each piece, and holds it open.
func (cs *cursors) gather(steps []syncplan.Step, t temps, do stages) (pieces []piece, _ error) {
	var last, held *dir
	err := cs.each(steps, func(c *cursor, step syncplan.Step) error {
		d, name, err := c.seek(step.Path)
		if err == nil && d != last {
			last = d
			held, err = d.hold()
		}
		if err != nil {
			return err
		}
		pieces = append(pieces, piece{Step: step, at: c, dir: held, name: name, temp: t.slot(len(pieces))})
		if do.open == nil {
			return nil
		}
		return do.open(&pieces[len(pieces)-1])
	})
	return pieces, err
}

// finish gives a piece its name in one step, or after a failure takes it away.
func (p *piece) finish(failure error, do stages) (err error) {
	if p.source != nil {
		defer p.source.close()
	}
	d, needed := p.dir, false
	if failure == nil {
		needed, err = do.ready(p)
	}
	if needed && err == nil {
		err = d.change("replace", p.name, func() error { return unix.Renameat(d.fd, p.temp, d.fd, p.name) })
		if err == nil {
			return nil
		}
	}
	if left := d.discard(p.temp); failure == nil {
		return errors.Join(err, left)
	}
	return failure
}

func (p *piece) maker() *maker { return p.dir.maker(p.temp, p.Access, p.Exact) }
