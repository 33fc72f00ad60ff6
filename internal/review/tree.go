package review

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"pullgate/internal/digest"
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
	RefusePointers   bool // that a sync would write
	// As in Subject.
	Copied     []string
	OnlyCopied bool
}

func NoLimits() Limits { return Limits{Files: math.MaxInt32, Bytes: math.MaxInt64} }

// Lifted reports NoLimits, which are for a release that has passed before.
func (l Limits) Lifted() bool { return l.Bytes == math.MaxInt64 }

// Unsized is NoLimits that looks at no file's blob, and so may leave its size at 0.
func Unsized() Limits {
	limits := NoLimits()
	limits.skipSizes = true
	return limits
}

// Walker reads trees. It does not enter a directory that is on its shelf, if the
// totals there show that nothing in it would pass a limit.
type Walker struct {
	store repo.Reader
	shelf *repo.Shelf

	// Of the walk in progress.
	in          *pattern.Matcher
	scope       string
	limits      Limits
	files       int64
	bytes       int64
	names, work int64
}

// NewWalker takes the store's shelf, if it has one. Make a new one after a fetch.
func NewWalker(store repo.Reader) *Walker {
	if memory, ok := store.(repo.Memory); ok {
		return &Walker{store: store, shelf: memory.Shelf()}
	}
	return &Walker{store: store, shelf: new(repo.Shelf)}
}

// Read gives a commit's files in scope, or the verdict on its tree.
func (w *Walker) Read(sha repo.SHA, scope pattern.List, limits Limits) (*repo.Tree, error) {
	commit, err := w.store.Commit(sha)
	if err != nil {
		return nil, err
	}
	budget := int64(max(limits.Files, 100_000))
	w.in, w.scope, w.limits = scope.Matcher(), fmt.Sprintf("%q", scope), limits
	w.files, w.bytes, w.names, w.work = 0, 0, budget*pathBytesPerFile, budget*visitsPerFile
	top, err := w.dir("", commit.Tree, 0, w.shelf.Latest)
	if err != nil {
		return nil, err
	}
	if !top.Key.IsZero() {
		w.shelf.Use(top)
	}
	tree := top.Tree(sha)
	if err := limits.Guard(tree); err != nil {
		return nil, err
	}
	return tree, nil
}

func badPath(at string, flaw verdict.Flaw) error {
	return &verdict.Verdict{Kind: verdict.BadTree, Flaw: flaw, Path: at}
}

func tooBig(flaw verdict.Flaw, limit int64) error {
	return &verdict.Verdict{Kind: verdict.BadTree, Flaw: flaw, Limit: limit}
}

// rulesVersion is part of every key. It must change with what makes a directory
// valid, so that none passes on an earlier release's word.
const rulesVersion = "1"

// key names what is in scope of a directory. Where that is all of it, its place
// and the scope make no difference.
func (w *Walker) key(at string, id repo.SHA, all bool) digest.Sum {
	name := append([]byte(rulesVersion), id[:]...)
	if !all {
		name = fmt.Appendf(name, "%q%s", at, w.scope)
	}
	return digest.Of(name)
}

// take counts a judged directory as if it had been entered, unless that would
// pass a limit. Then only entering it gives the right verdict.
func (w *Walker) take(at string, depth int, t repo.Totals) bool {
	prefix := len(join(at, ""))
	files, names, work := w.files+t.Count, w.names-t.Paths-t.Count*int64(prefix)-t.Targets, w.work-t.Work
	if files > int64(w.limits.Files) || t.Bytes > w.limits.Bytes-w.bytes || names < 0 || work < 0 ||
		depth+t.Depth > MaxDepth || t.Count > 0 && prefix+t.Longest > MaxPath {
		return false
	}
	w.files, w.bytes, w.names, w.work = files, w.bytes+t.Bytes, names, work
	return true
}

// dir judges a directory. like, if not nil, stood in its place in another tree,
// and tells of the files that are the same.
func (w *Walker) dir(at string, id repo.SHA, depth int, like *repo.Folder) (*repo.Folder, error) {
	all := w.in.All(at)
	key := w.key(at, id, all)
	if known := w.shelf.Get(key); known != nil && w.take(at, depth, known.Totals) {
		return known, nil
	}
	entries, err := w.store.Dir(id)
	if err != nil {
		return nil, err
	}
	work := weight(entries)
	if w.work -= work; w.work < 0 {
		return nil, tooBig(verdict.ManyOutOfScope, 0)
	}
	if name, ok := inOrder(entries); !ok {
		return nil, badPath(join(at, name), verdict.Repeated)
	}
	var list repo.Listing
	for _, e := range entries {
		if p := join(at, e.Name); all || selects(w.in, p, canonical(e.Mode)) {
			if err := w.add(&list, p, e, depth, like); err != nil {
				return nil, err
			}
		}
	}
	if w.limits.skipSizes {
		return list.Folder(digest.Sum{}, work), nil
	}
	return w.shelf.Put(list.Folder(key, work)), nil
}

func (w *Walker) add(list *repo.Listing, p string, e repo.DirEntry, depth int, like *repo.Folder) error {
	if err := w.count(p, e.Name, depth); err != nil {
		return err
	}
	if canonical(e.Mode) == repo.ModeDir {
		sub, err := w.dir(p, e.ID, depth+1, like.Sub(e.Name))
		if err == nil {
			list.AddFolder(e.Name, sub)
		}
		return err
	}
	leaf, err := w.leaf(repo.Entry{Path: p, Mode: canonical(e.Mode), ID: e.ID}, like.Leaf(e.Name))
	list.Add(e.Name, leaf)
	return err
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
	case w.files > int64(w.limits.Files):
		return tooBig(verdict.ManyFiles, int64(w.limits.Files))
	case w.names < 0:
		return tooBig(verdict.ManyLongPaths, 0)
	}
	return nil
}

// leaf adds what the blob tells to an entry. It reads none that like is the same as.
func (w *Walker) leaf(e, like repo.Entry) (_ repo.Entry, err error) {
	same := like.ID == e.ID && like.Mode == e.Mode
	switch {
	case e.Mode == repo.ModeSubmodule || e.Regular() && w.limits.skipSizes:
		return e, nil
	case !e.Regular() && e.Mode != repo.ModeSymlink:
		return e, badPath(e.Path, verdict.BadMode)
	case same:
		e.Size, e.Target, e.Pointer = like.Size, like.Target, like.Pointer
	default:
		if e.Size, err = w.store.Size(e.ID); err != nil {
			return e, err
		}
	}
	if e.Size > w.limits.Bytes-w.bytes {
		return e, tooBig(verdict.ManyBytes, w.limits.Bytes)
	}
	if !same && e.Regular() {
		e.Pointer, err = isPointer(w.store, &e)
	} else if !same {
		e.Target, err = w.target(e)
	}
	w.bytes, w.names = w.bytes+e.Size, w.names-int64(len(e.Target))
	return e, err
}

func (w *Walker) target(e repo.Entry) (string, error) {
	if e.Size == 0 || e.Size > MaxPath {
		return "", badPath(e.Path, verdict.BadTarget)
	}
	data, err := repo.ReadBlob(w.store, &e)
	if err != nil {
		return "", err
	}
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
