package gitstore

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha1"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"pullgate/internal/remote"
	"pullgate/internal/repo"
)

// Sample is a commit for WriteCommit.
type Sample struct {
	Parent  repo.SHA // zero for a first commit
	Author  string   // the name alone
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
	objects := sampleObjects{}
	tree, err := objects.tree(c.Files)
	if err != nil {
		return repo.SHA{}, err
	}
	body := fmt.Appendf(nil, "tree %s\n", tree)
	if !c.Parent.IsZero() {
		body = fmt.Appendf(body, "parent %s\n", c.Parent)
	}
	who := fmt.Sprintf("%s <ops@example.com> %d +0000", cmp.Or(c.Author, "Sample Author"), max(c.Time.Unix(), 0))
	id := objects.add(kindCommit, fmt.Appendf(body, "author %s\ncommitter %[1]s\n\n%s\n", who, strings.TrimSuffix(c.Message, "\n")))

	ref := filepath.Join(dir, refsHeads, branch)
	if err := makeRepo(dir, branch); err != nil {
		return repo.SHA{}, err
	}
	if err := os.MkdirAll(filepath.Dir(ref), 0o700); err != nil {
		return repo.SHA{}, err
	}
	if err := objects.publish(filepath.Join(dir, "objects", "pack")); err != nil {
		return repo.SHA{}, err
	}
	return id, writeDurably(ref, id.String()+"\n")
}

type sampleObjects map[repo.SHA]body

func (s sampleObjects) add(k kind, data []byte) repo.SHA {
	h := sha1.New()
	startHash(h, k, int64(len(data)))
	h.Write(data)
	id := repo.SHA(h.Sum(nil))
	s[id] = body{kind: k, size: int64(len(data)), data: data}
	return id
}

func (s sampleObjects) tree(files map[string]SampleFile) (id repo.SHA, err error) {
	// With a slash after a directory's name, the names sort in git's order.
	below := map[string]map[string]SampleFile{}
	for path, file := range files {
		name := strings.SplitAfterN(path, "/", 2)[0]
		if below[name] == nil {
			below[name] = map[string]SampleFile{}
		}
		below[name][path[len(name):]] = file
	}
	var data []byte
	for _, key := range slices.Sorted(maps.Keys(below)) {
		name, isDir := strings.CutSuffix(key, "/")
		file := files[name]
		switch {
		case isDir:
			file.Mode = repo.ModeDir
			id, err = s.tree(below[key])
		case file.Mode == repo.ModeSubmodule:
			id, err = repo.ParseSHA(string(file.Data))
		default:
			id = s.add(kindBlob, file.Data)
		}
		if err != nil {
			return id, err
		}
		data = fmt.Appendf(data, "%o %s\x00%s", cmp.Or(file.Mode, repo.ModeFile), name, id[:])
	}
	return s.add(kindTree, data), nil
}

func (s sampleObjects) publish(dir string) error {
	var data bytes.Buffer
	w := newPackWriter(&data, len(s))
	for _, b := range s {
		if err := w.whole(b.kind, b.size, b.reader()); err != nil {
			return err
		}
	}
	if err := w.finish(); err != nil {
		return err
	}
	x := &indexer{ctx: context.Background(), dir: dir}
	_, err := x.admit(&data, func(*pack) error { return nil })
	return err
}
