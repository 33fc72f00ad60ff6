package board

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"pullgate/internal/fleet"
	"pullgate/internal/gitstore"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

const (
	branches = "refs/heads/"
	// firstBranch goes to an empty board ahead of any other. A forge makes the
	// first branch that it gets the default, and GitLab then protects it from
	// forced pushes.
	firstBranch fleet.Ref = branches + "main"
	readme                = "This repo carries the orders and reports of pullgate, in the branches below pullgate/.\n" +
		"They must take forced pushes, so leave this branch the default.\n"
)

// Probe proves that the board takes a forced push, as every order
// and report but the first is one. It writes a branch that nothing reads.
func (b Board) Probe() error {
	ref := fleet.Ref(b.Name.Prefix() + "probe")
	before, err := b.List([]fleet.Ref{ref})
	if _, local := b.localDir(); local || err != nil {
		return err
	}
	push := func() error { return b.Publish(ref, fleet.Files{"probe": []byte(rand.Text())}) }
	if before[ref].IsZero() { // the first push to a branch forces nothing
		err = push()
		if before, _ = b.List([]fleet.Ref{ref}); before[ref].IsZero() {
			return cmp.Or[error](err,
				problem.New("fleet.board", "took a push, and does not show it", "look at the server's log"))
		}
	}
	if err = push(); errors.Is(err, remote.ErrRejected) {
		if after, _ := b.List([]fleet.Ref{ref}); !after[ref].IsZero() && after[ref] != before[ref] {
			return nil // it lost to another host's probe, which proves as much
		}
	}
	return err
}

// Default is the board's default branch, if that is one of this fleet's.
func (b Board) Default() (ref fleet.Ref, err error) {
	err = b.retrying(func(ctx context.Context) error {
		return gitstore.Ask(ctx, b.Remote, func(from remote.Lister) error {
			return from.List([]string{"HEAD"}, func(head remote.Ref) error {
				if strings.HasPrefix(head.Target, b.Name.Prefix()) {
					ref = fleet.Ref(head.Target)
				}
				return nil
			})
		})
	})
	return ref, err
}

func (b Board) Publish(ref fleet.Ref, files fleet.Files) error {
	c := newCommit(files)
	return b.retrying(func(ctx context.Context) error {
		if dir, local := b.localDir(); local {
			return b.publishIn(ctx, dir, ref, c)
		}
		if err := b.push(ctx, ref, c); !errors.Is(err, remote.ErrEmpty) {
			return err
		}
		if err := b.push(ctx, firstBranch, newCommit(fleet.Files{"README": []byte(readme)})); err != nil {
			return err
		}
		return b.push(ctx, ref, c)
	})
}

func (b Board) push(ctx context.Context, ref fleet.Ref, c *gitstore.Built) error {
	pack, err := c.Pack()
	if err != nil {
		return err
	}
	s := survey{ref: ref}
	ready := func() error {
		switch {
		case ref == firstBranch && s.branches > 0: // somebody was quicker, and their branch stays
			return errNotNeeded
		case ref != firstBranch && s.branches == 0:
			return remote.Fail(remote.ErrEmpty, "fleet.board", "is empty, and did not keep the branch main",
				"give it a first commit")
		}
		return b.obstacle(s)
	}
	err = b.Remote.Push(ctx, remote.Update{Ref: string(ref), Commit: c.ID, Pack: pack, Before: s.note, Ready: ready})
	if errors.Is(err, errNotNeeded) {
		return nil
	}
	return err
}

var errNotNeeded = errors.New("the board is no longer empty")

// survey is what the board's branches mean for the one that is to be written.
type survey struct {
	ref      fleet.Ref
	branches int
	inTheWay string // git cannot have both a branch a and a branch a/b
}

func (s *survey) note(found remote.Ref) {
	s.branches++
	if ref := string(s.ref); strings.HasPrefix(found.Name, ref+"/") || strings.HasPrefix(ref, found.Name+"/") {
		s.inTheWay = found.Name
	}
}

func (b Board) obstacle(s survey) error {
	if s.inTheWay == "" {
		return nil
	}
	junk := remote.Foreign(strings.TrimPrefix(s.inTheWay, branches))
	return problem.New("fleet.board",
		"its branch "+junk+" is in the way of "+strings.TrimPrefix(string(s.ref), branches),
		"delete that branch, which pullgate did not make: git push "+safefs.Quote(b.Remote.URL)+
			" --delete "+safefs.Quote(junk))
}
