//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"pullgate/test/tools"
)

// gitea is a real Gitea on loopback, with its own SSH server and the user ops.
type gitea struct {
	*testing.T
	dir, web, ssh string
}

const giteaPassword = "only-for-this-test"

func freeAddress(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	return l.Addr().String()
}

func startGitea(t *testing.T) gitea {
	g := gitea{t, tools.Dir(t), freeAddress(t), freeAddress(t)}
	// Gitea refuses to run as root, and its user may not reach root's copy.
	program, err := os.ReadFile(tools.Need(t, "gitea"))
	u, userErr := user.Lookup("daemon")
	must(t, err, userErr, os.WriteFile(g.dir+"/gitea", program, 0o755))
	uid, _ := strconv.Atoi(u.Uid)
	gid, _ := strconv.Atoi(u.Gid)
	port := func(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }
	write(t, g.dir+"/home/app.ini", fmt.Sprintf(`RUN_USER = daemon
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %s
DOMAIN = 127.0.0.1
OFFLINE_MODE = true
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_LISTEN_HOST = 127.0.0.1
SSH_PORT = %s
SSH_SERVER_HOST_KEYS = %s/home/host-key
[database]
DB_TYPE = sqlite3
[repository]
ROOT = %[3]s/home/repos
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
`, port(g.web), port(g.ssh), g.dir), 0o644)
	write(t, g.dir+"/known_hosts", "[127.0.0.1]:"+port(g.ssh)+" "+newKey(t, g.dir+"/home/host-key"), 0o644)
	for _, name := range []string{"/home", "/home/app.ini", "/home/host-key"} {
		must(t, os.Chown(g.dir+name, uid, gid))
	}

	var output bytes.Buffer
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(g.dir+"/gitea", append([]string{"--work-path", g.dir + "/home", "--config", g.dir + "/home/app.ini"}, args...)...)
		cmd.Dir, cmd.Env = g.dir+"/home", []string{"PATH=/usr/bin:/bin", "USER=daemon", "HOME=" + g.dir + "/home"}
		cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &output, &output, time.Second
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
		return cmd
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("gitea:\n" + output.String())
		}
	})
	must(t, command("migrate").Run())
	must(t, command("admin", "user", "create", "--username", "ops", "--password", giteaPassword, "--email", "ops@example.com", "--admin", "--must-change-password=false").Run())
	server := command("web")
	must(t, server.Start())
	t.Cleanup(func() {
		must(t, syscall.Kill(-server.Process.Pid, syscall.SIGKILL))
		_ = server.Wait() // it was killed
	})
	for _, address := range []string{g.web, g.ssh} {
		for limit := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
			conn, err := net.Dial("tcp", address)
			if err == nil {
				conn.Close()
				break
			} else if time.Now().After(limit) {
				t.Fatal(err)
			}
		}
	}
	return g
}

func (g gitea) post(path string, body map[string]any) {
	g.Helper()
	data, _ := json.Marshal(body)
	answer, err := http.Post("http://ops:"+giteaPassword+"@"+g.web+"/api/v1"+path, "application/json", bytes.NewReader(data))
	must(g.T, err)
	defer answer.Body.Close()
	if text, _ := io.ReadAll(answer.Body); answer.StatusCode != http.StatusCreated {
		g.Fatalf("%s: %s: %s", path, answer.Status, text)
	}
}

func TestE2EAFleetRollsOutOverGitea(t *testing.T) {
	t.Parallel()
	r, g := newRepo(t), startGitea(t)
	for _, name := range []string{"web", "board"} {
		g.post("/user/repos", map[string]any{"name": name, "private": true, "default_branch": "main"})
		g.post("/repos/ops/"+name+"/keys", map[string]any{"title": name, "key": newKey(t, g.dir+"/"+name+".key"), "read_only": name == "web"})
	}
	r.sh(t, "git remote set-url origin http://ops:"+giteaPassword+"@"+g.web+"/ops/web.git")
	rollOut(t, forge{
		repoKeys:  fmt.Sprintf("url = \"ssh://git@%s/ops/web.git\"\npaths = [\"conf\", \"bad\"]\ndeploy_key = \"%s/web.key\"\nknown_hosts = \"%[2]s/known_hosts\"", g.ssh, g.dir),
		boardKeys: fmt.Sprintf("board = \"ssh://git@%s/ops/board.git\"\nboard_key = \"%s/board.key\"", g.ssh, g.dir),
		push:      func(script string) string { return r.push(t, script) },
		boardDir:  g.dir + "/home/repos/ops/board.git", owner: r,
	})
}
