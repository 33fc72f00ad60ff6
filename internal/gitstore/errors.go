package gitstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/remote"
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
	case unsafe:
		return err
	case local:
		return remote.Fail(err, "the fetch", plain.Clean(err.Error()), "see that this disk is sound, can be written and has room")
	case isFlaw(err):
		return problem.New(keyURL, "the branch is incomplete or malformed: "+remote.Foreign(err.Error()),
			"run git fsck on the repo, and push a sound commit; a shallow clone needs git fetch --unshallow, and a partial one will not do")
	}
	return remote.Explain(ctx, err)
}

func pastLimit(format string, args ...any) error {
	return problem.New(keyURL, "the repo is past a fixed limit: "+fmt.Sprintf(format, args...),
		"follow a smaller repo, or a branch with a shorter history")
}

// flaw says that an object is absent, or is not what its place calls for.
// Unlike other errors of a read, it does not imply wrong bytes on disk.
type flaw string

func (f flaw) Error() string { return string(f) }

func flawf(format string, args ...any) error { return flaw(fmt.Sprintf(format, args...)) }

func isFlaw(err error) bool {
	_, ok := errors.AsType[flaw](err)
	return ok
}

// unsound reports whether err is the data's fault. A full disk, a lack of
// descriptors or a deadline is not, and must never make a repair drop objects.
func unsound(err error) bool {
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return errors.Is(err, syscall.EIO)
	}
	return err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded)
}
