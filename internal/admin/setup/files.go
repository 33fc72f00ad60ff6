package setup

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"pullgate/internal/config"
	"pullgate/internal/instance"
	"pullgate/internal/safefs"
)

// besideConfig names the files that init makes for an instance, and remove takes away.
func besideConfig(dirs config.Dirs, name instance.Name) (key, pin, token string) {
	base := filepath.Join(dirs.Config, string(name))
	return base + ".key", base + ".known_hosts", base + ".token"
}

func botTokenFile(dirs config.Dirs) string { return filepath.Join(dirs.Config, "bot-token") }

// create writes a file in one step, and the directories above it.
func create(path string, data []byte, perm fs.FileMode, owner safefs.Owner) error {
	if err := safefs.EnsureDir(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return safefs.WriteFile(path, data, perm, owner)
}

// rewrite gives one of root's files new content, and keeps its mode and owner.
func rewrite(path string, data []byte) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	return safefs.WriteFile(path, data, info.Mode().Perm(), safefs.OwnerOf(info))
}

func ifThere(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// addLine keeps what the file has, and makes one that is missing.
func addLine(path, line string) error {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return create(path, []byte(line+"\n"), 0o644, safefs.Self())
	} else if err != nil {
		return err
	}
	return rewrite(path, fmt.Appendf(nil, "%s\n%s\n", bytes.TrimSuffix(text, []byte("\n")), line))
}
