package gate

import (
	"bytes"
	"hash/fnv"
	"slices"
)

// The limits of the search for hidden content.
const (
	hideCommits = 5000
	hideEntries = 5_000_000
	hideBytes   = 256 << 20
	hideLines   = 1_000_000
	// A shorter line, such as "}" or "enabled", is a secret only in a tiny file.
	minSecretLine = 8
	tinyFileLines = 3
)

// secrets is the content of the paths in diff.hide. It takes in the whole repo
// and its recent history, because a file that is moved out of a hidden path,
// even by an earlier commit, holds what it held.
type secrets struct {
	patterns Patterns
	blobs    map[SHA]bool
	lines    map[uint64]bool
	// overflow says that the search hit a limit, so nothing may be shown.
	overflow bool

	repo           Repo
	seen           map[dirAt]bool
	entries, bytes int64
}

type dirAt struct {
	path string
	id   SHA
}

// gather learns the hidden content in the history of the heads.
func (s *secrets) gather(repo Repo, heads ...SHA) error {
	if len(s.patterns) == 0 {
		return nil
	}
	s.repo, s.blobs, s.lines, s.seen = repo, map[SHA]bool{}, map[uint64]bool{}, map[dirAt]bool{}
	var before SHA
	for _, head := range heads {
		if head.IsZero() {
			continue
		}
		commits, err := repo.Range(before, head, hideCommits)
		if err != nil {
			return err
		}
		for _, sha := range append(commits, head) {
			commit, err := repo.Commit(sha)
			if err == nil {
				err = s.dir(dirAt{"", commit.Tree})
			}
			if err != nil {
				return err
			}
		}
		before = head
	}
	return nil
}

func (s *secrets) dir(d dirAt) error {
	if s.seen[d] || s.overflow {
		return nil
	}
	s.seen[d] = true
	entries, err := s.repo.Dir(d.id)
	s.entries += int64(len(entries)) * int64(1+len(d.path)/64)
	s.overflow = s.entries > hideEntries || len(s.seen) > hideEntries/20
	for _, e := range entries {
		if err != nil || s.overflow {
			break
		}
		switch p, mode := join(d.path, e.Name), canonical(e.Mode); {
		case mode == ModeDir:
			if len(p) < maxPath && !s.seen[dirAt{p, e.ID}] && s.patterns.Below(p) {
				err = s.dir(dirAt{p, e.ID})
			}
		case mode != ModeSubmodule && !s.blobs[e.ID] && s.patterns.Match(p):
			err = s.learn(e.ID)
		}
	}
	return err
}

func (s *secrets) learn(id SHA) error {
	size, err := s.repo.Size(id)
	if err != nil || size == 0 {
		return err
	}
	s.blobs[id] = true
	if s.bytes += size; s.bytes > hideBytes || size > hideBytes/16 {
		s.overflow = true
		return nil
	}
	data, err := readBlob(s.repo, &Entry{ID: id, Size: size})
	tiny := bytes.Count(data, []byte("\n")) <= tinyFileLines
	for line := range bytes.Lines(data) {
		if line = bytes.TrimSpace(line); len(line) >= minSecretLine || tiny && len(line) > 1 {
			s.lines[lineHash(line)] = true
		}
		if s.overflow = len(s.lines) > hideLines; s.overflow {
			break
		}
	}
	return err
}

func lineHash(line []byte) uint64 {
	h := fnv.New64a()
	_, _ = h.Write(line) // never fails
	return h.Sum64()
}

// hides reports a change at a hidden path, or of a whole hidden file.
func (s *secrets) hides(c change) bool {
	return s.overflow || s.patterns.Match(c.path) ||
		slices.ContainsFunc([]*Entry{c.old, c.new}, func(e *Entry) bool { return e != nil && s.blobs[e.ID] })
}

// quotedIn reports a patch that shows a line of a hidden file, if only as
// context.
func (s *secrets) quotedIn(patch []byte) bool {
	if len(s.lines) == 0 {
		return false
	}
	for line := range bytes.Lines(patch) {
		if s.lines[lineHash(bytes.TrimSpace(line[1:]))] {
			return true
		}
	}
	return false
}
