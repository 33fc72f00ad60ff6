package managed

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"pullgate/internal/safefs"
	"pullgate/test/tools"
)

func TestCosignsKeyBundlesVerify(t *testing.T) {
	for bundle, key := range map[string]string{"current.json": "cosign.pub", "legacy.json": "cosign.pub", "rsa.json": "rsa.pub"} {
		r := signedRig(t)
		r.write(bundleName, fixture(t, "signed/"+bundle))
		r.write(signerName, fmt.Sprintf("public_keys = ['other.pub', %q]", key))
		r.accepts(ByKey)

		good := r.read(policyName)
		for _, changed := range []string{strings.Replace(good, `"4h"`, `"9h"`, 1), strings.ReplaceAll(good, "\n", "\r\n")} {
			r.write(policyName, changed)
			r.refuses("not a signature", "line ends")
		}
		r.write(policyName, good)
		r.write(signerName, "public_keys = ['other.pub']")
		r.refuses("not a signature")
	}
}

func TestASignatureCannotBeLeftOutOrBroken(t *testing.T) {
	der, err := x509.MarshalPKIXPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	must(t, err)
	for cause, spoil := range map[string]func(rig){
		"requires a signature": func(r rig) { r.remove(bundleName); r.write(policyName, "version = 1") },
		"cannot be checked":    func(r rig) { r.remove(signerName) },
		"require.signature":    func(r rig) { r.remove(signerName, bundleName) },
		"not a cosign bundle":  func(r rig) { r.write(bundleName, "") },
		"holds no signature":   func(r rig) { r.write(bundleName, "{}") },
		"attestation":          func(r rig) { r.write(bundleName, fixture(t, "signed/attestation.json")) },
		"one kind of signer":   func(r rig) { r.write(signerName, "") },
		"does not exist":       func(r rig) { r.remove("cosign.pub") },
		"not a PEM public key": func(r rig) { r.write("cosign.pub", "") },
		"more than one key":    func(r rig) { r.write("cosign.pub", r.read("cosign.pub")+r.read("other.pub")) },
		"neither an ECDSA": func(r rig) {
			r.write("cosign.pub", string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})))
		},
	} {
		r := signedRig(t)
		spoil(r)
		r.refuses(cause)
	}
}

func TestKeysBundlesAndStampsAsPeopleSaveThem(t *testing.T) {
	r := signedRig(t)
	resave := func(name string) { r.write(name, "\ufeff"+strings.ReplaceAll(r.read(name), "\n", " \r\n")) }
	for _, name := range []string{"cosign.pub", bundleName, signerName} {
		resave(name)
	}
	r.accepts(ByKey)
	_, err := Stamp(r.dirs, "")
	must(t, err)
	r.write(stampName, strings.ToUpper(r.read(stampName)))
	resave(stampName)
	r.accepts(ByStamp)
}

// Stamps outlive upgrades, so this line may never change.
func TestTheStampsFormatIsFrozen(t *testing.T) {
	r := signedRig(t)
	_, err := Stamp(r.dirs, r.path(policyName))
	must(t, err)
	if got := r.read(stampName); got != "sha256:719b8ef442710a55be060ee636d0458017a0096a687656d067f9bb668d601e3d\n" {
		t.Errorf("got %q", got)
	}
}

// keylessRig has a script in cosign's place, which answers with status. The
// test of key bundles runs the real one; a keyless signature cannot be made offline.
func keylessRig(t *testing.T, status int) (r rig, calls func() []string) {
	r = signedRig(t)
	r.write(signerName, fmt.Sprintf("certificate_identity_regexp = 'a|b'\noidc_issuer = 'https://example.com'\ncosign = %q\n", r.path("cosign")))
	r.write("trusted_root.json", "root")
	r.write("calls", "")
	must(t, os.Chmod(r.path("calls"), 0o666))
	r.cosignAnswers(status)
	return r, func() []string { return strings.FieldsFunc(r.read("calls"), func(c rune) bool { return c == '\n' }) }
}

func (r rig) cosignAnswers(status int) {
	r.write("cosign", fmt.Sprintf("#!/bin/sh\necho uid=$(id -u) home=$HOME $(cat /proc/self/fd/5) $(head -1 /proc/self/fd/3) \"$@\" >>'%s'\necho verdict %d >&2\nexit %[2]d\n", r.path("calls"), status))
	must(r, os.Chmod(r.path("cosign"), 0o755))
	must(r, os.Chtimes(r.path("cosign"), time.Time{}, time.Unix(int64(status), 0)))
}

func TestCosignRunsUnprivilegedWithAPinnedRootAndTheWholeIdentity(t *testing.T) {
	r, calls := keylessRig(t, 0)
	r.accepts(Keyless)
	uid := os.Geteuid()
	if uid == 0 {
		uid = nobody
	}
	want := fmt.Sprintf("uid=%d home= root version = 1 verify-blob --bundle=/proc/self/fd/4 --trusted-root=/proc/self/fd/5 "+
		"--certificate-identity-regexp=^(?:a|b)$ --certificate-oidc-issuer=https://example.com /proc/self/fd/3", uid)
	if got := calls()[0]; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	for i, c := range []struct {
		entry string
		want  bool
	}{{`{"integratedTime": "1710869186"}`, false}, {`{}`, true}} {
		r.write(bundleName, `{"messageSignature": {"signature": "AA=="}, "verificationMaterial": {"tlogEntries": [`+c.entry+`]}}`)
		r.accepts(Keyless)
		if got := calls()[i+1]; strings.Contains(got, "--use-signed-timestamps") != c.want {
			t.Errorf("for the log entry %s: %s", c.entry, got)
		}
	}
}

func TestACosignThatOthersCouldChangeNeverRuns(t *testing.T) {
	r, calls := keylessRig(t, 0)
	must(t, os.Chmod(r.path("cosign"), 0o777))
	r.refuses("chmod go-w")
	r.remove("cosign")
	r.refuses("does not exist", "pullgate managed stamp")
	r.cosignAnswers(0)
	r.write(bundleName, fixture(t, "signed/legacy.json"))
	r.refuses("legacy")
	if len(calls()) != 0 {
		t.Errorf("it ran: %q", calls())
	}
}

func TestCosignRunsAgainOnlyWhenAFileChanged(t *testing.T) {
	r, calls := keylessRig(t, 0)
	source := NewListenerSource(r.dirs.Listener())
	for i, name := range []string{"other.pub", policyName, bundleName, signerName, "trusted_root.json"} {
		r.write(name, r.read(name)+"\n")
		for range 2 {
			must(t, r.run("web"))
			must(t, r.run("db"))
			_, err := source.Load()
			must(t, err)
		}
		if got, want := len(calls()), 2*(i+1); got != want { // once for root, once for the listener
			t.Fatalf("%d calls after a change to %s, want %d", got, name, want)
		}
	}
}

func TestCosignsRejectionIsKeptAndItsFailureIsNot(t *testing.T) {
	for status, want := range map[int]int{1: 1, 2: 3} {
		r, calls := keylessRig(t, status)
		source := NewListenerSource(r.dirs.Listener())
		for range 3 {
			_, err := source.Load()
			refused(t, err, fmt.Sprint("verdict ", status))
		}
		if len(calls()) != want {
			t.Errorf("status %d: %d calls, want %d", status, len(calls()), want)
		}
		refused(t, r.run("web"), "verdict")
		refused(t, r.run("web"), "verdict")
		r.cosignAnswers(0)
		_, err := source.Load()
		must(t, err)
	}
}

func TestAStampStandsForTheCheckOnlyWhileEveryFileMatches(t *testing.T) {
	r, _ := keylessRig(t, 0)
	_, err := Stamp(r.dirs, "")
	must(t, err)
	r.remove("cosign")
	r.accepts(ByStamp)
	r.cosignAnswers(0) // and there is no falling back on it
	for _, name := range []string{policyName, bundleName, signerName, "trusted_root.json", stampName} {
		good := r.read(name)
		r.write(name, good+"#")
		r.refuses(stampName, "does not match")
		r.write(name, good)
	}
	r.remove(signerName, bundleName)
	r.refuses(stampName, "does not match")
}

func TestOnlyAGoodSignatureIsStamped(t *testing.T) {
	r, _ := keylessRig(t, 0)
	must(t, r.run("web"))
	_, err := Stamp(r.dirs, "")
	must(t, err)
	r.cosignAnswers(1) // neither the old stamp nor a remembered verdict counts
	_, err = Stamp(r.dirs, "")
	refused(t, err, "does not accept")

	unsigned := tools.Dir(t) + "/" + policyName
	must(t, os.WriteFile(unsigned, []byte("version = 1"), 0o600))
	_, err = Stamp(r.dirs, unsigned)
	if refused(t, err, "not signed"); safefs.Exists(unsigned + stampSuffix) {
		t.Error("it was stamped")
	}
}
