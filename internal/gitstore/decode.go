package gitstore

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"pullgate/internal/repo"
)

// Of a commit's texts, many of which are held at once, only the start is kept.
const (
	maxShown = 4096 // of an author or a subject
	maxBody  = 1024
)

// named is content for go-git to decode, under a name that was checked.
type named struct {
	plumbing.MemoryObject
	id repo.SHA
}

func (n *named) Hash() plumbing.Hash { return plumbing.Hash(n.id) }

func forGoGit(id repo.SHA, kind plumbing.ObjectType, data []byte) *named {
	n := &named{id: id}
	n.SetType(kind)
	_, _ = n.Write(data) // to memory
	return n
}

// shortCommit leaves out the headers that nothing reads, and most of a long
// message. go-git's time grows with the square of a header's lines.
func shortCommit(id repo.SHA, data []byte) *named {
	head, message, _ := bytes.Cut(data, []byte("\n\n"))
	end := 0
	for line := range bytes.Lines(head) {
		key, _, _ := bytes.Cut(line, []byte(" "))
		if k := string(key); k != "tree" && k != "parent" && k != "author" && k != "committer" {
			break
		}
		end += len(line)
	}
	n, message := forGoGit(id, plumbing.CommitObject, bytes.TrimSuffix(head[:end], []byte("\n"))), bytes.TrimLeft(message, "\r\n")
	_, _ = n.Write(append([]byte("\n\n"), message[:min(len(message), maxShown+maxBody)]...))
	return n
}

func decodeCommit(id repo.SHA, data []byte) (*object.Commit, error) {
	c, err := object.DecodeCommit(nil, shortCommit(id, data))
	if err != nil {
		return nil, unfitf("commit %s names no tree, or a malformed parent: %v", id, err)
	}
	return c, nil
}

func (g *guard) commit(id repo.SHA) (*object.Commit, error) {
	data, err := g.read(id, plumbing.CommitObject)
	if err != nil {
		return nil, err
	}
	return decodeCommit(id, data)
}

// describe takes the message's first paragraph as the subject, as git does.
func describe(c *object.Commit) repo.Commit {
	var lines []string
	body := c.Message
	for body != "" {
		var line string
		line, body, _ = strings.Cut(body, "\n")
		line = strings.TrimRight(line, " \t\r")
		if line != "" {
			lines = append(lines, line)
		} else if lines != nil {
			break
		}
	}
	start := func(text string, n int) string { return strings.Clone(text[:min(len(text), n)]) }
	d := repo.Commit{Tree: repo.SHA(c.TreeHash), Author: start(c.Author.Name, maxShown),
		Subject: start(strings.Join(lines, " "), maxShown), Body: start(body, maxBody)}
	for _, parent := range c.ParentHashes {
		d.Parents = append(d.Parents, repo.SHA(parent))
	}
	return d
}

// tree lists a tree object as it is stored.
func (g *guard) tree(id repo.SHA) ([]repo.DirEntry, error) {
	data, err := g.read(id, plumbing.TreeObject)
	if err != nil {
		return nil, err
	}
	return decodeTree(id, data)
}

func decodeTree(id repo.SHA, data []byte) ([]repo.DirEntry, error) {
	tree, err := object.DecodeTree(nil, forGoGit(id, plumbing.TreeObject, data))
	if err != nil {
		return nil, unfitf("tree %s is cut short or malformed: %v", id, err)
	}
	entries := make([]repo.DirEntry, len(tree.Entries))
	for i, e := range tree.Entries {
		// go-git makes a submodule of a device, and an executable of mode 100654.
		digits, rest, _ := bytes.Cut(data, []byte(" "))
		mode, _ := strconv.ParseUint(string(digits), 8, 32) // as go-git just has
		entries[i], data = repo.DirEntry{Name: e.Name, Mode: uint32(mode), ID: repo.SHA(e.Hash)}, rest[len(e.Name)+1+len(e.Hash):]
	}
	return entries, nil
}

// typeOf is what an entry must name. A submodule, or a mode that the gate will
// refuse, names nothing in the repo.
func typeOf(e repo.DirEntry) plumbing.ObjectType {
	switch repo.FileMode(e.Mode &^ 0o7777) {
	case repo.ModeDir:
		return plumbing.TreeObject
	case repo.ModeFile &^ 0o7777, repo.ModeSymlink:
		return plumbing.BlobObject
	}
	return plumbing.InvalidObject
}
