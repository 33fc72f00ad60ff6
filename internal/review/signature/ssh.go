package signature

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	sshBegin = "-----BEGIN SSH SIGNATURE-----\n"
	sshEnd   = "-----END SSH SIGNATURE-----"
	sshMagic = "SSHSIG"
)

// Namespace says what a signature is for, so that it passes for nothing else.
type Namespace string

const gitNamespace Namespace = "git"

// sshSignature is the blob of OpenSSH's PROTOCOL.sshsig, after its magic.
type sshSignature struct {
	Version             uint32
	Key                 []byte
	Namespace, Reserved string
	Hash                string
	Signature           []byte
}

func (s Signers) verify(ns Namespace, payload []byte, armored string, now time.Time) (signer string, err error) {
	var blob sshSignature
	var sig ssh.Signature
	encoded, closed := strings.CutSuffix(strings.TrimSpace(armored[len(sshBegin):]), sshEnd)
	raw, err := base64.StdEncoding.DecodeString(encoded)
	raw, marked := bytes.CutPrefix(raw, []byte(sshMagic))
	if !closed || err != nil || !marked || ssh.Unmarshal(raw, &blob) != nil || blob.Version != 1 ||
		blob.Reserved != "" || ssh.Unmarshal(blob.Signature, &sig) != nil {
		return "", errMalformed
	}
	key, err := ssh.ParsePublicKey(blob.Key)
	if err != nil {
		return "", errMalformed
	}
	// Trust comes first, so that no stranger's key costs any arithmetic.
	signer, err = s.who(ns, key, now)
	if err != nil {
		return "", err
	}
	return signer, blob.check(ns, key, &sig, payload)
}

func (blob sshSignature) check(ns Namespace, key ssh.PublicKey, sig *ssh.Signature, payload []byte) error {
	var digest []byte
	switch blob.Hash {
	case "sha256":
		digest = new(sha256.Sum256(payload))[:]
	case "sha512":
		digest = new(sha512.Sum512(payload))[:]
	default:
		return errMalformed
	}
	const touched = 1 // in the flags of a security key's signature
	switch onToken := strings.HasPrefix(sig.Format, "sk-"); {
	case blob.Namespace != string(ns):
		return fmt.Errorf("has a signature that was made for %.30q, not for %s", blob.Namespace, ns)
	case usesSHA1(sig):
		return errWeak
	case onToken != (len(sig.Rest) > 0):
		return errMalformed
	case onToken && sig.Rest[0]&touched == 0:
		return errors.New("was signed by a security key that nobody touched")
	case key.Verify(blob.signed(digest), sig) != nil:
		return errMismatch
	}
	return nil
}

// signed is what the key signs.
func (blob sshSignature) signed(digest []byte) []byte {
	return append([]byte(sshMagic), ssh.Marshal(struct{ Namespace, Reserved, Hash, Digest string }{blob.Namespace, "", blob.Hash, string(digest)})...)
}

var errWeak = errors.New("has a signature that rests on SHA-1 or a weaker hash")

func usesSHA1(sig *ssh.Signature) bool {
	return sig.Format == ssh.KeyAlgoRSA || sig.Format == "ssh-dss"
}

// who names the holder of key, if any line lets it sign now.
func (s Signers) who(ns Namespace, key ssh.PublicKey, now time.Time) (string, error) {
	listed, own := key, key
	cert, certified := key.(*ssh.Certificate)
	if certified {
		listed, own = cert.SignatureKey, cert.Key
	}
	wire, refusal := listed.Marshal(), errors.New("which this host does not list")
	for _, a := range s {
		if a.authority != certified || !bytes.Equal(a.key.Marshal(), wire) {
			continue
		}
		var name string
		name, refusal = a.admits(ns, cert, now)
		if refusal == nil {
			return fmt.Sprintf("%s (SSH key %s)", name, ssh.FingerprintSHA256(own)), nil
		}
	}
	return "", fmt.Errorf("is signed by the SSH key %s, %w", ssh.FingerprintSHA256(own), refusal)
}

// admits holds a key of this line, or a certificate by it, to the line's limits.
func (a allowed) admits(ns Namespace, cert *ssh.Certificate, now time.Time) (name string, err error) {
	switch {
	case a.namespaces != "" && !a.namespaces.Match(string(ns)):
		return "", errors.New("which is not listed for the namespace " + string(ns))
	case now.Unix() < a.after.Unix():
		return "", errors.New("which is not valid until " + a.after.Format(time.RFC3339))
	case !a.before.IsZero() && now.Unix() > a.before.Unix():
		return "", errors.New("which expired at " + a.before.Format(time.RFC3339))
	}
	names := strings.Split(string(a.principals), ",")
	if cert != nil {
		names = cert.ValidPrincipals
	}
	i := slices.IndexFunc(names, func(n string) bool { return n != "" && n[0] != '!' && a.principals.Match(n) })
	switch {
	case i < 0:
		return "", errors.New("which has no name that its line allows")
	case cert == nil:
		return string(a.principals), nil
	case cert.CertType != ssh.UserCert: // CheckCert does not look
		return "", errors.New("whose certificate is a host's")
	case usesSHA1(cert.Signature):
		return "", errors.New("whose certificate rests on SHA-1")
	}
	checker := ssh.CertChecker{Clock: func() time.Time { return now },
		SupportedCriticalOptions: []string{"force-command", "source-address"}} // these limit only logins
	if err := checker.CheckCert(names[i], cert); err != nil {
		return "", fmt.Errorf("whose certificate does not hold: %.60s", strings.TrimPrefix(err.Error(), "ssh: "))
	}
	return names[i], nil
}
