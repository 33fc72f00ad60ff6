//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"pullgate/internal/safefs"
)

// A model of a disk that promises no more than fsync(2) does. A file's content,
// mode and owner are safe once the file is synced, and a name once its directory
// is. Of the changes since then a power cut keeps any, and of a write perhaps
// only the start. A rename within a directory is kept whole or not at all.

type inode uint64

type attributes struct {
	mode     fs.FileMode
	uid, gid int
	written  time.Time
}

// node is a file, a link or a directory.
type node struct {
	attributes
	path    string
	data    string // or a link's target
	entries map[string]inode
}

// image is a directory tree as the page cache has it.
type image struct {
	root  inode
	nodes map[inode]node
}

// photograph starts over if another thread takes a file away meanwhile.
func photograph(dir string) (im image, err error) {
	for range 10 {
		im = image{nodes: map[inode]node{}}
		if im.root, err = im.add(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return im, err
}

func (im image) add(path string) (inode, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return 0, err
	}
	st := info.Sys().(*syscall.Stat_t)
	n := node{attributes: attributes{info.Mode(), int(st.Uid), int(st.Gid), info.ModTime()}, path: path}
	switch {
	case info.IsDir():
		var list []fs.DirEntry
		list, err = os.ReadDir(path)
		n.entries, n.written = map[string]inode{}, time.Time{}
		for i := 0; err == nil && i < len(list); i++ {
			n.entries[list[i].Name()], err = im.add(path + "/" + list[i].Name())
		}
	case info.Mode().IsRegular():
		var data []byte
		data, err = os.ReadFile(path)
		n.data = string(data)
	default:
		n.data, err = os.Readlink(path)
	}
	im.nodes[inode(st.Ino)] = n
	return inode(st.Ino), err
}

// frame is the disk just before a call that changes or syncs it.
type frame struct {
	image
	syncs inode // what the call syncs, if anything
}

func (f frame) synced() string { return f.nodes[f.syncs].path }

// cut is a power cut in the last of some frames. All of the first is on disk.
type cut struct {
	frames []frame
	luck   *rand.Rand      // if set, chooses what is kept
	keeps  int             // else so many changes of each node are
	deaf   func(node) bool // if set, the syncs that the disk ignores
	lost   []string        // what restore left out
}

// survivor is what the disk has of a node.
func (c *cut) survivor(id inode) node {
	safe := 0
	for i, f := range c.frames[:len(c.frames)-1] {
		if f.syncs == id && (c.deaf == nil || !c.deaf(f.nodes[id])) {
			safe = i
		}
	}
	before, exists := c.frames[safe].nodes[id]
	n := before
	n.entries = maps.Clone(n.entries)
	// A node keeps its changes in order up to some point, and may keep any later one.
	left, scattered := c.keeps, false
	if c.luck != nil {
		left, scattered = c.luck.IntN(2)*c.luck.IntN(5), c.luck.IntN(3) > 0
	}
	keep := func(now node, what string) bool {
		if left--; left >= 0 || scattered && c.luck.IntN(2) == 0 {
			return true
		}
		c.lost = append(c.lost, now.path+": "+what)
		return false
	}
	for _, f := range c.frames[safe+1:] {
		now, ok := f.nodes[id]
		if !ok {
			continue
		}
		if !exists && now.mode&fs.ModeSymlink != 0 { // no call syncs a link, so it comes with its name
			return now
		} else if !exists {
			n, exists = node{attributes: now.attributes, entries: map[string]inode{}}, true
			before = node{attributes: now.attributes}
		}
		if now.attributes != before.attributes && keep(now, "mode, owner or time") {
			n.attributes = now.attributes
		}
		if now.data != before.data && keep(now, "a write") {
			n.data = c.tear(before.data, now)
		}
		if names := changedNames(before.entries, now.entries); names != nil && keep(now, strings.Join(names, " and ")) {
			for _, name := range names {
				n.entries[name] = now.entries[name]
			}
		}
		before = now
	}
	maps.DeleteFunc(n.entries, func(_ string, id inode) bool { return id == 0 })
	return n
}

// tear may end a write early, and leave zeros in place of the rest.
func (c *cut) tear(before string, now node) string {
	from := 0
	if strings.HasPrefix(now.data, before) {
		from = len(before)
	}
	if c.luck == nil || c.luck.IntN(2) == 0 {
		return now.data
	}
	end := from + c.luck.IntN(len(now.data)-from+1)
	c.lost = append(c.lost, fmt.Sprintf("%s: all past byte %d", now.path, end))
	return now.data[:end] + strings.Repeat("\x00", c.luck.IntN(2)*(len(now.data)-end))
}

func changedNames(before, now map[string]inode) []string {
	both := map[string]inode{}
	maps.Copy(both, before)
	maps.Copy(both, now)
	maps.DeleteFunc(both, func(name string, _ inode) bool { return before[name] == now[name] })
	return slices.Sorted(maps.Keys(both))
}

// restore writes out what the cut left of a node.
func (c *cut) restore(id inode, path string) (err error) {
	n := c.survivor(id)
	if strings.HasPrefix(filepath.Base(path), safefs.TempPrefix) { // old enough to be swept
		n.written = time.Now().Add(-time.Hour)
	}
	switch {
	case n.mode.IsDir():
		err = os.MkdirAll(path, 0o700)
		for _, name := range slices.Sorted(maps.Keys(n.entries)) {
			err = errors.Join(err, c.restore(n.entries[name], path+"/"+name))
		}
	case n.mode.IsRegular():
		err = os.WriteFile(path, []byte(n.data), 0o600)
	default:
		return errors.Join(os.Symlink(n.data, path), os.Lchown(path, n.uid, n.gid))
	}
	return errors.Join(err, os.Chown(path, n.uid, n.gid), os.Chmod(path, n.mode), os.Chtimes(path, n.written, n.written))
}
