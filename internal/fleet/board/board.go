// Package board carries a fleet's orders and reports over a git repo, and signs
// and checks them. It trusts nothing that the repo says, and keeps none of it.
package board

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"pullgate/internal/fleet"
	"pullgate/internal/gitstore"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
)

// Board is a fleet.Board.
type Board struct {
	Ctx    context.Context
	Name   fleet.Name
	Remote remote.Remote
	// Scratch is a directory for a pack while it is read.
	Scratch string
	// Warn is told of each branch that the server does not give.
	Warn func(string)
}

// List names a member's two branches to the server, and a lead's by their prefix.
func (b Board) List(refs []fleet.Ref) (found map[fleet.Ref]repo.SHA, err error) {
	var prefixes []string
	wanted := map[fleet.Ref]bool{}
	for _, ref := range refs {
		prefixes, wanted[ref] = append(prefixes, string(ref)), true
	}
	if len(refs) > 2 {
		prefixes = []string{b.Name.Prefix()}
	}
	err = b.retrying(func(ctx context.Context) error {
		found = map[fleet.Ref]repo.SHA{}
		return gitstore.Ask(ctx, b.Remote, func(from remote.Lister) error {
			return from.List(prefixes, func(ref remote.Ref) error {
				if wanted[fleet.Ref(ref.Name)] {
					found[fleet.Ref(ref.Name)] = ref.ID
				}
				return nil
			})
		})
	})
	return found, err
}

func (b Board) ID(files fleet.Files) repo.SHA { return newCommit(files).ID }

// Reach finds whether this host may read and write the board, and changes nothing.
func (b Board) Reach() error {
	if _, err := b.List([]fleet.Ref{b.Name.OrderRef()}); err != nil {
		return err
	}
	if _, local := b.localDir(); local {
		return nil
	}
	return b.retrying(b.Remote.MayPush)
}

// The pauses between tries are each stretched by chance, up to twice, so that
// hosts which met at the server's door do not meet again.
const (
	firstPause = 250 * time.Millisecond
	retryFor   = 5 * time.Second
)

// retrying tries again while the server may only be busy: sshd drops logins
// when too many are under way, and forges limit pushes.
func (b Board) retrying(work func(context.Context) error) error {
	ctx, cancel := b.Remote.Deadline(b.Ctx)
	defer cancel()
	start := time.Now()
	for pause := firstPause; ; pause *= 2 {
		err := remote.Explain(ctx, work(ctx))
		if !serverBusy(err) || time.Since(start)+2*pause > retryFor {
			return Placed(err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause + rand.N(pause)):
		}
	}
}

func serverBusy(err error) bool {
	return slices.ContainsFunc([]error{remote.ErrUnreachable, remote.ErrBroken, remote.ErrRejected}, func(kind error) bool { return errors.Is(err, kind) })
}

// Placed moves a problem of package remote from the keys of [repo] to those of
// the board.
func Placed(err error) error {
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		keys := strings.NewReplacer("repo.url", "fleet.board", "repo.deploy_key", "fleet.board_key", "repo.token_file", "fleet.board_token_file",
			"url under [repo]", "board under [fleet]", "deploy_key under [repo]", "board_key under [fleet]", "deploy-key", "board-key",
			"the repo as a read-only deploy key", "the board's repo, with write access", "deploy key", "board key")
		p.Place, p.Cause, p.Fix = keys.Replace(p.Place), keys.Replace(p.Cause), keys.Replace(p.Fix)
	}
	return err
}
