package tg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"pullgate/internal/problem"
	"pullgate/internal/safefs"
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
		return nil, problem.New(s.Path(), "another listener is using it", "stop that one first: systemctl stop pullgate-listen")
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
