package export

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"pullgate/internal/command"
)

// List writes the list of changed files anew, and beside it that of their paths
// on the host.
func (t Trees) List(ws command.Workspace, changed, synced []string) (command.Workspace, error) {
	ws.SyncedFiles = filepath.Join(filepath.Dir(ws.ChangedFiles), "synced-files")
	if err := t.writeList(ws.ChangedFiles, changed); err != nil {
		return ws, err
	}
	return ws, t.writeList(ws.SyncedFiles, synced)
}

// writeList does not sync: no list is used after a crash.
func (t Trees) writeList(file string, paths []string) error {
	list := strings.Join(paths, "\x00")
	if len(paths) > 0 {
		list += "\x00"
	}
	_ = os.Remove(file) // if it is there, it is read-only
	if err := os.WriteFile(file, []byte(list), 0o400); err != nil {
		return err
	}
	return errors.Join(os.Chown(file, -1, t.Group), os.Chmod(file, 0o440))
}
