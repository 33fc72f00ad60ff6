package gitstore

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"pullgate/internal/repo"
	"pullgate/internal/safefs"
)

// Refs are written here because go-git overwrites them in place and syncs
// nothing, so that a crash leaves an empty one.
const (
	refTip     = "refs/pullgate/tip"
	refApplied = "refs/pullgate/applied"
	refsKeep   = "refs/pullgate/keep"
	refsHeads  = "refs/heads/"
)

// readRef returns the text of a ref in the git directory dir, loose or packed.
func readRef(dir, name string) (text string, found bool, err error) {
	data, err := os.ReadFile(filepath.Join(dir, name))
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.EISDIR) && !errors.Is(err, syscall.ENOTDIR) {
		return strings.TrimSpace(string(data)), err == nil, err
	}
	err = packedRefs(dir, func(ref, value string) {
		if ref == name {
			text, found = value, true
		}
	})
	return text, found, err
}

func packedRefs(dir string, visit func(name, value string)) error {
	f, err := os.Open(filepath.Join(dir, "packed-refs"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	lines := bufio.NewScanner(f)
	for lines.Scan() {
		if value, name, ok := strings.Cut(lines.Text(), " "); ok && value != "#" {
			visit(name, value)
		}
	}
	return lines.Err()
}

// ref is zero where the ref does not exist.
func (s *Store) ref(name string) (repo.SHA, error) {
	text, found, err := readRef(s.dir, name)
	if !found {
		return repo.SHA{}, err
	}
	id, err := repo.ParseSHA(text)
	if err != nil {
		return repo.SHA{}, fmt.Errorf("%w: %s holds no SHA", repo.ErrDamaged, filepath.Join(s.dir, name))
	}
	return id, nil
}

// setRef writes a ref unless it is right already. Zero removes it.
func (s *Store) setRef(name string, id repo.SHA) error {
	if now, err := s.ref(name); err == nil && now == id {
		return nil
	}
	if err := s.prepare(); err != nil {
		return err
	}
	if id.IsZero() {
		return remove(filepath.Join(s.dir, name))
	}
	return writeDurably(filepath.Join(s.dir, name), id.String()+"\n")
}

// Pinned is what refs/pullgate/applied names, if anything.
func (s *Store) Pinned() (repo.SHA, error) { return s.ref(refApplied) }

// Pin makes the refs say what the state says. It looks at no object, so a lost
// one cannot make it fail.
func (s *Store) Pin(pins repo.Pins) error {
	kept := map[string]bool{}
	for _, id := range pins.Others {
		kept[id.String()] = true
		if id.IsZero() {
			continue
		}
		if err := s.setRef(refsKeep+"/"+id.String(), id); err != nil {
			return err
		}
	}
	if err := s.setRef(refApplied, pins.Applied); err != nil {
		return err
	}
	files, err := os.ReadDir(filepath.Join(s.dir, refsKeep))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, file := range files {
		if !kept[file.Name()] {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.dir, refsKeep, file.Name())))
		}
	}
	return err
}

func (s *Store) prepare() error { return makeRepo(s.dir, "main", "refs/pullgate", refsKeep) }

// makeRepo brings about whatever a bare repo at dir lacks.
func makeRepo(dir, head string, more ...string) error {
	for _, sub := range append([]string{".", "objects", "objects/pack", "refs"}, more...) {
		if err := safefs.EnsureDir(filepath.Join(dir, sub), 0o700); err != nil {
			return err
		}
	}
	for _, file := range [][2]string{
		{"config", "[core]\n\trepositoryformatversion = 0\n\tbare = true\n[gc]\n\tauto = 0\n[pullgate]\n\tversion = 1\n"},
		{"HEAD", "ref: " + refsHeads + head + "\n"},
	} {
		path := filepath.Join(dir, file[0])
		if info, err := os.Stat(path); err == nil && info.Size() > 0 {
			continue
		}
		if err := writeDurably(path, file[1]); err != nil {
			return err
		}
	}
	return nil
}

func writeDurably(path, text string) error {
	return safefs.WriteFile(path, []byte(text), 0o600, safefs.Self())
}

// inDir runs work on an open directory.
// remove durably takes a file away.
func remove(path string) error {
	return safefs.InDir(filepath.Dir(path), func(d *safefs.Dir) error { return d.Remove(filepath.Base(path)) })
}

// sweep removes the temporary files of killed processes, whatever the clock
// said when they were written.
func (s *Store) sweep(dirs ...string) (err error) {
	ever := time.Now().AddDate(1000, 0, 0)
	for _, sub := range dirs {
		err = errors.Join(err, safefs.InDir(filepath.Join(s.dir, sub), func(d *safefs.Dir) error { return d.Sweep(ever) }))
	}
	return err
}
