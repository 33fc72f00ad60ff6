package setup

import (
	"bytes"
	"cmp"
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/crypto/ssh"

	"pullgate/internal/config"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/host/service"
	"pullgate/internal/instance"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
	"pullgate/systemd"
)

const credentialStore, maxToken = "/etc/credstore", 16 << 10

// secret is a place for a key or a token: the file that a config names, or
// else the source of a systemd credential.
type secret struct {
	path string
	user string // who must own it, if not root
	// Of a credential.
	unit, id string
}

func instanceSecret(name instance.Name, file, id string) secret {
	if file != "" {
		return secret{path: file}
	}
	return secret{path: fmt.Sprintf("%s/pullgate.%s.%s", credentialStore, name, id), unit: systemd.Run(string(name)), id: id}
}

func botSecret(file, user string) secret {
	if file != "" {
		return secret{path: file, user: user}
	}
	return secret{path: credentialStore + "/pullgate." + config.BotToken, unit: systemd.Listener, id: config.BotToken}
}

func (s secret) dropIn() string { return "/etc/systemd/system/" + s.unit + ".d/" + s.id + ".conf" }

func (s secret) dropInText() string { return "[Service]\nLoadCredential=" + s.id + ":" + s.path + "\n" }

// supplied reports a credential that the admin gives the unit in a way of
// their own, such as from a TPM. Set-up then neither makes nor reads it.
func (s secret) supplied(ctx context.Context) bool {
	if s.unit == "" || s.files() != nil {
		return false
	}
	cmd, _ := service.Transient(ctx, s.unit, s.id, nil) // a unit that is not installed has none
	return cmd != nil
}

// lacking reports a secret that is for init to make or to ask for.
func (s secret) lacking(ctx context.Context) bool { return !safefs.Exists(s.path) && !s.supplied(ctx) }

// files lists what store made for a credential.
func (s secret) files() []string {
	if text, _ := os.ReadFile(s.dropIn()); string(text) != s.dropInText() {
		return nil
	}
	return []string{s.path, s.dropIn()}
}

// store writes the secret. A credential's drop-in comes first, so that a secret
// which exists is always one that reaches its unit.
func (s secret) store(ctx context.Context, data []byte) (err error) {
	owner := safefs.Self()
	if s.user != "" {
		owner, err = safefs.LookupUser(s.user)
	}
	if s.unit != "" && !safefs.Exists(s.dropIn()) { // a credential has no user
		err = cmp.Or(create(s.dropIn(), []byte(s.dropInText()), 0o644, safefs.Self()), service.Control(ctx, "daemon-reload"))
	}
	if err == nil && filepath.Dir(s.path) == credentialStore {
		err = safefs.EnsureDir(credentialStore, 0o700)
	}
	if err != nil {
		return err
	}
	return create(s.path, data, 0o600, owner)
}

// storeNewKey makes a private key, in place of any that is there.
func (s secret) storeNewKey(ctx context.Context, kind keyType) error {
	private, _, err := newKey(kind)
	if err != nil {
		return err
	}
	return s.store(ctx, private)
}

func newKey(kind keyType) (private []byte, public string, err error) {
	var key crypto.PrivateKey
	if kind == keyRSA {
		key, err = rsa.GenerateKey(rand.Reader, 3072)
	} else {
		_, key, err = ed25519.GenerateKey(nil)
	}
	if err != nil {
		return nil, "", err
	}
	signer, err := ssh.NewSignerFromKey(key)
	if err != nil {
		return nil, "", err
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return nil, "", err
	}
	return pem.EncodeToMemory(block), remote.KeyText(signer.PublicKey()), nil
}

// readToken reads the file that a flag names. An empty one, as a failed pipe
// gives it, must not replace a token that works.
func readToken(flag, path string) ([]byte, error) {
	token, err := safefs.ReadAny(path, maxToken)
	if err != nil {
		return nil, refusal(err)
	}
	if len(bytes.TrimSpace(token)) == 0 {
		return nil, problem.Refuse(flag, "the file is empty", "name a file that holds the token")
	}
	return token, nil
}
