package gitstore

import (
	"bytes"
	"errors"
	"iter"
	"strings"

	"pullgate/internal/repo"
)

// Commits and trees are parsed here, and only as far as git needs to walk them.
// go-git's decoders change odd modes, refuse some names that git allows, and
// end a walk in silence at a missing tree.

// commit is the start of a commit object.
type commit struct {
	tree    repo.SHA
	parents []repo.SHA
	rest    []byte // the other headers and the message
}

func parseCommit(id repo.SHA, data []byte) (c commit, err error) {
	var ok bool
	if c.tree, data, ok = cutID(data, "tree "); !ok {
		return c, flawf("commit %s names no tree", id)
	}
	for bytes.HasPrefix(data, []byte("parent ")) {
		var parent repo.SHA
		if parent, data, ok = cutID(data, "parent "); !ok {
			return c, flawf("commit %s has a malformed parent", id)
		}
		c.parents = append(c.parents, parent)
	}
	c.rest = data
	return c, nil
}

func cutID(data []byte, key string) (id repo.SHA, rest []byte, ok bool) {
	line, rest, _ := bytes.Cut(data, []byte("\n"))
	digits, ok := bytes.CutPrefix(line, []byte(key))
	ok = ok && id.UnmarshalText(digits) == nil
	return id, rest, ok
}

// header returns the first header of a name.
func (c commit) header(name string) (value []byte, ok bool) {
	for line := range bytes.Lines(c.rest) {
		if line[0] == '\n' {
			break
		}
		if value, ok := bytes.CutPrefix(line, []byte(name+" ")); ok {
			return value, true
		}
	}
	return nil, false
}

// maxShown bounds a name or a subject, many of which are held at once.
const maxShown = 4096

// author is the name alone.
func (c commit) author() string {
	ident, _ := c.header("author")
	name, _, _ := bytes.Cut(ident[:min(len(ident), maxShown)], []byte("<"))
	return string(bytes.TrimSpace(name))
}

// subject is the message's first paragraph as one line, as git shows it.
func (c commit) subject() string {
	message, bare := bytes.CutPrefix(c.rest, []byte("\n"))
	if !bare {
		_, message, _ = bytes.Cut(c.rest, []byte("\n\n"))
	}
	var lines []string
	room := maxShown
	for line := range bytes.Lines(message) {
		if line = bytes.TrimRight(line, " \t\r\n"); len(line) > 0 && room > 0 {
			lines = append(lines, string(line[:min(len(line), room)]))
			room -= len(line) + 1
		} else if lines != nil {
			break
		}
	}
	return strings.Join(lines, " ")
}

func (o *objects) commit(id repo.SHA) (commit, error) {
	data, err := o.read(id, kindCommit)
	if err != nil {
		return commit{}, err
	}
	return parseCommit(id, data)
}

// treeEntry is one entry of a tree. Its name points into the tree's bytes.
type treeEntry struct {
	name []byte
	mode uint32
	id   repo.SHA
}

// kind is what the entry must name. A submodule, or a mode that the gate will
// refuse, names nothing in the repo.
func (e treeEntry) kind() (_ kind, inRepo bool) {
	switch repo.FileMode(e.mode &^ 0o7777) {
	case repo.ModeDir:
		return kindTree, true
	case repo.ModeFile &^ 0o7777, repo.ModeSymlink:
		return kindBlob, true
	}
	return 0, false
}

// treeEntries yields a tree's entries as stored, and a flaw where it cannot go on.
func treeEntries(id repo.SHA, data []byte) iter.Seq2[treeEntry, error] {
	return func(yield func(treeEntry, error) bool) {
		for len(data) > 0 {
			e, size, err := cutTreeEntry(data)
			if err != nil {
				yield(e, flawf("tree %s %v", id, err))
				return
			}
			if data = data[size:]; !yield(e, nil) {
				return
			}
		}
	}
}

func cutTreeEntry(data []byte) (e treeEntry, size int, err error) {
	digits := 0
	for ; digits < len(data) && data[digits]&^7 == '0' && e.mode < 1<<24; digits++ {
		e.mode = e.mode<<3 | uint32(data[digits]&7)
	}
	end := bytes.IndexByte(data, 0)
	if size = end + 1 + idSize; end < 0 || size > len(data) {
		return e, 0, errors.New("is cut short")
	}
	if digits == 0 || data[digits] != ' ' {
		return e, 0, errors.New("has a malformed mode")
	}
	e.name, e.id = data[digits+1:end], repo.SHA(data[end+1:])
	return e, size, nil
}
