//go:build e2e

package e2e

import (
	"testing"

	"pullgate/test/tools"
)

func TestE2ESignedReleasesAreFollowedByVersion(t *testing.T) {
	t.Parallel()
	tools.Need(t, "ssh-keygen")
	for _, overSSH := range []bool{true, false} {
		r, s := newRepo(t), newSite(t)
		r.sh(t, `ssh-keygen -q -t ed25519 -N '' -f ../ops; git config gpg.format ssh; git config user.signingKey ../ops
			git -C ../origin.git config uploadpack.allowFilter true`)
		write(t, s.dir+"/etc/web.signers", "ops@example.com "+r.sh(t, "cat ../ops.pub"), 0o644)
		section := "[repo]\nurl = \"" + r.bare + "\"\n"
		if overSSH {
			section, _ = s.overSSH(r)
		}
		s.configure(section + `tags = "v*"
paths = ["app"]
[signatures]
allowed_signers = "$DIR/etc/web.signers"
[commands]
apply = ["/bin/sh", "-c", "echo $PULLGATE_TAG >>$DIR/applies"]`)
		s.listen()
		release := func(script, tag string) string {
			return r.sh(t, script+"\ngit add -A; git commit -q --allow-empty -m 'Change for "+tag+"'; git tag -s -m 'Notes of "+tag+"' "+tag+
				"; git push -q origin "+tag+"; git rev-parse HEAD")
		}
		r.push(t, "mkdir app; echo 0 >app/a; echo 0 >other")
		s.wantText(s.exits(1, "doctor", "--probe", "fetch"), "repo.tags", "push a tag such as v1.0.0")

		s.wantText(s.approve(release("echo 1 >app/a", "v1.9.0")), "Release v1.9.0", "Signed by ops@example.com")
		s.do("apply")
		s.approve(release("git checkout -q -b hotfix; echo fix >app/b", "v1.9.1"))
		s.do("apply")

		// Releases under other names, and a tag on a file, block nothing.
		r.sh(t, "git push -q origin v1.9.1:refs/tags/v997; git tag v998 HEAD:other; git push -q origin v998")
		next := release("git checkout -q main; echo 2 >app/a", "v1.10.0")
		r.sh(t, "git push -q origin v1.10.0:refs/tags/v999")
		s.do("run")
		s.wantTold("v999", `signed under another name, "v1.10.0"`)
		s.wantText(s.exits(1, "run"), "v998", "leads to no commit")
		s.do("run")
		s.wantText(s.approve(next), "v1.9.1 → v1.10.0", "Notes of v1.10.0", "lacks (1)", "Change for v1.9.1")
		s.do("apply")

		r.sh(t, "git tag -f -s -m again v1.10.0 main~1; git push -qf origin v1.10.0")
		s.do("run")
		s.wantTold("refused a tag that moved", "v1.10.0")
		r.sh(t, "git push -q origin :v1.10.0 :v999 :v997")
		s.do("run")
		s.wantText(s.do("status"), "up to date", `"v1.10.0"`, "v998 leads to no commit")
		s.wantText(s.do("history"), `"v1.9.1"`, "tag_moved")

		s.wantText(s.approve(release("echo 3 >app/a", "v1.10.0.01")), "v1.10.0 → v1.10.0.01")
		s.do("apply")
		r.sh(t, "git push -q origin v1.9.1:refs/tags/vnext")
		s.do("run")
		s.wantTold("ignores a tag", "vnext has no version")
		s.wantText(s.do("status"), "vnext has no version")
		s.wantApplies("v1.9.0", "v1.9.1", "v1.10.0", "v1.10.0.01")
	}
}
