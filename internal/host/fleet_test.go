package host

import (
	"crypto/ed25519"
	"encoding/pem"
	"os"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

func TestASigningKeyThatAlsoLogsInIsRefused(t *testing.T) {
	for way, keys := range map[string]string{
		"files":       "fleet.signing_key = '$ROOT/signing-key'\nfleet.board_key = '$ROOT/board-key'",
		"credentials": "",
	} {
		t.Run(way, func(t *testing.T) {
			r := newRig(t, "host = 'web1'\nlistener.enabled = false\nrepo.known_hosts = '$ROOT/hosts'\n"+
				"fleet.name = 'prod'\nfleet.board = 'git@localhost:board'\nfleet.lead = '$ROOT/lead'\n"+keys)
			t.Setenv("CREDENTIALS_DIRECTORY", r.root)
			public, private, _ := ed25519.GenerateKey(nil)
			block, _ := ssh.MarshalPrivateKey(private, "")
			listed, _ := ssh.NewPublicKey(public)
			line := ssh.MarshalAuthorizedKey(listed)
			for name, data := range map[string][]byte{"signing-key": pem.EncodeToMemory(block), "board-key": pem.EncodeToMemory(block),
				"lead": append([]byte("lead "), line...), "hosts": append([]byte("localhost "), line...)} {
				must(t, os.WriteFile(r.root+"/"+name, data, 0o400))
			}
			if _, err := r.w.Config(); err == nil || !strings.Contains(err.Error(), "is also a key that logs in") {
				t.Errorf("the config gives %v", err)
			}
		})
	}
}
