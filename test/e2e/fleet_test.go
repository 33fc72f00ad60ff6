//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"pullgate/test/sshd"
	"pullgate/test/tools"
)

// forge is a git server with a deployed repo and a board.
type forge struct {
	// repoKeys and boardKeys are the lines under [repo] and [fleet] that reach them.
	repoKeys, boardKeys string
	// push commits what a script changes in the owner's clone.
	push func(script string) string
	// boardDir is where the server keeps the board.
	boardDir string
	owner    origin
}

// newKey writes a private key, and returns the public one as a line.
func newKey(t *testing.T, path string) string {
	key := sshd.NewKey("ed25519")
	must(t, os.MkdirAll(filepath.Dir(path), 0o755), sshd.WriteKey(path, key))
	return string(ssh.MarshalAuthorizedKey(sshd.Public(key)))
}

func TestE2EAFleetRollsOutOverSSH(t *testing.T) {
	t.Parallel()
	r, server := newRepo(t), sshd.New(t, sshd.Options{})
	boardDir, boardKey := filepath.Dir(r.bare)+"/board.git", filepath.Dir(r.bare)+"/board.key"
	r.sh(t, "git init -q --bare "+boardDir)
	must(t, server.Authorize(newKey(t, boardKey)))
	rollOut(t, forge{
		repoKeys:  fmt.Sprintf("url = %q\ndeploy_key = %q\nknown_hosts = %q", server.URL(r.bare), server.Key, server.KnownHosts),
		boardKeys: fmt.Sprintf("board = %q\nboard_key = %q", server.URL(boardDir), boardKey),
		push:      func(script string) string { return r.push(t, script) },
		boardDir:  boardDir, owner: r,
	})
}

// farm is a lead with its listener, and members that have none.
type farm struct {
	*site
	members []*site
}

func newFarm(t *testing.T, f forge, hosts ...string) farm {
	lead := farm{site: siteInMemory(t)}
	common := fmt.Sprintf("[repo]\n%s\n[fleet]\nname = \"prod\"\n%s\nsigning_key = \"$DIR/etc/sign-key\"\n", f.repoKeys, f.boardKeys)
	write(t, lead.dir+"/etc/lead", "prod "+newKey(t, lead.dir+"/etc/sign-key"), 0o644)
	var list string
	for _, host := range hosts {
		m := siteInMemory(t)
		list += host + " " + newKey(t, m.dir+"/etc/sign-key")
		text := fmt.Sprintf("host = %q\non_failure = \"rollback\"\nlistener.enabled = false\ncommands.%s\n%slead = %q\nallow_rollback = true\n",
			host, recording, common, lead.dir+"/etc/lead")
		write(t, m.dir+"/etc/web.toml", strings.ReplaceAll(text, "$DIR", m.dir), 0o644)
		lead.members = append(lead.members, m)
	}
	write(t, lead.dir+"/etc/members", list, 0o644)
	lead.configure(common + "members = \"$DIR/etc/members\"\nwaves = [[\"web1\"], [\"*\"]]\nsoak = \"0s\"")
	return lead
}

// round is one turn of the lead's timer, and then of each member's.
func (f farm) round() {
	f.Helper()
	f.do("run")
	for _, m := range f.members {
		m.do("run")
		if _, err := os.Stat(m.dir + "/var/lib/web/auto-approval"); err == nil {
			m.try("apply")
			m.do("run")
		}
	}
}

func (f farm) wantMembers(want ...string) {
	f.Helper()
	var status struct {
		Fleet struct {
			Members []struct{ Host, Applied, State string }
		}
	}
	f.must(json.Unmarshal([]byte(f.do("status", "--json")), &status))
	var got []string
	for _, m := range status.Fleet.Members {
		got = append(got, m.Host+" "+m.Applied+" "+m.State)
	}
	if !slices.Equal(got, want) {
		f.Fatalf("the lead shows %q, want %q", got, want)
	}
}

// rollOut takes a good commit to both hosts with one tap, and a bad one no
// further than the canary.
func rollOut(t *testing.T, f forge) {
	tools.Need(t, "ssh-keygen")
	lead := newFarm(t, f, "web1", "web2")
	canary, other := lead.members[0], lead.members[1]
	good := f.push("echo one >conf")
	lead.round()
	lead.listen()
	lead.approve(good)
	lead.do("apply")

	lead.round()
	canary.wantApplies(good)
	other.wantApplies()
	lead.round()
	other.wantApplies(good)
	lead.do("run")
	lead.wantMembers("web1 "+good+" soaked", "web2 "+good+" soaked")

	order := "git --git-dir " + f.boardDir + " -c safe.directory='*' show pullgate/prod/order:order.json"
	f.owner.sh(t, fmt.Sprintf("%[1]s.sig >../order.sig; %[1]s | ssh-keygen -Y verify -f %s/etc/lead -I prod -n pullgate-order -s ../order.sig", order, lead.dir))

	bad := f.push("touch bad")
	lead.approve(bad)
	lead.do("apply")
	for range 2 {
		lead.round()
	}
	canary.wantApplies(good, bad, good)
	other.wantApplies(good)
	lead.wantTold("the rollout has stopped", "web1 failed, and is back on", "Tap Go on")
}
