//go:build e2e

package examples

import (
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pullgate/test/testhost"
	"pullgate/test/testhost/site"
	"pullgate/test/tools"
)

// TestTheFleetsRepoE2E rolls examples/fleet out to three hosts, as its README says.
func TestTheFleetsRepoE2E(t *testing.T) {
	t.Parallel()
	lead := site.New(t, packages...)
	hosts := map[string]*site.Site{"bastion": lead, "web1": site.New(t, packages...), "web2": site.New(t, packages...)}
	reach(t, hosts["web1"], lead)
	reach(t, hosts["web2"], lead)
	files := fleetFiles(t)
	prod := setUpFleet(t, hosts, files)

	// until stands in for the timers.
	until := func(t *testing.T, what string, done func() bool) {
		t.Helper()
		testhost.Eventually(t, what, func() bool {
			for _, s := range hosts {
				s.Try("systemctl start pullgate-run@node")
			}
			lead.Try("systemctl start pullgate-run@prod")
			return done()
		})
	}
	// rollOut taps once, and waits until the chat has said the words once more.
	rollOut := func(t *testing.T, words string) (question string) {
		t.Helper()
		until(t, "a question", func() bool { return prod.Status(t).Question != nil })
		asked, before := prod.Ask(t, prod.Tip), strings.Count(lead.Bot.Transcript(), words)
		lead.Bot.Tap(asked, "Apply")
		until(t, words, func() bool { return strings.Count(lead.Bot.Transcript(), words) > before })
		return asked.Text
	}
	on := func(host string) example { return example{s: hosts[host]} }
	const page, done = "curl -fsS http://localhost:8080/", "instance prod: rolled out"

	until(t, "three reports", func() bool { return strings.Count(lead.Run(t, "pullgate status prod"), " idle") == 3 })
	lead.Run(t, "pullgate ask-again prod")
	rollOut(t, done)
	on("web1").prints(t, page, "web1 takes uploads of 10m")
	on("web2").prints(t, page, "web2 takes uploads of 200m")
	on("web2").prints(t, "grep -o 'open files *8192' /proc/$(cat /run/nginx.pid)/limits | tr -s ' '", "open files 8192")
	for host, forwarding := range map[string]string{"web1": "no", "web2": "no", "bastion": "yes"} {
		on(host).prints(t, "sshd -T | grep allowtcpforwarding", "allowtcpforwarding "+forwarding)
		on(host).prints(t, "head -n 1 /etc/motd | cut -d : -f 1; stat -c %a /etc/sudoers.d/adm", "This is "+host+"\n440")
	}

	t.Run("one host's value changes that host", func(t *testing.T) {
		const workers = "pgrep -P $(cat /run/nginx.pid)"
		before := hosts["web2"].Run(t, workers)
		prod.Push(t, site.Files{"hosts/web1/vars.toml": files["hosts/web1/vars.toml"] + "max_upload = \"50m\"\n"})
		contains(t, rollOut(t, done), "roles/web/nginx/conf.d/site.conf", "on_change runs for:\n• /etc/nginx on web1\n")
		hosts["web1"].Until(t, page+" | grep 50m")
		on("web2").prints(t, workers, before)
	})
	t.Run("a name that one member lacks is refused before the question", func(t *testing.T) {
		sha := prod.Push(t, site.Files{"hosts/web2/vars.toml": "max_upload = \"1g\"\n"})
		until(t, "a refusal", func() bool { return strings.Contains(lead.Bot.Transcript(), "cannot be filled in") })
		contains(t, lead.Said(t, sha, "cannot be filled in").Text, "web2", "common/motd.tmpl, line 1", "purpose")
		if q := prod.Status(t).Question; q != nil {
			t.Errorf("it asks about %s", q.SHA)
		}
	})
	t.Run("the canary's validate stops the rollout", func(t *testing.T) {
		prod.Push(t, site.Files{"hosts/web2/vars.toml": files["hosts/web2/vars.toml"], "common/sshd/20-bad.conf": "PermitRootLogn no\n"})
		rollOut(t, "has stopped")
		contains(t, lead.Said(t, "has stopped").Text, "web1", "validate")
		for host := range hosts {
			on(host).prints(t, "ls /etc/ssh/sshd_config.d", "10-fleet.conf")
		}
	})
}

func fleetFiles(t *testing.T) site.Files {
	files := site.Files{}
	must(t, fs.WalkDir(os.DirFS(source+"/fleet"), ".", func(path string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			files[path] = read(t, source+"/fleet/"+path)
		}
		return err
	}))
	return files
}

// setUpFleet has the lead on the bastion, and runs the README's commands.
func setUpFleet(t *testing.T, hosts map[string]*site.Site, files site.Files) *site.Instance {
	lead := hosts["bastion"]
	prod, board := lead.Repo(t, "prod", files), filepath.Join(lead.Git.Dir, "board.git")
	must(t, exec.Command(tools.Need(t, "git"), "init", "-q", "--bare", board).Run())
	// withKeys lets in the keys for which a command has stopped, and runs it again.
	withKeys := func(command string) {
		out, status := lead.Try(command + " --wait 0")
		if status == 0 {
			return
		}
		for _, key := range regexp.MustCompile(`ssh-ed25519 \S+`).FindAllString(out, -1) {
			must(t, lead.Git.Authorize(key))
		}
		lead.Run(t, command+" --wait 0")
	}
	withKeys(fmt.Sprintf("pullgate init prod %s --fleet prod --board %s --soak 0s --wave web1", prod.InitFlags(), lead.Git.URL(board)))
	for _, role := range []string{"roles/web/role.toml", "roles/bastion/role.toml"} {
		lead.Write(t, "/root/"+role, files[role], 0o644)
	}
	line := func(start string) string {
		return regexp.MustCompile("(?m)^" + start + ".*").FindString(files["README.md"])
	}
	for host, s := range hosts {
		withKeys(line("pullgate fleet prod invite " + host))
		s.Write(t, "/root/"+host+".invite", lead.Run(t, "cat "+host+".invite"), 0o600)
		s.Run(t, strings.Replace(line("pullgate init node"), "web1", host, 1))
	}
	return prod
}

// reach gives a host the other's git server, at the same address on its own loopback.
func reach(t *testing.T, from, to *site.Site) {
	var l net.Listener
	must(t, from.InNetwork(func() (err error) {
		l, err = net.Listen("tcp4", to.Git.Addr)
		return err
	}))
	t.Cleanup(func() { l.Close() })
	pass := func(dst, src net.Conn) {
		_, _ = io.Copy(dst, src) // either end may hang up
		dst.Close()
	}
	go func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			if far, err := to.Dial(t.Context(), "tcp4", to.Git.Addr); err != nil {
				near.Close()
			} else {
				go pass(far, near)
				go pass(near, far)
			}
		}
	}()
}
