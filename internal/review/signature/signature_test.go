package signature_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"golang.org/x/crypto/ssh"

	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/review/signature"
)

const (
	headers = "tree 4b825dc642cb6eb9a060e54bf8d69288fbee4904\nauthor Test Author <author@example.com> 1700000000 +0000\n" +
		"committer Test Author <author@example.com> 1700000000 +0000\n"
	unsigned = headers + "\nChange a thing\n"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// today is fixed: the keys in testdata never expire.
func today() time.Time { return time.Date(2030, 6, 15, 12, 0, 0, 0, time.UTC) }

func fixture(name string) string { return string(must(os.ReadFile("testdata/" + name))) }

func fixtures() (signature.Keys, map[string]string) {
	commits := map[string]string{}
	for _, path := range must(filepath.Glob("testdata/*.commit")) {
		commits[path] = fixture(filepath.Base(path))
	}
	return signature.Keys{SSH: must(signature.ParseSigners([]byte(fixture("allowed_signers")))),
		PGP: must(signature.ParsePGP([]byte(fixture("keys.asc"))))}, commits
}

func sshKeys(t *testing.T, file string) signature.Keys {
	t.Helper()
	signers, err := signature.ParseSigners([]byte(file))
	if err != nil {
		t.Fatal(err)
	}
	return signature.Keys{SSH: signers}
}

func withSignature(commit, armored string) string {
	return strings.Replace(commit, "\n\n", "\ngpgsig "+strings.ReplaceAll(strings.TrimSpace(armored), "\n", "\n ")+"\n\n", 1)
}

// signedBy signs the unsigned commit in ways that ssh-keygen will not.
func signedBy(key ssh.PublicKey, sign func(data []byte) *ssh.Signature) []byte {
	digest := sha512.Sum512([]byte(unsigned))
	sig := sign(append([]byte("SSHSIG"), ssh.Marshal(struct{ A, B, C, D string }{"git", "", "sha512", string(digest[:])})...))
	blob := ssh.Marshal(struct {
		Version       uint32
		A, B, C, D, E string
	}{1, string(key.Marshal()), "git", "", "sha512", string(ssh.Marshal(sig))})
	return []byte(withSignature(unsigned, "-----BEGIN SSH SIGNATURE-----\n"+
		base64.StdEncoding.EncodeToString(append([]byte("SSHSIG"), blob...))+"\n-----END SSH SIGNATURE-----"))
}

func newSigner() ssh.Signer {
	_, private, _ := ed25519.GenerateKey(nil)
	return must(ssh.NewSignerFromKey(private))
}

func signing(s ssh.Signer) func([]byte) *ssh.Signature {
	return func(data []byte) *ssh.Signature { return must(s.Sign(rand.Reader, data)) }
}

func public(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

func wantFlaw(t *testing.T, got repo.Signature, flaw string) {
	t.Helper()
	if (got.Signer == "") == (flaw == "") || (got.Flaw == "") != (flaw == "") || !strings.Contains(got.Flaw, flaw) {
		t.Errorf("got %+v, want the flaw %q", got, flaw)
	}
}

func TestCommitsSignedByRealToolsVerifyOnlyAsTheyAreAndWithTheirKeys(t *testing.T) {
	keys, commits := fixtures()
	if len(commits) != 9 {
		t.Fatalf("found %d commits", len(commits))
	}
	for name, commit := range commits {
		t.Run(name, func(t *testing.T) {
			wantFlaw(t, keys.Verify([]byte(commit), today()), "")
			wantFlaw(t, signature.Keys{}.Verify([]byte(commit), today()), "does not list")
			wantFlaw(t, keys.Verify([]byte(strings.Replace(commit, "tree 4", "tree 5", 1)), today()), "changed after")
			wantFlaw(t, keys.Verify([]byte(commit+"\n"), today()), "changed after")
		})
	}
	wantFlaw(t, keys.Verify([]byte(unsigned), today()), "is not signed")
	wantFlaw(t, keys.Verify([]byte(withSignature(unsigned, "-----BEGIN SIGNED MESSAGE-----\nx")), today()), "neither SSH nor OpenPGP")
	wantFlaw(t, keys.Verify([]byte(withSignature(unsigned, strings.Repeat("x\n", 40_000))), today()), "malformed")
}

func TestValidityGoesByTheHostsClockAndIsInclusive(t *testing.T) {
	s := newSigner()
	commit := signedBy(s.PublicKey(), signing(s))
	for suffix, zone := range map[string]*time.Location{"Z": time.UTC, "": time.Local} {
		keys := sshKeys(t, `ops valid-after="20300101`+suffix+`",valid-before="203002011230`+suffix+`" `+public(s.PublicKey()))
		from, to := time.Date(2030, 1, 1, 0, 0, 0, 0, zone), time.Date(2030, 2, 1, 12, 30, 0, 0, zone)
		wantFlaw(t, keys.Verify(commit, from.Add(-time.Second)), "not valid until")
		wantFlaw(t, keys.Verify(commit, from), "")
		wantFlaw(t, keys.Verify(commit, to.Add(time.Second-1)), "")
		wantFlaw(t, keys.Verify(commit, to.Add(time.Second)), "expired")
	}
}

func TestASecurityKeyMustHaveBeenTouched(t *testing.T) {
	point, private, _ := ed25519.GenerateKey(nil)
	key := must(ssh.ParsePublicKey(ssh.Marshal(struct{ A, B, C string }{ssh.KeyAlgoSKED25519, string(point), "ssh:"})))
	for flags, flaw := range map[byte]string{1: "", 5: "", 0: "nobody touched"} {
		commit := signedBy(key, func(data []byte) *ssh.Signature {
			application, digest, rest := sha256.Sum256([]byte("ssh:")), sha256.Sum256(data), []byte{flags, 0, 0, 0, 9}
			return &ssh.Signature{Format: key.Type(), Blob: ed25519.Sign(private, slices.Concat(application[:], rest, digest[:])), Rest: rest}
		})
		wantFlaw(t, sshKeys(t, "ops "+public(key)).Verify(commit, today()), flaw)
	}
}

func TestRSAWithSHA1IsRefused(t *testing.T) {
	s := must(ssh.NewSignerFromKey(must(rsa.GenerateKey(rand.Reader, 1024)))).(ssh.AlgorithmSigner)
	for algorithm, flaw := range map[string]string{ssh.KeyAlgoRSA: "SHA-1", ssh.KeyAlgoRSASHA256: ""} {
		commit := signedBy(s.PublicKey(), func(data []byte) *ssh.Signature { return must(s.SignWithAlgorithm(rand.Reader, data, algorithm)) })
		wantFlaw(t, sshKeys(t, "ops "+public(s.PublicKey())).Verify(commit, today()), flaw)
	}
}

func TestNamingATrustedKeyIsNotEnough(t *testing.T) {
	trusted, thief := newSigner(), newSigner()
	wantFlaw(t, sshKeys(t, "ops "+public(trusted.PublicKey())).Verify(signedBy(trusted.PublicKey(), signing(thief)), today()), "does not match")

	keys := sshKeys(t, "*,!guest cert-authority "+public(trusted.PublicKey()))
	certified := func(name string, by ssh.Signer) []byte {
		cert := &ssh.Certificate{Key: thief.PublicKey(), CertType: ssh.UserCert, ValidPrincipals: []string{name}, ValidBefore: ssh.CertTimeInfinity}
		must(0, cert.SignCert(rand.Reader, by))
		cert.SignatureKey = trusted.PublicKey()
		return signedBy(cert, signing(thief))
	}
	wantFlaw(t, keys.Verify(certified("ops", thief), today()), "does not verify")
	wantFlaw(t, keys.Verify(certified("guest", trusted), today()), "no name")
	if got := keys.Verify(certified("a/b\x1b[2J\n", trusted), today()); !strings.HasPrefix(got.Signer, "a/b?[2J? (SSH key") {
		t.Errorf("got %+v", got)
	}
}

func TestKeyFilesAsPeopleSaveThem(t *testing.T) {
	_, commits := fixtures()
	replace := func(old, by string) func(string) string {
		return func(s string) string { return strings.ReplaceAll(s, old, by) }
	}
	for name, save := range map[string]func(string) string{
		"CRLF":            replace("\n", "\r\n"),
		"CR":              replace("\n", "\r"),
		"stray spaces":    replace("\n", " \t\n  "),
		"byte order mark": func(s string) string { return "\ufeff" + s },
		"no last newline": strings.TrimSpace,
		"joined by cat":   replace("-----\n-----BEGIN", "----------BEGIN"),
		"twice":           func(s string) string { return s + "\ufeff" + s },
		"comments":        func(s string) string { return "# caf\xe9 team\n\n" + s + "# end\n" },
		"letter case":     strings.NewReplacer(" cert-authority ", " Cert-Authority ", " ssh-rsa ", " SSH-RSA ").Replace,
		"tabs":            replace("example.com ", "example.com\t "),
	} {
		signers, sshErr := signature.ParseSigners([]byte(save(fixture("allowed_signers"))))
		ring, pgpErr := signature.ParsePGP([]byte(save(fixture("keys.asc"))))
		if err := errors.Join(sshErr, pgpErr); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		for path, commit := range commits {
			if got := (signature.Keys{SSH: signers, PGP: ring}).Verify([]byte(commit), today()); got.Signer == "" {
				t.Errorf("%s: %s %s", name, path, got.Flaw)
			}
		}
	}
}

func TestABadKeyFileIsRefusedWithItsCause(t *testing.T) {
	key, pgp := public(newSigner().PublicKey()), fixture("keys.asc")
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune("ops " + key)) {
		wide = append(wide, byte(unit), 0)
	}
	cert := &ssh.Certificate{Key: newSigner().PublicKey(), CertType: ssh.UserCert, ValidPrincipals: []string{"ops"}}
	must(0, cert.SignCert(rand.Reader, newSigner()))
	const private = "-----BEGIN OPENSSH PRIVATE KEY-----\nsecret\n"
	refused := func(err error, file, cause string) {
		t.Helper()
		if _, ok := errors.AsType[*problem.Problem](err); !ok || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.70q: got %v, want %q", file, err, cause)
		}
	}
	for file, cause := range map[string]string{
		"# nobody\n":                           "lists no key",
		string(wide):                           "UTF-16",
		string(wide[2:]):                       "UTF-16",
		private:                                "private key",
		"\ufeff" + private:                     "private key",
		strings.Repeat("\n", 5<<20):            "4 MiB",
		pgp:                                    "pgp_keys",
		"ops " + key + "\n\n" + key:            "line 3: has no name",
		"ops " + key[:len(key)-8]:              "cut short",
		"ops " + public(cert):                  "cert-authority",
		"ops ssh-rsa " + key[12:]:              "type ssh-ed25519",
		"ops " + key[12:]:                      "no name",
		"Test Author " + key:                   "none of the options",
		"a, b, c " + key:                       "commas",
		`ops namespaces="git ` + key:           "quote",
		`ops namespaces="" ` + key:             "none of the options",
		"ops no-touch-required " + key:         "none of the options",
		"ops cert-authority=no " + key:         "none of the options",
		`valid-before="20200101" ` + key:       "no name",
		`ops,valid-before="20200101" ` + key:   "no name",
		`ops valid-before="2020-01-01" ` + key: "YYYYMMDD",
		`ops valid-before="20200230" ` + key:   "YYYYMMDD",
		`ops valid-before="00010101Z" ` + key:  "YYYYMMDD",
		`ops valid-before="20200101",VALID-BEFORE="20990101" ` + key: "twice",
		`ops valid-after="20210101",valid-before="20200101" ` + key:  "not later",
	} {
		_, err := signature.ParseSigners([]byte(file))
		refused(err, file, cause)
	}
	for file, cause := range map[string]string{
		"":                                    "has no key",
		"ops " + key:                          "has no key",
		pgp[1:]:                               "without the line",
		pgp[:len(pgp)-20]:                     "last line is missing",
		strings.Replace(pgp, "\n\n", "\n", 1): "line 1: starts a block of keys that cannot be read",
		pgp[:200] + pgp[265:]:                 "cannot be read",
	} {
		_, err := signature.ParsePGP([]byte(file))
		refused(err, file, cause)
	}
}

// signedPart takes the signature headers out, in another way than the product.
func signedPart(commit []byte) string {
	head, message, _ := bytes.Cut(commit, []byte("\n\n"))
	return string(regexp.MustCompile(`\ngpgsig(-sha256)? [^\n]*(\n [^\n]*)*`).ReplaceAll(head, nil)) + "\n\n" + string(message)
}

func FuzzOnlyWhatWasSignedVerifies(f *testing.F) {
	keys, commits := fixtures()
	signed := map[string]bool{}
	for _, commit := range commits {
		signed[signedPart([]byte(commit))] = true
		f.Add([]byte(commit))
		f.Add([]byte(strings.Replace(commit, "\ngpgsig ", "\ngpgsig-sha256\ngpgsig ", 1)))
	}
	f.Fuzz(func(t *testing.T, commit []byte) {
		got := keys.Verify(commit, today())
		if text := got.Signer + got.Flaw; (got.Signer == "") == (got.Flaw == "") || text != plain.Clean(text) {
			t.Errorf("got %+v", got)
		}
		if got.Signer != "" && !signed[signedPart(commit)] {
			t.Errorf("nobody signed %q", commit)
		}
	})
}

func FuzzAKeyFileGivesKeysOrAProblem(f *testing.F) {
	f.Add([]byte(fixture("allowed_signers")))
	f.Add([]byte(fixture("keys.asc")))
	f.Add([]byte(`"a,b" namespaces="g*,!x",valid-after="20200101Z" ` + strings.SplitN(fixture("allowed_signers"), " ", 2)[1]))
	commits := []string{fixture("ssh-ed25519.commit"), fixture("openpgp-ops.commit")}
	f.Fuzz(func(t *testing.T, file []byte) {
		signers, sshErr := signature.ParseSigners(file)
		ring, pgpErr := signature.ParsePGP(file)
		_, sshRefused := errors.AsType[*problem.Problem](sshErr)
		_, pgpRefused := errors.AsType[*problem.Problem](pgpErr)
		if sshRefused == (len(signers) > 0) || pgpRefused == (len(ring) > 0) {
			t.Errorf("%d signers, %v; %d keys, %v", len(signers), sshErr, len(ring), pgpErr)
		}
		for _, commit := range commits {
			signature.Keys{SSH: signers, PGP: ring}.Verify([]byte(commit), today()) // must not panic
		}
	})
}
