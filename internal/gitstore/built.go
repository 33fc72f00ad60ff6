package gitstore

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/objfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"

	"pullgate/internal/repo"
)

// Built is a commit with its directories and files, in memory. It has just
// enough of a storer for go-git's pack encoder.
type Built struct {
	storer.EncodedObjectStorer
	ID repo.SHA

	objects map[plumbing.Hash]plumbing.EncodedObject
	err     error // the first; Pack and Loose return it
}

// Build makes the objects of a commit. The same sample gives the same ID.
func Build(c Sample) *Built {
	b := &Built{objects: map[plumbing.Hash]plumbing.EncodedObject{}}
	who := object.Signature{Name: cmp.Or(c.Author, "Sample Author"), Email: cmp.Or(c.Email, "ops@example.com"), When: c.Time.UTC()}
	commit := object.Commit{TreeHash: b.tree(c.Files), Author: who, Committer: who, Message: strings.TrimSuffix(c.Message, "\n") + "\n"}
	if !c.Parent.IsZero() {
		commit.ParentHashes = []plumbing.Hash{plumbing.Hash(c.Parent)}
	}
	b.ID = repo.SHA(b.encode(&commit))
	return b
}

func (b *Built) add(o plumbing.EncodedObject) plumbing.Hash {
	b.objects[o.Hash()] = o
	return o.Hash()
}

func (b *Built) encode(from object.Object) plumbing.Hash {
	o := new(plumbing.MemoryObject)
	b.err = cmp.Or(b.err, from.Encode(o))
	return b.add(o)
}

func (b *Built) tree(files map[string]SampleFile) plumbing.Hash {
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
			e.Hash = b.add(InMemory(plumbing.BlobObject, file.Data))
		}
		tree.Entries = append(tree.Entries, e)
	}
	for dir, files := range below {
		tree.Entries = append(tree.Entries, object.TreeEntry{Name: dir, Mode: filemode.Dir, Hash: b.tree(files)})
	}
	sort.Sort(object.TreeEntrySorter(tree.Entries))
	return b.encode(&tree)
}

// InMemory is content for go-git to decode or to pack.
func InMemory(kind plumbing.ObjectType, data []byte) *plumbing.MemoryObject {
	o := new(plumbing.MemoryObject)
	o.SetType(kind)
	_, _ = o.Write(data) // to memory
	return o
}

func (b *Built) EncodedObject(_ plumbing.ObjectType, id plumbing.Hash) (plumbing.EncodedObject, error) {
	return b.objects[id], nil
}

// Pack has all the objects, for a push.
func (b *Built) Pack() ([]byte, error) {
	const useRefDeltas, deltaWindow = false, 0
	var pack bytes.Buffer
	_, err := packfile.NewEncoder(&pack, b, useRefDeltas).Encode(slices.Collect(maps.Keys(b.objects)), deltaWindow)
	return pack.Bytes(), cmp.Or(b.err, err)
}

// Loose gives write the file of each object, named from the git directory.
func (b *Built) Loose(write func(name string, data []byte) error) error {
	if b.err != nil {
		return b.err
	}
	for id, o := range b.objects {
		var file bytes.Buffer
		out := objfile.NewWriter(&file)
		content, _ := o.Reader() // from memory to memory, nothing fails
		_ = out.WriteHeader(o.Type(), o.Size())
		_, _ = io.Copy(out, content)
		_ = out.Close()
		if err := write("objects/"+id.String()[:2]+"/"+id.String()[2:], file.Bytes()); err != nil {
			return err
		}
	}
	return nil
}
