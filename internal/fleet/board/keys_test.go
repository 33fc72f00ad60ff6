package board_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"pullgate/internal/fleet"
	"pullgate/internal/fleet/board"
	"pullgate/internal/gitstore/remote"
	"pullgate/test/sshd"
	"pullgate/test/tools"
)

// newKey returns a signing key, and its line for a host.
func newKey(t *testing.T, kind, host string) (board.Keys, string) {
	key, path := sshd.NewKey(kind), filepath.Join(tools.Dir(t), "key")
	if err := sshd.WriteKey(path, key); err != nil {
		t.Fatal(err)
	}
	return board.NewKeys(remote.Secret{Path: path}, nil, nil), host + " " + string(ssh.MarshalAuthorizedKey(sshd.Public(key)))
}

func TestOpenSSHAcceptsASignature(t *testing.T) {
	tools.Need(t, "ssh-keygen")
	keys, line := newKey(t, "ed25519", "prod")
	data, dir := []byte(`{"serial":1}`), t.TempDir()
	armored, err := keys.Sign(fleet.OrderNamespace, data)
	if err != nil || os.WriteFile(dir+"/sig", armored, 0o600) != nil || os.WriteFile(dir+"/lead", []byte(line), 0o600) != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("ssh-keygen", "-Y", "verify", "-f", dir+"/lead", "-I", "prod", "-n", "pullgate-order", "-s", dir+"/sig")
	cmd.Stdin = bytes.NewReader(data)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}

func TestASignatureCountsForOneHostOneKindAndOneText(t *testing.T) {
	web1, line1 := newKey(t, "ed25519", "web1")
	web2, line2 := newKey(t, "ed25519", "web2")
	members, err := board.ParseMembers([]byte(line2 + line1))
	if err != nil || !slices.Equal(members.Hosts(), []fleet.Host{"web1", "web2"}) {
		t.Fatalf("the members are %v: %v", members.Hosts(), err)
	}
	lead, data := board.NewKeys(remote.Secret{}, members["web2"], members), []byte("report")
	armored, _ := web1.Sign(fleet.ReportNamespace, data)
	for _, c := range []struct {
		err  error
		want string
	}{
		{lead.VerifyMember("web1", fleet.ReportNamespace, data, armored), ""},
		{web1.VerifyOwn(fleet.ReportNamespace, data, armored), ""},
		{web2.VerifyOwn(fleet.ReportNamespace, data, armored), "does not list"},
		{lead.VerifyLead(fleet.ReportNamespace, data, armored), "does not list"},
		{lead.VerifyMember("web2", fleet.ReportNamespace, data, armored), "does not list"},
		{lead.VerifyMember("web3", fleet.ReportNamespace, data, armored), "does not list"},
		{lead.VerifyMember("web1", fleet.OrderNamespace, data, armored), "not for pullgate-order"},
		{lead.VerifyMember("web1", fleet.ReportNamespace, []byte("other"), armored), "does not match"},
		{lead.VerifyMember("web1", fleet.ReportNamespace, data, nil), "is not signed"},
		{lead.VerifyMember("web1", fleet.ReportNamespace, data, armored[:40]), "malformed"},
	} {
		if (c.err == nil) != (c.want == "") || c.err != nil && !strings.Contains(c.err.Error(), c.want) {
			t.Errorf("the error is %v, want %q", c.err, c.want)
		}
	}
}

func TestNoMemberCanBeListedSoThatItSpeaksForAnother(t *testing.T) {
	_, line := newKey(t, "ed25519", "")
	for text, want := range map[string]string{
		"web1,web2" + line:            "line 1",
		"web*" + line:                 "line 1",
		"web1" + line + "web2" + line: "line 2: gives web2 the key of web1",
	} {
		if _, err := board.ParseMembers([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
	if members, err := board.ParseMembers([]byte("# none yet\n")); err != nil || len(members) > 0 {
		t.Errorf("a list without members gives %v, %v", members, err)
	}
}

func TestASigningKeyMustBeEd25519(t *testing.T) {
	keys, _ := newKey(t, "ecdsa", "web1")
	if _, err := keys.Sign(fleet.ReportNamespace, nil); err == nil || !strings.HasPrefix(err.Error(), "fleet.signing_key: ") {
		t.Errorf("the error is %v", err)
	}
}
