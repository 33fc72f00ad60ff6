package remote

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"pullgate/internal/pattern"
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
	malformed                  int // the first such line
}

// pinName is the server as OpenSSH writes it in a known hosts file.
func (u URL) pinName() string {
	if u.Port == 22 {
		return u.Host
	}
	return fmt.Sprintf("[%s]:%d", u.Host, u.Port)
}

// knownHosts is the file of pins.
type knownHosts struct {
	Path    string
	Content []byte
}

func readKnownHosts(path string) (knownHosts, error) {
	if path == "" {
		return knownHosts{}, problem.New(keyKnownHosts, "an SSH URL needs a file with the server's host key", "set known_hosts under [repo]")
	}
	data, err := safefs.ReadFile(path, maxGateFile)
	if err != nil {
		return knownHosts{}, AsProblem(keyKnownHosts, err)
	}
	return knownHosts{path, data}, nil
}

func (k knownHosts) pins(u URL) (p *pins, err error) {
	// As in OpenSSH, a line without a port counts if none has this port.
	for _, name := range []string{u.pinName(), u.Host} {
		p = &pins{file: k.Path, url: u}
		if err := p.parse(string(k.Content), name); err != nil || len(p.keys)+len(p.authorities) > 0 {
			return p, err
		}
	}
	if p.malformed > 0 {
		return nil, p.badLine(p.malformed)
	}
	return nil, Fail(ErrHostKey, keyKnownHosts, fmt.Sprintf("%s has no host key for %s of a type that pullgate knows", k.Path, u.pinName()),
		"compare and pin the server's key with: pullgate init NAME")
}

func checkPins(path string, u URL) error {
	file, err := readKnownHosts(path)
	if err == nil {
		_, err = file.pins(u)
	}
	return err
}

// LacksPin reports a sound known hosts file that has no key for the server.
func LacksPin(file string, u URL) bool { return errors.Is(checkPins(file, u), ErrHostKey) }

// Pins reports whether a known hosts file has the key with this fingerprint for the server.
func Pins(path string, u URL, fingerprint string) bool {
	file, err := readKnownHosts(path)
	if err != nil {
		return false
	}
	p, err := file.pins(u)
	return err == nil && slices.ContainsFunc(p.keys, func(key ssh.PublicKey) bool { return ssh.FingerprintSHA256(key) == fingerprint })
}

// parse passes over a line that it cannot read, as OpenSSH does, since that
// only trusts less. One that might be a revocation refuses the file.
func (p *pins) parse(content, name string) error {
	for i, line := range strings.Split(content, "\n") {
		fields := strings.Fields(strings.TrimPrefix(line, "\ufeff"))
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
		key, wellFormed := parsePin(fields)
		if cert, ok := key.(*ssh.Certificate); ok && list == &p.revoked {
			key = cert.Key // as in OpenSSH, or the key would pass without its certificate
		}
		switch {
		case key != nil && (list == &p.revoked || matchHost(fields[0], name)): // a revoked key is good for no host
			*list = append(*list, key)
		case key != nil:
		case strings.Contains(strings.ToLower(line), "revoked") || list == &p.keys && fields[0][0] == '@':
			return p.badLine(i + 1)
		case !wellFormed:
			p.malformed = cmp.Or(p.malformed, i+1)
		}
	}
	return nil
}

func (p *pins) badLine(n int) error {
	return problem.New(keyKnownHosts, fmt.Sprintf("line %d of %s is not a host, a key type and a key that pullgate can read", n, p.file),
		"correct or remove the line; it should look like: git.example.com ssh-ed25519 AAAA…")
}

// parsePin gives no key for a well-formed line of an unknown type.
func parsePin(fields []string) (_ ssh.PublicKey, wellFormed bool) {
	if len(fields) < 3 || fields[0][0] == '@' {
		return nil, false
	}
	blob, err := base64.StdEncoding.DecodeString(fields[2])
	if err != nil || !bytes.HasPrefix(blob, ssh.Marshal(struct{ Type string }{keyType(fields[1])})) {
		return nil, false
	}
	key, err := ssh.ParsePublicKey(blob)
	if err != nil {
		return nil, true
	}
	return key, true
}

// keyType is the type of key that an algorithm signs with.
func keyType(algorithm string) string {
	if algorithm == ssh.KeyAlgoRSASHA256 || algorithm == ssh.KeyAlgoRSASHA512 {
		return ssh.KeyAlgoRSA
	}
	return algorithm
}

// matchHost reads a line's first field: a hashed name, or a list of patterns.
func matchHost(field, name string) bool {
	if hashed, ok := strings.CutPrefix(field, "|1|"); ok {
		encodedSalt, sum, _ := strings.Cut(hashed, "|")
		salt, err := base64.StdEncoding.DecodeString(encodedSalt)
		mac := hmac.New(sha1.New, salt)
		mac.Write([]byte(name))
		return err == nil && base64.StdEncoding.EncodeToString(mac.Sum(nil)) == sum
	}
	return pattern.SSHList(strings.ToLower(field)).Match(name)
}

// algorithms puts the pinned types first, or the server would show a key that
// is not the pinned one. The others follow so that a changed key can be named.
func (p *pins) algorithms() []string {
	var certificates, pinned, revoked, others []string
	for _, algorithm := range ssh.SupportedAlgorithms().HostKeys {
		keyType := keyType(algorithm)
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

func (p *pins) verify(key ssh.PublicKey) error {
	cert, certified := key.(*ssh.Certificate)
	if certified {
		key = cert.Key
	}
	shown := fmt.Sprintf("%s shows the host key %s", p.url.Address(), fingerprints(key))
	switch {
	case holds(p.revoked, key) || certified && holds(p.revoked, cert.SignatureKey):
		return Fail(ErrHostKey, keyKnownHosts, fmt.Sprintf("%s, and %s marks it or its authority as revoked", shown, p.file),
			"give the server a new host key, and pin that")
	case holds(p.keys, key):
		return nil
	case certified && holds(p.authorities, cert.SignatureKey):
		if err := checkCertificate(cert, p.url.Host); err != nil {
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

// checkCertificate refuses what OpenSSH does, which is more than the library.
func checkCertificate(cert *ssh.Certificate, name string) error {
	switch {
	case cert.CertType != ssh.HostCert:
		return errors.New("it is a user's")
	case len(cert.CriticalOptions) > 0:
		return errors.New("it has a critical option")
	case slices.Contains(ssh.InsecureAlgorithms().HostKeys, cert.Signature.Format):
		return errors.New("its authority signed it with SHA-1")
	}
	if i := slices.IndexFunc(cert.ValidPrincipals, func(p string) bool { return pattern.MatchSSH(strings.ToLower(p), name) }); i >= 0 {
		name = cert.ValidPrincipals[i] // the library knows no wildcards
	}
	return new(ssh.CertChecker).CheckCert(name, cert)
}

func fingerprints(keys ...ssh.PublicKey) string {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = fmt.Sprintf("%s (%s)", ssh.FingerprintSHA256(key), key.Type())
	}
	return strings.Join(names, ", ")
}
