package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"golang.org/x/sys/unix"

	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

// grace is how long a child may take to leave before it is killed.
const grace = 2 * time.Second

// child is the caller's end of the process that speaks SSH or TLS. The server
// may have taken that process over, so its word counts no more than the
// server's, and every limit is kept on this side.
type child struct {
	order    *order
	process  *os.Process
	to, from *os.File
	frames   *pktline.Scanner
	unhook   func() bool

	data  []byte // of the last frame, not yet read
	err   error  // why the answer is over; io.EOF if it just ended
	words string // that the server wrote beside its answer
	heard bool   // some of an answer came
	asked bool
}

// start runs pullgate once more, as the child of an order.
func (o *order) start(ctx context.Context) (*child, error) {
	c, err := o.spawn()
	if err != nil {
		return nil, noChild(err)
	}
	c.unhook = context.AfterFunc(ctx, c.hangUp)
	return c, nil
}

func (o *order) spawn() (*child, error) {
	if err := safefs.PassNoDescriptor(); err != nil {
		return nil, err
	}
	theirIn, to, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirIn.Close()
	from, theirOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, to.Close())
	}
	defer theirOut.Close()

	// /proc/self/exe is this very program, also after an upgrade replaced its file.
	c := &child{order: o, to: to, from: from, frames: pktline.NewScanner(from)}
	c.process, err = os.StartProcess("/proc/self/exe", []string{"pullgate", childArg}, &os.ProcAttr{Dir: "/", Env: NetworkEnv(),
		Files: []*os.File{3: theirIn, 4: theirOut}, Sys: &syscall.SysProcAttr{Setsid: true}})
	if err != nil {
		c.hangUp()
		return nil, err
	}
	c.tell(o)
	return c, nil
}

// NetworkEnv is all of the environment that a process needs to reach a server,
// and all that one without privileges learns of it.
func NetworkEnv() []string {
	env := []string{} // nil would mean all of it
	for _, name := range []string{"HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR", "GODEBUG"} {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func noChild(err error) error {
	return problem.New("the fetch", "cannot run its process without privileges: "+Foreign(err.Error()),
		"see that /proc is mounted, that this host has memory to spare, and that pullgate may change its user")
}

// tell ignores a failure, since the next read says more about it.
func (c *child) tell(message any) {
	_ = c.to.SetWriteDeadline(time.Now().Add(c.order.silence))
	_ = json.NewEncoder(c.to).Encode(message)
}

func (c *child) send(request []byte) error {
	if c.order.URL.Scheme == HTTPS { // each answer has an end of its own
		_, _ = io.CopyN(io.Discard, c, maxChatter)
		if !errors.Is(c.err, io.EOF) {
			return cmp.Or(c.err, errors.New("more follows the end of an answer"))
		}
		c.err = nil
	}
	c.asked = true
	c.tell(request)
	return nil
}

// Read gives the server's answer.
func (c *child) Read(p []byte) (int, error) {
	if len(c.data) == 0 && c.err == nil {
		c.err = c.nextFrame()
	}
	if len(c.data) == 0 {
		return 0, c.err
	}
	n := copy(p, c.data)
	c.data = c.data[n:]
	return n, nil
}

func (c *child) nextFrame() error {
	_ = c.from.SetReadDeadline(time.Now().Add(c.order.silence))
	scanned := c.frames.Scan()
	switch {
	case errors.Is(c.frames.Err(), os.ErrDeadlineExceeded):
		return c.silent()
	case !scanned || len(c.frames.Bytes()) < 2:
		return noChild(errors.New("it ended without a word"))
	}
	kind, payload := frame(c.frames.Bytes()[0]), c.frames.Bytes()[1:]
	if kind == frameData {
		c.data, c.heard = payload, true
		return nil
	}
	var end ending
	if err := json.Unmarshal(payload, &end); err != nil {
		return noChild(err)
	}
	c.words = end.Words
	if end.Problem == nil {
		return io.EOF
	}
	tidy := func(s string) string { return plain.Shorten(plain.Clean(c.order.redact(s)), maxChildText) }
	return Fail(kindNamed(end.Kind), tidy(end.Problem.Place), tidy(end.Problem.Cause), tidy(end.Problem.Fix))
}

func (c *child) silent() error {
	kind := ErrUnreachable
	if c.heard {
		kind = ErrBroken
	}
	return Fail(kind, keyURL, fmt.Sprintf("%s sent nothing for %s, so the connection was given up", c.order.URL.Address(), c.order.silence), fixLink)
}

// close ends the child, and says what it knows of why the talk failed.
func (c *child) close(err error) error {
	words, spoke := errors.AsType[said](err)
	if spoke { // the reason may still be on its way
		patience := time.AfterFunc(time.Second, c.hangUp)
		_, _ = io.CopyN(io.Discard, c, maxChatter)
		patience.Stop()
	}
	c.unhook()
	c.stop()
	text, noisy := errors.AsType[noise](err)
	refusal, refused := errors.AsType[rejection](err)
	switch {
	case refused:
		return c.rejected(refusal)
	case noisy:
		return c.noisy(noise(Foreign(c.order.redact(string(text)))))
	case spoke || errors.Is(err, io.ErrUnexpectedEOF):
		return c.brokeOff(Foreign(c.order.redact(c.words + " " + string(words))))
	case err == nil || c.order.redact(err.Error()) == err.Error():
		return err
	}
	return errors.New(c.order.redact(err.Error()))
}

func (c *child) noisy(text noise) error {
	fix := "the login's shell prints this: silence its start-up files, such as ~/.bashrc, for logins without a terminal, and see that the user's shell may run git"
	if c.order.URL.Scheme == HTTPS {
		fix = "see that no proxy or wrapper on the server adds to git's answer"
	}
	return problem.New(keyURL, "the answer of "+c.order.URL.Address()+" is not git's alone: "+text.Error(), fix)
}

// brokeOff is a server that stopped early, with or without saying why.
func (c *child) brokeOff(words string) error {
	u := c.order.URL
	const stopped = " stopped before the whole pack had come"
	switch {
	case !c.asked && (words != "" || !c.heard) && c.order.Service == receivePack:
		return Fail(ErrNoRepo, keyURL, fmt.Sprintf("%s takes no push to %s%s", u.Address(), u.Path, itSays(words)),
			"see that the repo's path is right, and that the key or token may write this repo")
	case !c.asked && (words != "" || !c.heard):
		return Fail(ErrNoRepo, keyURL, fmt.Sprintf("%s does not serve %s%s", u.Address(), u.Path, itSays(words)),
			"see that the repo's path is right, and that the key or token may read this repo")
	case words != "":
		return problem.New(keyURL, u.Address()+stopped+itSays(words), "if this lasts, act on what it says, or look at the server's log")
	}
	return Fail(ErrBroken, keyURL, u.Address()+stopped, fixLink)
}

// hangUp is the child's signal to leave, and ends a read or a write under way.
func (c *child) hangUp() {
	c.to.Close()
	c.from.Close()
}

// stop returns once the child is gone, or has outlived being killed.
func (c *child) stop() {
	c.hangUp()
	pid := c.process.Pid
	// The child is reaped only at the end, so its ID cannot pass to a stranger.
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		for errors.Is(unix.Waitid(unix.P_PID, pid, nil, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
		}
	}()
	select {
	case <-gone:
		_, _ = c.process.Wait() // the frames said all that there is to say
		return
	case <-time.After(grace):
	}
	if err := syscall.Kill(-pid, syscall.SIGKILL); errors.Is(err, syscall.EPERM) {
		// The run unit lacks CAP_KILL.
		if killer, err := (&order{As: c.order.As, Kill: pid, silence: grace}).spawn(); err == nil {
			_, _ = killer.process.Wait()
			killer.hangUp()
		}
	}
	select {
	case <-gone:
		_, _ = c.process.Wait()
	case <-time.After(grace):
	}
}
