package remote

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

// The failures that callers tell apart. An error that matches one of them is a
// *problem.Problem too.
var (
	ErrUnreachable = errors.New("the server cannot be reached")
	ErrBroken      = errors.New("the connection broke")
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
	keyJump       = "repo.jump"
	keyBranch     = "repo.branch"
	keyDeployKey  = "repo.deploy_key"
	keyKnownHosts = "repo.known_hosts"
	keyToken      = "repo.token_file"
	keyUsername   = "repo.username"
	keyCAFile     = "repo.ca_file"
	keyMaxBytes   = "limits.max_fetch_bytes"
	keyTimeout    = "limits.fetch_timeout"
)

// Fail makes a problem that errors.Is knows by its kind.
func Fail(kind error, place, cause, fix string) error {
	return &problem.Problem{Place: place, Cause: cause, Fix: fix, Err: kind}
}

// AsProblem places an error, such as one of safefs, at a config key.
func AsProblem(place string, err error) *problem.Problem {
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		return p
	}
	if e, ok := errors.AsType[*safefs.Error](err); ok {
		return e.Problem().Under(place)
	}
	return problem.New(place, err.Error(), "correct it")
}

func sha256Repo() error {
	return problem.New(keyURL, "the repo uses SHA-256 object names, and pullgate reads only SHA-1 repos",
		"follow a repo made with: git init --object-format=sha1")
}

const fixLink = "the link to the server is the likely cause, and the next run tries again; if this lasts, look at the network, and at any proxy or firewall on the way"

func unreachable(u URL, err error) error {
	return Fail(ErrUnreachable, keyURL, fmt.Sprintf("cannot talk to %s: %s", u.Address(), Foreign(err.Error())),
		"see that the host and the port are right, and that the server and the network are up")
}

func broken(u URL, err error) error {
	return Fail(ErrBroken, keyURL, fmt.Sprintf("the connection to %s was cut: %s", u.Address(), Foreign(err.Error())), fixLink)
}

func itSays(words string) string {
	if words == "" {
		return ""
	}
	return "; it says: " + words
}

// Explain gives every error of a fetch a place and a fix. It cleans and cuts
// the server's words, so these must come last in an error.
func Explain(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if _, placed := errors.AsType[*problem.Problem](err); placed || err == nil {
		return err
	}
	return problem.New(keyURL, "the answer is not a sound one of git's: "+Foreign(err.Error()),
		"if this lasts, see that the URL names a git repo, and run git fsck on it")
}

// Foreign makes a server's words one short, harmless line.
func Foreign(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	if len(text) > maxServerText {
		text = text[:maxServerText] + "…"
	}
	return plain.Clean(text)
}
