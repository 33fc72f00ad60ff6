package gitstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

// The failures that set-up tells apart. An error that matches one of them is a
// *problem.Problem too.
var (
	ErrUnreachable = errors.New("the server cannot be reached")
	ErrHostKey     = errors.New("the server's host key is not the pinned one")
	ErrRefused     = errors.New("the server refused the key or the token")
	// ErrNoRepo is also how most forges answer a key that they know, but that
	// has no access to this repo.
	ErrNoRepo   = errors.New("the server does not serve the repo")
	ErrEmpty    = errors.New("the repo is empty")
	ErrNoBranch = errors.New("the branch does not exist")
)

// The config keys that a problem can point at.
const (
	keyURL        = "repo.url"
	keyAllowHTTPS = "repo.allow_https"
	keyBranch     = "repo.branch"
	keyDeployKey  = "repo.deploy_key"
	keyKnownHosts = "repo.known_hosts"
	keyToken      = "repo.token_file"
	keyUsername   = "repo.username"
	keyCAFile     = "repo.ca_file"
	keyMaxBytes   = "limits.max_fetch_bytes"
	keyTimeout    = "limits.fetch_timeout"
)

// failure is a problem that errors.Is knows by one of the exported errors.
type failure struct {
	kind    error
	problem *problem.Problem
}

func (f failure) Error() string   { return f.problem.Error() }
func (f failure) Unwrap() []error { return []error{f.kind, f.problem} }

func fail(kind error, place, cause, fix string) error {
	return failure{kind, problem.New(place, cause, fix)}
}

// asProblem places an error, such as one of safefs, at a config key.
func asProblem(place string, err error) *problem.Problem {
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		return p
	}
	if e, ok := errors.AsType[*safefs.Error](err); ok {
		return problem.New(place, e.Path+" "+e.Cause, e.Fix)
	}
	return problem.New(place, err.Error(), "correct it")
}

func sha256Repo() error {
	return problem.New(keyURL, "the repo uses SHA-256 object names, and pullgate reads only SHA-1 repos",
		"follow a repo made with: git init --object-format=sha1")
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

// foreign makes a server's words one short, harmless line.
func foreign(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	if len(text) > maxServerText {
		text = text[:maxServerText] + "…"
	}
	return plain.Clean(text)
}
