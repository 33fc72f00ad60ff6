package remote

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"

	"pullgate/internal/repo"
)

// ErrRejected is a push that the server took in, and then turned down.
var ErrRejected = errors.New("the server rejected the push")

// Update makes a ref name a commit, whatever it named before.
type Update struct {
	Ref    string
	Commit repo.SHA
	// Pack must hold all that the commit reaches.
	Pack []byte
	// Before is shown each branch of the repo. Then Ready may call the push off.
	Before func(Ref)
	Ready  func() error
}

// Push returns once the server's hooks have ended. After an error the ref may or
// may not have moved.
func (r Remote) Push(ctx context.Context, u Update) error {
	c, err := r.dial(ctx, receivePack)
	if err != nil {
		return err
	}
	return c.Close(c.push(u))
}

func (c *Conn) push(u Update) error {
	var old repo.SHA
	err := c.List([]string{"refs/heads/"}, func(found Ref) error {
		if found.Name == u.Ref {
			old = found.ID
		}
		u.Before(found)
		return nil
	})
	if err != nil || old == u.Commit {
		return err
	}
	if err := u.Ready(); err != nil {
		return err
	}
	update := packp.NewReferenceUpdateRequest()
	update.Commands = []*packp.Command{{Name: plumbing.ReferenceName(u.Ref), Old: plumbing.Hash(old),
		New: plumbing.Hash(u.Commit)}}
	update.Packfile = io.NopCloser(bytes.NewReader(u.Pack))
	banded := c.caps.Supports(capability.Sideband64k)
	if banded { // which carries the words of the hooks
		_ = update.Capabilities.Set(capability.Sideband64k) // fails only on a wrong argument
	}
	var request bytes.Buffer
	if err := errors.Join(update.Capabilities.Set(capability.ReportStatus), update.Encode(&request)); err != nil {
		return err
	}
	in, err := c.ask(request.Bytes(), maxChatter)
	if err != nil {
		return err
	}
	return readReport(in, banded)
}

// readReport reads the answer to a push to its very end: the server reports
// first and runs its post-receive hook afterwards, which a hang-up would kill.
func readReport(in *answer, banded bool) error {
	var words bytes.Buffer // the answer has a limit
	report := io.Reader(in)
	if banded {
		bands := sideband.NewDemuxer(sideband.Sideband64k, in)
		bands.Progress, report = &words, bands
	}
	status := packp.NewReportStatus()
	if err := status.Decode(report); err != nil && words.Len() > 0 {
		return rejection{"it gave no report", words.String()}
	} else if err != nil {
		return in.why(err)
	}
	_, _ = io.CopyN(io.Discard, in.from, maxChatter) // the report stands, whatever becomes of the rest
	switch err := status.Error(); {
	case err != nil:
		return rejection{err.Error(), words.String()}
	case len(status.CommandStatuses) == 0:
		return rejection{"it says nothing of the branch", words.String()}
	}
	return nil
}

// rejection is git's reason for turning a push down, and what a hook said.
type rejection struct{ reason, words string }

func (r rejection) Error() string { return r.reason + " " + r.words }

// rejected is r as a problem. A server without side bands has the hook's words on stderr.
func (c *child) rejected(r rejection) error {
	clean := func(text string) string { return Foreign(c.order.redact(text)) }
	return Fail(ErrRejected, keyURL, ErrRejected.Error()+": "+clean(r.reason)+itSays(clean(r.words+" "+c.words)),
		"act on what it says: the branches below pullgate/ must take forced pushes of unsigned commits, "+
			"so no branch protection, push rule, hook or receive.denyNonFastForwards may cover them")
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
