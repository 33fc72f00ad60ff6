// Package sshd runs a real OpenSSH server for a test or the benchmark. It
// accepts the connections itself and hands each to "sshd -i", so it can serve a
// listener in any network namespace, and no daemon outlives it.
//
// Whoever holds an authorized key logs in as the running user, and can fetch
// any repo by its absolute path.
package sshd

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"pullgate/test/tools"
)

// Options are all optional.
type Options struct {
	// Listener gives TCP connections, and is closed with the server. The
	// default is a free port of 127.0.0.1.
	Listener net.Listener
	// HostKeys are the server's keys. The default is a new ed25519 key.
	HostKeys []crypto.Signer
	// V0 makes the server drop GIT_PROTOCOL, so that git speaks version 0.
	V0 bool
	// Config holds more lines of sshd_config. They win over the defaults.
	Config []string
}

// Server is a running server.
type Server struct {
	Addr string // host:port
	User string
	// Dir holds the server's files, and is the home directory of a login.
	Dir string
	// Key is the file of an authorized private key, mode 0600.
	Key string
	// KnownHosts is a file that pins HostKey for Addr.
	KnownHosts string
	// HostKey is the first host key.
	HostKey ssh.PublicKey

	listener net.Listener
	stop     context.CancelFunc
	running  sync.WaitGroup
}

// New starts a server that ends with the test. It needs sshd and git.
func New(t testing.TB, opts Options) *Server {
	t.Helper()
	tools.Need(t, "sshd")
	tools.Need(t, "git")
	s, err := Start(t.TempDir(), opts)
	if errors.Is(err, errNoShell) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if s.Close(); t.Failed() {
			t.Logf("sshd's log:\n%s", s.Log())
		}
	})
	return s
}

var errNoShell = errors.New("sshd cannot log in a user who has no shell")

// Start starts a server that keeps its files in dir, an absolute path.
func Start(dir string, opts Options) (_ *Server, err error) {
	program, err := exec.LookPath("sshd")
	if err != nil {
		program = "/usr/sbin/sshd"
	}
	me, err := user.Current()
	if err != nil {
		return nil, errors.Join(errNoShell, err)
	}
	if entry, _ := exec.Command("getent", "passwd", me.Username).Output(); strings.Contains(string(entry), "/nologin") {
		return nil, errNoShell
	}
	if os.Geteuid() == 0 { // where root's sshd confines its unprivileged half
		if err := os.MkdirAll("/run/sshd", 0o755); err != nil {
			return nil, err
		}
	}
	s := &Server{User: me.Username, Dir: dir, Key: dir + "/deploy_key", KnownHosts: dir + "/known_hosts", listener: opts.Listener}
	if s.listener == nil {
		if s.listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return nil, err
		}
	}
	s.Addr = s.listener.Addr().String()
	if err := s.configure(opts); err != nil {
		return nil, errors.Join(err, s.listener.Close())
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.running.Go(func() {
		for {
			conn, err := s.listener.Accept()
			if err != nil {
				return
			}
			s.running.Go(func() { s.serve(ctx, program, conn.(*net.TCPConn)) })
		}
	})
	return s, nil
}

func (s *Server) configure(opts Options) error {
	if len(opts.HostKeys) == 0 {
		opts.HostKeys = []crypto.Signer{NewKey("ed25519")}
	}
	s.HostKey = Public(opts.HostKeys[0])
	config := append(opts.Config[:len(opts.Config):len(opts.Config)],
		"AuthorizedKeysFile "+s.Dir+"/authorized_keys", "StrictModes no", "UsePAM no", "PermitRootLogin yes",
		"PasswordAuthentication no", "KbdInteractiveAuthentication no", "DisableForwarding yes", "PermitUserRC no",
		"SetEnv HOME="+s.Dir+" GIT_CONFIG_NOSYSTEM=1")
	if !opts.V0 {
		config = append(config, "AcceptEnv GIT_PROTOCOL")
	}
	client := NewKey("ed25519")
	errs := []error{WriteKey(s.Key, client), s.Authorize(string(ssh.MarshalAuthorizedKey(Public(client))))}
	for i, key := range opts.HostKeys {
		path := fmt.Sprintf("%s/host_key_%d", s.Dir, i)
		config, errs = append(config, "HostKey "+path), append(errs, WriteKey(path, key))
	}
	return errors.Join(append(errs,
		os.WriteFile(s.KnownHosts, []byte(knownhosts.Line([]string{s.Addr}, s.HostKey)+"\n"), 0o600),
		// The repos of a test may belong to any user.
		os.WriteFile(s.Dir+"/.gitconfig", []byte("[safe]\n\tdirectory = *\n"), 0o600),
		os.WriteFile(s.Dir+"/sshd_config", []byte(strings.Join(config, "\n")+"\n"), 0o600))...)
}

func (s *Server) serve(ctx context.Context, program string, conn *net.TCPConn) {
	defer conn.Close()
	_ = conn.SetNoDelay(false) // as on a socket that sshd accepts itself
	socket, err := conn.File()
	if err != nil {
		return
	}
	defer socket.Close()
	cmd := exec.CommandContext(ctx, program, "-i", "-f", s.Dir+"/sshd_config", "-E", s.Dir+"/log")
	cmd.Stdin, cmd.Stdout, cmd.WaitDelay = socket, socket, time.Second
	cmd.Cancel = func() error { return errors.Join(conn.CloseRead(), conn.CloseWrite()) }
	_ = cmd.Run() // the log has what went wrong
}

// URL is the address of the repo at an absolute path.
func (s *Server) URL(path string) string { return "ssh://" + s.User + "@" + s.Addr + path }

// Fingerprint is that of HostKey, as "SHA256:…".
func (s *Server) Fingerprint() string { return ssh.FingerprintSHA256(s.HostKey) }

// Authorize lets in one more key, given as a line of authorized_keys.
func (s *Server) Authorize(line string) error {
	f, err := os.OpenFile(filepath.Join(s.Dir, "authorized_keys"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(f, strings.TrimSpace(line))
	return errors.Join(err, f.Close())
}

// Log is what sshd has logged so far.
func (s *Server) Log() string {
	data, _ := os.ReadFile(s.Dir + "/log")
	return string(data)
}

// Close stops listening, and cuts the connections that are open.
func (s *Server) Close() {
	s.listener.Close()
	s.stop()
	s.running.Wait()
}

// NewKey makes a key of the type "ed25519", "ecdsa" or "rsa".
func NewKey(keyType string) (key crypto.Signer) {
	var err error
	switch keyType {
	case "ed25519":
		_, key, err = ed25519.GenerateKey(rand.Reader)
	case "ecdsa":
		key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	case "rsa":
		key, err = rsa.GenerateKey(rand.Reader, 2048)
	default:
		err = errors.New("no such type of key: " + keyType)
	}
	if err != nil {
		panic(err)
	}
	return key
}

// Public is the public half of a key that NewKey made.
func Public(key crypto.Signer) ssh.PublicKey {
	public, err := ssh.NewPublicKey(key.Public())
	if err != nil {
		panic(err)
	}
	return public
}

// WriteKey saves a private key in OpenSSH's format.
func WriteKey(path string, key crypto.Signer) error {
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return err
	}
	return os.WriteFile(path, pem.EncodeToMemory(block), 0o600)
}
