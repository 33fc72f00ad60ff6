package gitstore

import (
	"cmp"
	"os"
	"path/filepath"
	"time"

	"pullgate/internal/gitstore/remote"
	"pullgate/internal/repo"
)

// Sample is a commit for Build or WriteCommit.
type Sample struct {
	Parent  repo.SHA // zero for a first commit
	Author  string   // the name alone
	Email   string
	Message string
	Time    time.Time
	Files   map[string]SampleFile // the whole tree, by path
}

// SampleFile is a file, or a symlink whose Data is its target, or a submodule
// whose Data is its commit in hex.
type SampleFile struct {
	Data []byte
	Mode repo.FileMode // repo.ModeFile if zero
}

// WriteCommit puts a commit into the bare repo at dir, which it makes if need
// be, and points the branch at it. It is for the demo, which has no git.
func WriteCommit(dir, branch string, c Sample) (repo.SHA, error) {
	if err := remote.CheckBranch(branch); err != nil {
		return repo.SHA{}, err
	}
	ref, commit := filepath.Join(dir, remote.Heads, branch), Build(c)
	if err := cmp.Or(makeRepo(dir, branch), os.MkdirAll(filepath.Dir(ref), 0o700)); err != nil {
		return repo.SHA{}, err
	}
	err := commit.Loose(func(name string, data []byte) error {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err == nil {
			return nil
		}
		return cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o400))
	})
	if err != nil {
		return repo.SHA{}, err
	}
	return commit.ID, writeDurably(ref, commit.ID.String()+"\n")
}
