package remote

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/test/fakegit"
	"pullgate/test/sshd"
)

// replay is a server that says the same whatever it is asked.
type replay struct{ io.Reader }

func (r replay) send([]byte) error     { return nil }
func (r replay) close(err error) error { return err }

// Whatever a server says, the error is short and clean.
func FuzzProtocol(f *testing.F) {
	ref := strings.Repeat("a", 40) + " refs/heads/main"
	f.Add(fakegit.Packets("version 2\n", "fetch\n", fakegit.Flush, ref+"\n", fakegit.Flush, "packfile\n", "\x02hello", "\x01PACK", fakegit.Flush))
	f.Add(fakegit.Packets("version 2\n", fakegit.Flush, fakegit.Flush, "a HEAD symref-target:refs/heads/x\n", "a refs/heads/\x1b\n", fakegit.Flush))
	f.Add(append(fakegit.Packets("# service=git-upload-pack\n", fakegit.Flush, "version 1\n", ref+"\x00symref=HEAD:refs/heads/main\n", fakegit.Flush, "NAK\n"), "PACK"...))
	f.Add(fakegit.Packets(ref+"\x00side-band\n", fakegit.Flush, "ACK a\n", "\x03\x1b[2J\n"))
	f.Add([]byte("0004ERR \n0001"))
	f.Fuzz(func(t *testing.T, data []byte) {
		server := replay{iotest.OneByteReader(bytes.NewReader(data))} // so that no answer is read ahead
		c := &Conn{open: func() (transport, error) { return server, nil }}
		var tip repo.SHA
		err := c.connect()
		if err == nil {
			tip, err = Tip(c, "main")
		}
		var pack io.Reader
		if err == nil {
			pack, err = c.Pack(Request{Wants: []repo.SHA{tip}})
		}
		if err == nil {
			_, err = io.Copy(io.Discard, pack)
		}
		if err != nil {
			wantError(t, Explain(t.Context(), err))
		}
	})
}

// Nothing in an accepted URL can pass for an option or hide on a screen.
func FuzzURL(f *testing.F) {
	for raw := range goodURLs() {
		f.Add(raw)
	}
	for raw := range badURLs() {
		f.Add(raw)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		u, err := ParseURL(raw)
		if err != nil {
			wantError(t, err)
		}
		for _, part := range []string{u.User, u.Host, u.Path} {
			if strings.HasPrefix(part, "-") || plain.Clean(part) != part {
				t.Fatalf("%q gives %+v", raw, u)
			}
		}
	})
}

// No file makes a key acceptable that does not stand in it.
func FuzzKnownHosts(f *testing.F) {
	pinned, stranger := KeyText(sshd.Public(sshd.NewKey("ed25519"))), sshd.Public(sshd.NewKey("ed25519"))
	for _, seed := range []string{"*,!b ", "@cert-authority [a]:? ", "@revoked * ", "|1|c2FsdA==|c3Vt ", "@", "# ", `[\ `} {
		f.Add(seed + pinned)
	}
	f.Fuzz(func(t *testing.T, content string) {
		var p pins
		if err := p.parse(content, "[a]:2"); err != nil {
			wantError(t, err)
		} else if p.verify(stranger) == nil || len(p.algorithms()) == 0 {
			t.Fatalf("%q lets a stranger in, or nobody", content)
		}
	})
}
