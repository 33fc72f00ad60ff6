package gitstore

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/safefs"
)

// quarantine is a pack and its index under temporary names, which no reader
// and no git looks at.
type quarantine struct {
	*pack
	checksum gate.SHA
}

// receive writes a pack from r into the directory dir, and indexes it.
func receive(dir string, r io.Reader, x *indexer) (_ *quarantine, err error) {
	path := filepath.Join(dir, safefs.TempPrefix+rand.Text())
	defer func() {
		if err != nil {
			removeTemp(path)
		}
	}()
	file, err := os.OpenFile(path+".pack", os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o400)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	in := &spool{from: r, to: file}
	buffered := bufio.NewReaderSize(in, 64<<10)
	if err = x.scan(buffered); err == nil {
		_, _ = buffered.Peek(1) // sees the stream end, or what follows the pack
	}
	if err := cmp.Or(in.err, err); err != nil {
		return nil, err
	}
	if in.size != x.end {
		return nil, errors.New("other data follows the pack")
	}
	if err := x.resolve(file); err != nil {
		return nil, err
	}
	if err := x.save(path + ".idx"); err != nil {
		return nil, err
	}
	x.records, x.isDelta, x.waiting = nil, nil, nil
	p, err := openPack(path)
	return &quarantine{p, x.checksum}, err
}

// spool copies what is read to a file. It keeps its own error, which says more
// than what a parser makes of it.
type spool struct {
	from io.Reader
	to   io.Writer
	size int64
	err  error
}

func (s *spool) Read(p []byte) (int, error) {
	n, err := s.from.Read(p)
	if _, writeErr := s.to.Write(p[:n]); writeErr != nil {
		n, err = 0, writeErr
	}
	if s.size += int64(n); err != io.EOF {
		s.err = cmp.Or(s.err, err)
	}
	return n, err
}

// save writes the index to a new file, and syncs it.
func (x *indexer) save(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o400)
	if err != nil {
		return err
	}
	if err = writeIndex(file, x.records, x.checksum); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// publish gives the files their real names, and returns those without the
// extension. A crash on the way leaves a pack without an index, which the next
// fetch makes anew.
func (q *quarantine) publish() (string, error) {
	dir, temp := filepath.Split(q.path)
	name := "pack-" + q.checksum.String()
	if err := errors.Join(stamp(q.path+".pack", q.path+".idx"), q.data.Sync()); err != nil {
		return "", err
	}
	return dir + name, inDir(dir, func(d *safefs.Dir) error {
		if err := d.Rename(temp+".pack", name+".pack"); err != nil {
			return err
		}
		return d.Rename(temp+".idx", name+".idx")
	})
}

// stamp gives a pack and its index one time, so that a later write to either shows.
func stamp(pack, idx string) error {
	past := time.Now().Add(-time.Second).Truncate(time.Second)
	return errors.Join(os.Chtimes(pack, past, past), os.Chtimes(idx, past, past))
}

// discard removes whatever was not published.
func (q *quarantine) discard() {
	q.close()
	removeTemp(q.path)
}

// removeTemp may fail: the next fetch sweeps what it leaves.
func removeTemp(path string) {
	_ = os.Remove(path + ".pack")
	_ = os.Remove(path + ".idx")
}
