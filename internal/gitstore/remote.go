package gitstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"time"

	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/safefs"
)

// Remote is the repo and the branch to follow, and what it takes to get there.
type Remote struct {
	URL, Branch string

	// For SSH.
	DeployKey  Secret
	KnownHosts string

	// For HTTPS.
	AllowHTTPS bool
	Token      Secret // optional
	Username   string // to go with the token; "git" if empty
	CAFile     string // replaces the system's certificates

	// AnyOwner waives the ownership check of a local repo.
	AnyOwner bool

	MaxBytes int64         // of one pack; 2 GiB if zero
	Timeout  time.Duration // from connecting to indexing; 10 minutes if zero
}

// Secret is where a key or a token is read from.
type Secret struct {
	Path string
	// Credential marks a systemd credential. Only the unit that fetches has
	// it, so it is read when it is used and never by Check.
	Credential bool
}

func (s Secret) read() ([]byte, error) {
	if s.Credential {
		return safefs.ReadCredential(s.Path, maxGateFile)
	}
	return safefs.ReadSecret(s.Path, maxGateFile)
}

// text takes off what an editor adds to a file.
func text(data []byte) string {
	return strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
}

// tidyPEM also takes off the indentation that a paste brings.
func tidyPEM(data []byte) (pem []byte) {
	for line := range strings.Lines(text(data)) {
		pem = append(append(pem, strings.TrimSpace(line)...), '\n')
	}
	return pem
}

// Check lists what is wrong with the URL, the branch and the files that they
// call for, without using the network. Each Place is a config key.
func (r Remote) Check() (problems []*problem.Problem) {
	note := func(place string, err error) {
		if err != nil {
			problems = append(problems, asProblem(place, err))
		}
	}
	u, err := r.parseURL()
	note(keyURL, err)
	note(keyBranch, CheckBranch(r.Branch))
	switch u.Scheme {
	case SSH:
		if !r.DeployKey.Credential {
			_, err = r.signer()
			note(keyDeployKey, err)
		}
		_, err = readPins(r.KnownHosts, u)
		note(keyKnownHosts, err)
	case HTTPS:
		if !r.Token.Credential {
			_, err = r.token()
			note(keyToken, err)
		}
		note(keyUsername, r.checkUsername())
		_, err = r.authorities()
		note(keyCAFile, err)
	}
	return problems
}

func (r Remote) parseURL() (URL, error) {
	u, err := ParseURL(r.URL)
	if u.Scheme == HTTPS && !r.AllowHTTPS {
		return URL{}, problem.New(keyAllowHTTPS, "is not true, but repo.url is an https URL",
			"use the repo's SSH URL, whose host key is pinned; or set allow_https = true under [repo]")
	}
	return u, err
}

var branchForm = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._/-]*$`)

// CheckBranch accepts a plain branch name. Its error is a *problem.Problem.
func CheckBranch(name string) error {
	odd := func(part string) bool {
		return part == "" || part[0] == '.' || strings.HasSuffix(part, ".lock") || strings.Contains(part, "..")
	}
	if !branchForm.MatchString(name) || len(name) > 255 || strings.HasSuffix(name, ".") || slices.ContainsFunc(strings.Split(name, "/"), odd) {
		return problem.New(keyBranch, fmt.Sprintf("%.60q is not a plain branch name", name),
			`name a branch such as "main", in letters, digits and . _ / -`)
	}
	return nil
}

// source is a repo that is open for one fetch.
type source interface {
	// list reports the branches. It may leave out those other than branch,
	// if that one is there.
	list(branch string) (*listing, error)
	// pack streams what tip reaches, less what the store holds.
	pack(tip repo.SHA, have holdings) (io.ReadCloser, error)
	// close ends the fetch, and adds what the source knows of why it failed.
	close(error) error
}

// holdings is what a store has already. The zero value is nothing.
type holdings struct {
	commits []repo.SHA
	has     func(repo.SHA) bool
}

func (r Remote) connect(ctx context.Context, scratch string) (source, error) {
	u, err := r.parseURL()
	if err != nil {
		return nil, err
	}
	var t transport
	switch u.Scheme {
	case SSH:
		t, err = r.dialSSH(ctx, u)
	case HTTPS:
		t, err = r.dialHTTPS(ctx, u)
	default:
		return openLocal(ctx, u.Path, r.AnyOwner, scratch)
	}
	if err != nil {
		return nil, err
	}
	return &uploadPack{transport: t}, nil
}

func (r Remote) timeout() time.Duration { return cmp.Or(r.Timeout, defaultTimeout) }

func (r Remote) deadline(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, r.timeout(), fail(context.DeadlineExceeded, keyTimeout,
		fmt.Sprintf("the fetch did not end within %s", r.timeout()),
		"see that the server answers; for a large repo or a slow line, raise fetch_timeout under [limits]"))
}

func (r Remote) capped(stream io.Reader) io.Reader {
	limit := cmp.Or(r.MaxBytes, defaultMaxBytes)
	return &capped{stream, limit, problem.New(keyMaxBytes, fmt.Sprintf("the fetch is larger than the limit of %d bytes", limit),
		"if the repo is really that large, raise max_fetch_bytes under [limits]")}
}

// capped fails with err once more than left bytes have come.
type capped struct {
	r    io.Reader
	left int64
	err  error
}

func (c *capped) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	if c.left -= int64(n); c.left < 0 {
		return 0, c.err
	}
	return n, err
}

// explain gives every error of a fetch a place and a fix. It cleans and cuts
// the server's words, so these must come last in an error.
func explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	_, ordinary := errors.AsType[*problem.Problem](err)
	_, unsafe := errors.AsType[*safefs.Error](err)
	_, local := errors.AsType[*fs.PathError](err)
	switch {
	case ordinary || unsafe:
		return err
	case local:
		return fail(err, "the fetch", plain.Clean(err.Error()), "see that this disk is sound, can be written and has room")
	case isFlaw(err):
		return problem.New(keyURL, "the branch is incomplete or malformed: "+foreign(err.Error()),
			"run git fsck on the repo, and push a sound commit; a shallow clone needs git fetch --unshallow, and a partial one will not do")
	}
	return problem.New(keyURL, "the answer is not a sound one of git's: "+foreign(err.Error()),
		"if this lasts, see that the URL names a git repo, and run git fsck on it")
}

// Probe returns the tip of the branch. It fetches and writes nothing.
func Probe(ctx context.Context, r Remote) (tip repo.SHA, err error) {
	err = r.ask(ctx, func(src source) (err error) {
		tip, err = tipOf(src, r.Branch)
		return err
	})
	return tip, err
}

// DefaultBranch returns the branch that the repo's HEAD names, or else its only
// branch. It does not use r.Branch.
func DefaultBranch(ctx context.Context, r Remote) (branch string, err error) {
	err = r.ask(ctx, func(src source) error {
		l, err := src.list("")
		switch {
		case err != nil:
			return err
		case l.head != "" && CheckBranch(l.head) == nil:
			branch = l.head
		case l.count == 1 && CheckBranch(l.some[0]) == nil:
			branch = l.some[0]
		default:
			return l.lacks("the repo has no default branch")
		}
		return nil
	})
	return branch, err
}

func (r Remote) ask(ctx context.Context, question func(source) error) error {
	ctx, cancel := r.deadline(ctx)
	defer cancel()
	src, err := r.connect(ctx, "")
	if err == nil {
		err = src.close(question(src))
	}
	return explain(ctx, err)
}
