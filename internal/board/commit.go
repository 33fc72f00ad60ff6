package board

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/objfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"

	"pullgate/internal/fleet"
	"pullgate/internal/remote"
	"pullgate/internal/repo"
	"pullgate/internal/safefs"
)

// commit is a parentless commit and all that it reaches, in memory, where no
// write can fail. It has just enough of a storer for go-git's pack encoder.
type commit struct {
	storer.EncodedObjectStorer
	objects map[plumbing.Hash]plumbing.EncodedObject
	head    plumbing.Hash
}

// newCommit has a fixed author and time, so that the files alone give its ID.
func newCommit(files fleet.Files) commit {
	c := commit{objects: map[plumbing.Hash]plumbing.EncodedObject{}}
	var tree object.Tree
	for _, name := range slices.Sorted(maps.Keys(files)) {
		blob := inMemory(plumbing.BlobObject, files[name])
		c.objects[blob.Hash()] = blob
		tree.Entries = append(tree.Entries, object.TreeEntry{Name: name, Mode: filemode.Regular, Hash: blob.Hash()})
	}
	who := object.Signature{Name: "pullgate", Email: "pullgate@localhost", When: time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)}
	c.head = c.add(&object.Commit{TreeHash: c.add(&tree), Author: who, Committer: who, Message: "Written by pullgate\n"})
	return c
}

func inMemory(kind plumbing.ObjectType, data []byte) *plumbing.MemoryObject {
	o := new(plumbing.MemoryObject)
	o.SetType(kind)
	_, _ = o.Write(data)
	return o
}

func (c commit) add(from object.Object) plumbing.Hash {
	o := new(plumbing.MemoryObject)
	_ = from.Encode(o)
	c.objects[o.Hash()] = o
	return o.Hash()
}

func (c commit) id() repo.SHA { return repo.SHA(c.head) }

func (c commit) EncodedObject(_ plumbing.ObjectType, id plumbing.Hash) (plumbing.EncodedObject, error) {
	return c.objects[id], nil
}

func (c commit) pack() ([]byte, error) {
	const useRefDeltas, deltaWindow = false, 0
	var pack bytes.Buffer
	_, err := packfile.NewEncoder(&pack, c, useRefDeltas).Encode(slices.Collect(maps.Keys(c.objects)), deltaWindow)
	return pack.Bytes(), err
}

// localDir is the git directory of a board on this host. List has checked it.
func (b Board) localDir() (dir string, local bool) {
	u, _ := b.Remote.Parse()
	if work := filepath.Join(u.Path, ".git"); u.Scheme == remote.Local && safefs.Exists(work) {
		return work, true
	}
	return u.Path, u.Scheme == remote.Local
}

// writeTo puts the objects into a local repo before the ref that names them.
func (c commit) writeTo(dir string, ref fleet.Ref) error {
	write := func(name string, data []byte) error {
		path := filepath.Join(dir, name)
		return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), safefs.WriteFile(path, data, 0o644, safefs.Self()))
	}
	for id, o := range c.objects {
		var loose bytes.Buffer
		out := objfile.NewWriter(&loose)
		content, _ := o.Reader()
		_ = out.WriteHeader(o.Type(), o.Size())
		_, _ = io.Copy(out, content)
		if err := errors.Join(out.Close(), write("objects/"+id.String()[:2]+"/"+id.String()[2:], loose.Bytes())); err != nil {
			return err
		}
	}
	return write(string(ref), []byte(c.head.String()+"\n"))
}
