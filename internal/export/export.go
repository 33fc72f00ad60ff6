// Package export writes the trees that commands see.
//
// A tree holds exactly the bytes, modes and links of its entries: no attribute,
// filter or submodule has a say. It is read-only, open to its owner and one
// group, and has its name only once it is complete. Nothing here follows a
// symlink of a tree, or of what a command made of one.
package export

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"pullgate/internal/command"
	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/internal/safefs"
)

// Trees is the directory that holds the trees of one process.
type Trees struct {
	Dir   string
	Group int // may read the trees; -1 for the process's own
	// Blob streams a blob, and fails on wrong bytes. It is called concurrently.
	Blob func(repo.SHA) (io.ReadCloser, error)
}

// Export replaces all trees with fresh ones, or without tree with none. After an
// error there are none.
func (t Trees) Export(tree, old *repo.Tree, changed []string) (command.Workspace, error) {
	if err := t.Clear(); err != nil {
		return command.Workspace{}, err
	}
	ws, err := t.export(tree, old, changed)
	if err != nil {
		return command.Workspace{}, errors.Join(err, t.Clear())
	}
	return ws, nil
}

func (t Trees) export(tree, old *repo.Tree, changed []string) (ws command.Workspace, err error) {
	dir, err := filepath.Abs(t.Dir)
	if err != nil {
		return ws, err
	}
	if err := safefs.EnsureDir(dir, 0o711); err != nil {
		return ws, err
	}
	ws.Empty, ws.ChangedFiles = filepath.Join(dir, "empty"), filepath.Join(dir, "changed-files")
	if err := os.Mkdir(ws.Empty, 0o700); err != nil {
		return ws, err
	}
	for _, p := range changed {
		if err := CheckPath(p); err != nil {
			return ws, err
		}
	}
	if err := t.writeList(ws.ChangedFiles, changed); err != nil || tree == nil {
		return ws, err
	}
	ws.Tree = filepath.Join(dir, "new")
	drafts := []*draft{{tree: tree, to: ws.Tree}}
	if old != nil {
		ws.OldTree = filepath.Join(dir, "old")
		drafts = append(drafts, &draft{tree: old, to: ws.OldTree})
	}
	if err := t.write(drafts); err != nil {
		return ws, fmt.Errorf("exporting %s to %s: %w", tree.SHA, t.Dir, err)
	}
	return ws, nil
}

// CheckPath refuses a path that no tree may hold. The gate has done so before;
// this is the last look before the path reaches the kernel.
func CheckPath(p string) error {
	for name := range strings.SplitSeq(p, "/") {
		if name == "" || name == "." || name == ".." || strings.EqualFold(name, ".git") || strings.ContainsRune(name, 0) {
			return fmt.Errorf("%.200q is not a path that a tree may hold", p)
		}
	}
	return nil
}

func failed(op, at string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: plain.Clean(at), Err: err}
}
