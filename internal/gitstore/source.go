package gitstore

import (
	"context"
	"io"

	"pullgate/internal/gitstore/remote"
	"pullgate/internal/repo"
)

// source is a repo that is open for one fetch: a server's, or a local one.
type source interface {
	remote.Lister
	Offers() remote.Offer
	// pack streams what was asked for. A source may also leave out what has accepts.
	pack(r remote.Request, has func(repo.SHA) bool) (io.ReadCloser, error)
	// Close ends the fetch, and adds what the source knows of why it failed.
	Close(error) error
}

// filters reports whether a source can leave files out, and send them later.
func filters(src source) bool { return src.Offers().Filter && src.Offers().ByID }

type server struct{ *remote.Conn }

func (s server) pack(r remote.Request, _ func(repo.SHA) bool) (io.ReadCloser, error) {
	pack, err := s.Pack(r)
	return io.NopCloser(pack), err
}

func connect(ctx context.Context, r remote.Remote, scratch string) (source, error) {
	if u, _ := r.Parse(); u.Scheme == remote.Local {
		return openLocal(ctx, u.Path, r.AnyOwner, scratch)
	}
	conn, err := r.Dial(ctx)
	return server{conn}, err
}

// Probe returns the tip of the branch. It fetches and writes nothing.
func Probe(ctx context.Context, r remote.Remote) (tip repo.SHA, err error) {
	err = ask(ctx, r, func(src source) (err error) {
		tip, err = remote.Tip(src, r.Branch)
		return err
	})
	return tip, err
}

// Ask lets question list the repo's refs.
func Ask(ctx context.Context, r remote.Remote, question func(remote.Lister) error) error {
	return ask(ctx, r, func(src source) error { return question(src) })
}

// Offers is what the repo's server does beyond sending whole commits.
func Offers(ctx context.Context, r remote.Remote) (offer remote.Offer, err error) {
	err = ask(ctx, r, func(src source) error {
		offer = src.Offers()
		return nil
	})
	return offer, err
}

// DefaultBranch returns the branch that the repo's HEAD names, or else its only
// branch. It does not use r.Branch.
func DefaultBranch(ctx context.Context, r remote.Remote) (branch string, err error) {
	err = ask(ctx, r, func(src source) (err error) {
		branch, err = remote.DefaultBranch(src)
		return err
	})
	return branch, err
}

func ask(ctx context.Context, r remote.Remote, question func(source) error) error {
	ctx, cancel := r.Deadline(ctx)
	defer cancel()
	src, err := connect(ctx, r, "")
	if err == nil {
		err = src.Close(question(src))
	}
	return explain(ctx, err)
}
