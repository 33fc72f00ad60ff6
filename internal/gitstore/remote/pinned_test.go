package remote_test

import (
	"os"
	"testing"

	"golang.org/x/crypto/ssh"

	"pullgate/internal/gitstore/remote"
	"pullgate/test/sshd"
	"pullgate/test/tools"
)

func TestWhatIsHandedOnOfThePinsHasOneServerAndEveryRevocation(t *testing.T) {
	var keys [4]ssh.PublicKey
	var text [4]string
	for i := range keys {
		keys[i] = sshd.Public(sshd.NewKey("ed25519"))
		text[i] = remote.KeyText(keys[i])
	}
	const name = "[git.example.com]:2222 "
	path := tools.Dir(t) + "/known_hosts"
	file := "other.example.com " + text[3] + "\n" + name + text[0] + "\n" + name + text[1] + " a comment\r\n" +
		"@cert-authority [*.example.com]:2222 " + text[2] + "\n@revoked old " + text[0]
	if err := os.WriteFile(path, []byte(file), 0o644); err != nil {
		t.Fatal(err)
	}
	u, _ := remote.ParseURL("ssh://git@git.example.com:2222/ops/config.git")
	want := remote.Pinned{Fingerprint: ssh.FingerprintSHA256(keys[1]),
		Lines: name + text[0] + "\n" + name + text[1] + "\n@cert-authority " + name + text[2] + "\n@revoked * " + text[0]}
	if got, err := remote.ReadPinned(path, u); got != want || err != nil {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
}
