package fake

import (
	"cmp"
	"crypto/sha1"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"pullgate/internal/repo"
)

// File is a file, a symlink (Data is its target) or a submodule.
type File struct {
	Mode repo.FileMode
	Data string
}

// The four kinds of file.
func Text(data string) File      { return File{repo.ModeFile, data} }
func Script(data string) File    { return File{repo.ModeExec, data} }
func Symlink(target string) File { return File{repo.ModeSymlink, target} }
func Submodule(name string) File { return File{repo.ModeSubmodule, name} }

// ID is the name that git gives the file's blob.
func (f File) ID() repo.SHA { return objectID("blob", f.Data) }

// Tree is files by their path.
type Tree map[string]File

// With is a copy of t with one file set, or removed if f is the zero File.
func (t Tree) With(path string, f File) Tree {
	changed := Tree{}
	maps.Copy(changed, t)
	if changed[path] = f; f == (File{}) {
		delete(changed, path)
	}
	return changed
}

// Commit is a commit to make. Root, if set, stands in place of Files.
type Commit struct {
	Parents               []repo.SHA
	Files                 Tree
	Root                  repo.SHA
	Author, Subject, Body string
}

// Repo is the server's repo, and the host's store of what was fetched from it.
// Every object has the name that git would give it.
type Repo struct {
	// Tip is the server's branch. Setting it is a force push.
	Tip repo.SHA
	// Tags are the server's, by name. Deleting one deletes the tag.
	Tags map[string]repo.SHA
	// Down, if set, is the error of every fetch.
	Down    error
	Fetches int
	Pins    repo.Pins
	// Filters makes the host get only the files that it asks for, and drop each
	// as early as it may. It knows the files of commits that were made from Files.
	Filters bool

	commits map[repo.SHA]Commit
	dirs    map[repo.SHA][]repo.DirEntry
	blobs   map[repo.SHA]string

	tagObjects map[repo.SHA]Tag
	keptTags   []repo.SHA

	fetched map[repo.SHA]bool // commits
	damaged map[repo.SHA]bool
	held    map[repo.SHA]bool // files, with Filters
	lastTip repo.SHA
	suspect bool // a read has met the damage
}

// NewRepo makes an empty repo.
func NewRepo() *Repo {
	return &Repo{commits: map[repo.SHA]Commit{}, dirs: map[repo.SHA][]repo.DirEntry{}, blobs: map[repo.SHA]string{},
		fetched: map[repo.SHA]bool{}, damaged: map[repo.SHA]bool{}, held: map[repo.SHA]bool{},
		Tags: map[string]repo.SHA{}, tagObjects: map[repo.SHA]Tag{}}
}

func objectID(kind, data string) repo.SHA {
	return sha1.Sum(fmt.Appendf(nil, "%s %d\x00%s", kind, len(data), data))
}

// AddBlob stores a blob.
func (r *Repo) AddBlob(data string) repo.SHA {
	id := objectID("blob", data)
	r.blobs[id] = data
	return id
}

// AddDir stores a tree object just as it is given, however malformed.
func (r *Repo) AddDir(entries ...repo.DirEntry) repo.SHA {
	var raw []byte
	for _, e := range entries {
		raw = append(fmt.Appendf(raw, "%o %s\x00", e.Mode, e.Name), e.ID[:]...)
	}
	id := objectID("tree", string(raw))
	r.dirs[id] = entries
	return id
}

// AddTree stores files and their directories.
func (r *Repo) AddTree(files Tree) repo.SHA {
	return r.addSorted(files, slices.Sorted(maps.Keys(files)), 0)
}

// addSorted stores the directory that the first skip bytes of each path name.
// Paths in byte order are in git's order.
func (r *Repo) addSorted(files Tree, paths []string, skip int) repo.SHA {
	var entries []repo.DirEntry
	for n := 1; len(paths) > 0; paths, n = paths[n:], 1 {
		name, _, isDir := strings.Cut(paths[0][skip:], "/")
		if f := files[paths[0]]; !isDir {
			entries = append(entries, repo.DirEntry{Name: name, Mode: uint32(cmp.Or(f.Mode, repo.ModeFile)), ID: r.AddBlob(f.Data)})
			continue
		}
		dir := paths[0][:skip+len(name)+1]
		for n < len(paths) && strings.HasPrefix(paths[n], dir) {
			n++
		}
		entries = append(entries, repo.DirEntry{Name: name, Mode: uint32(repo.ModeDir), ID: r.addSorted(files, paths[:n], len(dir))})
	}
	return r.AddDir(entries...)
}

// Add stores a commit on the server, and leaves the branch where it is.
func (r *Repo) Add(c Commit) repo.SHA {
	if c.Root.IsZero() {
		c.Root = r.AddTree(c.Files)
	}
	c.Author = cmp.Or(c.Author, "Test Author")
	c.Subject = cmp.Or(c.Subject, fmt.Sprint("Change ", len(r.commits)+1))
	raw := fmt.Sprintf("tree %s\n", c.Root)
	for _, parent := range c.Parents {
		raw += fmt.Sprintf("parent %s\n", parent)
	}
	raw += fmt.Sprintf("author %s <ops@example.com> %d +0000\ncommitter %[1]s <ops@example.com> %[2]d +0000\n\n%s\n",
		c.Author, 1_700_000_000+len(r.commits), c.Subject)
	if c.Body != "" {
		raw += "\n" + c.Body + "\n"
	}
	id := objectID("commit", raw)
	r.commits[id] = c
	return id
}

// PushCommit puts c on top of the branch; c.Parents are its further parents.
func (r *Repo) PushCommit(c Commit) repo.SHA {
	if !r.Tip.IsZero() {
		c.Parents = append([]repo.SHA{r.Tip}, c.Parents...)
	}
	r.Tip = r.Add(c)
	return r.Tip
}

// Push puts a commit with just these files on top of the branch.
func (r *Repo) Push(files Tree) repo.SHA { return r.PushCommit(Commit{Files: files}) }

// Files are those that a commit was made from.
func (r *Repo) Files(sha repo.SHA) Tree { return r.commits[sha].Files }

// History lists a commit and its ancestors on the server, nearest first.
func (r *Repo) History(tip repo.SHA) (all []repo.SHA) {
	if tip.IsZero() {
		return nil
	}
	all, seen := []repo.SHA{tip}, map[repo.SHA]bool{}
	for i := 0; i < len(all); i++ {
		for _, parent := range r.commits[all[i]].Parents {
			if !seen[parent] {
				all, seen[parent] = append(all, parent), true
			}
		}
	}
	return all
}

// Damage spoils the host's copy of an object. Once a read has met it, the next
// fetch starts afresh: it saves the pinned commits that are whole, and no other.
func (r *Repo) Damage(id repo.SHA) { r.damaged[id] = true }

func (r *Repo) fetch(keep repo.Pins) error {
	r.Fetches++
	switch {
	case r.Down != nil:
		return r.Down
	case r.Tip.IsZero():
		return errors.New("the server has no such branch")
	}
	wanted := r.History(r.Tip)
	if r.suspect {
		for _, pin := range append([]repo.SHA{keep.Applied}, keep.Others...) {
			wanted = append(wanted, slices.DeleteFunc(r.History(pin), func(c repo.SHA) bool { return r.damaged[c] || !r.fetched[c] })...)
		}
		r.fetched, r.damaged, r.suspect = map[repo.SHA]bool{}, map[repo.SHA]bool{}, false
	}
	for _, commit := range wanted {
		r.fetched[commit] = true
	}
	r.holdFiles(keep)
	return nil
}

func object[T any](r *Repo, objects map[repo.SHA]T, id repo.SHA) (T, error) {
	if o, ok := objects[id]; ok && !r.damaged[id] {
		return o, nil
	}
	r.suspect = true
	return *new(T), fmt.Errorf("object %s: %w", id, repo.ErrDamaged)
}

func (r *Repo) commit(sha repo.SHA) (Commit, error) {
	if !r.fetched[sha] {
		return object[Commit](r, nil, sha)
	}
	return object(r, r.commits, sha)
}

// reach is History on the host, where a commit can be missing.
func (r *Repo) reach(tip repo.SHA) ([]repo.SHA, error) {
	all := r.History(tip)
	for _, sha := range all {
		if _, err := r.commit(sha); err != nil {
			return nil, err
		}
	}
	return all, nil
}

type repoView struct {
	p    *Process
	disk *Repo
}

func (r repoView) Fetch(keep repo.Pins) (repo.SHA, error) {
	if err := r.p.Do("Repo.Fetch", true, func() error { return r.disk.fetch(keep) }); err != nil {
		return repo.SHA{}, err
	}
	return r.disk.Tip, nil
}

func (r repoView) Pin(pins repo.Pins) error {
	return r.p.write("Repo.Pin", func() { r.disk.Pins = pins })
}

func (r repoView) Pinned() (repo.SHA, error) { return value(r.p, "Repo.Pinned", &r.disk.Pins.Applied) }

func (r repoView) IsAncestor(commit, of repo.SHA) (bool, error) {
	return read(r.p, "Repo.IsAncestor", func() (bool, error) {
		if _, err := r.disk.commit(commit); err != nil {
			return false, err
		}
		all, err := r.disk.reach(of)
		return slices.Contains(all, commit), err
	})
}

func (r repoView) Range(base, tip repo.SHA, limit int) ([]repo.SHA, error) {
	return read(r.p, "Repo.Range", func() ([]repo.SHA, error) {
		old, baseErr := r.disk.reach(base)
		all, tipErr := r.disk.reach(tip)
		known := map[repo.SHA]bool{}
		for _, sha := range old {
			known[sha] = true
		}
		if all = slices.DeleteFunc(all, func(sha repo.SHA) bool { return known[sha] }); limit > 0 {
			all = all[:min(limit, len(all))]
		}
		return all, cmp.Or(baseErr, tipErr)
	})
}

func (r repoView) Commit(sha repo.SHA) (repo.Commit, error) {
	return read(r.p, "Repo.Commit", func() (repo.Commit, error) {
		c, err := r.disk.commit(sha)
		return repo.Commit{Tree: c.Root, Parents: c.Parents, Author: c.Author, Subject: c.Subject, Body: c.Body}, err
	})
}

func (r repoView) Dir(id repo.SHA) ([]repo.DirEntry, error) {
	return read(r.p, "Repo.Dir", func() ([]repo.DirEntry, error) {
		entries, err := object(r.disk, r.disk.dirs, id)
		return slices.Clone(entries), err
	})
}

func (r repoView) Size(id repo.SHA) (int64, error) {
	return read(r.p, "Repo.Size", func() (int64, error) {
		data, err := r.disk.blob(id)
		return int64(len(data)), err
	})
}

func (r repoView) Blob(id repo.SHA) (io.ReadCloser, error) {
	return read(r.p, "Repo.Blob", func() (io.ReadCloser, error) {
		data, err := r.disk.blob(id)
		return io.NopCloser(strings.NewReader(data)), err
	})
}
