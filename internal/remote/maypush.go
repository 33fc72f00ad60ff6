package remote

import "context"

// MayPush opens a push and sends nothing. A server turns a key that may only
// read away by then.
func (r Remote) MayPush(ctx context.Context) error {
	c, err := r.dial(ctx, "git-receive-pack")
	if err != nil {
		return err
	}
	return c.Close(c.List(nil, func(Ref) error { return nil }))
}
