package review

import (
	"slices"

	"pullgate/internal/repo"
)

// MaxBeneath is how many commits of a first apply are counted, and of how many
// the signatures are.
const MaxBeneath = 1000

func (f *Facts) readCommits(store repo.Reader, s Subject, how Settings) error {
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
	if limit > 0 && len(shas) == limit {
		f.MoreCommits = true
		err = f.listCommits(store, shas[:MaxBeneath], s, how)
	} else {
		err = f.listCommits(store, shas, s, how)
	}
	if err != nil || s.Back {
		return err
	}
	for _, d := range s.Declined {
		if d.Skipped && slices.Contains(shas, d.SHA) {
			f.Skipped.add(d.SHA)
		} else if d.SameFiles { // anyone can copy a commit, even a signed one
			f.Alike.add(d.SHA)
		}
	}
	return f.countUnsigned(shas, how.Signatures)
}

// listCommits lists those that touch the scope, and counts the others. One of
// which that cannot be told is listed.
func (f *Facts) listCommits(store repo.Reader, shas []repo.SHA, s Subject, how Settings) error {
	scope := newScan(store, s.Scope.Matcher())
	for _, sha := range shas {
		if len(s.Scope) > 0 && scope.work <= maxScanned {
			touches, err := scope.touches(sha)
			if err != nil && !how.passesOver(err) {
				return err
			} else if err == nil && !touches {
				f.OtherCommits++
				continue
			}
		}
		f.CommitCount++
		if len(f.Commits) < how.Listed {
			commit, err := store.Commit(sha)
			if err != nil {
				return err
			}
			f.Commits = append(f.Commits, commit)
		}
	}
	return nil
}

// touches reports a commit that differs from each of its parents. So a merge
// counts only if it has something of its own, as in "git log -- PATH".
func (s *scan) touches(sha repo.SHA) (bool, error) {
	commit, err := s.store.Commit(sha)
	if err != nil {
		return false, err
	}
	top := node{mode: repo.ModeDir, id: commit.Tree}
	if len(commit.Parents) == 0 {
		return s.differ(node{}, top)
	}
	for _, parent := range commit.Parents {
		before, err := s.top(parent)
		if err != nil {
			return false, err
		}
		if differs, err := s.differ(before, top); !differs {
			return false, err
		}
	}
	return true, nil
}

func (f *Facts) countUnsigned(shas []repo.SHA, signatures repo.Signatures) error {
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
