//go:build e2e

package managed

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pullgate/internal/config"
	"pullgate/internal/host/service"
	"pullgate/test/testhost"
)

// Inside the test host this binary plays a terminal command that fetches.
func init() {
	if filepath.Base(os.Args[0]) != "fetcher" {
		return
	}
	dirs := config.DefaultDirs()
	dirs.Config = os.Args[1]
	cfg, err := LoadInstance(dirs, "web-1")
	if err != nil {
		panic(err)
	}
	cmd, err := service.WithCredentials(context.Background(), cfg, os.Args[1:])
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	if cmd != nil {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
		_ = cmd.Run()
		os.Exit(cmd.ProcessState.ExitCode())
	}
	key, _ := os.ReadFile(filepath.Join(os.Getenv("CREDENTIALS_DIRECTORY"), config.DeployKey))
	fmt.Printf("%q %q %s\n", key, os.Getenv("A")+os.Getenv("B"), os.Args[2])
	os.Exit(7)
}

func TestE2ETerminalCommandGetsTheUnitsCredentials(t *testing.T) {
	h := testhost.Boot(t)
	self, err := os.Executable()
	must(t, err)
	h.Copy(t, self, "/usr/local/bin/fetcher", 0o755)
	const instance = "repo.url = 'git@git.example.com:ops/web'\nrepo.known_hosts = '/etc/pullgate/hosts'\nsync.to = '/srv/web'\n"
	h.Write(t, "/etc/pullgate/web-1.toml", instance, 0o644)
	h.Write(t, "/root/trial/web-1.toml", instance, 0o644)
	h.Write(t, "/etc/pullgate/managed/managed.toml", "version = 1\nrequire.credentials = ['systemd']\n", 0o644)
	h.Write(t, "/etc/systemd/system/pullgate-run@.service", "[Service]\nExecStart=true\nEnvironment=A=a\nEnvironmentFile=/etc/b\n", 0o644)
	h.Write(t, "/etc/b", "B=b\n", 0o644)
	h.Write(t, "/etc/keys/web-1", "the\nkey", 0o600)
	encrypt := "systemd-creds encrypt --with-key=host --name=deploy-key /etc/keys/web-1 "
	h.Run(t, encrypt+"/etc/keys/sealed")
	sealed := h.Run(t, encrypt+"- 2>/dev/null | tr -d '\n'")

	const got, none = `"the\nkey" "ab" $HOME 100%i`, `"" "" $HOME 100%i`
	for _, c := range []struct{ setting, dir, want string }{
		{"LoadCredential=deploy-key:/etc/keys/%i", "/etc/pullgate", got},
		{"LoadCredentialEncrypted=deploy-key:/etc/keys/sealed", "/etc/pullgate", got},
		{`SetCredential=deploy-key:the\nkey`, "/etc/pullgate", got},
		{"SetCredentialEncrypted=deploy-key:" + sealed, "/etc/pullgate", got},
		{"LoadCredential=another:/etc/keys/%i", "/etc/pullgate", none},
		{"LoadCredential=deploy-key:/etc/keys/%i", "/root/trial", none},
	} {
		h.Write(t, "/etc/systemd/system/pullgate-run@web-1.service.d/key.conf", "[Service]\n"+c.setting+"\n", 0o644)
		out, status := h.Try("systemctl daemon-reload; fetcher " + c.dir + ` '$HOME 100%i'`)
		if out != c.want || status != 7 {
			t.Errorf("%.50s, from %s: status %d and %s, want 7 and %s", c.setting, c.dir, status, out, c.want)
		}
	}
	if out, status := h.Try(`script -qec "fetcher /etc/pullgate terminal" /dev/null`); !strings.Contains(out, `"the\nkey" "ab" terminal`) || status != 7 {
		t.Errorf("on a terminal: status %d and %s", status, out)
	}
	if out, status := h.Try("systemctl stop dbus.socket dbus.service; fetcher /etc/pullgate x"); !strings.Contains(out, "install and start dbus") || status != 1 {
		t.Errorf("without a bus: status %d and %s", status, out)
	}
}
