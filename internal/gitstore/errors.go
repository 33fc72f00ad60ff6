package gitstore

import (
	"context"
	"errors"
	"io/fs"

	"pullgate/internal/gitstore/pack"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/safefs"
)

// The config keys that a problem can point at.
const (
	keyURL     = "repo.url"
	keyTimeout = "limits.fetch_timeout"
)

// explain adds the store's own failures to those that remote.Explain knows.
func explain(ctx context.Context, err error) error {
	_, placed := errors.AsType[*problem.Problem](err)
	_, unsafe := errors.AsType[*safefs.Error](err)
	_, local := errors.AsType[*fs.PathError](err)
	switch {
	case placed || ctx.Err() != nil:
	case unsafe || errors.Is(err, repo.ErrDamaged):
		return err
	case local:
		return remote.Fail(err, "the fetch", plain.Clean(err.Error()), "see that this disk is sound, can be written and has room")
	case errors.Is(err, repo.ErrNoCommit):
		return remote.Fail(repo.ErrNoCommit, keyURL, err.Error(), "point the branch or the tag at a commit")
	case isUnfit(err):
		return problem.New(keyURL, "the branch is incomplete or malformed: "+remote.Foreign(err.Error()),
			"run git fsck on the repo, and push a sound commit; a shallow clone needs git fetch --unshallow, and a partial one will not do")
	}
	return remote.Explain(ctx, err)
}

// unfit says that an object is not what its place calls for. Unlike other
// damage, it does not imply wrong bytes on disk.
type unfit struct{ error }

func (u unfit) Unwrap() error { return u.error }

func unfitf(format string, args ...any) error { return unfit{pack.Damagef(format, args...)} }

// isUnfit also reports a missing object.
func isUnfit(err error) bool {
	_, ok := errors.AsType[unfit](err)
	return ok || errors.Is(err, pack.ErrMissing)
}
