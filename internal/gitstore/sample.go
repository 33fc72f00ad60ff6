package gitstore

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"path/filepath"
	"sort"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/objfile"
	"github.com/go-git/go-git/v5/plumbing/object"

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
	ref, w := filepath.Join(dir, remote.Heads, branch), &looseWriter{dir: filepath.Join(dir, "objects")}
	if err := cmp.Or(makeRepo(dir, branch), os.MkdirAll(filepath.Dir(ref), 0o700)); err != nil {
		return repo.SHA{}, err
	}
	who := object.Signature{Name: cmp.Or(c.Author, "Sample Author"), Email: "ops@example.com", When: c.Time.UTC()}
	commit := object.Commit{TreeHash: w.tree(c.Files), Author: who, Committer: who, Message: strings.TrimSuffix(c.Message, "\n") + "\n"}
	if !c.Parent.IsZero() {
		commit.ParentHashes = []plumbing.Hash{plumbing.Hash(c.Parent)}
	}
	id := w.encode(&commit)
	if w.err != nil {
		return repo.SHA{}, w.err
	}
	return repo.SHA(id), writeDurably(ref, id.String()+"\n")
}

// looseWriter writes loose objects, and keeps its first error.
type looseWriter struct {
	dir string
	err error
}

func (w *looseWriter) write(kind plumbing.ObjectType, data []byte) plumbing.Hash {
	var packed bytes.Buffer
	out := objfile.NewWriter(&packed)
	_ = out.WriteHeader(kind, int64(len(data))) // to memory
	_, _ = out.Write(data)
	out.Close()
	name := out.Hash().String()
	path := filepath.Join(w.dir, name[:2], name[2:])
	if _, err := os.Lstat(path); err != nil {
		w.err = cmp.Or(w.err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, packed.Bytes(), 0o400))
	}
	return out.Hash()
}

func (w *looseWriter) encode(from object.Object) plumbing.Hash {
	var o plumbing.MemoryObject
	w.err = cmp.Or(w.err, from.Encode(&o))
	content, _ := o.Reader() // from memory
	data, _ := io.ReadAll(content)
	return w.write(o.Type(), data)
}

func (w *looseWriter) tree(files map[string]SampleFile) plumbing.Hash {
	var tree object.Tree
	below := map[string]map[string]SampleFile{}
	for path, file := range files {
		if dir, rest, ok := strings.Cut(path, "/"); ok {
			if below[dir] == nil {
				below[dir] = map[string]SampleFile{}
			}
			below[dir][rest] = file
			continue
		}
		e := object.TreeEntry{Name: path, Mode: filemode.FileMode(cmp.Or(file.Mode, repo.ModeFile))}
		if file.Mode == repo.ModeSubmodule {
			e.Hash = plumbing.NewHash(string(file.Data))
		} else {
			e.Hash = w.write(plumbing.BlobObject, file.Data)
		}
		tree.Entries = append(tree.Entries, e)
	}
	for dir, files := range below {
		tree.Entries = append(tree.Entries, object.TreeEntry{Name: dir, Mode: filemode.Dir, Hash: w.tree(files)})
	}
	sort.Sort(object.TreeEntrySorter(tree.Entries))
	return w.encode(&tree)
}
