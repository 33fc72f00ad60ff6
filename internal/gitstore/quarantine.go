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

	"pullgate/internal/safefs"
)

// admit is the only way into a store. It writes the pack from r and its index
// under a temporary name, which no reader and no git looks at, and publishes
// them if accept agrees. It returns their path without the extension.
func (x *indexer) admit(r io.Reader, accept func(*pack) error) (string, error) {
	temp := x.tempPath()
	defer removeTemp(temp)
	if err := x.receive(r, temp); err != nil {
		return "", err
	}
	p, err := openPack(temp)
	if err != nil {
		return "", err
	}
	defer p.close()
	if err := accept(p); err != nil {
		return "", err
	}
	if err := errors.Join(stamp(temp+".pack", temp+".idx"), p.data.Sync()); err != nil {
		return "", err
	}
	// A crash between the two leaves a pack without an index, which the next
	// fetch makes anew.
	path := filepath.Join(x.dir, "pack-"+x.checksum.String())
	return path, rename(temp, path, ".pack", ".idx")
}

// receive writes the pack from r to path, and indexes it.
func (x *indexer) receive(r io.Reader, path string) error {
	file, err := os.OpenFile(path+".pack", os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o400)
	if err != nil {
		return err
	}
	defer file.Close()
	in := &teeReader{from: r, to: file}
	buffered := bufio.NewReaderSize(in, 64<<10)
	if err = x.scan(buffered); err == nil {
		_, _ = buffered.Peek(1) // sees the stream end, or what follows the pack
	}
	if err := cmp.Or(in.err, err); err != nil {
		return err
	}
	if in.size != x.end {
		return errors.New("other data follows the pack")
	}
	if err := x.resolve(file); err != nil {
		return err
	}
	return x.save(path + ".idx")
}

// spool copies what is read to a file. It keeps its own error, which says more
// than what a parser makes of it.
type teeReader struct {
	from io.Reader
	to   io.Writer
	size int64
	err  error
}

func (s *teeReader) Read(p []byte) (int, error) {
	n, err := s.from.Read(p)
	if _, writeErr := s.to.Write(p[:n]); writeErr != nil {
		n, err = 0, writeErr
	}
	if s.size += int64(n); !errors.Is(err, io.EOF) {
		s.err = cmp.Or(s.err, err)
	}
	return n, err
}

// save writes the index to a new file, syncs it, and lets go of the records.
func (x *indexer) save(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o400)
	if err != nil {
		return err
	}
	if err = writeIndex(file, x.records, x.checksum); err == nil {
		err = file.Sync()
	}
	x.records, x.isDelta, x.waiting = nil, nil, nil
	return errors.Join(err, file.Close())
}

// stamp gives a pack and its index one time, so that a later write to either shows.
func stamp(pack, idx string) error {
	past := time.Now().Add(-time.Second).Truncate(time.Second)
	return errors.Join(os.Chtimes(pack, past, past), os.Chtimes(idx, past, past))
}

// rename durably renames files of one directory, one extension after another.
func rename(from, to string, extensions ...string) error {
	return inDir(filepath.Dir(from), func(d *safefs.Dir) error {
		for _, ext := range extensions {
			if err := d.Rename(filepath.Base(from)+ext, filepath.Base(to)+ext); err != nil {
				return err
			}
		}
		return nil
	})
}

func (x *indexer) tempPath() string { return filepath.Join(x.dir, safefs.TempPrefix+rand.Text()) }

// removeTemp may fail: the next fetch sweeps what it leaves.
func removeTemp(path string) { _ = removePack(path) }
