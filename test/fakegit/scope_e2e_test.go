//go:build e2e

package fakegit_test

import (
	"io"
	"net"
	"os"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh/knownhosts"

	"pullgate/test/sshd"
	"pullgate/test/tools"
)

func TestE2EAScopedHostGetsOnlyItsFilesAndNeedsNoServerToGoBack(t *testing.T) {
	t.Parallel()
	server, repo := sshd.New(t, sshd.Options{}), tools.Dir(t)
	older := sh(t, repo, "git init -q; mkdir web db mail; echo web-1 >web/a; echo db-1 >db/a; echo mail-secret >mail/a"+commitAll)
	tip := sh(t, repo, "echo web-2 >web/a"+commitAll)
	h := newHost(t, overSSH(server.URL(repo), server.Key, server.KnownHosts)+`paths = ["web"]`, "")
	h.want(0, "uploadpack.allowFilter", "doctor")
	sh(t, repo, "git config uploadpack.allowFilter true")
	if out := h.want(0, "", "doctor"); strings.Contains(out, "filter") {
		t.Errorf("doctor still says: %s", out)
	}

	h.want(0, "", "adopt", older)
	h.applies(tip)
	sh(t, h.dir, `grep -q web-2 seen/web/a; rm -rf seen; sed -i 's/"web"]/"web", "db"]/' web.toml`)
	h.want(0, tip, "run")

	server.Close()
	h.want(0, "", "approve", tip)
	h.want(0, "applied", "apply")
	sh(t, h.dir, "grep -q db-1 seen/db/a; rm -rf seen")
	h.want(0, "", "rollback", older)
	h.want(0, "", "approve", older)
	h.want(0, "", "apply")
	sh(t, h.dir, `grep -q web-1 seen/web/a; test ! -e seen/db; cd state/web/repo.git; git fsck --no-dangling
		git cat-file --batch-all-objects --batch >../all; grep -aq db-1 ../all; ! grep -aq mail-secret ../all`)
}

// breakingLink leads to an address, and drops each connection after so many bytes.
func breakingLink(t *testing.T, to string, bytes int64) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if server, err := net.Dial("tcp", to); err == nil {
				go func() { _, _ = io.Copy(server, client); server.Close() }()
				_, _ = io.CopyN(client, server, bytes)
			}
			client.Close()
		}
	}()
	return listener.Addr().String()
}

func TestE2EAFirstFetchFinishesOverALinkThatKeepsBreaking(t *testing.T) {
	t.Parallel()
	server, repo := sshd.New(t, sshd.Options{}), tools.Dir(t)
	tip := sh(t, repo, "git init -q; git config uploadpack.allowFilter true; for i in $(seq 20); do head -c 200000 /dev/urandom >$i; done"+commitAll)
	link := breakingLink(t, server.Addr, 2_500_000)
	if err := os.WriteFile(server.KnownHosts, []byte(knownhosts.Line([]string{link}, server.HostKey)), 0o600); err != nil {
		t.Fatal(err)
	}
	h := newHost(t, overSSH(strings.Replace(server.URL(repo), server.Addr, link, 1), server.Key, server.KnownHosts), "")
	h.want(1, "what arrived is kept", "run")
	h.applies(tip)
	h.has(repo)
}
