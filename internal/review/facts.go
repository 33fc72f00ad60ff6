// Package review works out what a commit would change on this host, as facts:
// whether its tree is valid, what differs, what deserves a warning, the patch.
// It makes no system call, and words nothing.
package review

import (
	"errors"
	"path"
	"slices"

	"pullgate/internal/pattern"
	"pullgate/internal/repo"
)

// How much is read for the lists of a question.
const (
	maxSubjects = 50
	maxListed   = 100  // files; more never fit
	MaxBeneath  = 1000 // commits whose signatures are counted
	MaxExamples = 10   // of one kind of warning
)

// Subject is a commit, beside all that the host may be at.
type Subject struct {
	Tree    *repo.Tree
	Scope   pattern.List
	Bases   []*repo.Tree
	Changes []Change // sorted by path
	Applied repo.SHA
	// Back says that the host would return to a commit that it ran before.
	Back     bool
	Declined []Declined
}

// Declined is a commit that the owner skipped or undid.
type Declined struct {
	SHA       repo.SHA
	Skipped   bool
	SameFiles bool // as the subject's, in scope
}

// Settings say how closely to look.
type Settings struct {
	Watch, Hide pattern.List
	CountLines  bool
	PatchRoom   int // in bytes; 0 for no patch
	// Signatures, if set, checks the commits beneath the subject.
	Signatures repo.Signatures
	// Lost reports an error that not even a repair of the store cures.
	Lost func(error) bool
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
	Commits     []repo.Commit // the newest
	CommitCount int
	MoreCommits bool // than CommitCount

	Changes []Change   // the watched ones first
	Stats   []FileStat // of the first Changes
	Omitted map[Omission]int
	LeftOut []LeftOut
	Patch   []byte

	Watched, Invisible, Submodules, Withheld Warning[string]
	OutOfTree, OutOfScope                    Warning[repo.Entry]
	Skipped, Alike, Unsigned                 Warning[repo.SHA]
	// UnchangedLinks counts the old links and submodules that would warn.
	UnchangedLinks int
	PartUnsigned   bool // only the newest MaxBeneath were checked
	Unsearched     bool // diff.hide could not be searched in full
}

// LeftOut is a changed file that the patch lacks.
type LeftOut struct {
	Path string
	Why  Omission
}

// Describe gathers the facts.
func Describe(store repo.Reader, s Subject, how Settings) (*Facts, error) {
	f := &Facts{Omitted: map[Omission]int{}}
	for _, e := range s.Tree.Entries {
		f.noteLink(e, s)
	}
	f.watchedFirst(s, how.Watch)
	if err := f.readCommits(store, s, how.Signatures); err != nil {
		return nil, err
	}
	return f, f.readFiles(store, s, how)
}

// watchedFirst matches the complete list of raw paths, before anything is
// cleaned or cut.
func (f *Facts) watchedFirst(s Subject, patterns pattern.List) {
	list := newWatchlist(patterns, append([]*repo.Tree{s.Tree}, s.Bases...))
	f.Changes = make([]Change, 0, len(s.Changes))
	var watched []Change
	for _, c := range s.Changes {
		if list.watches(c) {
			watched = append(watched, c)
			f.Watched.add(c.Path)
		} else {
			f.Changes = append(f.Changes, c)
		}
	}
	f.Changes = slices.Insert(f.Changes, 0, watched...)
}

func (f *Facts) noteLink(e repo.Entry, s Subject) {
	outOfScope := e.Mode == repo.ModeSymlink && len(s.Scope) > 0 &&
		(path.IsAbs(e.Target) || !s.Scope.Match(path.Join(path.Dir(e.Path), e.Target)))
	if e.Mode != repo.ModeSubmodule && !escapes(&e) && !outOfScope {
		return
	}
	if _, changed := slices.BinarySearchFunc(s.Changes, e.Path, Change.compare); !changed {
		f.UnchangedLinks++
		return
	}
	if e.Mode == repo.ModeSubmodule {
		f.Submodules.add(e.Path)
	}
	if escapes(&e) {
		f.OutOfTree.add(e)
	}
	if outOfScope {
		f.OutOfScope.add(e)
	}
}

func (f *Facts) readCommits(store repo.Reader, s Subject, signatures repo.Signatures) error {
	base, head, limit := s.Applied, s.Tree.SHA, 0
	if s.Back {
		base, head = head, base // the commits that are undone
	}
	if base.IsZero() && !slices.ContainsFunc(s.Declined, func(d Declined) bool { return d.Skipped }) {
		limit = MaxBeneath + 1 // a whole history is not worth counting
	}
	shas, err := store.Range(base, head, limit)
	if err != nil {
		return err
	}
	f.CommitCount = len(shas)
	if limit > 0 && len(shas) == limit {
		f.CommitCount, f.MoreCommits = MaxBeneath, true
	}
	for _, sha := range shas[:min(len(shas), maxSubjects)] {
		commit, err := store.Commit(sha)
		if err != nil {
			return err
		}
		f.Commits = append(f.Commits, commit)
	}
	if s.Back {
		return nil
	}
	for _, d := range s.Declined {
		if d.Skipped && slices.Contains(shas, d.SHA) {
			f.Skipped.add(d.SHA)
		} else if d.SameFiles { // anyone can copy a commit, even a signed one
			f.Alike.add(d.SHA)
		}
	}
	if signatures == nil || len(shas) == 0 {
		return nil
	}
	f.PartUnsigned = len(shas) > MaxBeneath
	for _, sha := range shas[1:min(len(shas), MaxBeneath)] {
		signature, err := signatures.Verify(sha)
		if err != nil {
			return err
		}
		if signature.Signer == "" {
			f.Unsigned.add(sha)
		}
	}
	return nil
}

func (f *Facts) readFiles(store repo.Reader, s Subject, how Settings) error {
	d := &differ{store: store, secrets: &secrets{patterns: how.Hide}, steps: maxDiffSteps, room: how.PatchRoom}
	if how.PatchRoom > 0 {
		err := d.secrets.gather(store, s.Applied, s.Tree.SHA)
		if how.Lost(err) || errors.Is(err, repo.ErrOversized) { // an oddity in history must not block the branch
			d.secrets.overflow = true
		} else if err != nil {
			return err
		}
	}
	f.Unsearched = d.secrets.overflow
	for i, c := range f.Changes {
		stat, err := d.look(c, i < maxListed && how.CountLines)
		if err != nil {
			return err
		}
		if i < maxListed {
			f.Stats = append(f.Stats, stat)
		}
		if stat.Omitted != "" {
			f.Omitted[stat.Omitted]++
			f.LeftOut = append(f.LeftOut, LeftOut{c.Path, stat.Omitted})
		} else if sameEntry(c.Old, c.New) {
			f.LeftOut = append(f.LeftOut, LeftOut{c.Path, AsApplied})
		}
		// A pusher can bring this about, to keep a change out of the diff.
		if stat.Omitted == Hidden && !f.Unsearched && !how.Hide.Match(c.Path) {
			f.Withheld.add(c.Path)
		}
		if stat.invisible {
			f.Invisible.add(c.Path)
		}
	}
	f.Patch = d.patch.Bytes()
	return nil
}
