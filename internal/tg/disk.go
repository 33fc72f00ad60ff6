package tg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"pullgate/internal/instance"
	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
	"pullgate/internal/spool"
)

// maxStateBytes is far above what the state's bounds allow.
const maxStateBytes = 64 << 20

// StateFile is the real Store.
type StateFile string

func (s StateFile) Path() string { return string(s) }

func (s StateFile) Load() ([]byte, error) {
	data, err := safefs.ReadSecret(s.Path(), maxStateBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

func (s StateFile) Save(data []byte) error { return write(s.Path(), data) }

// write keeps the temporary file's random name out of its error, so that a
// lasting fault reads the same each time and is logged once.
func write(path string, data []byte) error {
	err := safefs.WriteFile(path, data, 0o600, safefs.Self())
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("writing in %s: %w", filepath.Dir(path), failed.Err)
	}
	return err
}

// Claim makes the state's directory and keeps a second listener out of it.
func (s StateFile) Claim(ctx context.Context) (*safefs.Lock, error) {
	if err := safefs.EnsureDir(filepath.Dir(s.Path()), 0o700); err != nil {
		return nil, err
	}
	lock, err := safefs.Acquire(ctx, s.Path()+".lock", time.Second)
	if errors.Is(err, safefs.ErrLocked) {
		return nil, &problem.Problem{Place: s.Path(), Cause: "another listener is using it", Fix: "stop that one first: systemctl stop pullgate-listen"}
	} else if err != nil {
		return nil, err
	}
	// A listener that was killed in a write left its temporary file, with codes in it.
	err = safefs.InDir(filepath.Dir(s.Path())+"/.", func(d *safefs.Dir) error { return d.Sweep(time.Now().Add(-time.Minute)) })
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// SpoolDir is the real Spool. It keeps no directory open, since root may make
// an instance's spool, or make it anew, while the listener runs.
type SpoolDir struct {
	Path string
	Log  func(string)
}

func (s SpoolDir) outbox(name instance.Name) string {
	return filepath.Join(s.Path, string(name), "outbox")
}

// Outbox also clears away what has no message's name.
func (s SpoolDir) Outbox(name instance.Name) (seqs []spool.Seq, err error) {
	err = safefs.InDir(s.outbox(name), func(d *safefs.Dir) error {
		files, err := d.Names()
		for _, file := range files {
			if seq, refused, ok := spool.ParseSeq(file); ok && !refused {
				seqs = append(seqs, seq)
			} else if !ok && d.Remove(file) == nil {
				s.Log(fmt.Sprintf("%s: removed %s from the outbox: not the name of a message", name, plain.Clean(file)))
			}
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		err = &problem.Problem{Place: "instances", Cause: err.Error(),
			Fix: fmt.Sprintf("the instance's next run makes it, if its listener.user is this user: pullgate doctor %s", name)}
	}
	return seqs, err
}

func (s SpoolDir) Read(name instance.Name, seq spool.Seq) (data []byte, err error) {
	err = safefs.InDir(s.outbox(name), func(d *safefs.Dir) (err error) {
		data, err = d.Read(seq.File(), spool.MaxMessageBytes, -1)
		return err
	})
	return data, err
}

func (s SpoolDir) Remove(name instance.Name, seq spool.Seq) error {
	return safefs.InDir(s.outbox(name), func(d *safefs.Dir) error { return d.Remove(seq.File()) })
}

func (s SpoolDir) Refuse(name instance.Name, seq spool.Seq) error {
	err := safefs.InDir(s.outbox(name), func(d *safefs.Dir) error { return d.Rename(seq.File(), seq.RefusedFile()) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (s SpoolDir) Approve(name instance.Name, seq spool.Seq, a spool.Approval) error {
	return put(filepath.Join(s.Path, string(name), "inbox", seq.File()), a)
}

func (s SpoolDir) Request(name instance.Name, seq spool.Seq, r spool.Request) error {
	return put(filepath.Join(s.Path, string(name), "requests", seq.File()), r)
}

func put[T spool.Approval | spool.Request](path string, content T) error {
	data, err := json.Marshal(content)
	if err != nil {
		return err
	}
	return write(path, data)
}
