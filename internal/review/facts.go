// Package review works out what a commit would change on this host, as facts:
// whether its tree is valid, what differs, what deserves a warning, the patch.
// It makes no system call, and words nothing.
package review

import (
	"cmp"
	"errors"
	"slices"

	"pullgate/internal/pattern"
	"pullgate/internal/repo"
)

const (
	MaxListed   = 100 // files, or commits, in the chat; more never fit
	MaxExamples = 10  // of one kind of warning
)

// Subject is a commit, beside all that the host may be at.
type Subject struct {
	Tree  *repo.Tree
	Scope pattern.List
	Bases []*repo.Tree // the applied one first
	// Copied are the directories that are synced to the host, each by itself.
	Copied []string
	// OnlyCopied says that no command reads the tree, so nothing else in it matters.
	OnlyCopied bool
	// Rescoped says that files come or go because the scope changed.
	Rescoped bool
	Changes  []Change // sorted by path
	Applied  repo.SHA
	// Back says that the host would return to a commit that it ran before.
	Back     bool
	Declined []Declined
}

func (s Subject) changed(path string) bool {
	_, found := slices.BinarySearchFunc(s.Changes, path, Change.compare)
	return found
}

// Declined is a commit that the owner skipped or undid.
type Declined struct {
	SHA       repo.SHA
	Skipped   bool
	SameFiles bool // as the subject's, in scope
}

// Settings say how closely to look.
type Settings struct {
	Watch, Hide pattern.Globs
	Own         pattern.Globs // those of Watch that are the gate's own files
	Listed      int           // the most files, and commits
	CountLines  bool
	PatchRoom   int // in bytes; 0 for no patch
	// Signatures, if set, checks the commits beneath the subject.
	Signatures repo.Signatures
	// Lost reports an error that not even a repair of the store cures.
	Lost func(error) bool
}

// passesOver reports an oddity in history or outside the scope, which must not
// block the branch.
func (how Settings) passesOver(err error) bool {
	return how.Lost(err) || errors.Is(err, repo.ErrOversized)
}

// Warning is one kind of finding: a count, and a few examples.
type Warning[T any] struct {
	Count    int
	Examples []T
}

func (w *Warning[T]) add(example T) {
	w.Count++
	if len(w.Examples) < MaxExamples {
		w.Examples = append(w.Examples, example)
	}
}

// Facts is what the owner should know of a subject. Its texts are raw.
type Facts struct {
	Commits      []repo.Commit // the newest that touch the scope
	CommitCount  int
	OtherCommits int  // that do not touch it
	MoreCommits  bool // only the newest MaxBeneath were looked at

	Changes []Change   // the watched ones first
	Stats   []FileStat // of the first Changes
	Omitted map[Omission]int
	LeftOut []LeftOut
	Patch   []byte

	Watched, Invisible, OddNames Warning[string]
	Submodules, Pointers         Warning[string]
	Own                          Warning[string] // of Watched
	Copies                       Warning[string] // of hidden files
	OutOfTree, OutOfScope        Warning[repo.Entry]
	Skipped, Alike, Unsigned     Warning[repo.SHA]
	// What would warn, but was so in the applied commit too.
	OldLinks, OldIncomplete int
	PartUnsigned            bool // only the newest MaxBeneath were checked
}

// LeftOut is a changed file that the patch lacks.
type LeftOut struct {
	Path string
	Why  Omission
}

// Describe gathers the facts.
func Describe(store repo.Reader, s Subject, how Settings) (_ *Facts, err error) {
	f := &Facts{Changes: s.Changes, Omitted: map[Omission]int{}}
	if !s.Rescoped { // a file that enters or leaves the scope has not moved
		f.Changes, err = withRenames(store, s.Changes)
		if err != nil {
			return nil, err
		}
	}
	f.watchedFirst(s, how.Watch)
	own := new(Facts)
	own.watchedFirst(s, how.Own)
	f.Own = own.Watched
	f.noteLinks(s)
	f.noteIncomplete(s)
	if err := f.readCommits(store, s, how); err != nil {
		return nil, err
	}
	return f, f.readFiles(store, s, how)
}

func (f *Facts) readFiles(store repo.Reader, s Subject, how Settings) error {
	d := &differ{store: store, secrets: newSecrets(store, how.Hide), steps: maxDiffSteps, room: how.PatchRoom}
	if how.PatchRoom > 0 && len(how.Hide) > 0 {
		if err := d.secrets.gather(s.Applied, s.Tree.SHA, how); err != nil {
			return err
		}
	}
	for i, c := range f.Changes {
		d.counting = i < how.Listed && how.CountLines
		stat, err := d.look(c)
		if err != nil {
			return err
		}
		if i < how.Listed {
			f.Stats = append(f.Stats, stat)
		}
		if stat.Omitted != "" {
			f.Omitted[stat.Omitted]++
			f.LeftOut = append(f.LeftOut, LeftOut{c.Path, stat.Omitted})
		} else if c.Kind() == Restored {
			f.LeftOut = append(f.LeftOut, LeftOut{c.Path, AsApplied})
		}
		if stat.Omitted == Hidden && !hidden(d.secrets.patterns, cmp.Or(c.New, c.Old)) {
			f.Copies.add(c.Path)
		}
		if stat.invisible {
			f.Invisible.add(c.Path)
		}
		if oddName(c) {
			f.OddNames.add(c.Path)
		}
	}
	f.Patch = d.patch.Bytes()
	return nil
}
