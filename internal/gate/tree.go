package gate

import (
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/internal/verdict"
)

// The fixed limits of a tree.
const (
	maxPath  = 4095 // of a link's target too
	maxName  = 255
	maxDepth = 256
	// For each entry that max_files allows: bytes of paths, and entries that
	// may be passed over as out of scope. A few small objects that name each
	// other can otherwise make a tree of any size.
	pathBytesPerFile = 400
	visitsPerFile    = 50
)

type treeLimits struct {
	files          int
	bytes          int64
	refuseSymlinks bool
}

func noLimits() treeLimits { return treeLimits{files: math.MaxInt32, bytes: math.MaxInt64} }

func (r *Rules) treeLimits() treeLimits {
	return treeLimits{r.MaxFiles, r.MaxTreeBytes, r.RefuseSymlinks}
}

// walker reads trees. A directory that the first tree has too is not read again.
type walker struct {
	store repo.Reader
	first *repo.Tree
	scope pattern.List        // of first
	dirs  map[string]repo.SHA // of first

	// Of the walk in progress.
	tree          *repo.Tree
	in            pattern.List
	limits        treeLimits
	files         int
	bytes         int64
	names, visits int64
}

func newWalker(store repo.Reader) *walker { return &walker{store: store, dirs: map[string]repo.SHA{}} }

// read lists a release's files, or gives the verdict on its tree.
func (w *walker) read(r Release, limits treeLimits) (*repo.Tree, error) {
	commit, err := w.store.Commit(r.SHA)
	if err != nil {
		return nil, err
	}
	budget := int64(max(limits.files, 100_000))
	w.tree, w.in, w.limits = &repo.Tree{SHA: r.SHA}, r.Scope, limits
	w.files, w.bytes, w.names, w.visits = 0, 0, budget*pathBytesPerFile, budget*visitsPerFile
	if w.first != nil {
		w.tree.Entries = make([]repo.Entry, 0, len(w.first.Entries))
	}
	if err := w.dir("", commit.Tree, 0); err != nil {
		return nil, err
	}
	if w.first == nil {
		w.first, w.scope = w.tree, r.Scope
	}
	return w.tree, nil
}

func badTree(at, cause string) error {
	return &finding{why: verdict.BadTree, what: "refused a commit with a bad path",
		detail: format("%s %s.", Mono(at), Escape(cause)), way: "Push a commit without it."}
}

func tooBig(what spool.HTML, key string) error {
	return &finding{why: verdict.BadTree, what: "refused a commit that is too large", detail: format("Its tree has %s.", what),
		way: format("Push a smaller one, narrow <code>repo.paths</code>, or raise <code>limits.%s</code>.", key)}
}

func (w *walker) dir(at string, id repo.SHA, depth int) error {
	if w.first == nil {
		w.dirs[at] = id
	} else if w.dirs[at] == id && slices.Equal(w.scope, w.in) {
		w.tree.Entries = append(w.tree.Entries, w.first.Under(at)...)
		return nil
	}
	entries, err := w.store.Dir(id)
	if err != nil {
		return err
	}
	if w.visits -= weight(entries); w.visits < 0 {
		return tooBig("too many entries outside the scope", "max_files")
	}
	if name, ok := inOrder(entries); !ok {
		return badTree(join(at, name), "is repeated or out of order")
	}
	for _, e := range entries {
		p, mode := join(at, e.Name), canonical(e.Mode)
		if len(w.in) > 0 && (mode == repo.ModeDir && !w.in.Below(p) || mode != repo.ModeDir && !w.in.Match(p)) {
			continue
		}
		if err := w.count(p, e.Name, depth); err != nil {
			return err
		}
		if mode == repo.ModeDir {
			err = w.dir(p, e.ID, depth+1)
		} else {
			err = w.leaf(repo.Entry{Path: p, Mode: mode, ID: e.ID})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// weight is the work of reading a directory, in entries of an ordinary size.
func weight(entries []repo.DirEntry) (n int64) {
	for _, e := range entries {
		n += int64(1 + len(e.Name)/64)
	}
	return n
}

func (w *walker) count(p, name string, depth int) error {
	w.files++
	w.names -= int64(len(p))
	switch {
	case name == "" || name == "." || name == ".." || strings.EqualFold(name, ".git") || strings.ContainsAny(name, "/\x00"):
		return badTree(p, "has a name that no file may have")
	case len(name) > maxName || len(p) > maxPath || depth >= maxDepth:
		return badTree(p, fmt.Sprintf("is past a limit: %d bytes for a name, %d for a path, %d levels", maxName, maxPath, maxDepth))
	case w.files > w.limits.files:
		return tooBig(format("more than %d files and directories", w.limits.files), "max_files")
	case w.names < 0:
		return tooBig("too many long paths", "max_files")
	}
	return nil
}

func (w *walker) leaf(e repo.Entry) (err error) {
	switch e.Mode {
	case repo.ModeSubmodule:
		w.tree.Entries = append(w.tree.Entries, e)
		return nil
	case repo.ModeFile, repo.ModeExec, repo.ModeSymlink:
	default:
		return badTree(e.Path, "is neither a file, a directory, a symlink nor a submodule")
	}
	if e.Size, err = w.size(e); err != nil {
		return err
	}
	if e.Size > w.limits.bytes-w.bytes {
		return tooBig(format("more than %d bytes", w.limits.bytes), "max_tree_bytes")
	}
	w.bytes += e.Size
	if e.Mode == repo.ModeSymlink {
		if e.Target, err = w.target(e); err != nil {
			return err
		}
	}
	w.tree.Entries = append(w.tree.Entries, e)
	return nil
}

func (w *walker) size(e repo.Entry) (int64, error) {
	if known := w.first.Find(e.Path); known != nil && known.ID == e.ID && known.Mode == e.Mode {
		return known.Size, nil
	}
	return w.store.Size(e.ID)
}

func (w *walker) target(e repo.Entry) (string, error) {
	if e.Size == 0 || e.Size > maxPath {
		return "", badTree(e.Path, "is a symlink whose target is empty or too long")
	}
	data, err := repo.ReadBlob(w.store, &e)
	if err != nil {
		return "", err
	}
	w.names -= e.Size
	switch e.Target = string(data); {
	case strings.Contains(e.Target, "\x00"):
		return "", badTree(e.Path, "is a symlink with a NUL in its target")
	case w.limits.refuseSymlinks && escapes(&e):
		return "", badTree(e.Path, "is a symlink that may point out of the tree, and refuse_symlinks is set")
	}
	return e.Target, nil
}

// canonical reads a mode as git does: of a file's, only the owner's x counts.
func canonical(mode uint32) repo.FileMode {
	const regular = 0o100000
	switch kind := mode &^ 0o7777; {
	case kind != regular:
		return repo.FileMode(kind)
	case mode&0o100 != 0:
		return repo.ModeExec
	}
	return repo.ModeFile
}

// inOrder checks git's order, in which a directory sorts as if it ended in a
// slash. It makes the flat list sorted by path, with no path below a file.
func inOrder(entries []repo.DirEntry) (name string, ok bool) {
	keys := make([]string, len(entries))
	for i, e := range entries {
		if keys[i] = e.Name; canonical(e.Mode) == repo.ModeDir {
			keys[i] += "/"
			if _, twice := slices.BinarySearch(keys[:i], e.Name); twice {
				return e.Name, false
			}
		}
		if i > 0 && keys[i-1] >= keys[i] {
			return e.Name, false
		}
	}
	return "", true
}

func join(dir, name string) string {
	if dir == "" {
		return name
	}
	return dir + "/" + name
}

// escapes reports a symlink that may leave the tree. The test is blunt on
// purpose: with links in a chain, a target that cleans to a path inside the
// tree can still lead out of it.
func escapes(e *repo.Entry) bool {
	return e.Mode == repo.ModeSymlink && (path.IsAbs(e.Target) || slices.Contains(strings.Split(e.Target, "/"), ".."))
}
