package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/user"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"golang.org/x/crypto/ssh"

	"pullgate/internal/problem"
)

// The connection is our own because go-git's reads ssh_config, the agent and
// the proxy variables, and can hang for ever before the first packet.

// signer reads the deploy key. No error holds any of the file's content.
func (r Remote) signer() (ssh.Signer, error) {
	path := r.DeployKey.Path
	if path == "" {
		return nil, problem.New(keyDeployKey, "an SSH URL needs a deploy key, and this process was given none",
			"set deploy_key under [repo], or give the unit the systemd credential deploy-key")
	}
	data, err := r.DeployKey.read()
	if err != nil {
		return nil, AsProblem(keyDeployKey, err)
	}
	pem := tidyPEM(data)
	signer, err := ssh.ParsePrivateKey(pem)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return nil, problem.New(keyDeployKey, path+" is protected by a passphrase, which nobody is there to type",
			"make a key for this host alone, or take the passphrase off: ssh-keygen -p -N '' -f "+path)
	}
	if err == nil {
		return signer, nil
	}
	if _, _, _, _, err := ssh.ParseAuthorizedKey(pem); err == nil {
		return nil, problem.New(keyDeployKey, path+" is a public key", "name the private half, usually the same file without .pub")
	}
	return nil, problem.New(keyDeployKey, path+" is not an ed25519, ECDSA or RSA private key in OpenSSH's or PEM format",
		"copy the whole key again, or make one: ssh-keygen -t ed25519 -N '' -f "+path)
}

// handshake connects and logs in. When ctx ends the socket is closed, which
// ends a stall at any later point too.
func handshake(ctx context.Context, u URL, config *ssh.ClientConfig) (_ *ssh.Client, hangUp func(), err error) {
	conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", u.Address())
	if err != nil {
		return nil, nil, unreachable(u, err)
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	hangUp = func() { stop(); conn.Close() }
	_ = conn.SetDeadline(time.Now().Add(connectTimeout)) // fails only on a closed socket
	c, channels, requests, err := ssh.NewClientConn(conn, u.Address(), config)
	if err != nil {
		hangUp()
		return nil, nil, err
	}
	_ = conn.SetDeadline(time.Time{})
	return ssh.NewClient(c, channels, requests), hangUp, nil
}

func unreachable(u URL, err error) error {
	return Fail(ErrUnreachable, keyURL, fmt.Sprintf("cannot talk to %s: %s", u.Address(), Foreign(err.Error())),
		"see that the host and the port are right, and that the server and the network are up")
}

// sshTransport is one of git's programs behind an SSH session.
type sshTransport struct {
	url     URL
	session *ssh.Session
	hangUp  func()
	stdin   io.Writer
	stdout  io.Reader
	stderr  firstBytes
	asked   bool
}

func (r Remote) dialSSH(ctx context.Context, u URL, service string) (transport, error) {
	signer, err := r.signer()
	if err != nil {
		return nil, err
	}
	pins, err := readPins(r.KnownHosts, u)
	if err != nil {
		return nil, err
	}
	if u.User == "" {
		me, err := user.LookupId(fmt.Sprint(os.Geteuid()))
		if err != nil {
			return nil, badURL("the URL names no user, and the running user has no name")
		}
		u.User = me.Username
	}
	client, hangUp, err := handshake(ctx, u, &ssh.ClientConfig{User: u.User, Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)},
		HostKeyCallback: pins.verify, HostKeyAlgorithms: pins.algorithms()})
	switch own, isOwn := errors.AsType[failure](err); {
	case isOwn:
		return nil, own
	case err != nil && strings.Contains(err.Error(), "unable to authenticate"): // the library has no type for it
		return nil, Fail(ErrRefused, keyDeployKey,
			fmt.Sprintf("%s refused the deploy key %s for the user %s", u.Address(), ssh.FingerprintSHA256(signer.PublicKey()), u.User),
			"add its public half to the repo as a read-only deploy key: "+strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey()))))
	case err != nil:
		return nil, unreachable(u, err)
	}
	t := &sshTransport{url: u, hangUp: hangUp}
	if err := t.start(client, service); err != nil {
		hangUp()
		return nil, Fail(ErrNoRepo, keyURL, u.Address()+" would not run "+service+": "+Foreign(err.Error()),
			"see that the URL names a git server, and that the key may fetch from it")
	}
	return t, nil
}

func (t *sshTransport) start(client *ssh.Client, service string) (err error) {
	if t.session, err = client.NewSession(); err != nil {
		return err
	}
	stdout, err := t.session.StdoutPipe()
	if err != nil {
		return err
	}
	t.stdout, t.session.Stderr = stdout, &t.stderr
	if t.stdin, err = t.session.StdinPipe(); err != nil {
		return err
	}
	// A server that drops the variable answers in version 0.
	if _, err := t.session.SendRequest("env", false, ssh.Marshal(struct{ Name, Value string }{"GIT_PROTOCOL", "version=2"})); err != nil {
		return err
	}
	// Always in quotes, as git does it: forges and git-shell insist.
	return t.session.Start(service + " '" + strings.NewReplacer("'", `'\''`, "!", `'\!'`).Replace(t.url.Path) + "'")
}

func (t *sshTransport) greeting() (io.Reader, error) { return t.stdout, nil }

func (t *sshTransport) send(request []byte) (io.Reader, error) {
	t.asked = true
	_, _ = t.stdin.Write(request) // if the server is gone, its last words say more
	return t.stdout, nil
}

func (t *sshTransport) close(err error) error {
	words, spoke := errors.AsType[said](err)
	if !spoke && !errors.Is(err, io.ErrUnexpectedEOF) {
		_, _ = t.stdin.Write(pktline.FlushPkt) // spares the server's log a complaint
		t.hangUp()
		return err
	}
	// The reason may still be on its way on stderr.
	patience := time.AfterFunc(time.Second, t.hangUp)
	_ = t.session.Wait()
	patience.Stop()
	t.hangUp()
	return brokeOff(t.url, !t.asked, string(t.stderr)+" "+string(words))
}

// brokeOff is a server that stopped early, with or without saying why.
func brokeOff(u URL, atOnce bool, words string) error {
	if words = Foreign(words); words != "" {
		words = "; it says: " + words
	}
	if atOnce {
		return Fail(ErrNoRepo, keyURL, fmt.Sprintf("%s does not serve %s%s", u.Address(), u.Path, words),
			"see that the repo's path is right, and that the key or token may read this repo")
	}
	return Fail(ErrBroken, keyURL, u.Address()+" stopped before the whole pack had come"+words,
		"if this lasts, look at the server's log and run git fsck on the repo")
}

// firstBytes keeps the start of what is written to it, and swallows the rest.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), 4*maxServerText-len(*b))]...)
	return len(p), nil
}
