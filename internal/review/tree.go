package review

import (
	"math"
	"slices"
	"strings"

	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
)

// The fixed limits of a tree.
const (
	MaxPath  = 4095 // of a link's target too
	MaxName  = 255
	MaxDepth = 256
	// For each entry that max_files allows: bytes of paths, and entries that
	// may be passed over as out of scope. A few small objects that name each
	// other can otherwise make a tree of any size.
	pathBytesPerFile = 400
	visitsPerFile    = 50
)

// Limits are the host's own bounds on a tree.
type Limits struct {
	Files            int
	Bytes            int64
	RefuseIncomplete bool
	skipSizes        bool
	RefuseSymlinks   bool
	// As in Subject.
	Copied     []string
	OnlyCopied bool
}

func NoLimits() Limits { return Limits{Files: math.MaxInt32, Bytes: math.MaxInt64} }

// Unsized is NoLimits that leaves the size of files at 0, and so looks at no blob.
func Unsized() Limits {
	limits := NoLimits()
	limits.skipSizes = true
	return limits
}

// Walker reads trees. A directory that the first tree has too is not read again.
type Walker struct {
	store repo.Reader
	first *repo.Tree
	scope pattern.List        // of first
	dirs  map[string]repo.SHA // of first

	// Of the walk in progress.
	tree          *repo.Tree
	in            *pattern.Matcher
	sameScope     bool
	limits        Limits
	files         int
	bytes         int64
	names, visits int64
}

func NewWalker(store repo.Reader) *Walker { return &Walker{store: store, dirs: map[string]repo.SHA{}} }

// Read lists a commit's files in scope, or gives the verdict on its tree.
func (w *Walker) Read(sha repo.SHA, scope pattern.List, limits Limits) (*repo.Tree, error) {
	commit, err := w.store.Commit(sha)
	if err != nil {
		return nil, err
	}
	budget := int64(max(limits.Files, 100_000))
	w.tree, w.in, w.sameScope, w.limits = &repo.Tree{SHA: sha}, scope.Matcher(), scope.Equal(w.scope), limits
	w.files, w.bytes, w.names, w.visits = 0, 0, budget*pathBytesPerFile, budget*visitsPerFile
	if w.first != nil {
		w.tree.Entries = make([]repo.Entry, 0, len(w.first.Entries))
	}
	if err := w.dir("", commit.Tree, 0); err != nil {
		return nil, err
	}
	if err := limits.Guard(w.store, w.tree); err != nil {
		return nil, err
	}
	if w.first == nil {
		w.first, w.scope = w.tree, scope
	}
	return w.tree, nil
}

func badPath(at string, flaw verdict.Flaw) error {
	return &verdict.Verdict{Kind: verdict.BadTree, Flaw: flaw, Path: at}
}

func tooBig(flaw verdict.Flaw, limit int64) error {
	return &verdict.Verdict{Kind: verdict.BadTree, Flaw: flaw, Limit: limit}
}

func (w *Walker) dir(at string, id repo.SHA, depth int) error {
	if w.first == nil {
		w.dirs[at] = id
	} else if w.dirs[at] == id && w.sameScope {
		w.tree.Entries = append(w.tree.Entries, w.first.Under(at)...)
		return nil
	}
	entries, err := w.store.Dir(id)
	if err != nil {
		return err
	}
	w.visits -= weight(entries)
	if w.visits < 0 {
		return tooBig(verdict.ManyOutOfScope, 0)
	}
	if name, ok := inOrder(entries); !ok {
		return badPath(join(at, name), verdict.Repeated)
	}
	all := w.in.All(at)
	for _, e := range entries {
		p, mode := join(at, e.Name), canonical(e.Mode)
		if !all && !selects(w.in, p, mode) {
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

func (w *Walker) count(p, name string, depth int) error {
	w.files++
	w.names -= int64(len(p))
	switch {
	case name == "" || name == "." || name == ".." || strings.EqualFold(name, ".git") || strings.ContainsAny(name, "/\x00"):
		return badPath(p, verdict.BadName)
	case len(name) > MaxName || len(p) > MaxPath || depth >= MaxDepth:
		return badPath(p, verdict.LongPath)
	case w.files > w.limits.Files:
		return tooBig(verdict.ManyFiles, int64(w.limits.Files))
	case w.names < 0:
		return tooBig(verdict.ManyLongPaths, 0)
	}
	return nil
}

func (w *Walker) leaf(e repo.Entry) (err error) {
	switch e.Mode {
	case repo.ModeSubmodule:
		w.tree.Entries = append(w.tree.Entries, e)
		return nil
	case repo.ModeFile, repo.ModeExec, repo.ModeSymlink:
	default:
		return badPath(e.Path, verdict.BadMode)
	}
	e.Size, err = w.size(e)
	if err != nil {
		return err
	}
	if e.Size > w.limits.Bytes-w.bytes {
		return tooBig(verdict.ManyBytes, w.limits.Bytes)
	}
	w.bytes += e.Size
	if e.Mode == repo.ModeSymlink {
		e.Target, err = w.target(e)
		if err != nil {
			return err
		}
	}
	w.tree.Entries = append(w.tree.Entries, e)
	return nil
}

func (w *Walker) size(e repo.Entry) (int64, error) {
	if w.limits.skipSizes && e.Mode != repo.ModeSymlink {
		return 0, nil
	}
	if known := w.first.Find(e.Path); known != nil && known.ID == e.ID && known.Mode == e.Mode {
		return known.Size, nil
	}
	return w.store.Size(e.ID)
}

func (w *Walker) target(e repo.Entry) (string, error) {
	if e.Size == 0 || e.Size > MaxPath {
		return "", badPath(e.Path, verdict.BadTarget)
	}
	data, err := repo.ReadBlob(w.store, &e)
	if err != nil {
		return "", err
	}
	w.names -= e.Size
	e.Target = string(data)
	if strings.Contains(e.Target, "\x00") {
		return "", badPath(e.Path, verdict.NulInTarget)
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
		keys[i] = e.Name
		if canonical(e.Mode) == repo.ModeDir {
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
