package export

import (
	"path/filepath"
	"strings"

	"pullgate/internal/command"
	"pullgate/internal/safefs"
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

func (t Trees) writeList(file string, paths []string) error {
	list := strings.Join(paths, "\x00")
	if len(paths) > 0 {
		list += "\x00"
	}
	return safefs.WriteFile(file, []byte(list), 0o440, safefs.Owner{UID: -1, GID: t.Group})
}
