package filesync

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/plain"
)

// amount is room on a disk.
type amount struct{ bytes, inodes int64 }

func (a amount) plus(b amount) amount  { return amount{a.bytes + b.bytes, a.inodes + b.inodes} }
func (a amount) minus(b amount) amount { return amount{a.bytes - b.bytes, a.inodes - b.inodes} }

// stateReserve is what a sync leaves free on the disk of the state, which must be
// written before any going back can start.
var stateReserve = amount{64 << 10, 16}

// swap is a step as its disk sees it. The new file takes its room before the old
// one frees any.
type swap struct {
	step         *syncplan.Step
	takes, frees amount
	// back is what writing the old file anew takes. That is more than it frees if
	// it has holes, or another name.
	back amount
}

type disk struct {
	path    string // of a directory on it
	block   int64
	limited amount // 1 for each of the two that it counts
	free    amount
	first   amount // for directories and copies, before any swap
	swaps   []swap
}

// room adds up what a plan takes of each disk.
type room struct {
	disks map[uint64]*disk
	last  *dir // for which at is the disk
	at    *disk
}

func newRoom() *room { return &room{disks: map[uint64]*disk{}} }

func (r *room) diskOf(d *dir) (*disk, error) {
	if d == r.last {
		return r.at, nil
	}
	var st unix.Stat_t
	var fs unix.Statfs_t
	err := d.do("stat", "", func() error { return errors.Join(unix.Fstat(d.fd, &st), unix.Fstatfs(d.fd, &fs)) })
	if err != nil {
		return nil, err
	}
	device, block := uint64(st.Dev), max(int64(fs.Bsize), 1) //nolint:unconvert // the types differ by CPU
	if r.disks[device] == nil {
		free := fs.Bfree
		if fs.Type == unix.EXT4_SUPER_MAGIC { // it counts as free what it keeps even from root
			free = max(fs.Bavail, free-min(free, fs.Blocks/50, 4096))
		}
		r.disks[device] = &disk{path: d.join(""), block: block, free: amount{int64(free) * block, int64(fs.Ffree)},
			limited: amount{int64(min(fs.Blocks, 1)), int64(min(fs.Files, 1))}}
	}
	r.last, r.at = d, r.disks[device]
	return r.at, nil
}

// file is the room of a file, or of a link, whose short target needs no block.
func (k *disk) file(size int64, link bool) amount {
	if link && size < 60 {
		size = 0
	}
	return amount{(size + k.block - 1) / k.block * k.block, 1}
}

// locate finds the disk of a step, and what stands there now.
func (r *room) locate(c *cursor, step syncplan.Step) (k *disk, old unix.Stat_t, err error) {
	d, name, err := c.seek(step.Path)
	if err == nil && step.Was.Presence == syncplan.Present {
		old, _ = d.stat(name) // nothing, if it has gone
	} else if err != nil && !missing(err) {
		return nil, old, err
	}
	k, err = r.diskOf(d)
	return k, old, err
}

// put counts a step of Put, or of Remove.
func (r *room) put(c *cursor, step syncplan.Step) error {
	k, old, err := r.locate(c, step)
	if err != nil {
		return err
	}
	s := swap{step: &step}
	if step.Copy != nil {
		file, err := readAlone(step.Copy.At)
		if err != nil {
			return obstacle(step.Path, "has a saved copy that cannot be read",
				"look at "+plain.Clean(step.Copy.At.Path))
		}
		file.close()
		s.takes = k.file(file.stat.Size, file.file == nil)
	} else if step.Entry != nil {
		s.takes = k.file(step.Entry.Size, !step.Entry.Regular())
	}
	if presence(old) == syncplan.Present {
		s.back = k.file(old.Size, old.Mode&unix.S_IFMT == unix.S_IFLNK)
	}
	if old.Nlink == 1 {
		s.frees = amount{min(s.back.bytes, old.Blocks*512), s.back.inodes}
	}
	k.swaps = append(k.swaps, s)
	return nil
}

// makeDir counts a step of Dirs, and with -1 one of Unmake.
func (r *room) makeDir(sign int64) func(*cursor, syncplan.Step) error {
	return func(c *cursor, step syncplan.Step) error {
		k, _, err := r.locate(c, step)
		if err == nil && (sign < 0 || step.Was.Presence != syncplan.Directory) {
			k.first = k.first.plus(amount{sign * k.block, sign})
		}
		return err
	}
}

// keepIn counts the copies that go to the state directory, and its reserve.
func (r *room) keepIn(state string, cs *cursors, copies []syncplan.Step) error {
	f, err := os.OpenFile(state, unix.O_PATH, 0)
	if err != nil {
		return nil // nothing is kept there yet, and the run that makes it tells why it cannot
	}
	defer f.Close()
	own, err := r.diskOf(&dir{fd: int(f.Fd()), path: state})
	if err != nil {
		return err
	}
	if len(own.swaps)+len(copies) > 0 {
		own.first = own.first.plus(stateReserve)
	}
	return cs.each(copies, func(c *cursor, step syncplan.Step) error {
		_, old, err := r.locate(c, step)
		own.first = own.first.plus(own.file(old.Size, false))
		return err
	})
}

// leanOrder is the order that needs the least room: first what makes room,
// smallest first, then what needs it, the one that frees most first. So if a sync
// fitted in any order, going back fits in this one.
func leanOrder(a, b swap) int {
	rank := func(s swap) (group int, key int64) {
		switch {
		case s.takes == amount{}:
			return 0, 0
		case s.frees.inodes == 0:
			return 3, 0
		case s.takes.bytes <= s.frees.bytes:
			return 1, s.takes.bytes
		}
		return 2, -s.frees.bytes
	}
	groupA, keyA := rank(a)
	groupB, keyB := rank(b)
	return cmp.Or(groupA-groupB, cmp.Compare(keyA, keyB))
}

// peak is the most that swaps take at a time, and end what they leave taken. start
// is taken after the removals.
func peak(swaps []swap, start amount) (most, end amount) {
	end = start
	for _, s := range slices.SortedStableFunc(slices.Values(swaps), leanOrder) {
		if end = end.plus(s.takes); s.takes != (amount{}) {
			most = amount{max(most.bytes, end.bytes), max(most.inodes, end.inodes)}
		}
		end = end.minus(s.frees)
	}
	return most, end
}

// check fails if a disk would be full during the sync, or while it is undone.
func (r *room) check(undoable bool) error {
	for _, k := range r.disks {
		need, end := peak(k.swaps, k.first)
		need = amount{max(need.bytes, end.bytes), max(need.inodes, end.inodes)}
		if undoable {
			undo := make([]swap, len(k.swaps))
			for i, s := range k.swaps {
				undo[i] = swap{takes: s.back, frees: s.takes}
			}
			back, _ := peak(undo, end)
			need = amount{max(need.bytes, back.bytes), max(need.inodes, back.inodes)}
		}
		if err := k.holds(need); err != nil {
			return err
		}
	}
	return nil
}

func (k *disk) holds(need amount) error {
	const lacks = "has no space left for the commit: %d %s free, and it needs at least %d"
	switch {
	case k.limited.bytes*need.bytes > k.free.bytes:
		return obstacle(k.path, fmt.Sprintf(lacks, k.free.bytes, "bytes", need.bytes), "make room on that disk")
	case k.limited.inodes*need.inodes > k.free.inodes:
		return obstacle(k.path, fmt.Sprintf(lacks, k.free.inodes, "inodes", need.inodes),
			"make room on that disk by removing files; df -i counts them")
	}
	return nil
}

// tight reports a disk that could not hold the new files beside all the old ones.
func (r *room) tight() bool {
	for _, k := range r.disks {
		all := stateReserve
		for _, s := range k.swaps {
			all = all.plus(s.takes)
		}
		if k.holds(all) != nil {
			return true
		}
	}
	return false
}

// leanest lists the steps in leanOrder.
func (r *room) leanest() (steps []syncplan.Step) {
	for _, k := range r.disks {
		slices.SortStableFunc(k.swaps, leanOrder)
		for _, s := range k.swaps {
			steps = append(steps, *s.step)
		}
	}
	return steps
}
