package remote

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"pullgate/internal/repo"
	"pullgate/test/githttp"
	"pullgate/test/sshd"
	"pullgate/test/tools"
)

func wantTip(t *testing.T, r Remote, want repo.SHA) {
	t.Helper()
	if got, err := probe(t.Context(), r); got != want {
		t.Errorf("the tip is %s, %v; want %s", got, err, want)
	}
}

// wantFailure returns the message.
func wantFailure(t *testing.T, r Remote, kind error, words ...string) string {
	t.Helper()
	_, err := probe(t.Context(), r)
	wantError(t, err, words...)
	for _, other := range []error{ErrUnreachable, ErrBroken, ErrRefused, ErrNoRepo, ErrHostKey} {
		if got, want := errors.Is(err, other), errors.Is(kind, other); got != want {
			t.Errorf("errors.Is(%q) = %t for: %v", other, got, err)
		}
	}
	if strings.Contains(err.Error(), "fsck") {
		t.Errorf("the repo is blamed: %v", err)
	}
	return err.Error()
}

func keygen(t *testing.T, args ...string) {
	t.Helper()
	if out, err := exec.Command(tools.Need(t, "ssh-keygen"), append([]string{"-q"}, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("ssh-keygen %v: %v: %s", args, err, out)
	}
}

func TestAServerMayInsistOnOneAlgorithm(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	tip := push(t, dir, "a")
	for _, line := range []string{"KexAlgorithms diffie-hellman-group16-sha512", "KexAlgorithms diffie-hellman-group-exchange-sha256",
		"KexAlgorithms diffie-hellman-group14-sha256", "KexAlgorithms ecdh-sha2-nistp521", "KexAlgorithms curve25519-sha256@libssh.org",
		"Ciphers chacha20-poly1305@openssh.com", "Ciphers aes256-ctr\nMACs hmac-sha2-512-etm@openssh.com"} {
		t.Run(line, func(t *testing.T) {
			wantTip(t, sshRemote(sshd.New(t, sshd.Options{Config: []string{line}}), dir), tip)
		})
	}
}

func TestNoSharedAlgorithmNamesBothSides(t *testing.T) {
	t.Parallel()
	for theirs, line := range map[string]string{"group18-sha512": "KexAlgorithms diffie-hellman-group18-sha512",
		"aes256-cbc": "Ciphers aes256-cbc", "umac-64": "Ciphers aes128-ctr\nMACs umac-64@openssh.com"} {
		r := sshRemote(sshd.New(t, sshd.Options{Config: []string{line}}), "/r")
		wantFailure(t, r, nil, "share no algorithm", theirs, "have the server allow one of")
		_, err := r.ScanHostKeys(t.Context(), must(ParseURL(r.URL)))
		wantError(t, err, "share no algorithm", theirs)
	}

	old := httptest.NewUnstartedServer(nil)
	old.TLS, old.Config.ErrorLog = &tls.Config{MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11}, log.New(io.Discard, "", 0)
	old.StartTLS()
	defer old.Close()
	wantFailure(t, Remote{URL: old.URL + "/r", Branch: "main", AllowHTTPS: true}, nil, "do not agree on TLS")
	plain := httptest.NewServer(nil)
	defer plain.Close()
	wantFailure(t, Remote{URL: "https://" + plain.Listener.Addr().String() + "/r", Branch: "main", AllowHTTPS: true}, nil, "not in TLS")
}

func TestKnownHostsMayHoldWhatOpenSSHPassesOver(t *testing.T) {
	const newType = "ssh-mldsa44-ed25519@openssh.com"
	unknown := newType + " " + base64.StdEncoding.EncodeToString(ssh.Marshal(struct{ Type, Key string }{newType, "key"}))
	rsa := KeyText(sshd.Public(sshd.NewKey("rsa")))
	words := strings.NewReplacer("UNKNOWN", unknown, "RSA2", strings.Replace(rsa, "ssh-rsa", "rsa-sha2-512", 1), "RSA", rsa)
	for content, refusal := range map[string]string{
		"a UNKNOWN\na RSA": "", "@cert-authority * UNKNOWN\na RSA": "", "a RSA2": "", "b RSA\n\ufeffa RSA": "",
		"b 1024 35 1234567\nb ssh-rsa AAAA\nb\n@cert-authority\na RSA": "",

		"a UNKNOWN":                    "has no host key for a",
		"b RSA\na ssh-rsa AAAA":        "line 2 of",
		"a RSA\n@revoked * UNKNOWN":    "line 2 of",
		"a RSA\n@revoked * ssh-rsa AA": "line 2 of",
		"a RSA\nrevoked * RSA":         "line 2 of",
		"a RSA\n@revoked":              "line 2 of",
	} {
		err := checkPins(writeFile(t, words.Replace(content)), URL{Host: "a", Port: 22})
		if refusal != "" {
			wantError(t, err, refusal)
		} else if err != nil {
			t.Errorf("%q: %v", content, err)
		}
	}
}

func TestAHostCertificateMayNameAPattern(t *testing.T) {
	t.Parallel()
	dir, key, ca := t.TempDir(), sshd.NewKey("ed25519"), sshd.NewKey("ed25519")
	tip := push(t, dir, "a")
	for pattern, good := range map[string]bool{"127.0.*": true, "127.0.0.?": true, "*.example.com": false, "127.0.0.[1]": false} {
		cert := certify(sshd.Public(key), ca, func(c *ssh.Certificate) { c.ValidPrincipals = []string{"other", pattern} })
		r := sshRemote(sshd.New(t, sshd.Options{HostKeys: []crypto.Signer{key}, Config: []string{"HostCertificate " + writeFile(t, KeyText(cert))}}), dir)
		r.KnownHosts = writeFile(t, "@cert-authority * "+KeyText(sshd.Public(ca)))
		if good {
			wantTip(t, r, tip)
		} else {
			wantFailure(t, r, ErrHostKey, "certificate does not hold")
		}
	}
}

func TestACertificateBesideTheKeyLogsIn(t *testing.T) {
	t.Parallel()
	dir, keys := t.TempDir(), t.TempDir()
	tip, ca := push(t, dir, "a"), keys+"/ca"
	keygen(t, "-t", "ed25519", "-N", "", "-f", ca)
	server := sshd.New(t, sshd.Options{Config: []string{"TrustedUserCAKeys " + ca + ".pub"}})
	r := sshRemote(server, dir)
	for keyType, format := range map[string]string{"ed25519": "RFC4716", "ecdsa": "PKCS8", "rsa": "PEM"} {
		r.DeployKey.Path = keys + "/" + keyType
		keygen(t, "-t", keyType, "-m", format, "-N", "", "-f", r.DeployKey.Path)
		keygen(t, "-s", ca, "-I", "web", "-n", server.User, r.DeployKey.Path+".pub")
		wantTip(t, r, tip)
	}
	cert := r.DeployKey.Path + "-cert.pub"
	check(t, os.WriteFile(cert, []byte(asTyped(string(must(os.ReadFile(cert))))+"\r\n"), 0o600))
	wantTip(t, r, tip)
	keygen(t, "-s", ca, "-I", "web", "-n", server.User, "-V", "-2d:-1d", r.DeployKey.Path+".pub")
	wantFailure(t, r, ErrRefused, cert+" has expired")

	// A certificate that is of no use does not keep the key out.
	check(t, os.Rename(cert, server.Key+"-cert.pub"))
	wantTip(t, sshRemote(server, dir), tip)
}

func TestAKeyAsOpenSSLWritesItIsRead(t *testing.T) {
	key := must(exec.Command(tools.Need(t, "openssl"), "ecparam", "-name", "prime256v1", "-genkey").Output())
	_, err := Remote{DeployKey: Secret{Path: writeFile(t, string(key))}}.PublicKey()
	check(t, err)
}

func TestAJumpHostIsPinnedAndTakesTheSameKey(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	tip, server := push(t, dir, "a"), sshd.New(t, sshd.Options{})
	jump, r := sshd.New(t, sshd.Options{Config: []string{"DisableForwarding no"}}), sshRemote(server, dir)
	r.Jump = jump.User + "@" + jump.Addr
	wantFailure(t, r, ErrHostKey, "has no host key for [127.0.0.1]:"+jump.Addr[len("127.0.0.1:"):])
	if problems := r.Check(); len(problems) != 1 || problems[0].Place != "repo.known_hosts" {
		t.Errorf("Check = %v", problems)
	}

	serverPin, jumpPin := string(must(os.ReadFile(server.KnownHosts))), string(must(os.ReadFile(jump.KnownHosts)))
	r.KnownHosts = writeFile(t, serverPin+jumpPin)
	text := wantFailure(t, r, ErrRefused, "repo.jump", "the jump host "+jump.Addr+" refused")
	_, line, _ := strings.Cut(text, "authorized_keys: ") // as the owner would
	check(t, jump.Authorize(line))
	wantFetch(t, r, tip)
	if keys, err := r.ScanHostKeys(t.Context(), must(ParseURL(r.URL))); len(keys) != 1 || keys[0].Line+"\n" != serverPin {
		t.Errorf("the scan gave %v, %v", keys, err)
	}

	r.KnownHosts = writeFile(t, jumpPin+"127.0.0.1 "+KeyText(jump.HostKey))
	wantFailure(t, r, ErrHostKey, "has changed", server.Fingerprint())
	r.URL = jump.URL(dir) // which the key's options do not permit
	wantFailure(t, r, ErrUnreachable, "repo.jump", "does not connect to")
}

func TestParseJump(t *testing.T) {
	for raw, want := range map[string]string{"b.example.com": "@b.example.com:22", "ops@b:2222": "ops@b:2222", "ssh://ops@[::1]:2": "ops@[::1]:2"} {
		if u, err := ParseJump(raw); err != nil || u.User+"@"+u.Address() != want {
			t.Errorf("ParseJump(%q) = %+v, %v", raw, u, err)
		}
	}
	for _, raw := range []string{"", "a,b", "ops@a,ops@b", "a:0", "a:x", "a/path", "-oX", "ops:secret@a", "https://a", "a b"} {
		_, err := ParseJump(raw)
		wantError(t, err, "repo.jump")
	}
}

func TestTheNameInAnHTTPSURLGoesWithTheToken(t *testing.T) {
	dir := t.TempDir()
	tip, backend := push(t, dir, "a"), githttp.Backend(t, dir)
	r := httpsRemote(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if name, _, _ := req.BasicAuth(); name == "ops@example.com" {
			backend.ServeHTTP(w, req)
		}
	}))
	r.URL, r.Token.Path = strings.Replace(r.URL, "://", "://ops%40example.com@", 1), writeFile(t, "t0ken")
	wantFetch(t, r, tip)
	r.Username = "other"
	wantFailure(t, r, nil, "repo.username", "only one of the two")
}

func TestARefusalKeepsTheServersReason(t *testing.T) {
	for code, kind := range map[int]error{401: ErrRefused, 403: ErrRefused, 404: ErrNoRepo, 429: ErrUnreachable} {
		r := httpsRemote(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "t0ken is fine,\nbut not from this address", code)
		}))
		r.Token.Path = writeFile(t, "t0ken")
		text := wantFailure(t, r, kind, fmt.Sprint(code), "it says: [token] is fine, but not from this address")
		if blamed := strings.Contains(text, "repo.token_file"); blamed != (code == 401) {
			t.Errorf("the token is blamed: %t: %s", blamed, text)
		}
	}
}

func TestAURLWithoutAUserSaysWhoWasTried(t *testing.T) {
	server := sshd.New(t, sshd.Options{Config: []string{"AllowUsers git"}})
	r := sshRemote(server, "/r")
	r.URL = "ssh://" + server.Addr + "/r"
	wantFailure(t, r, ErrRefused, "repo.url", "user "+server.User, "names no user", "git@127.0.0.1")
}

func TestNoiseOfALoginShellIsNamed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	push(t, dir, "a")
	for _, noise := range []string{"Welcome back", "hi", "2026-01-02 login"} {
		r := sshRemote(sshd.New(t, sshd.Options{Config: []string{"ForceCommand echo " + noise + "; git-upload-pack " + dir + " </dev/null"}}), dir)
		wantFailure(t, r, nil, "start: "+noise, "~/.bashrc")
	}
}

// link leads to a server, and does to each connection what fails says once
// the server has sent so many bytes.
func link(t *testing.T, server string, after int64, fails func(client net.Conn)) (address string) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			upstream := must(net.Dial("tcp", server))
			go func() { _, _ = io.Copy(upstream, client); upstream.Close(); client.Close() }()
			_, _ = io.CopyN(client, upstream, after)
			fails(client)
		}
	}()
	return listener.Addr().String()
}

func TestACutOrSilentLinkIsNamedAsTheCause(t *testing.T) {
	overEveryProtocol(t, func(t *testing.T, dir string, r Remote) {
		check(t, os.WriteFile(dir+"/large", must(io.ReadAll(io.LimitReader(rand.Reader, 300<<10))), 0o644))
		tip, server := push(t, dir, "a"), must(ParseURL(r.URL)).Address()
		if r.KnownHosts != "" {
			r.KnownHosts = writeFile(t, "* "+strings.SplitN(string(must(os.ReadFile(r.KnownHosts))), " ", 2)[1])
		}
		for words, fails := range map[string]func(net.Conn){"was cut": func(c net.Conn) { c.Close() }, "sent nothing for": func(net.Conn) {}} {
			r := r
			r.URL = strings.Replace(r.URL, server, link(t, server, 200<<10, fails), 1)
			err := talk(t.Context(), r, func(c *Conn) error {
				pack, err := c.Pack(Request{Wants: []repo.SHA{tip}})
				if err == nil && words != "was cut" { // only now, since a busy machine is slow to log in
					c.transport.(*child).order.silence = 500 * time.Millisecond
				}
				if err == nil {
					_, err = io.Copy(io.Discard, pack)
				}
				return err
			})
			wantError(t, err, words, "the link to the server")
			if !errors.Is(err, ErrBroken) {
				t.Errorf("not ErrBroken: %v", err)
			}
		}
	})
}
