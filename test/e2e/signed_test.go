//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"pullgate/test/tools"
)

func TestE2EOnlySignedCommitsAreCheckedAskedAndApplied(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"ssh-keygen", "gpg", "gpgconf"} {
		tools.Need(t, name)
	}
	r, s := newRepo(t), newSite(t)
	t.Cleanup(func() { r.sh(t, "gpgconf --kill gpg-agent") }) // the one of the repo's own home
	r.sh(t, `for key in ops thief; do ssh-keygen -q -t ed25519 -N '' -f ../$key; done
		gpg -q --batch --passphrase '' --quick-gen-key 'Test Author <release@example.com>' ed25519 sign never`)
	signers := "ops@example.com " + r.sh(t, "cat ../ops.pub") + "\r\n"
	write(t, s.dir+"/etc/web.signers", signers, 0o644)
	write(t, s.dir+"/etc/web.asc", r.sh(t, "gpg --export --armor"), 0o644)
	require := func(what string) {
		s.configure(fmt.Sprintf(`[repo]
url = %q
[signatures]
allowed_signers = "$DIR/etc/web.signers"
pgp_keys = "$DIR/etc/web.asc"
require = %q
[commands]
check = ["/usr/bin/test", "!", "-e", "hostile"]
check_user = "nobody"
%s`, r.bare, what, recording))
	}
	const (
		byNobody = "git config commit.gpgSign false; "
		byOps    = "git config commit.gpgSign true; git config gpg.format ssh; git config user.signingKey ../ops; "
		byThief  = byOps + "git config user.signingKey ../thief; "
		byPGP    = byOps + "git config gpg.format openpgp; git config user.signingKey release@example.com; "
	)
	refused := func(why ...string) {
		t.Helper()
		s.do("run")
		s.do("run")
		s.wantTold(why...)
		if question, checks := s.status().Question, s.told("check failed"); question != nil || checks > 0 {
			t.Fatalf("a refused commit has the question %v and %d failed checks, want neither", question, checks)
		}
	}
	require("tip")
	s.listen()

	first := r.push(t, byOps+"echo 1 >a")
	s.wantText(s.approve(first), "ops@example.com")
	s.do("apply")
	refused(r.push(t, byNobody+"touch hostile"), "is not signed")
	refused(r.push(t, byThief), "does not list")
	second := r.push(t, byPGP+"rm hostile")
	s.wantText(s.approve(second), "release@example.com", "Unsigned commits beneath it (2)")
	s.do("apply")

	require("all")
	beneath := r.push(t, byNobody+"echo 2 >a")
	refused(r.push(t, byOps+"echo 3 >a"), beneath, "is not signed")
	third := r.push(t, "git reset -q --soft "+second)

	// A key that is taken off the host after the tap no longer counts.
	s.approve(third)
	write(t, s.dir+"/etc/web.signers", "other@example.com "+r.sh(t, "cat ../thief.pub"), 0o644)
	s.do("apply")
	refused(third, "does not list")
	write(t, s.dir+"/etc/web.signers", "# the team\n"+r.sh(t, "cat ../ops.pub"), 0o644)
	s.wantText(s.exits(2, "run"), "web.signers", "line 2", "no name")
	s.wantApplies(first, second)

	write(t, s.dir+"/etc/web.signers", signers, 0o644)
	s.approve(third)
	s.do("apply")
	s.wantApplies(first, second, third)
}
