//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pullgate/test/fakebot"
	"pullgate/test/tools"
)

// firstFleetRelease is the first release that had a fleet.
const firstFleetRelease = "ae4f03a"

// buildRelease builds pullgate as it was at a commit of the project's history.
func buildRelease(t *testing.T, commit string) string {
	t.Helper()
	if out, err := exec.Command("git", "cat-file", "-e", commit+"^{commit}").CombinedOutput(); err != nil {
		t.Skipf("this test needs the project's git history, back to %s: %v: %s", commit, err, out)
	}
	dir := tools.Dir(t)
	build := exec.Command("bash", "-eo", "pipefail", "-c",
		`git -C ../.. archive "$0" | tar -xC "$1"
		cd "$1"; CGO_ENABLED=0 go build -trimpath -o pullgate ./cmd/pullgate`,
		commit, dir)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", commit, err, out)
	}
	return dir + "/pullgate"
}

// rollingFarm is a fleet in mid-rollout: web1 has gone from first to
// second, and web2 and web3 have an order for that, which they have not read.
type rollingFarm struct {
	farm
	web1, web2, web3 *site
	repo             origin
	first, second    string
	stopListener     func()
}

func newRollingFarm(t *testing.T, program string) *rollingFarm {
	r := newRepo(t)
	board := filepath.Dir(r.bare) + "/board.git"
	r.sh(t, "git init -q --bare "+board)
	local := forge{repoKeys: fmt.Sprintf("url = %q", r.bare), boardKeys: fmt.Sprintf("board = %q", board)}
	f := &rollingFarm{farm: newFarm(t, local, "web1", "web2", "web3"), repo: r}
	f.web1, f.web2, f.web3, f.program = f.members[0], f.members[1], f.members[2], program
	for _, m := range f.members {
		m.program = program
		config := m.dir + "/etc/web.toml"
		write(t, config, read(config)+fmt.Sprintf("[[sync]]\nto = %q\n", m.dir+"/srv"), 0o644)
	}
	f.first = r.push(t, "printf one >conf; printf one >tuning")
	f.round()
	f.stopListener = f.listen()
	f.approve(f.first)
	f.do("apply")
	f.turns(3, f.members...)

	f.second = r.push(t, "printf two >conf")
	f.approve(f.second)
	f.do("apply")
	f.turns(1, f.web1)
	f.do("run")
	f.wantConf("two", "one", "one")
	return f
}

// turns runs the timers of the lead and of these members.
func (f *rollingFarm) turns(n int, members ...*site) {
	f.Helper()
	for range n {
		farm{f.site, members}.round()
	}
}

func upgrade(sites ...*site) {
	for _, s := range sites {
		s.program = binary
	}
}

// upgradeLead also restarts the listener, as the package does.
func (f *rollingFarm) upgradeLead() {
	f.delivered()
	f.stopListener()
	upgrade(f.site)
	f.stopListener = f.listen()
}

func (f *rollingFarm) wantConf(want ...string) {
	f.Helper()
	var got []string
	for _, m := range f.members {
		got = append(got, read(m.dir+"/srv/conf"))
	}
	if !slices.Equal(got, want) {
		f.Fatalf("the members have %q, want %q", got, want)
	}
}

// newest is the last message that still has buttons.
func (f *rollingFarm) newest() fakebot.Message {
	f.Helper()
	f.delivered()
	for _, m := range slices.Backward(f.bot.Messages()) {
		if m.HasButtons() {
			return m
		}
	}
	f.Fatalf("no message has buttons")
	return fakebot.Message{}
}

func (f *rollingFarm) press(label string) {
	f.Helper()
	f.bot.WaitAnswer(f.T, f.bot.Tap(f.newest(), label))
	f.do("apply")
}

func (f *rollingFarm) wantRolledOut(sha string) {
	f.Helper()
	f.wantMembers("web1 "+sha+" soaked", "web2 "+sha+" soaked", "web3 "+sha+" soaked")
	f.wantStatus(standing{applied: sha})
}

func TestE2EAFleetIsUpgradedInMidRollout(t *testing.T) {
	t.Parallel()
	tools.NeedRoot(t)
	tools.Need(t, "git")
	old := buildRelease(t, firstFleetRelease)
	story := func(name string, tell func(*rollingFarm)) {
		t.Run(name, func(t *testing.T) { tell(newRollingFarm(t, old)) })
	}

	story("members first, then the lead, with no further tap", func(f *rollingFarm) {
		upgrade(f.members...)
		f.turns(2, f.web1, f.web2)
		f.wantConf("two", "two", "one")
		f.wantMembers("web1 "+f.second+" soaked", "web2 "+f.second+" soaked", "web3 "+f.first+" ordered")

		f.upgradeLead()
		f.turns(3, f.members...)
		f.wantConf("two", "two", "two")
		f.wantRolledOut(f.second)
		f.wantTold("rolled out", f.second[:12])
		if n := f.told("web1 cannot go on") + f.told("web2 cannot go on"); n > 0 {
			f.Fatalf("the lead finds fault with a member that had reported since its upgrade")
		}

		third := f.repo.push(f.T, "printf three >conf")
		f.approve(third)
		f.do("apply")
		f.turns(1, f.members...)
		f.wantConf("three", "two", "two")
		f.turns(2, f.members...)
		f.wantRolledOut(third)
		for _, m := range f.members {
			m.wantApplies(f.first, f.second, third)
		}
	})

	story("the old lead finishes, and rolls out more, with new members", func(f *rollingFarm) {
		f.web2.do("run") // the old program takes the order, and the new one applies it
		upgrade(f.members...)
		f.turns(3, f.members...)
		f.wantRolledOut(f.second)
		bad := f.repo.push(f.T, "touch bad")
		f.approve(bad)
		f.do("apply")
		f.turns(2, f.members...)
		f.wantTold("the rollout has stopped", "web1 failed")
		f.web1.wantApplies(f.first, f.second, bad, f.second)
		f.web2.wantApplies(f.first, f.second)
	})

	story("the old message's Stop holds, and the fleet is rolled back", func(f *rollingFarm) {
		upgrade(f.members...)
		f.upgradeLead()
		f.press("Stop")
		f.turns(2, f.members...)
		f.wantConf("two", "one", "one")
		f.press("Roll back")
		f.turns(3, f.members...)
		f.wantConf("one", "one", "one")
		f.web2.wantApplies(f.first)
	})

	story("the old approval covers no hand edit", func(f *rollingFarm) {
		upgrade(f.members...)
		f.upgradeLead()
		f.must(os.WriteFile(f.web2.dir+"/srv/tuning", []byte("by hand"), 0o644))
		f.turns(3, f.members...)
		f.web2.wantApplies(f.first)
		f.wantText(f.newest().Text, "web2", "tuning")
		f.press("Apply")
		f.turns(4, f.members...)
		f.wantConf("two", "two", "two")
		f.wantRolledOut(f.second)
	})

	story("a member that was forgotten is named, and catches up", func(f *rollingFarm) {
		upgrade(f.web1, f.web2)
		f.upgradeLead()
		f.turns(2, f.web1, f.web2)
		f.web3.try("run")
		f.do("run")
		f.web3.wantApplies(f.first)
		status := f.do("status")
		if _, web3, _ := strings.Cut(status, "web3"); !strings.Contains(strings.ToLower(web3), "upgrade") {
			f.Fatalf("the lead does not say that web3 needs an upgrade:\n%s", status)
		}
		upgrade(f.web3)
		f.turns(3, f.members...)
		f.wantConf("two", "two", "two")
		f.wantRolledOut(f.second)
	})
}
