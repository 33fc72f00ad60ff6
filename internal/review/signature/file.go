package signature

import (
	"crypto/rand"
	"crypto/sha512"
	"encoding/pem"
	"errors"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"pullgate/internal/plain"
)

// Sign makes what "ssh-keygen -Y sign" would with an ed25519 key.
func Sign(key ssh.Signer, ns Namespace, data []byte) ([]byte, error) {
	digest := sha512.Sum512(data)
	blob := sshSignature{Version: 1, Key: key.PublicKey().Marshal(), Namespace: string(ns), Hash: "sha512"}
	sig, err := key.Sign(rand.Reader, blob.signed(digest[:]))
	if err != nil {
		return nil, err
	}
	blob.Signature = ssh.Marshal(sig)
	return pem.EncodeToMemory(&pem.Block{Type: "SSH SIGNATURE", Bytes: append([]byte(sshMagic), ssh.Marshal(blob)...)}), nil
}

// Only trusts one key.
func Only(key ssh.PublicKey) Signers { return Signers{{principals: "itself", key: key}} }

// VerifyFile checks a detached signature. Its error is clean, and follows "it".
func (s Signers) VerifyFile(ns Namespace, data, armored []byte, now time.Time) error {
	if len(armored) > maxSignature || !strings.HasPrefix(string(armored), sshBegin) {
		return errMalformed
	}
	if _, err := s.verify(ns, data, string(armored), now); err != nil {
		return errors.New(plain.Clean(err.Error()))
	}
	return nil
}
