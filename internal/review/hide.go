package review

import (
	"bytes"
	"hash/fnv"
	"iter"
	"slices"
	"unicode"

	"pullgate/internal/digest"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
)

// The limits of the search for hidden content.
const (
	hideCommits = 5000
	hideEntries = 5_000_000
	hideHeld    = 250_000 // entries in memory at once
	hideBytes   = 256 << 20
	hideLines   = 1_000_000
	// A shorter line, such as "}" or "enabled", is a secret only in a tiny file.
	minSecretLine = 8
	tinyFileLines = 3
	// A word of this length that mixes letters and digits is a secret on any line.
	minSecretWord = 12
)

// secrets is the content of the paths in diff.hide. It takes in the whole repo
// and its recent history, because a file that is moved out of a hidden path,
// even by an earlier commit, holds what it held.
type secrets struct {
	patterns pattern.List
	blobs    map[repo.SHA]bool
	lines    map[uint64]bool
	// overflow says that the search hit a limit, so nothing may be shown.
	overflow bool

	store                repo.Reader
	seen                 map[digest.Sum]bool // of a directory's ID and path
	entries, held, bytes int64
}

// gather learns the hidden content in the history of the heads.
func (s *secrets) gather(store repo.Reader, heads ...repo.SHA) error {
	if len(s.patterns) == 0 {
		return nil
	}
	s.store, s.blobs, s.lines, s.seen = store, map[repo.SHA]bool{}, map[uint64]bool{}, map[digest.Sum]bool{}
	var before repo.SHA
	for _, head := range heads {
		if head.IsZero() {
			continue
		}
		commits, err := store.Range(before, head, hideCommits)
		if err != nil {
			return err
		}
		for _, sha := range append(commits, head) {
			commit, err := store.Commit(sha)
			if err == nil {
				err = s.dir("", commit.Tree)
			}
			if err != nil {
				return err
			}
		}
		before = head
	}
	return nil
}

func (s *secrets) dir(at string, id repo.SHA) error {
	key := digest.Of(append(id[:], at...))
	if s.seen[key] || s.overflow {
		return nil
	}
	s.seen[key] = true
	entries, err := s.store.Dir(id)
	size := weight(entries)
	s.entries, s.held = s.entries+size*int64(1+len(at)/64), s.held+size
	defer func() { s.held -= size }()
	s.overflow = s.entries > hideEntries || s.held > hideHeld || len(s.seen) > hideEntries/20
	for _, e := range entries {
		if err != nil || s.overflow {
			break
		}
		switch p, mode := join(at, e.Name), canonical(e.Mode); {
		case len(p) > MaxPath: // no host can have had it
		case mode == repo.ModeDir:
			if s.patterns.Below(p) {
				err = s.dir(p, e.ID)
			}
		case mode != repo.ModeSubmodule && !s.blobs[e.ID] && s.patterns.Match(p):
			err = s.learn(e.ID)
		}
	}
	return err
}

func (s *secrets) learn(id repo.SHA) error {
	size, err := s.store.Size(id)
	if err != nil || size == 0 {
		return err
	}
	s.blobs[id] = true
	s.bytes += size
	if s.bytes > hideBytes || size > hideBytes/16 {
		s.overflow = true
		return nil
	}
	data, err := repo.ReadBlob(s.store, &repo.Entry{ID: id, Size: size})
	tiny := bytes.Count(data, []byte("\n")) <= tinyFileLines
	for line := range bytes.Lines(data) {
		for piece := range pieces(line) {
			if len(piece) >= minSecretLine || tiny && len(piece) > 1 {
				s.lines[lineHash(piece)] = true
			}
			s.overflow = len(s.lines) > hideLines
			if s.overflow {
				return err
			}
		}
	}
	return err
}

// pieces yields what could give a secret away: a line, and each word of it that
// looks like a key, which outlasts an edit of the rest.
func pieces(line []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if !yield(bytes.TrimSpace(bytes.TrimPrefix(line, bom))) {
			return
		}
		for word := range bytes.FieldsFuncSeq(line, func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '_' && r != '+'
		}) {
			if len(word) >= minSecretWord && bytes.ContainsFunc(word, unicode.IsDigit) && bytes.ContainsFunc(word, unicode.IsLetter) && !yield(word) {
				return
			}
		}
	}
}

func lineHash(line []byte) uint64 {
	h := fnv.New64a()
	_, _ = h.Write(line) // never fails
	return h.Sum64()
}

// hides reports a change at a hidden path, or of a whole hidden file.
func (s *secrets) hides(c Change) bool {
	return s.overflow || s.patterns.Match(c.Path) ||
		slices.ContainsFunc([]*repo.Entry{c.Old, c.New}, func(e *repo.Entry) bool { return e != nil && s.blobs[e.ID] })
}

// quotedIn reports a patch that shows a piece of a hidden file, if only as
// context.
func (s *secrets) quotedIn(patch []byte) bool {
	if len(s.lines) == 0 {
		return false
	}
	for line := range bytes.Lines(patch) {
		for piece := range pieces(line[1:]) {
			if s.lines[lineHash(piece)] {
				return true
			}
		}
	}
	return false
}
