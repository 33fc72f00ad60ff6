package remote

import (
	"crypto"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"pullgate/test/sshd"
)

func certify(key ssh.PublicKey, ca crypto.Signer, change func(*ssh.Certificate)) *ssh.Certificate {
	cert := &ssh.Certificate{Key: key, CertType: ssh.HostCert, ValidPrincipals: []string{"127.0.0.1"}, ValidBefore: ssh.CertTimeInfinity}
	change(cert)
	if err := cert.SignCert(rand.Reader, must(ssh.NewSignerFromSigner(ca))); err != nil {
		panic(err)
	}
	return cert
}

func TestOnlyAPinnedHostKeyIsAccepted(t *testing.T) {
	t.Parallel()
	keys := []crypto.Signer{sshd.NewKey("ed25519"), sshd.NewKey("ecdsa"), sshd.NewKey("rsa")}
	ca, stranger := sshd.NewKey("ed25519"), sshd.Public(sshd.NewKey("ed25519"))
	ed, ec, rsa := sshd.Public(keys[0]), sshd.Public(keys[1]), sshd.Public(keys[2])
	cert := writeFile(t, KeyText(certify(ed, ca, func(*ssh.Certificate) {}))+"\n")
	server := sshd.New(t, sshd.Options{HostKeys: keys, Config: []string{"HostCertificate " + cert}})
	source := t.TempDir()
	tip, remote := push(t, source, "a"), sshRemote(server, source)
	host := knownhosts.Normalize(server.Addr)
	words := strings.NewReplacer("HOST", host, "HASHED", knownhosts.HashHostname(host), "ED", KeyText(ed), "EC", KeyText(ec), "RSA", KeyText(rsa),
		"CERT", KeyText(certify(ed, ca, func(c *ssh.Certificate) { c.Serial = 2 })), "AUTHORITY", KeyText(sshd.Public(ca)), "STRANGER", KeyText(stranger))
	for pins, refusal := range map[string][]string{
		"HOST ED": nil, "HOST EC": nil, "HOST RSA": nil, "HASHED RSA": nil, "127.0.0.1 ED": nil,
		"other,[127.0.0.?]:* EC a comment with spaces":   nil,
		asTyped("# a comment\n\nHOST STRANGER\nHOST ED"): nil,
		"@cert-authority HOST AUTHORITY":                 nil,
		"@cert-authority HOST STRANGER\nHOST ED":         nil,
		"@revoked * ED\nHOST ED\nHOST EC":                nil,

		"HOST STRANGER":               {"has changed", ssh.FingerprintSHA256(ed), ssh.FingerprintSHA256(stranger)},
		"HOST STRANGER\n127.0.0.1 ED": {"has changed"},
		"@cert-authority HOST ED":     {"has changed"},
		"HOST AUTHORITY":              {"has changed"},
		"":                            {"has no host key for " + host},
		"[127.0.0.1]:1 ED\nother ED":  {"has no host key"},
		"*,!HOST,!127.0.0.1 ED":       {"has no host key"},
		"HOST ED\n@revoked other ED":  {"revoked"},
		"HOST ED\n@revoked * CERT":    {"revoked"},
		"HOST ED\n@revokd * ED":       {"line 2 of"},
		"HOST ED\n@revoked ED":        {"line 2 of"},
		"@cert-authority * AUTHORITY\n@revoked * AUTHORITY": {"revoked"},
		"@cert-authority * AUTHORITY\n@revoked * ED":        {"revoked"},
	} {
		remote.KnownHosts = writeFile(t, words.Replace(pins))
		got, err := probe(t.Context(), remote)
		if refusal != nil {
			wantError(t, err, append(refusal, "repo.known_hosts")...)
		} else if err != nil || got != tip {
			t.Errorf("with the pins %q: %v", pins, err)
		}
	}

	scanned := must(Remote{}.ScanHostKeys(t.Context(), must(ParseURL(remote.URL))))
	var want []HostKey
	for _, key := range []ssh.PublicKey{ed, ec, rsa} {
		want = append(want, HostKey{key.Type(), ssh.FingerprintSHA256(key), host + " " + KeyText(key)})
	}
	if !slices.Equal(scanned, want) {
		t.Errorf("the scan gave %v", scanned)
	}
}

func TestAHostCertificateMustBeForThisHostAndInDate(t *testing.T) {
	ca, key := sshd.NewKey("ed25519"), sshd.Public(sshd.NewKey("ed25519"))
	p := &pins{url: URL{Host: "127.0.0.1"}, authorities: []ssh.PublicKey{sshd.Public(ca)}}
	check(t, p.verify(certify(key, ca, func(*ssh.Certificate) {})))
	forged := certify(key, sshd.NewKey("ed25519"), func(*ssh.Certificate) {})
	forged.SignatureKey = sshd.Public(ca)
	old := must(ssh.NewSignerFromSigner(sshd.NewKey("rsa")))
	p.authorities = append(p.authorities, old.PublicKey())
	bySHA1 := certify(key, ca, func(*ssh.Certificate) {})
	check(t, bySHA1.SignCert(rand.Reader, old))
	check(t, p.verify(bySHA1)) // still by SHA-512
	check(t, bySHA1.SignCert(rand.Reader, must(ssh.NewSignerWithAlgorithms(old.(ssh.AlgorithmSigner), []string{ssh.KeyAlgoRSA}))))
	for _, cert := range []*ssh.Certificate{forged, bySHA1,
		certify(key, ca, func(c *ssh.Certificate) { c.CriticalOptions = map[string]string{"source-address": "127.0.0.1"} }),
		certify(key, ca, func(c *ssh.Certificate) { c.ValidPrincipals = []string{"git.example.com"} }),
		certify(key, ca, func(c *ssh.Certificate) { c.ValidBefore = uint64(time.Now().Unix() - 60) }),
		certify(key, ca, func(c *ssh.Certificate) { c.CertType = ssh.UserCert }),
	} {
		wantError(t, p.verify(cert), "certificate does not hold")
	}
}

func TestAHostKeyOfAnotherTypeShowsBothFingerprints(t *testing.T) {
	server, old := sshd.New(t, sshd.Options{}), sshd.Public(sshd.NewKey("ecdsa"))
	remote := sshRemote(server, t.TempDir())
	remote.KnownHosts = writeFile(t, knownhosts.Line([]string{server.Addr}, old))
	_, err := probe(t.Context(), remote)
	if wantError(t, err, server.Fingerprint(), ssh.FingerprintSHA256(old)); !errors.Is(err, ErrHostKey) {
		t.Error("not ErrHostKey")
	}
	if keys := must(remote.ScanHostKeys(t.Context(), must(ParseURL(remote.URL)))); len(keys) != 1 {
		t.Errorf("the scan gave %v", keys)
	}
}

func TestDeployKeysOfEachTypeWorkOnceAuthorized(t *testing.T) {
	t.Parallel()
	server, source := sshd.New(t, sshd.Options{}), t.TempDir()
	tip, remote := push(t, source, "a"), sshRemote(server, source)
	for _, keyType := range []string{"ed25519", "ecdsa", "rsa"} {
		key := sshd.NewKey(keyType)
		remote.DeployKey.Path = writeFile(t, asTyped(string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(key, ""))))))
		_, err := probe(t.Context(), remote)
		if wantError(t, err, "refused the deploy key", KeyText(sshd.Public(key))); !errors.Is(err, ErrRefused) {
			t.Error("not ErrRefused")
		}
		check(t, server.Authorize(KeyText(sshd.Public(key))))
		if got, err := probe(t.Context(), remote); got != tip {
			t.Errorf("with an %s key: %v", keyType, err)
		}
	}
}

func TestSSHReachesHomeDirectoriesOddPathsAndIPv6(t *testing.T) {
	t.Parallel()
	var opts sshd.Options
	var err error
	if opts.Listener, err = net.Listen("tcp", "[::1]:0"); err != nil {
		t.Log("no IPv6 on loopback")
	}
	server := sshd.New(t, opts)
	for name, path := range map[string]string{"home.git": "/~/home.git", "it's a $repo!": server.Dir + "/it's%20a%20$repo!"} {
		tip := push(t, server.Dir+"/"+name, name)
		wantFetch(t, sshRemote(server, path), tip)
	}
	remote := sshRemote(server, "/~/home.git")
	remote.URL = strings.Replace(remote.URL, server.User+"@", "", 1)
	must(probe(t.Context(), remote))
}

func TestAServerThatIsDownIsUnreachable(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	key := sshd.NewKey("ed25519")
	remote := Remote{URL: "ssh://git@" + listener.Addr().String() + "/r", Branch: "main", DeployKey: Secret{Path: writeFile(t, "")},
		KnownHosts: writeFile(t, "* "+KeyText(sshd.Public(key)))}
	check(t, sshd.WriteKey(remote.DeployKey.Path, key))
	_, probeErr := probe(t.Context(), remote)
	_, scanErr := Remote{}.ScanHostKeys(t.Context(), must(ParseURL(remote.URL)))
	for _, err := range []error{probeErr, scanErr} {
		if wantError(t, err, "cannot talk to"); !errors.Is(err, ErrUnreachable) {
			t.Errorf("not ErrUnreachable: %v", err)
		}
	}
}

// Check never connects, so these hosts are only names.
func TestCheckNamesEachKeyAndItsFix(t *testing.T) {
	key := sshd.NewKey("ed25519")
	private := string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(key, ""))))
	readable, absent := writeFile(t, private), t.TempDir()+"/absent"
	check(t, os.Chmod(readable, 0o644))
	good := Remote{URL: "git@Git.Example.com:o/r.git", Branch: "release/1.x", AllowHTTPS: true,
		DeployKey: Secret{Path: writeFile(t, private)}, KnownHosts: writeFile(t, "GIT.example.com "+KeyText(sshd.Public(key)))}
	const https = "https://git.example.com/r"
	for want, change := range map[string]func(*Remote){
		"":                                    func(*Remote) {},
		"|a credential is not read":           func(r *Remote) { r.DeployKey = Secret{absent, true} },
		"|nor is a token's":                   func(r *Remote) { r.URL, r.Token = https, Secret{readable, true} },
		"|a local repo needs no key":          func(r *Remote) { *r = Remote{URL: absent, Branch: "main"} },
		"repo.url|neither a URL":              func(r *Remote) { r.URL = "relative/repo" },
		"repo.branch|not a plain branch name": func(r *Remote) { r.Branch = "a..b" },
		"repo.deploy_key|needs a deploy key":  func(r *Remote) { r.DeployKey = Secret{} },
		"repo.deploy_key|does not exist":      func(r *Remote) { r.DeployKey.Path = absent },
		"repo.deploy_key|chmod 600":           func(r *Remote) { r.DeployKey.Path = readable },
		"repo.deploy_key|is a public key":     func(r *Remote) { r.DeployKey.Path = writeFile(t, KeyText(sshd.Public(key))) },
		"repo.deploy_key|is not an ed25519":   func(r *Remote) { r.DeployKey.Path = writeFile(t, private[:200]) },
		"repo.deploy_key|passphrase": func(r *Remote) {
			r.DeployKey.Path = writeFile(t, string(pem.EncodeToMemory(must(ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte("x"))))))
		},
		"repo.known_hosts|set known_hosts": func(r *Remote) { r.KnownHosts = "" },
		"repo.known_hosts|has no host key": func(r *Remote) { r.URL = "git@other.example.com:r" },
		"repo.known_hosts|line 1 of":       func(r *Remote) { r.KnownHosts = r.DeployKey.Path },
		"repo.token_file|more than one":    func(r *Remote) { r.URL, r.Token = https, r.DeployKey },
		"repo.username|colon":              func(r *Remote) { r.URL, r.Username = https, "a:b" },
		"repo.ca_file|no certificate":      func(r *Remote) { r.URL, r.CAFile = https, r.DeployKey.Path },
	} {
		remote := good
		change(&remote)
		place, words, _ := strings.Cut(want, "|")
		switch problems := remote.Check(); {
		case place == "" && problems == nil:
		case len(problems) != 1 || problems[0].Place != place || strings.Contains(problems[0].Error(), private[40:60]):
			t.Errorf("%s: Check = %v", want, problems)
		default:
			wantError(t, problems[0], words)
		}
	}
}
