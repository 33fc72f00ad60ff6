// Package gitea runs a real Gitea on loopback, with its own SSH server and the
// user ops. It needs root.
package gitea

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"golang.org/x/crypto/ssh"

	"pullgate/test/sshd"
	"pullgate/test/testhost"
	"pullgate/test/tools"
)

// Password is that of ops.
const Password = "only-for-this-test"

// Server is a running Gitea.
type Server struct {
	// Web and SSH are addresses, and KnownHosts is a file that pins HostKey.
	Web, SSH, KnownHosts string
	HostKey              ssh.PublicKey

	home    string
	network Network
}

// Network is where the server lives. A *testhost.Host is one.
type Network interface {
	// InNetwork runs f, and whatever f starts, in that network.
	InNetwork(f func() error) error
}

type thisMachine struct{}

func (thisMachine) InNetwork(f func() error) error { return f() }

const config = `RUN_USER = daemon
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %s
DOMAIN = 127.0.0.1
OFFLINE_MODE = true
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_LISTEN_HOST = 127.0.0.1
SSH_PORT = %s
SSH_SERVER_HOST_KEYS = %s/host-key
[database]
DB_TYPE = sqlite3
[repository]
ROOT = %[3]s/repos
[security]
INSTALL_LOCK = true
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = Warn
`

// Start runs a server until the test ends. A nil network is this machine's.
func Start(t testing.TB, network Network) *Server {
	t.Helper()
	dir, key := tools.Dir(t), sshd.NewKey("ed25519")
	g := &Server{KnownHosts: dir + "/known_hosts", HostKey: sshd.Public(key), home: dir + "/home"}
	g.network = cmp.Or[Network](network, thisMachine{})
	webPort, sshPort := g.freePort(t), g.freePort(t)
	g.Web, g.SSH = "127.0.0.1:"+webPort, "127.0.0.1:"+sshPort

	// Gitea refuses to run as root, and its user may not reach root's copy.
	program, err := os.ReadFile(tools.Need(t, "gitea"))
	u, userErr := user.Lookup("daemon")
	must(t, err, userErr)
	uid, _ := strconv.Atoi(u.Uid)
	gid, _ := strconv.Atoi(u.Gid)
	must(t, os.WriteFile(dir+"/gitea", program, 0o755), os.Mkdir(g.home, 0o755), sshd.WriteKey(g.home+"/host-key", key),
		os.WriteFile(g.home+"/app.ini", fmt.Appendf(nil, config, webPort, sshPort, g.home), 0o644),
		os.WriteFile(g.KnownHosts, fmt.Appendf(nil, "[127.0.0.1]:%s %s", sshPort, ssh.MarshalAuthorizedKey(g.HostKey)),
			0o644))
	for _, name := range []string{"", "/app.ini", "/host-key"} {
		must(t, os.Chown(g.home+name, uid, gid))
	}
	log, err := os.Create(dir + "/log")
	must(t, err)
	defer log.Close()
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("gitea:\n" + g.Log())
		}
	})

	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(dir+"/gitea",
			append([]string{"--work-path", g.home, "--config", g.home + "/app.ini"}, args...)...)
		cmd.Dir, cmd.Env = g.home, []string{"PATH=/usr/bin:/bin", "USER=daemon", "HOME=" + g.home}
		cmd.Stdout, cmd.Stderr = log, log
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true,
			Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
		return cmd
	}
	must(t, command("migrate").Run())
	must(t, command("admin", "user", "create", "--username", "ops", "--password", Password,
		"--email", "ops@example.com", "--admin", "--must-change-password=false").Run())
	server := command("web")
	must(t, g.network.InNetwork(server.Start))
	t.Cleanup(func() {
		must(t, syscall.Kill(-server.Process.Pid, syscall.SIGKILL))
		_ = server.Wait() // it was killed
	})
	for _, address := range []string{g.Web, g.SSH} {
		testhost.Eventually(t, "Gitea to listen at "+address, func() bool {
			conn, err := g.dial(t.Context(), "tcp", address)
			return err == nil && conn.Close() == nil
		})
	}
	return g
}

func (g *Server) freePort(t testing.TB) (port string) {
	must(t, g.network.InNetwork(func() error {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		port = strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
		return l.Close()
	}))
	return port
}

func (g *Server) dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = g.network.InNetwork(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// Log has the server's warnings and errors.
func (g *Server) Log() string {
	text, _ := os.ReadFile(filepath.Dir(g.home) + "/log") // Start made it
	return string(text)
}

// Call asks the API as ops, and returns the answer, which must be a success.
func (g *Server) Call(t testing.TB, method, path string, body map[string]any) []byte {
	t.Helper()
	data, _ := json.Marshal(body)
	request, err := http.NewRequest(method, "http://"+g.Web+"/api/v1"+path, bytes.NewReader(data))
	must(t, err)
	request.SetBasicAuth("ops", Password)
	request.Header.Set("Content-Type", "application/json")
	answer, err := (&http.Transport{DialContext: g.dial, DisableKeepAlives: true}).RoundTrip(request)
	must(t, err)
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	if must(t, err); answer.StatusCode/100 != 2 {
		t.Fatalf("%s: %s: %s", path, answer.Status, text)
	}
	return text
}

// Repo makes an empty, private repo, and returns its SSH URL.
func (g *Server) Repo(t testing.TB, name string) string {
	t.Helper()
	g.Call(t, http.MethodPost, "/user/repos", map[string]any{"name": name, "private": true, "default_branch": "main"})
	return "ssh://git@" + g.SSH + "/ops/" + name + ".git"
}

// AddKey gives a repo a deploy key.
func (g *Server) AddKey(t testing.TB, repo, title, key string, readOnly bool) {
	t.Helper()
	g.Call(t, http.MethodPost, "/repos/ops/"+repo+"/keys",
		map[string]any{"title": title, "key": key, "read_only": readOnly})
}

// PushURL lets git push to a repo as ops.
func (g *Server) PushURL(repo string) string {
	return "http://ops:" + Password + "@" + g.Web + "/ops/" + repo + ".git"
}

// Dir is where the server keeps a repo.
func (g *Server) Dir(repo string) string { return g.home + "/repos/ops/" + repo + ".git" }

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}
