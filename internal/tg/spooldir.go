package tg

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"

	"pullgate/internal/instance"
	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
	"pullgate/internal/spool"
)

// SpoolDir is the real Spool. It keeps no directory open, since root may make
// an instance's spool, or make it anew, while the listener runs.
type SpoolDir struct {
	Path string
	Log  func(slog.Level, string)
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
				s.Log(slog.LevelWarn, fmt.Sprintf("%s: removed %s from the outbox: not the name of a message", name, plain.Clean(file)))
			}
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		err = problem.New("instances", err.Error(),
			fmt.Sprintf("the instance's next run makes it, if its listener.user is this user: pullgate doctor %s", name))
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
