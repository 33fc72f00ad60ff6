package signature_test

import (
	"strings"
	"testing"
	"time"
)

func TestTagVerdictsAgreeWithGit(t *testing.T) {
	d := newDesk(t, "ssh-keygen")
	d.sh("ssh-keygen -q -N '' -t ed25519 -f ops; ssh-keygen -q -N '' -t ed25519 -f other; git commit -q --allow-empty -m first")
	keys := d.allow("ops@example.com " + d.sh("cat ops.pub"))
	tag := func(flags string) string {
		return d.sh("git -c gpg.format=ssh tag -f " + flags + " v1.0.0 >&2; git cat-file tag v1.0.0")
	}
	good := tag("-u ops -m notes")
	for name, c := range map[string]struct {
		tag, ref string
		want     takers
		text     string
	}{
		"signed":          {good, "v1.0.0", both, "ops@example.com"},
		"quotes a block":  {tag("-u ops -m notes -m '-----BEGIN SSH SIGNATURE-----'"), "v1.0.0", both, "ops@example.com"},
		"another ref":     {good, "v9.0.0", onlyGit, `under another name, "v1.0.0"`},
		"renamed":         {strings.Replace(good, "v1.0.0", "v9.0.0", 1), "v9.0.0", neither, "changed after"},
		"message changed": {strings.Replace(good, "notes", "other", 1), "v1.0.0", neither, "changed after"},
		"unlisted":        {tag("-u other -m notes"), "v1.0.0", neither, "does not list"},
		"unsigned":        {tag("-m notes"), "v1.0.0", neither, "is not signed"},
	} {
		_, err := d.try("git verify-tag $(git hash-object -t tag -w --literally --stdin)", c.tag)
		if (err == nil) != (c.want != neither) {
			t.Errorf("%s: git's verdict is not as expected: %v", name, err)
		}
		got := keys.VerifyTag([]byte(c.tag), c.ref, time.Now())
		if (got.Signer != "") != (c.want == both) || !strings.Contains(got.Signer+got.Flaw, c.text) {
			t.Errorf("%s: got %+v, want %q", name, got, c.text)
		}
	}
}
