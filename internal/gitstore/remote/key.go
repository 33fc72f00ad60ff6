package remote

import (
	"bytes"
	"encoding/pem"
	"errors"
	"io/fs"
	"os"
	"os/user"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

// deployKey is a private key's file, and the certificate beside it.
type deployKey struct {
	Path             string
	PEM, Certificate []byte
	Unread           string // why a certificate that is there could not be read
}

const certificateSuffix = "-cert.pub"

func (r Remote) deployKey() (k deployKey, err error) {
	k.Path = r.DeployKey.Path
	if k.Path == "" {
		return k, problem.New(keyDeployKey, "an SSH URL needs a deploy key, and this process was given none",
			"set deploy_key under [repo], or give the unit the systemd credential deploy-key")
	}
	data, err := r.DeployKey.read()
	if err != nil {
		return k, AsProblem(keyDeployKey, err)
	}
	k.PEM = tidyPEM(data)
	read := safefs.ReadFile
	if r.DeployKey.Credential {
		read = safefs.ReadCredential
	}
	// As in OpenSSH, a bad certificate does not keep the key from being tried.
	k.Certificate, err = read(k.Path+certificateSuffix, maxGateFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		k.Unread = AsProblem(keyDeployKey, err).Cause
	}
	return k, nil
}

// signer reads the key. No error holds any of the file's content.
func (k deployKey) signer() (ssh.Signer, error) {
	key := k.PEM
	if block, rest := pem.Decode(key); block != nil && block.Type == "EC PARAMETERS" { // as openssl writes it
		key = rest
	}
	signer, err := ssh.ParsePrivateKey(key)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked || bytes.Contains(key, []byte("ENCRYPTED PRIVATE KEY")) {
		return nil, problem.New(keyDeployKey, k.Path+" is protected by a passphrase, which nobody is there to type",
			"make a key for this host alone, or take the passphrase off: ssh-keygen -p -N '' -f "+k.Path)
	}
	if err == nil {
		return signer, nil
	}
	if _, _, _, _, err := ssh.ParseAuthorizedKey(key); err == nil {
		return nil, problem.New(keyDeployKey, k.Path+" is a public key", "name the private half, usually the same file without .pub")
	}
	return nil, problem.New(keyDeployKey, k.Path+" is not an ed25519, ECDSA or RSA private key in OpenSSH's or PEM format",
		"copy the whole key again, or make one: ssh-keygen -t ed25519 -N '' -f "+k.Path)
}

// PrivateKey reads a key that stays in this process. Its problems are at place.
func (s Secret) PrivateKey(place string) (ssh.Signer, error) {
	data, err := s.read()
	if err != nil {
		return nil, AsProblem(place, err)
	}
	signer, err := deployKey{Path: s.Path, PEM: tidyPEM(data)}.signer()
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		p.Place = place
	}
	return signer, err
}

// offers lists what to log in with, and says what became of the certificate.
func (k deployKey) offers(key ssh.Signer) (_ []ssh.Signer, note string) {
	alone, file := []ssh.Signer{key}, k.Path+certificateSuffix
	if k.Certificate == nil {
		return alone, k.Unread
	}
	public, _, _, _, _ := ssh.ParseAuthorizedKey([]byte(text(k.Certificate)))
	cert, ok := public.(*ssh.Certificate)
	if !ok {
		return alone, file + " holds no certificate"
	}
	certified, err := ssh.NewCertSigner(cert, key)
	switch {
	case err != nil:
		return alone, file + " is the certificate of another key"
	case cert.ValidBefore <= uint64(time.Now().Unix()):
		note = "the certificate " + file + " has expired"
	default:
		note = "it refused the certificate " + file + " too"
	}
	return []ssh.Signer{certified, key}, note
}

// PublicKey is the deploy key as a line of authorized_keys.
func (r Remote) PublicKey() (string, error) {
	k, err := r.deployKey()
	if err != nil {
		return "", err
	}
	signer, err := k.signer()
	if err != nil {
		return "", err
	}
	return KeyText(signer.PublicKey()), nil
}

// KeyText is a key without options or a comment, as in authorized_keys.
func KeyText(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

func runningUser(u, jump URL) (string, error) {
	if u.User != "" && (jump.Host == "" || jump.User != "") {
		return "", nil
	}
	me, err := user.LookupId(strconv.Itoa(os.Geteuid()))
	if err != nil {
		return "", badURL("the URL names no user, and the running user has no name")
	}
	return me.Username, nil
}
