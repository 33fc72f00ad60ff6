package gitstore

import (
	"bytes"
	"os"
	"path/filepath"
)

// A store is partial once it has left a file out. It then looks to git like a
// partial clone, whose packs are promisors: their trees may name missing files.

// promisorConfig names no URL, so git cannot fetch what is missing.
const promisorConfig = "[remote \"pullgate\"]\n\tpromisor = true\n"

func (s *Store) isPartial() bool {
	files, _ := os.ReadDir(s.packDir())
	for _, f := range files {
		if filepath.Ext(f.Name()) == ".promisor" {
			return true
		}
	}
	return false
}

// allowPromisors comes before each pack that is one.
func (s *Store) allowPromisors() error {
	path := filepath.Join(s.dir, "config")
	config, err := os.ReadFile(path)
	if err != nil || bytes.Contains(config, []byte(promisorConfig)) {
		return err
	}
	return writeDurably(path, string(config)+promisorConfig)
}
