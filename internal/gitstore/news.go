package gitstore

import (
	"bytes"

	"github.com/go-git/go-git/v5/plumbing"

	"pullgate/internal/repo"
)

// treeNews is what a tree has that an earlier one lacks.
type treeNews struct {
	entries []repo.DirEntry
	before  map[string]repo.SHA // the earlier one's directories, by name
	size    int                 // of the whole tree object
}

// news decodes only the entries that differ. like only saves work, so it may be
// unreadable, or none.
func (g *guard) news(tree, like repo.SHA) (n treeNews, err error) {
	data, err := g.read(tree, plumbing.TreeObject)
	if err != nil {
		return n, err
	}
	n.size = len(data)
	if g.Has(like) {
		if old, err := g.read(like, plumbing.TreeObject); err == nil {
			data, n.before = without(data, old)
		}
	}
	n.entries, err = decodeTree(tree, data)
	return n, err
}

// without takes from a tree's bytes the entries that old has too, and returns
// the directories of old that it passed. In trees out of order it misses some.
func without(data, old []byte) (rest []byte, dirs map[string]repo.SHA) {
	dirs = map[string]repo.SHA{}
	for len(old) > 0 && len(data) > 0 {
		ours, ourKey := firstEntry(data)
		theirs, theirKey := firstEntry(old)
		order := bytes.Compare(ourKey, theirKey)
		if order <= 0 {
			data = data[len(ours):]
		}
		if order >= 0 {
			old = old[len(theirs):]
		}
		if order > 0 || bytes.Equal(ours, theirs) {
			continue
		}
		rest = append(rest, ours...)
		name, isDir := bytes.CutSuffix(theirKey, []byte("/"))
		if order == 0 && isDir && bytes.HasPrefix(theirs, dirMode) {
			dirs[string(name)] = repo.SHA(theirs[len(theirs)-len(repo.SHA{}):])
		}
	}
	return append(rest, data...), dirs
}

var dirMode = []byte("40000 ")

// firstEntry returns the bytes of a tree's first entry, and what git sorts it by.
// All of a tree that is cut short counts as one entry.
func firstEntry(tree []byte) (entry, key []byte) {
	nul := bytes.IndexByte(tree, 0)
	end := nul + 1 + len(repo.SHA{})
	if nul < 0 || end > len(tree) {
		return tree, nil
	}
	key = tree[bytes.IndexByte(tree[:nul], ' ')+1 : nul : nul]
	if bytes.HasPrefix(tree, dirMode) {
		key = append(key, '/')
	}
	return tree[:end], key
}

// topOf is the top directory of a commit, or none if that cannot be read.
func (g *guard) topOf(commit repo.SHA) repo.SHA {
	if !g.Has(commit) {
		return repo.SHA{}
	}
	c, err := g.commit(commit)
	if err != nil {
		return repo.SHA{}
	}
	return repo.SHA(c.TreeHash)
}
