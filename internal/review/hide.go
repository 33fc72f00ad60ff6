package review

import (
	"errors"
	"slices"

	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/review/diff"
)

// The limits of the search for copies of hidden files.
const (
	hideCommits = 100 // beneath each side of the change: a file may have left diff.hide in one of them
	hideBytes   = 64 << 20
)

// secrets is the files in diff.hide, in scope or not.
type secrets struct {
	store    repo.Reader
	patterns *pattern.Matcher

	number    map[repo.SHA]int // of a file's content in originals
	unread    map[repo.SHA]bool
	originals diff.Originals
	// old is how many of them came no later than the applied commit. Only those
	// count for the old side of a change, or a pusher could hide any edit by
	// pushing a hidden copy along with it.
	old   int
	bytes int64
	steps diff.Budget
	// blind says that an added file may be a hidden one that could not be read.
	blind bool
}

func newSecrets(store repo.Reader, hide pattern.Globs) *secrets {
	return &secrets{store: store, patterns: hide.Matcher(), number: map[repo.SHA]int{}, unread: map[repo.SHA]bool{}, steps: maxDiffSteps}
}

// gather learns the hidden files before and after the change.
func (s *secrets) gather(applied, next repo.SHA, how Settings) error {
	listed := map[node]listing{} // the two sides share most directories
	before, err := s.learnFrom(repo.SHA{}, applied, listed, how)
	if err != nil {
		return err
	}
	s.old = len(s.number)
	after, err := s.learnFrom(applied, next, listed, how)
	stays := map[string]bool{}
	for _, file := range after {
		stays[file.path] = true
	}
	s.blind = s.blind || slices.ContainsFunc(before, func(file node) bool { return s.unread[file.id] && !stays[file.path] })
	return err
}

// learnFrom returns the hidden files of head, and learns those of the commits
// between base and it too, as far as they can be read.
func (s *secrets) learnFrom(base, head repo.SHA, listed map[node]listing, how Settings) ([]node, error) {
	if head.IsZero() {
		return nil, nil
	}
	trees := newScan(s.store, s.patterns)
	trees.listed = listed
	learn := func(sha repo.SHA) ([]node, error) {
		files, err := trees.files(sha)
		for _, file := range files {
			if err == nil {
				err = s.learn(file)
			}
		}
		return files, err
	}
	files, err := learn(head)
	if how.passesOver(err) {
		s.blind = true
	} else if err != nil {
		return nil, err
	}
	beneath, err := s.store.Range(base, head, hideCommits)
	for _, sha := range beneath {
		if err == nil {
			_, err = learn(sha)
		}
	}
	if how.passesOver(err) {
		err = nil
	}
	return files, err
}

func (s *secrets) learn(file node) error {
	if _, known := s.number[file.id]; known || file.mode == repo.ModeSubmodule {
		return nil
	}
	text, omitted, err := s.read(file)
	s.number[file.id] = len(s.number)
	fits := s.originals.Add(text)
	if !fits || omitted == TooLarge || err != nil {
		s.unread[file.id] = true
	}
	if errors.Is(err, repo.ErrNotFetched) {
		return nil
	}
	return err
}

func (s *secrets) read(file node) ([]byte, Omission, error) {
	size, err := s.store.Size(file.id)
	if err != nil || size > maxDiffFileBytes || s.bytes+size > hideBytes {
		return nil, TooLarge, err
	}
	s.bytes += size
	return readText(s.store, &repo.Entry{Mode: file.mode, ID: file.id, Size: size})
}

// names reports a change of which either side has a hidden path, or is made from one.
func (s *secrets) names(c Change) bool {
	return s.patterns.Match(c.Path) || hidden(s.patterns, c.Old) || hidden(s.patterns, c.New)
}

// copies reports a change that would show a copy of a hidden file, edited or
// not. old and new are the texts of its sides. A file that was merely edited is
// judged by no likeness: it is hidden only if it was a hidden file, byte for byte.
func (s *secrets) copies(c Change, old, new []byte, edit diff.Edit) bool {
	same := func(e *repo.Entry, known int) bool {
		n, ok := s.number[e.ID]
		return ok && n < known && e.Size > 0
	}
	alike := func(text []byte, known int) bool {
		found, ok := s.originals.Of(text, &s.steps)
		return !ok || slices.ContainsFunc(found, func(l diff.Likeness) bool { return l.Text < known })
	}
	switch {
	case len(s.number) == 0:
		return false
	case c.Old != nil && same(c.Old, s.old):
		return true
	case c.New == nil:
		return alike(old, s.old)
	case c.Old != nil && s.merelyEdited(old, new, edit):
		return false
	}
	return same(c.New, len(s.number)) || alike(new, len(s.number))
}

// merelyEdited reports that half of a file stays, by its lines or by its words.
func (s *secrets) merelyEdited(old, new []byte, edit diff.Edit) bool {
	if 2*diff.Count(edit.New) <= len(edit.New) {
		return true
	}
	var before diff.Originals
	before.Add(old)
	alike, _ := before.Of(new, &s.steps)
	return len(alike) > 0
}
