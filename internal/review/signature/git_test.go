package signature_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"pullgate/internal/review/signature"
	"pullgate/test/tools"
)

var update = flag.Bool("update", false, "write testdata afresh, with real git, ssh-keygen and gpg")

// desk is a repo and a GnuPG home, for the real tools.
type desk struct {
	*testing.T
	dir string
}

func newDesk(t *testing.T, programs ...string) desk {
	for _, name := range append(programs, "git") {
		tools.Need(t, name)
	}
	d := desk{t, t.TempDir()}
	d.sh("git init -q -b main && mkdir -m 700 g && git config gpg.ssh.allowedSignersFile signers")
	return d
}

func (d desk) try(script, input string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir, cmd.Stdin, cmd.Stderr = d.dir, strings.NewReader(input), &stderr
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + d.dir, "GNUPGHOME=" + d.dir + "/g", "GIT_CONFIG_NOSYSTEM=1", "TZ=" + os.Getenv("TZ"),
		"GIT_AUTHOR_NAME=Test Author", "GIT_AUTHOR_EMAIL=author@example.com", "GIT_COMMITTER_NAME=Test Author", "GIT_COMMITTER_EMAIL=author@example.com"}
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", script, err, &stderr)
	}
	return string(out), err
}

func (d desk) pipe(script, input string) string {
	d.Helper()
	out, err := d.try(script, input)
	if err != nil {
		d.Fatal(err)
	}
	return out
}

func (d desk) sh(script string) string { d.Helper(); return d.pipe(script, "") }

const head = "; git cat-file commit HEAD"

func (d desk) commit(format, key string) string {
	d.Helper()
	return d.sh("git -c gpg.format=" + format + " commit -q --allow-empty -m 'Change a thing' -S" + key + head)
}

// Who accepts a commit.
type takers int

const (
	neither takers = iota
	both
	onlyGit // a difference that docs/signatures.md lists
)

// compare holds both verdicts to what is wanted, and ours to a text.
func (d desk) compare(name string, keys signature.Keys, commit string, want takers, text string) {
	d.Helper()
	_, err := d.try("git verify-commit $(git hash-object -t commit -w --literally --stdin)", commit)
	if (err == nil) != (want != neither) {
		d.Errorf("%s: git's verdict is not as expected: %v", name, err)
	}
	got := keys.Verify([]byte(commit), time.Now())
	if (got.Signer != "") != (want == both) || !strings.Contains(got.Signer+got.Flaw, text) {
		d.Errorf("%s: got %+v, want %q", name, got, text)
	}
}

func (d desk) allow(file string) signature.Keys {
	d.Helper()
	d.pipe("cat >signers", file+"\n")
	return sshKeys(d.T, file)
}

func (d desk) keep(name, data string) {
	if *update {
		d.pipe(fmt.Sprintf("mkdir -p '%[1]s/testdata'; cat >'%[1]s/testdata/%s'", must(os.Getwd()), name), data)
	}
}

// shapes tries what a verifier that rebuilds or loosely parses a commit gets wrong.
func (d desk) shapes(keys signature.Keys, format, key, sign string) {
	git := "git -c gpg.format=" + format + " -c user.signingKey=" + key
	merge := func(branches string) string {
		return d.sh("for b in " + branches + "; do git checkout -q -b $b main; git commit -q --allow-empty -m $b; " + git + " tag -s -m tag t$b; tags=\"$tags t$b\"; done\n" +
			"git checkout -q main; " + git + " merge -q --no-ff -S -m Merge $tags >&2" + head)
	}
	byHand := func(headers, message string) string {
		return withSignature(headers+"\n"+message, d.pipe(sign, headers+"\n"+message))
	}
	plain, twoTags := d.commit(format, key), merge("b c")
	if strings.Count(twoTags, "\nmergetag ") != 2 {
		d.Fatalf("no two merge tags in:\n%s", twoTags)
	}
	d.keep(format+"-merge.commit", twoTags)
	for name, commit := range map[string]string{
		"plain":                   plain,
		"Latin-1":                 d.sh(git + ` -c i18n.commitEncoding=ISO-8859-1 commit -q --allow-empty -S -m "$(printf 'caf\351')"` + head),
		"zone -0030":              d.sh("GIT_COMMITTER_DATE='1700000000 -0030' " + git + " commit -q --allow-empty -S -m zone" + head),
		"one merge tag":           merge("a"),
		"two merge tags":          twoTags,
		"zone -0000":              byHand(strings.ReplaceAll(headers, "+0000", "-0000"), "x\n"),
		"zone +9999":              byHand(strings.ReplaceAll(headers, "+0000", "+9999"), "x\n"),
		"unknown header":          byHand(headers+"x-note one\n two\n", "no last newline"),
		"a header in the message": byHand(headers, "gpgsig -----BEGIN SSH SIGNATURE-----\n more\n"),
		"added gpgsig-sha256":     strings.Replace(plain, "\ngpgsig ", "\ngpgsig-sha256 one\n two\ngpgsig ", 1),
	} {
		d.compare(name, keys, commit, both, "ops@example.com")
	}

	d.compare("unsigned", keys, headers+"\nx\n", neither, "is not signed")
	d.compare("message changed", keys, plain+"more\n", neither, "changed after")
	d.compare("parent added", keys, strings.Replace(plain, "\nauthor ", "\nparent "+strings.Repeat("1", 40)+"\nauthor ", 1), neither, "changed after")
	header := plain[strings.Index(plain, "gpgsig ") : strings.Index(plain, "\n\nChange")+1]
	d.compare("header above the parent", keys, strings.Replace(strings.Replace(plain, header, "", 1), "\n", "\n"+header, 1), onlyGit, "malformed")
	d.compare("unsigned gpgsig-x header", keys, strings.Replace(plain, header, header+"gpgsig-x smuggled\n", 1), onlyGit, "changed after")
	doubled := map[string]takers{"ssh": onlyGit, "openpgp": neither}[format]
	d.compare("header doubled", keys, strings.Replace(plain, header, header+header, 1), doubled, "more than one")
}

func TestSSHVerdictsAgreeWithGit(t *testing.T) {
	d := newDesk(t, "ssh-keygen")
	public := func(name string) string { return strings.TrimSpace(d.sh("cat " + name + ".pub")) }
	var all string
	for name, kind := range map[string]string{"ed25519": "ed25519", "ecdsa": "ecdsa -b 384", "rsa": "rsa -b 2048", "ca": "ed25519", "user": "ed25519"} {
		d.sh("ssh-keygen -q -N '' -C 'a comment' -f " + name + " -t " + kind)
	}
	for _, name := range []string{"ed25519", "ecdsa", "rsa"} {
		all += "ops@example.com " + public(name) + "\n"
	}
	all += "*@example.com cert-authority " + public("ca") + "\n"
	d.keep("allowed_signers", all)
	keys := d.allow(all)
	for _, name := range []string{"ed25519", "ecdsa", "rsa"} {
		commit := d.commit("ssh", name)
		d.keep("ssh-"+name+".commit", commit)
		d.compare(name, keys, commit, both, "ops@example.com (SSH key "+strings.Fields(d.sh("ssh-keygen -lf " + name))[1]+")")
	}
	d.compare("unlisted", keys, d.commit("ssh", "user"), neither, "does not list")
	d.compare("the authority itself", keys, d.commit("ssh", "ca"), neither, "does not list")
	d.shapes(keys, "ssh", "ed25519", "ssh-keygen -q -Y sign -n git -f ed25519")
	d.compare("SHA-256", keys, withSignature(unsigned, d.pipe("ssh-keygen -q -Y sign -n git -O hashalg=sha256 -f rsa", unsigned)), both, "ops@")
	d.compare("a file's signature", keys, withSignature(unsigned, d.pipe("ssh-keygen -q -Y sign -n file -f rsa", unsigned)), neither, "not for git")

	for _, c := range []struct {
		flags string
		want  takers
		text  string
	}{
		{"-n root,ops@example.com -O force-command=true", both, "ops@example.com (SSH"},
		{"-n ops@example.org", neither, "no name"},
		{"", neither, "no name"},
		{"-n ops@example.com -h", neither, "a host's"},
		{"-n ops@example.com -V -2d:-1d", neither, "expired"},
		{"-n ops@example.com -V +1d:+2d", neither, "not yet valid"},
		{"-n ops@example.com -s ed25519", neither, "does not list"},
	} {
		d.sh("ssh-keygen -q -s ca -I id " + c.flags + " user.pub")
		commit := d.commit("ssh", "user-cert.pub")
		if d.compare("certificate "+c.flags, keys, commit, c.want, c.text); c.want == both {
			d.keep("ssh-certificate.commit", commit)
		}
	}

	key, commit := public("ed25519"), d.commit("ssh", "ed25519")
	for start, want := range map[string]takers{
		`"ops@example.com,*@example.org"`:                                       both,
		`ops@example.com NameSpaces="file,g?t"`:                                 both,
		`ops@example.com namespaces="*,!git"`:                                   neither,
		`ops@example.com namespaces="file"`:                                     neither,
		`ops@example.com namespaces="[g]it"`:                                    neither,
		`ops@example.com valid-before="20200101"`:                               neither,
		`ops@example.com valid-after="209901010000Z"`:                           neither,
		`ops@example.com valid-after="20200101",valid-before="20990101000000Z"`: both,
		`ops@example.com valid-before="20200101" ` + key + "\nops@example.com":  both,
	} {
		d.compare(start, d.allow(start+" "+key), commit, want, "SSH key")
	}
	backdated := d.sh("GIT_COMMITTER_DATE='1500000000 +0000' git -c gpg.format=ssh commit -q --allow-empty -m old -Sed25519" + head)
	d.compare("backdated", d.allow(`ops@example.com valid-before="20200101" `+key), backdated, onlyGit, "expired")
}

func TestOpenPGPVerdictsAgreeWithGit(t *testing.T) {
	d := newDesk(t, "gpg", "gpgconf")
	t.Cleanup(func() { d.sh("gpgconf --kill gpg-agent") }) // the one of this GNUPGHOME
	const gpg, past = "gpg -q --batch --passphrase '' ", "--faked-system-time 20200101T000000 "
	generate := func(name, how string) string {
		d.sh(gpg + past + "--quick-gen-key 'Test Author <" + name + "@example.com>' " + how)
		return strings.TrimSpace(d.sh("gpg -k --with-colons " + name + "@ | grep -m1 ^fpr | cut -d: -f10"))
	}
	ring := func(export string) signature.Keys {
		return signature.Keys{PGP: must(signature.ParsePGP([]byte(export)))}
	}
	signed := func(flags string) string { return withSignature(unsigned, d.pipe(gpg+"-bsa "+flags, unsigned)) }

	ops, rsa, sub := generate("ops", "ed25519 sign never"), generate("rsa", "rsa2048 sign never"), generate("sub", "nistp256 cert never")
	d.sh(gpg + past + "--quick-add-key " + sub + " ed25519 sign never")
	export := d.sh("gpg --export -a " + ops + " " + rsa + "; gpg --export -a " + sub)
	d.keep("keys.asc", export)
	keys := ring(export)
	for name, key := range map[string]string{"ops": ops, "rsa": rsa, "sub": sub} {
		commit := d.commit("openpgp", key)
		d.keep("openpgp-"+name+".commit", commit)
		d.compare(name, keys, commit, both, "Test Author <"+name+"@example.com> (OpenPGP key "+key+")")
	}
	d.shapes(keys, "openpgp", ops, gpg+"-bsau "+ops)
	d.compare("two signers", keys, signed("-u "+ops+" -u "+rsa), neither, "more than one")
	d.compare("SHA-1", keys, signed("--digest-algo SHA1 -u "+rsa), onlyGit, "SHA-1")
	d.compare("signer's clock ahead", keys, signed(fmt.Sprint("--faked-system-time ", time.Now().Unix()+3600, " -u ", ops)), both, ops)
	d.compare("signature expired", keys, signed("--faked-system-time 20200102T000000 --default-sig-expire 1d -u "+ops), neither, "signature that has expired")
	d.compare("critical notation", keys, signed("-N '!x@example.com=1' -u "+ops), neither, "critical notation")

	brief := generate("brief", "ed25519 sign 1y")
	d.compare("key expired since", ring(d.sh("gpg --export -a")), signed("--faked-system-time 20200102T000000 -u "+brief), neither, "has expired")

	byOps, bySub := signed("-u "+ops), signed("-u "+sub)
	d.sh("sed 's/^:-/-/' g/openpgp-revocs.d/" + ops + ".rev | tee revocation | " + gpg + "--import")
	d.pipe(gpg+"--command-fd 0 --edit-key "+sub, "key 1\nrevkey\ny\n0\n\ny\nsave\n")
	newer := d.sh("gpg --export -a --export-options export-minimal")
	d.compare("key revoked", ring(newer), byOps, neither, "revoked")
	d.compare("subkey revoked", ring(newer), bySub, neither, "revoked")
	for file, cause := range map[string]string{
		export + newer:                        "second export",
		export + d.sh("cat revocation"):       "cannot be read",
		d.sh(gpg + "--export-secret-keys -a"): "private key",
		d.sh("gpg --export"):                  "--armor",
	} {
		if _, err := signature.ParsePGP([]byte(file)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}

	d.sh(gpg + "--yes --delete-secret-and-public-key " + ops)
	d.compare("unlisted", ring(d.sh("gpg --export -a")), byOps, neither, ops[24:]+", which this host does not list")
}
