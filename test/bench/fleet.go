package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/crypto/ssh"

	"pullgate/internal/fleet"
	"pullgate/internal/fleet/board"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/review/signature"
	"pullgate/test/fakebot"
	"pullgate/test/sshd"
)

const fleetName fleet.Name = "prod"

const (
	realHosts = 100
	manyHosts = 1000
)

// farm is a lead and its members, each a directory as bench.host makes it.
type farm struct {
	*bench
	source               *source
	home, boardDir, lead string
	members              []string
	link                 *relay // the members' way to the server
}

// hostName puts one host in the first wave, nine in the second, and the rest in the third.
func hostName(i int) string { return fmt.Sprintf("web%03d", i) }

// newKey writes a private key, and returns the public one as a line.
func newKey(path string) string {
	key := sshd.NewKey("ed25519")
	check(sshd.WriteKey(path, key))
	return string(ssh.MarshalAuthorizedKey(sshd.Public(key)))
}

// enlist makes a member's signing key, and lists it on the lead.
func (f *farm) enlist(host string) (keyFile string) {
	keyFile = f.home + "/" + host + ".key"
	list := must(os.OpenFile(f.home+"/members", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644))
	must(fmt.Fprint(list, host, " ", newKey(keyFile)))
	check(list.Close())
	return keyFile
}

// instance writes a config, whose server is at addr.
func (f *farm) instance(name, addr, top, fleetKeys string) string {
	dir := f.home + "/" + name
	url := func(path string) string { return strings.Replace(f.server.URL(path), f.server.Addr, addr, 1) }
	check(os.MkdirAll(dir+"/etc", 0o755))
	check(os.WriteFile(dir+"/etc/web.toml", fmt.Appendf(nil, "%s\n[repo]\nurl = %q\ndeploy_key = %q\nknown_hosts = %q\n[fleet]\nname = %q\nboard = %q\nboard_key = %q\n%s\n",
		top, url(f.source.dir), f.server.Key, f.server.KnownHosts, fleetName, url(f.boardDir), f.home+"/board.key", fleetKeys), 0o644))
	return dir
}

func (b *bench) newFarm() *farm {
	f := &farm{bench: b, source: b.history(tiny), home: b.dir + "/fleet", boardDir: b.dir + "/board.git", link: b.newRelay()}
	b.sh(b.dir, "mkdir fleet; git init -q --bare --template= board.git; git -C board.git config core.logAllRefUpdates always")
	check(b.server.Authorize(newKey(f.home + "/board.key")))
	check(os.WriteFile(f.home+"/lead.signers", []byte("lead "+newKey(f.home+"/lead.key")), 0o644))
	f.lead = f.instance("lead", b.server.Addr, fmt.Sprintf("listener.user = %q", b.listenerUser.Username),
		fmt.Sprintf(`signing_key = "%[1]s/lead.key"
members = "%[1]s/members"
waves = [["web000"], ["web00*"], ["*"]]
soak = "0s"`, f.home))
	for i := range realHosts {
		host := hostName(i)
		top := fmt.Sprintf("host = %q\nlistener.enabled = false\ncommands.apply = ['/bin/sh', '-c', 'echo %[1]s >>%s/applies']", host, f.home)
		f.members = append(f.members, f.instance(host, f.link.Addr().String(), top,
			fmt.Sprintf("signing_key = %q\nlead = %q", f.enlist(host), f.home+"/lead.signers")))
	}
	return f
}

// each runs a script on every member, four at a time.
func (f *farm) each(script func(dir string) string) {
	var workers sync.WaitGroup
	for some := range slices.Chunk(f.members, len(f.members)/4) {
		workers.Go(func() {
			for _, dir := range some {
				f.sh(dir, script(dir))
			}
		})
	}
	workers.Wait()
}

// tick is one turn of every member's timer, with the apply and the run that
// systemd would start after it.
func (f *farm) tick() {
	f.each(func(string) string { return "pg run; if [ -e state/web/auto-approval ]; then pg apply; pg run; fi" })
}

// wantSoaked is a script that fails unless the lead shows so many members as done.
func wantSoaked(n int) string {
	return fmt.Sprintf(`test $(pg status --json | grep -o '"state": *"soaked"' | wc -l) = %d`, n)
}

func (f *farm) pushes() (n int) {
	for _, path := range must(filepath.Glob(f.boardDir + "/logs/" + string(fleetName.ReportRef("*")))) {
		n += strings.Count(string(must(os.ReadFile(path))), "\n")
	}
	return n
}

// tap has the lead ask in the chat, and the owner say yes.
func (f *farm) tap() {
	bot, socket := fakebot.New(nil), must(net.Listen("tcp", "127.0.0.1:0"))
	defer bot.Serve(socket)()
	f.sh(f.lead, "pg run")
	listen := f.startListener(f.lead, "http://"+socket.Addr().String())
	until(func() bool { return len(bot.Questions()) > 0 })
	bot.Tap(bot.Questions()[0], "Apply")
	until(func() bool { return len(must(filepath.Glob(f.lead+"/spool/web/inbox/[^.]*"))) > 0 })
	check(listen.Process.Signal(syscall.SIGTERM))
	check(listen.Wait())
	f.sh(f.lead, "pg apply")
}

func (f *farm) rollOut() {
	f.tick()
	f.tap()
	f.link.reset()
	before := f.pushes()
	for _, reached := range []int{1, 10, realHosts} {
		f.sh(f.lead, "pg run")
		f.tick()
		f.sh(f.home, fmt.Sprintf("test $(wc -l <applies) = %d; test $(sort -u applies | wc -l) = %[1]d; test $(sort applies | tail -n 1) = %s", reached, hostName(reached-1)))
		log.Print(reached, " members have applied")
	}
	f.sh(f.lead, "pg run; "+wantSoaked(realHosts))
	each := func(total int64) float64 { return float64(total) / realHosts }
	f.figure("a rollout to 100 members in three waves and three polls, for each member",
		fmt.Sprintf("%.1f connections, %.1f pushes, %.0f kB", each(f.link.connections.Load()), each(int64(f.pushes()-before)), each(f.link.bytes.Load())/1000), "no limit", true)
}

// crowd adds members that are only a key and a signed copy of a real one's report.
func (f *farm) crowd() {
	var report fleet.Report
	check(json.Unmarshal([]byte(f.sh(f.boardDir, "git show "+string(fleetName.ReportRef("web099"))+":"+fleet.ReportFile)), &report))
	local := board.Board{Ctx: context.Background(), Name: fleetName, Remote: remote.Remote{URL: f.boardDir}}
	for i := realHosts; i < manyHosts; i++ {
		report.Host = fleet.Host(hostName(i))
		keys := board.NewKeys(remote.Secret{Path: f.enlist(hostName(i))}, signature.Signers{}, nil)
		check(local.Publish(fleetName.ReportRef(report.Host), must(report.Seal(keys))))
	}
}

func (f *farm) idleLead(members int, maxRatio float64) {
	f.sh(f.boardDir, "git gc -q") // as a forge would
	f.sh(f.lead, "pg run; pg run")
	got := f.turns(3*f.rounds, side{f.lead, "pg run", wantSoaked(members)},
		side{f.lead, "git ls-remote " + f.server.URL(f.boardDir) + " >refs", fmt.Sprint("test $(wc -l <refs) -gt ", members)})
	f.compare(fmt.Sprintf("an idle lead of %d members", members), "`git ls-remote` on the board", got[0], got[1], maxRatio, 64*mb)
}

func (b *bench) fleet() {
	f := b.newFarm()
	defer f.link.Close()
	f.rollOut()
	f.sh(f.members[0], "pg run; pg run") // it has yet to hear that the rollout is over

	f.link.reset()
	got := b.turns(3*b.rounds, side{f.members[0], "pg run", isApplied(f.source.tip)}, side{b.applied(f.source, f.source.tip, ""), "pg run", isApplied(f.source.tip)})
	b.compare("an idle member", "an idle instance", got[0], got[1], 1.2, 0)
	polls := int64(3 * b.rounds)
	b.figure("an idle member's poll", fmt.Sprintf("%d connection, %d kB", f.link.connections.Load()/polls, f.link.bytes.Load()/polls/1000),
		"1 connection", f.link.connections.Load() == polls)

	f.idleLead(realHosts, 0)
	f.crowd()
	f.idleLead(manyHosts, 2)
}
