// Package site is a test host with all that pullgate needs around it: the
// packages, a real SSH server with repos made by git, and a fake Bot API, both
// on the host's loopback.
//
//	s := site.New(t, "nginx")
//	web := s.Init(t, "web", site.Files{"index.html": "one"}, "--sync-to /srv/web")
//	web.Apply(t, web.Tip)
//	s.Bot.Tap(web.Ask(t, web.Push(t, site.Files{"index.html": "two"})), "Skip")
package site

import (
	"crypto"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"pullgate/internal/gate/status"
	"pullgate/test/fakebot"
	"pullgate/test/sshd"
	"pullgate/test/testhost"
	"pullgate/test/tools"
)

// Site is a host and its servers.
type Site struct {
	*testhost.Host
	Git    *sshd.Server
	Bot    *fakebot.Bot
	APIURL string
	Dist   Dist

	key crypto.Signer // a deploy key that the server knows
}

// Bare is a site on which the packages lie in /root, and nothing is installed.
// The bot's token is in /root/token.
func Bare(t testing.TB, packages ...string) *Site {
	t.Helper()
	tools.NeedRoot(t)
	go built() //nolint:errcheck // only starts it alongside the root's build
	s := &Site{Host: testhost.Boot(t, packages...), Bot: fakebot.New(nil), key: sshd.NewKey("ed25519")}
	s.Git = sshd.New(t, sshd.Options{Listener: s.Listen(t)})
	must(t, s.Git.Authorize(string(ssh.MarshalAuthorizedKey(sshd.Public(s.key)))))
	l := s.Listen(t)
	s.APIURL = "http://" + l.Addr().String()
	t.Cleanup(s.Bot.Serve(l))
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the chat:\n" + s.Bot.Transcript())
		}
	})
	var err error
	s.Dist, err = built()
	must(t, err)
	s.Download(t, s.Dist)
	s.Write(t, "/root/token", fakebot.Token+"\n", 0o600)
	return s
}

// New is Bare with the .deb installed.
func New(t testing.TB, packages ...string) *Site {
	t.Helper()
	s := Bare(t, packages...)
	s.Run(t, "dpkg -i pullgate_*.deb")
	return s
}

// Override gives a unit a drop-in, which counts from the unit's next start.
func (s *Site) Override(t testing.TB, unit, text string) {
	t.Helper()
	s.Write(t, "/etc/systemd/system/"+unit+".d/test.conf", text, 0o644)
	s.Run(t, "systemctl daemon-reload")
}

// Hurry makes a timer fire every second.
func (s *Site) Hurry(t testing.TB, timer string) {
	t.Helper()
	s.Override(t, timer, "[Timer]\nOnActiveSec=\nOnActiveSec=1s\nOnUnitInactiveSec=1s\nRandomizedDelaySec=0\nAccuracySec=10ms\n")
	s.Run(t, "systemctl restart "+timer)
}

// Script installs a shell script of root's as /usr/local/bin/NAME, and returns that path.
func (s *Site) Script(t testing.TB, name, body string) string {
	t.Helper()
	s.Write(t, "/usr/local/bin/"+name, "#!/bin/sh\n"+body+"\n", 0o755)
	return "/usr/local/bin/" + name
}

// Said waits for a message that has all the parts, and returns the newest.
func (s *Site) Said(t testing.TB, parts ...string) fakebot.Message {
	t.Helper()
	var short []string
	for _, part := range parts {
		short = append(short, fakebot.ShortSHAs(part))
	}
	return s.await(t, s.Bot.WithoutReported, short)
}

// Asked is Said for a message with buttons.
func (s *Site) Asked(t testing.TB, parts ...string) fakebot.Message {
	t.Helper()
	return s.await(t, s.Bot.Questions, parts)
}

func (s *Site) await(t testing.TB, list func() []fakebot.Message, parts []string) (found fakebot.Message) {
	t.Helper()
	testhost.Eventually(t, fmt.Sprintf("a message with %q", parts), func() bool {
		for _, found = range slices.Backward(list()) {
			if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(found.Text, part) }) {
				return true
			}
		}
		return false
	})
	return found
}

// Files are contents by path. One that starts with #! is executable, and an
// empty one is deleted.
type Files map[string]string

// Instance is a repo on the site's server, and the instance that follows it.
type Instance struct {
	Name, URL string
	Tip       string // the SHA of the last Push

	site *Site
	dir  string
}

// Repo makes a repo with one commit on the branch trunk, and no instance yet.
func (s *Site) Repo(t testing.TB, name string, files Files) *Instance {
	t.Helper()
	in := &Instance{Name: name, site: s, dir: filepath.Join(s.Git.Dir, name)}
	in.URL = s.Git.URL(in.dir)
	must(t, os.Mkdir(in.dir, 0o700))
	in.git(t, "init", "-q", "-b", "trunk")
	in.Push(t, files)
	return in
}

// InitFlags are those that answer every question of init but what to apply.
func (in *Instance) InitFlags() string {
	return fmt.Sprintf("--repo %s --host-key %s --bot-token-file /root/token --owner-id %d --api-url %s --chat-commands",
		in.URL, in.site.Git.Fingerprint(), fakebot.Owner, in.site.APIURL)
}

// ServeHTTPS has git's own HTTP server give the repo to whoever has the token,
// makes the host trust its certificate, and returns the URL.
func (in *Instance) ServeHTTPS(t testing.TB, token string) string {
	t.Helper()
	git := &cgi.Handler{Path: tools.Need(t, "git"), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(in.dir), "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1"}}
	server := &httptest.Server{Listener: in.site.Listen(t), Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != token {
			http.Error(w, "wrong token", http.StatusUnauthorized)
			return
		}
		git.ServeHTTP(w, r)
	})}}
	server.StartTLS()
	t.Cleanup(server.Close)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	in.site.Write(t, "/etc/ssl/certs/ca-certificates.crt", string(certificate), 0o644)
	return server.URL + "/" + in.Name
}

// PlaceKey puts a deploy key that the server knows at path.
func (s *Site) PlaceKey(t testing.TB, path string) {
	t.Helper()
	key := filepath.Join(t.TempDir(), "key")
	must(t, sshd.WriteKey(key, s.key))
	s.Copy(t, key, path, 0o600)
}

// Init is Repo, and "pullgate init" with InitFlags and more, such as --apply.
// The first question is then in the chat.
func (s *Site) Init(t testing.TB, name string, files Files, flags string) *Instance {
	t.Helper()
	in := s.Repo(t, name, files)
	s.PlaceKey(t, "/etc/pullgate/"+name+".key")
	s.Run(t, "pullgate init "+name+" "+in.InitFlags()+" "+flags)
	return in
}

// InitWith is Init for a config of the test's own. The table [repo] is added at its end.
func (s *Site) InitWith(t testing.TB, name string, files Files, config string) *Instance {
	t.Helper()
	in := s.Repo(t, name, files)
	in.Configure(t, config)
	s.PlaceKey(t, "/etc/pullgate/"+name+".key")
	s.Run(t, "pullgate init "+name+" "+in.InitFlags())
	return in
}

// Configure replaces the instance's config, and adds the table [repo] at its end.
func (in *Instance) Configure(t testing.TB, config string) {
	t.Helper()
	in.site.Write(t, "/etc/pullgate/"+in.Name+".toml", fmt.Sprintf(
		"%s\n[repo]\nurl = %q\nbranch = \"trunk\"\ndeploy_key = \"/etc/pullgate/%s.key\"\nknown_hosts = \"/etc/pullgate/%[3]s.known_hosts\"\n",
		config, in.URL, in.Name), 0o644)
}

func (in *Instance) git(t testing.TB, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=Test Author", "-c", "user.email=ops@example.com"}, args...)...)
	cmd.Dir, cmd.Env = in.dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Push adds a commit that changes the files, and returns its SHA.
func (in *Instance) Push(t testing.TB, files Files) string {
	t.Helper()
	for name, content := range files {
		path, perm := filepath.Join(in.dir, name), os.FileMode(0o644)
		if must(t, os.RemoveAll(path)); content == "" {
			continue
		}
		if strings.HasPrefix(content, "#!") {
			perm = 0o755
		}
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(content), perm))
	}
	in.git(t, "add", "-A")
	in.git(t, "commit", "-q", "--allow-empty", "-m", "Change "+in.Name)
	in.Tip = in.git(t, "rev-parse", "HEAD")
	return in.Tip
}

// Status is what "pullgate status --json" says.
func (in *Instance) Status(t testing.TB) (status status.Status) {
	t.Helper()
	out, _ := in.site.Try("pullgate status --json " + in.Name + " 2>/dev/null") // a refused config has a status too
	if err := json.Unmarshal([]byte(out), &status); err != nil {
		t.Fatalf("the status of %s: %v\n%s", in.Name, err, out)
	}
	return status
}

// Until waits for a status.
func (in *Instance) Until(t testing.TB, what string, holds func(status.Status) bool) {
	t.Helper()
	testhost.Eventually(t, in.Name+": "+what, func() bool { return holds(in.Status(t)) })
}

// Ask starts the run unit, without waiting for its timer, until the chat has
// the question about a commit.
func (in *Instance) Ask(t testing.TB, sha string) fakebot.Message {
	t.Helper()
	in.Until(t, "a question about "+sha, func(s status.Status) bool {
		asked := s.Question != nil && s.Question.SHA.String() == sha
		if !asked {
			in.site.Run(t, "systemctl start pullgate-run@"+in.Name)
		}
		return asked && s.Outbox == 0
	})
	return in.site.Asked(t, in.Name, sha)
}

// Apply is Ask, a tap on Apply, and Applied.
func (in *Instance) Apply(t testing.TB, sha string) {
	t.Helper()
	in.site.Bot.Tap(in.Ask(t, sha), "Apply")
	in.Applied(t, sha)
}

// Applied waits until the host is at a commit, with no step due.
func (in *Instance) Applied(t testing.TB, sha string) {
	t.Helper()
	in.Until(t, sha+" to be applied", func(s status.Status) bool {
		return s.Applied != nil && s.Applied.String() == sha && s.InProgress == nil
	})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
