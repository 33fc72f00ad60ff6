package remote

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"path"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

// pins is what a known hosts file says of one server. The knownhosts package
// will not do: it opens the file itself, unchecked; it takes an authority's key
// for a host's; and it does not say which types of key to ask the server for.
type pins struct {
	file                       string
	url                        URL
	keys, authorities, revoked []ssh.PublicKey
}

// pinName is the server as OpenSSH writes it in a known hosts file.
func (u URL) pinName() string {
	if u.Port == 22 {
		return u.Host
	}
	return fmt.Sprintf("[%s]:%d", u.Host, u.Port)
}

func readPins(file string, u URL) (*pins, error) {
	if file == "" {
		return nil, problem.New(keyKnownHosts, "an SSH URL needs a file with the server's host key", "set known_hosts under [repo]")
	}
	data, err := safefs.ReadFile(file, maxGateFile)
	if err != nil {
		return nil, AsProblem(keyKnownHosts, err)
	}
	// As in OpenSSH, a line without a port counts if none has this port.
	for _, name := range []string{u.pinName(), u.Host} {
		p := &pins{file: file, url: u}
		if err := p.parse(string(data), name); err != nil || len(p.keys)+len(p.authorities) > 0 {
			return p, err
		}
	}
	return nil, Fail(ErrHostKey, keyKnownHosts, fmt.Sprintf("%s has no host key for %s", file, u.pinName()),
		"compare and pin the server's key with: pullgate init NAME")
}

// LacksPin reports a sound known hosts file that has no key for the server.
func LacksPin(file string, u URL) bool {
	_, err := readPins(file, u)
	return errors.Is(err, ErrHostKey)
}

// parse refuses a line that it cannot read, since that might be a revocation.
func (p *pins) parse(content, name string) error {
	for i, line := range strings.Split(strings.TrimPrefix(content, "\ufeff"), "\n") {
		fields := strings.Fields(line)
		if len(fields) == 0 || fields[0][0] == '#' {
			continue
		}
		list := &p.keys
		switch strings.ToLower(fields[0]) {
		case "@cert-authority":
			list, fields = &p.authorities, fields[1:]
		case "@revoked":
			list, fields = &p.revoked, fields[1:]
		}
		key, ok := parsePin(fields)
		if !ok {
			return problem.New(keyKnownHosts, fmt.Sprintf("line %d of %s is not a host, a key type and a key", i+1, p.file),
				"correct or remove the line; it should look like: git.example.com ssh-ed25519 AAAA…")
		}
		if list == &p.revoked || matchHost(fields[0], name) { // a revoked key is good for no host
			*list = append(*list, key)
		}
	}
	return nil
}

func parsePin(fields []string) (ssh.PublicKey, bool) {
	if len(fields) < 3 || fields[0][0] == '@' {
		return nil, false
	}
	blob, err := base64.StdEncoding.DecodeString(fields[2])
	if err != nil {
		return nil, false
	}
	key, err := ssh.ParsePublicKey(blob)
	return key, err == nil && key.Type() == fields[1]
}

// matchHost reads a line's first field: a hashed name, or a list of patterns.
func matchHost(field, name string) (match bool) {
	if hashed, ok := strings.CutPrefix(field, "|1|"); ok {
		encodedSalt, sum, _ := strings.Cut(hashed, "|")
		salt, err := base64.StdEncoding.DecodeString(encodedSalt)
		mac := hmac.New(sha1.New, salt)
		mac.Write([]byte(name))
		return err == nil && base64.StdEncoding.EncodeToString(mac.Sum(nil)) == sum
	}
	onlyWildcards := strings.NewReplacer(`\`, `\\`, "[", `\[`)
	for pattern := range strings.SplitSeq(strings.ToLower(field), ",") {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if ok, _ := path.Match(onlyWildcards.Replace(pattern), name); ok && negated {
			return false
		} else if ok {
			match = true
		}
	}
	return match
}

// algorithms puts the pinned types first, or the server would show a key that
// is not the pinned one. The others follow so that a changed key can be named.
func (p *pins) algorithms() []string {
	var certificates, pinned, revoked, others []string
	for _, algorithm := range ssh.SupportedAlgorithms().HostKeys {
		keyType := algorithm
		if strings.HasPrefix(algorithm, "rsa-sha2-") {
			keyType = ssh.KeyAlgoRSA
		}
		switch {
		case strings.Contains(algorithm, "-cert-"):
			certificates = append(certificates, algorithm)
		case slices.ContainsFunc(p.keys, func(k ssh.PublicKey) bool { return k.Type() == keyType && !holds(p.revoked, k) }):
			pinned = append(pinned, algorithm)
		case slices.ContainsFunc(p.keys, func(k ssh.PublicKey) bool { return k.Type() == keyType }):
			revoked = append(revoked, algorithm)
		default:
			others = append(others, algorithm)
		}
	}
	if len(p.authorities) == 0 {
		certificates = nil
	}
	return slices.Concat(certificates, pinned, revoked, others)
}

func holds(keys []ssh.PublicKey, key ssh.PublicKey) bool {
	return slices.ContainsFunc(keys, func(k ssh.PublicKey) bool { return bytes.Equal(k.Marshal(), key.Marshal()) })
}

func (p *pins) verify(_ string, _ net.Addr, key ssh.PublicKey) error {
	cert, certified := key.(*ssh.Certificate)
	if certified {
		key = cert.Key
	}
	shown := fmt.Sprintf("%s shows the host key %s", p.url.Address(), fingerprints(key))
	switch {
	case holds(p.revoked, key) || certified && (holds(p.revoked, cert) || holds(p.revoked, cert.SignatureKey)):
		return Fail(ErrHostKey, keyKnownHosts, fmt.Sprintf("%s, and %s marks it or its authority as revoked", shown, p.file),
			"give the server a new host key, and pin that")
	case holds(p.keys, key):
		return nil
	case certified && holds(p.authorities, cert.SignatureKey):
		err := new(ssh.CertChecker).CheckCert(p.url.Host, cert)
		if err == nil && cert.CertType != ssh.HostCert {
			err = errors.New("it is a user's")
		}
		if err != nil {
			return Fail(ErrHostKey, keyKnownHosts, fmt.Sprintf("%s, whose certificate does not hold: %s", shown, Foreign(err.Error())),
				"have the server's certificate renewed for this name, and see that this host's clock is right")
		}
		return nil
	}
	return Fail(ErrHostKey, keyKnownHosts,
		fmt.Sprintf("the host key has changed: %s, but %s pins %s", shown, p.file, fingerprints(slices.Concat(p.keys, p.authorities)...)),
		"someone may be posing as the server; only if its operator confirms the new fingerprint, delete the old line from "+p.file+
			", and pin the new key with: pullgate init NAME")
}

func fingerprints(keys ...ssh.PublicKey) string {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = fmt.Sprintf("%s (%s)", ssh.FingerprintSHA256(key), key.Type())
	}
	return strings.Join(names, ", ")
}

// HostKey is a key that a server showed. Nothing vouches for it yet.
type HostKey struct {
	Type        string // such as ssh-ed25519
	Fingerprint string // SHA256:…
	Line        string // for a known hosts file, without the newline
}

// ScanHostKeys asks an SSH server for its ed25519, ECDSA and RSA keys, and
// returns those that it has, in this order. It does not log in.
func ScanHostKeys(ctx context.Context, u URL) (keys []HostKey, err error) {
	seen := errors.New("the key is all that was wanted")
	for _, algorithms := range [][]string{
		{ssh.KeyAlgoED25519},
		{ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521},
		{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256},
	} {
		_, _, err = handshake(ctx, u, &ssh.ClientConfig{HostKeyAlgorithms: algorithms,
			HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
				line := u.pinName() + " " + strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
				keys = append(keys, HostKey{key.Type(), ssh.FingerprintSHA256(key), line})
				return seen
			}})
		if _, lacks := errors.AsType[*ssh.AlgorithmNegotiationError](err); !lacks && !errors.Is(err, seen) {
			break
		}
	}
	switch {
	case len(keys) > 0:
		return keys, nil
	case errors.Is(err, ErrUnreachable):
		return nil, err
	}
	return nil, unreachable(u, err)
}
