package remote

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"golang.org/x/crypto/ssh"

	"pullgate/internal/problem"
)

// This file runs in the child. go-git's transport reads ssh_config, the agent
// and the proxy variables, and can hang for ever before the first packet.

// way leads to a server: straight, or through a jump host.
type way func(to URL) (net.Conn, error)

func direct(to URL) (net.Conn, error) {
	conn, err := net.DialTimeout("tcp", to.Address(), connectTimeout)
	if err != nil {
		return nil, unreachable(to, err)
	}
	return conn, nil
}

func (o *order) way() (way, error) {
	if o.Jump.Host == "" {
		return direct, nil
	}
	jump, err := o.login(direct, o.Jump)
	if p, ok := errors.AsType[*problem.Problem](err); ok && p.Place == keyURL {
		p.Place = keyJump
	}
	return func(to URL) (net.Conn, error) {
		conn, err := jump.Dial("tcp", to.Address())
		if err != nil {
			return nil, Fail(ErrUnreachable, keyJump,
				fmt.Sprintf("the jump host %s does not connect to %s: %s", o.Jump.Address(), to.Address(), Foreign(err.Error())),
				"see that it lets this key forward to that host and port, and that the server is up")
		}
		return conn, nil
	}, err
}

// handshake connects and logs in. Its error is the library's, or a problem.
func (w way) handshake(u URL, config *ssh.ClientConfig) (*ssh.Client, error) {
	conn, err := w(u)
	if err != nil {
		return nil, err
	}
	// The library's defaults leave out the slow exchanges, which some servers insist on.
	config.SetDefaults()
	config.KeyExchanges = append(config.KeyExchanges, ssh.KeyExchangeDH16SHA512, ssh.KeyExchangeDHGEXSHA256)
	c, channels, requests, err := ssh.NewClientConn(conn, u.Address(), config)
	if err != nil {
		return nil, err
	}
	return ssh.NewClient(c, channels, requests), nil
}

// noHandshake explains a failure before the login.
func noHandshake(u URL, err error) error {
	if own, ok := errors.AsType[*problem.Problem](err); ok {
		return own
	}
	if e, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok {
		return problem.New(keyURL,
			fmt.Sprintf("%s and pullgate share no algorithm for the %s; it offers %s", u.Address(), e.What, Foreign(strings.Join(e.RequestedAlgorithms, ", "))),
			"have the server allow one of: "+strings.Join(e.SupportedAlgorithms, ", "))
	}
	return unreachable(u, err)
}

func (o *order) login(w way, u URL) (*ssh.Client, error) {
	key, err := o.Key.signer()
	if err != nil {
		return nil, err
	}
	pins, err := o.KnownHosts.pins(u)
	if err != nil {
		return nil, err
	}
	signers, note := o.Key.offers(key)
	verified := false
	client, err := w.handshake(u, &ssh.ClientConfig{User: cmp.Or(u.User, o.Me), Auth: []ssh.AuthMethod{ssh.PublicKeys(signers...)},
		HostKeyAlgorithms: pins.algorithms(), HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			err := pins.verify(key)
			verified = err == nil
			return err
		}})
	_, cut := errors.AsType[net.Error](err)
	switch {
	case err == nil:
		return client, nil
	case !verified || cut || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return nil, noHandshake(u, err)
	}
	return nil, o.refused(u, key.PublicKey(), note)
}

func (o *order) refused(u URL, key ssh.PublicKey, certificateNote string) error {
	cause := fmt.Sprintf("%s refused the deploy key %s for the user %s", u.Address(), ssh.FingerprintSHA256(key), cmp.Or(u.User, o.Me))
	switch {
	case u.User == "":
		return Fail(ErrRefused, keyURL, cause+", which was tried because the address names no user",
			"put the user in front of the host, as in git@"+u.Host+"; most forges want git")
	case certificateNote != "":
		return Fail(ErrRefused, keyDeployKey, cause+", and "+certificateNote,
			"get a new certificate for this key and this user, or have the server accept the key itself: "+KeyText(key))
	case u == o.Jump:
		return Fail(ErrRefused, keyJump, "the jump host "+cause, "add this line to that user's authorized_keys: "+JumpOptions(o.URL)+" "+KeyText(key))
	}
	return Fail(ErrRefused, keyDeployKey, cause, "add its public half to the repo as a read-only deploy key: "+KeyText(key))
}

// JumpOptions hold a key in a jump host's authorized_keys to reaching one server.
func JumpOptions(to URL) string {
	return fmt.Sprintf(`restrict,port-forwarding,permitopen=%q,command="false"`, to.Address())
}

// overSSH joins the caller to one of git's programs, until either ends.
func (o *order) overSSH(requests <-chan []byte, out relay) error {
	w, err := o.way()
	if err != nil {
		return err
	}
	client, err := o.login(w, o.URL)
	if err != nil {
		return err
	}
	s, err := o.run(client)
	if err != nil && !alive(client) {
		return broken(o.URL, err)
	} else if err != nil {
		return Fail(ErrNoRepo, keyURL, o.URL.Address()+" would not run "+o.Service+": "+Foreign(err.Error()),
			"see that the URL names a git server, and that the key may fetch from it")
	}
	ended := make(chan error, 2)
	go func() {
		for request := range requests {
			_, _ = s.stdin.Write(request) // if the server is gone, its last words say more
			if o.Service == receivePack { // a push is one request, and a server may wait for its end
				_ = s.stdin.Close()
			}
		}
		_, _ = s.stdin.Write(pktline.FlushPkt) // spares the server's log a complaint
		ended <- nil
	}()
	go func() {
		_ = out.pass(s.stdout) // which ends the same way whatever the cause
		// The reason may still be on its way on stderr.
		patience := time.AfterFunc(time.Second, func() { client.Close() })
		_, vanished := errors.AsType[*ssh.ExitMissingError](s.Wait())
		if vanished && len(s.stderr) == 0 && !alive(client) && patience.Stop() {
			ended <- broken(o.URL, io.EOF)
			return
		}
		out.end(ending{Words: string(s.stderr)})
		ended <- nil
	}()
	return <-ended
}

func alive(client *ssh.Client) bool {
	_, _, err := client.SendRequest("keepalive@openssh.com", true, nil)
	return err == nil
}

// session is one of git's programs on the server.
type session struct {
	*ssh.Session
	stdin  io.WriteCloser
	stdout io.Reader
	stderr firstBytes
}

func (o *order) run(client *ssh.Client) (s *session, err error) {
	s = new(session)
	s.Session, err = client.NewSession()
	if err != nil {
		return nil, err
	}
	s.Stderr = &s.stderr
	s.stdout, _ = s.StdoutPipe() // these fail only after Start
	s.stdin, _ = s.StdinPipe()
	// A server that drops the variable answers in version 0.
	if _, err := s.SendRequest("env", false, ssh.Marshal(struct{ Name, Value string }{"GIT_PROTOCOL", "version=2"})); err != nil {
		return nil, err
	}
	// Always in quotes, as git does it: forges and git-shell insist.
	return s, s.Start(o.Service + " '" + strings.NewReplacer("'", `'\''`, "!", `'\!'`).Replace(o.URL.Path) + "'")
}

// firstBytes keeps the start of what is written to it, and swallows the rest.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), 4*maxServerText-len(*b))]...)
	return len(p), nil
}
