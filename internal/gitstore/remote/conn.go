package remote

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
)

const (
	uploadPack  = "git-upload-pack"
	receivePack = "git-receive-pack"
	delimiter   = "0001" // between sections in version 2; go-git does not know it
)

// transport carries git's protocol to one program on the server. Reading gives
// what that says first, and after each send the answer.
type transport interface {
	io.Reader
	send(request []byte) error
	close(error) error
}

// Conn speaks version 2 of git's protocol where it is offered, else version 0.
// It takes any number of questions, one at a time. Version 0 gives one list and
// one pack, so there it connects again as needed.
type Conn struct {
	open      func() (transport, error)
	transport transport // nil when closed
	v2        bool
	offer     Offer

	// Of version 0.
	caps  *capability.List
	first string  // line of the list of refs
	rest  *answer // of that list; nil once it is read
	spent bool    // a pack was asked for
}

// Offer is what a server does beyond sending whole commits.
type Offer struct {
	Filter bool // it leaves out blobs on request
	ByID   bool // it sends an object that no ref names
}

// Dial connects to an SSH or HTTPS server. When ctx ends, so does every call.
func (r Remote) Dial(ctx context.Context) (*Conn, error) { return r.dial(ctx, uploadPack) }

func (r Remote) dial(ctx context.Context, service string) (*Conn, error) {
	u, err := r.Parse()
	if err != nil {
		return nil, err
	}
	o, err := r.order(u, service)
	if err != nil {
		return nil, err
	}
	c := &Conn{open: func() (transport, error) { return o.start(ctx) }}
	if err := c.connect(); err != nil {
		return nil, c.Close(err)
	}
	return c, nil
}

// Offers is what the server said of itself.
func (c *Conn) Offers() Offer { return c.offer }

// Close hangs up. It returns err, with what the server said of the reason.
func (c *Conn) Close(err error) error {
	if c.transport != nil {
		c.transport, err = nil, c.transport.close(err)
	}
	return err
}

func (c *Conn) connect() error {
	_ = c.Close(nil) // which gives back what it is given
	t, err := c.open()
	if err != nil {
		return err
	}
	*c = Conn{open: c.open, transport: t, caps: capability.NewList()}
	in := newAnswer(t, maxListing)
	_, _ = in.from.Peek(1) // a failure shows again below
	start, _ := in.from.Peek(in.from.Buffered())
	opening := string(start)
	line, err := in.line()
	if in.err != nil && opening != "" && opening[0] != '0' { // such as a date, which passed for a length
		return noise(opening)
	}
	if strings.HasPrefix(line, "# service=") { // over HTTP, and followed by a flush
		_, _ = in.line() // the next meets the same error
		line, err = in.line()
	}
	if line == "version 1" {
		line, err = in.line()
	}
	switch {
	case err != nil:
		return err
	case line == "version 2":
		c.v2, c.offer.ByID = true, true
		return in.lines(c.noteV2)
	}
	first, caps, _ := strings.Cut(line, "\x00")
	c.first, c.rest = first, in
	if err := c.caps.Decode([]byte(caps)); err != nil {
		return fmt.Errorf("its capabilities are malformed: %s", caps)
	}
	c.offer = Offer{Filter: c.caps.Supports(capability.Filter), ByID: c.caps.Supports(capability.AllowReachableSHA1InWant)}
	return nil
}

func (c *Conn) noteV2(capability string) error {
	name, values, _ := strings.Cut(capability, "=")
	if name == "fetch" {
		c.offer.Filter = slices.Contains(strings.Fields(values), "filter")
	}
	if capability == "object-format=sha256" {
		return sha256Repo()
	}
	return nil
}

// ask sends one request. At most limit bytes of the answer may be other than pack.
func (c *Conn) ask(request []byte, limit int) (*answer, error) {
	return newAnswer(c.transport, limit), c.transport.send(request)
}

// command asks in version 2.
func (c *Conn) command(name string, args []string, limit int) (*answer, error) {
	var request bytes.Buffer
	out := pktline.NewEncoder(&request)
	_ = out.Encodef("command=%s\n", name) // fails only on a line of 64 KiB
	request.WriteString(delimiter)
	for _, arg := range args {
		_ = out.EncodeString(arg + "\n")
	}
	request.Write(pktline.FlushPkt)
	return c.ask(request.Bytes(), limit)
}
