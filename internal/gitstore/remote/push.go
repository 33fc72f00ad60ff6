package remote

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"

	"pullgate/internal/repo"
)

// ErrRejected is a push that the server took in, and then turned down.
var ErrRejected = errors.New("the server rejected the push")

// Push makes a ref name a commit, whatever it named before. The pack must hold
// all that the commit reaches. After an error the ref may or may not have moved.
func (r Remote) Push(ctx context.Context, ref string, commit repo.SHA, pack []byte) error {
	c, err := r.dial(ctx, receivePack)
	if err != nil {
		return err
	}
	return c.Close(c.push(ref, commit, pack))
}

func (c *Conn) push(ref string, commit repo.SHA, pack []byte) error {
	var old repo.SHA
	err := c.List([]string{ref}, func(found Ref) error {
		if found.Name == ref {
			old = found.ID
		}
		return nil
	})
	if err != nil || old == commit {
		return err
	}
	update := packp.NewReferenceUpdateRequest()
	update.Commands = []*packp.Command{{Name: plumbing.ReferenceName(ref), Old: plumbing.Hash(old), New: plumbing.Hash(commit)}}
	update.Packfile = io.NopCloser(bytes.NewReader(pack))
	var request bytes.Buffer
	if err := errors.Join(update.Capabilities.Set(capability.ReportStatus), update.Encode(&request)); err != nil {
		return err
	}
	in, err := c.ask(request.Bytes(), maxChatter)
	if err != nil {
		return err
	}
	status := packp.NewReportStatus()
	if err := status.Decode(in); err != nil {
		return in.why(err)
	}
	err = status.Error()
	if err == nil && len(status.CommandStatuses) == 0 {
		err = errors.New("it says nothing of the branch")
	}
	if err != nil {
		return Fail(ErrRejected, keyURL, ErrRejected.Error()+": "+Foreign(err.Error()),
			"give this host's key write access, and allow forced pushes to the branches below pullgate/")
	}
	return nil
}

// MayPush opens a push and sends nothing. A server turns a key that may only
// read away by then.
func (r Remote) MayPush(ctx context.Context) error {
	c, err := r.dial(ctx, receivePack)
	if err != nil {
		return err
	}
	return c.Close(c.List(nil, func(Ref) error { return nil }))
}
