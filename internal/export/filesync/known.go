package filesync

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"pullgate/internal/repo"
)

// Two files of the state directory spare work, and nothing else. Neither is
// synced: whatever a crash makes of them, files are only read once more.
const (
	// knownFile lists the fingerprints of the files that were found to be right.
	knownFile = "synced.cache"
	// lookedFile has, as its time, that of the last look for drift.
	lookedFile = "synced.looked"
)

// fingerprint stands for "this very file, as last changed, has this content".
// Every change of a file moves its ctime, which no user can set.
type fingerprint [8]byte

func fingerprintOf(st unix.Stat_t, id repo.SHA) fingerprint {
	row := append(make([]byte, 0, 64), id[:]...)
	for _, n := range [...]int64{int64(st.Ino), st.Size, st.Mtim.Nano(), st.Ctim.Nano()} {
		row = binary.LittleEndian.AppendUint64(row, uint64(n))
	}
	sum := sha256.Sum256(row)
	return fingerprint(sum[:])
}

// bare adds "and it has no extended attributes".
func (mark fingerprint) bare() fingerprint {
	mark[0] ^= 0xff
	return mark
}

// settled reports that a change after began would have given the file another
// ctime. Some file systems count whole seconds, or even two.
func settled(st unix.Stat_t, began time.Time) bool {
	tick := 50 * time.Millisecond
	if st.Ctim.Nsec == 0 {
		tick = 2 * time.Second
	}
	return time.Unix(st.Ctim.Unix()).Add(tick).Before(began)
}

func (f Files) loadKnown() map[fingerprint]bool {
	data, _ := os.ReadFile(filepath.Join(f.State, knownFile)) // without it, every file is read
	known := make(map[fingerprint]bool, len(data)/len(fingerprint{}))
	for ; len(data) >= len(fingerprint{}); data = data[len(fingerprint{}):] {
		known[fingerprint(data)] = true
	}
	return known
}

func (f Files) saveKnown(inspectors []inspector) {
	var data []byte
	for _, in := range inspectors {
		for _, mark := range in.verified {
			data = append(data, mark[:]...)
		}
	}
	_ = os.WriteFile(filepath.Join(f.State, knownFile), data, 0o600) // a full disk must not stop an undo
}

// Looked is when drift was last looked for, or zero if a sync came since.
func (f Files) Looked() (time.Time, error) {
	info, err := os.Stat(filepath.Join(f.State, lookedFile))
	if errors.Is(err, fs.ErrNotExist) {
		return time.Time{}, nil
	} else if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), nil
}

// SetLooked notes a look for drift.
func (f Files) SetLooked(now time.Time) error {
	path := filepath.Join(f.State, lookedFile)
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return err
	}
	return os.Chtimes(path, now, now)
}

func (f Files) forgetLook() { _ = os.Remove(filepath.Join(f.State, lookedFile)) } // else the look comes later
