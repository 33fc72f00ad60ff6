//go:build e2e

package hosttest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"pullgate/systemd"
	"pullgate/test/fakebot"
	"pullgate/test/sshd"
	"pullgate/test/testhost/site"
)

// BenchmarkRollout gives the fleet's figures of docs/fleet.md. The members
// are instances of one host, each under the shipped units and timers.
//
//	go test -tags e2e -run '^$' -bench Rollout -benchtime 1x -timeout 30m ./test/hosttest
func BenchmarkRollout(b *testing.B) {
	for _, waves := range [][]int{{1, 2, 2}, {1, 9, 90}} {
		members := waves[0] + waves[1] + waves[2]
		b.Run(strconv.Itoa(members), func(b *testing.B) {
			f := newTimedFleet(b, waves)
			var first, took, stopped time.Duration
			for b.Loop() {
				poll, all := f.rollOut()
				first, took, stopped = first+poll, took+all, stopped+f.stop()
			}
			reads, pushes := f.busiestMinute("upload-pack"), f.busiestMinute("receive-pack")
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(first.Seconds()/float64(b.N), "s/first-poll")
			b.ReportMetric(took.Seconds()/float64(b.N), "s/rollout")
			b.ReportMetric(stopped.Seconds()/float64(b.N), "s/stop")
			b.ReportMetric(float64(reads), "reads/min")
			b.ReportMetric(float64(pushes), "pushes/min")
		})
	}
}

type timedFleet struct {
	*site.Site
	b       *testing.B
	prod    *site.Instance
	members int
	log     string // has a line for each login at the git server
}

const copyMember = `cd /etc/pullgate
sed '/^host\|^to\|^signing_key/s/w0-00/%[1]s/' w0-00.toml >%[1]s.toml
cp -r w0-00.d %[1]s.d
printf %%s '%[1]s %[2]s' >>prod.members
install -d -m 711 /var/lib/pullgate/%[1]s
install -d -m 755 /var/spool/pullgate/%[1]s`

func newTimedFleet(b *testing.B, waves []int) *timedFleet {
	s := site.New(b, node)
	f := &timedFleet{Site: s, b: b, prod: s.Repo(b, "prod", site.Files{"page": "one"}),
		log: filepath.Join(s.Git.Dir, "logins")}
	logged := `command="echo $(date +%s%N) $SSH_ORIGINAL_COMMAND >>` + f.log + `; eval $SSH_ORIGINAL_COMMAND" `
	withKeys(b, s, logged, fmt.Sprintf("pullgate init prod %s --fleet prod --board %s --soak 10s "+
		"--wave 'w0*' --wave 'w1*' --wave '*'", f.prod.InitFlags(), emptyBoard(b, s)))
	withKeys(b, s, logged, "pullgate fleet prod invite w0-00")
	s.Write(b, "/etc/pullgate/w0-00.d/role.toml", `commands.health = ["/bin/true"]`, 0o644)
	s.Run(b, "pullgate init w0-00 --join w0-00.invite --sync-to /srv/w0-00")
	// The others are copies, since a hundred reloads of systemd take minutes.
	var triggers []string
	for wave, n := range waves[1:] {
		for i := range n {
			name, key := fmt.Sprintf("w%d-%02d", wave+1, i), sshd.NewKey("ed25519")
			file := filepath.Join(b.TempDir(), "key")
			if err := sshd.WriteKey(file, key); err != nil {
				b.Fatal(err)
			}
			s.Copy(b, file, "/etc/pullgate/"+name+".sign-key", 0o600)
			s.Run(b, fmt.Sprintf(copyMember, name, ssh.MarshalAuthorizedKey(sshd.Public(key))))
			triggers = append(triggers, systemd.Triggers(name)...)
		}
	}
	f.members = waves[0] + waves[1] + waves[2]
	for some := range slices.Chunk(triggers, 50) { // ten hosts, so that the timers are spread over a minute
		s.Run(b, "systemctl start "+strings.Join(some, " "))
		time.Sleep(5 * time.Second)
	}
	s.Until(b, "systemctl start pullgate-run@prod; test $(pullgate status prod | grep -c ' idle ') = "+
		strconv.Itoa(f.members))
	if err := os.Truncate(f.log, 0); err != nil {
		b.Fatal(err)
	}
	return f
}

// tap approves a new commit.
func (f *timedFleet) tap() (sha string, at time.Time) {
	sha = f.prod.Push(f.b, site.Files{"page": time.Now().String() + "\n"})
	f.Bot.Tap(f.prod.Ask(f.b, sha), "Apply")
	return sha[:12], time.Now()
}

func (f *timedFleet) until(what string, done func() bool) {
	for end := time.Now().Add(10 * time.Minute); !done(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(end) {
			f.b.Fatal("gave up waiting for ", what)
		}
	}
}

func (f *timedFleet) said(parts ...string) (found fakebot.Message) {
	f.until(fmt.Sprint(parts), func() bool {
		return slices.ContainsFunc(f.Bot.Messages(), func(m fakebot.Message) bool {
			found = m
			return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(m.Text, part) })
		})
	})
	return found
}

// rollOut times from the tap until the canary's timer has brought it the order, and until the end.
func (f *timedFleet) rollOut() (firstPoll, took time.Duration) {
	sha, start := f.tap()
	f.until("the canary to poll", func() bool { return f.knowing("w0-00", sha) == 1 })
	firstPoll = time.Since(start)
	f.said(sha, "rolled out")
	took = time.Since(start)
	if n := f.Run(f.b, "cat /srv/w*/page | sort | uniq -c"); !strings.HasPrefix(n, fmt.Sprint(f.members, " ")) {
		f.b.Fatal("the members have: ", n)
	}
	return firstPoll, took
}

// knowing counts the members whose last order says that sha is rolling out.
func (f *timedFleet) knowing(members, sha string) int {
	const count = `grep -Pzl '"turn":\s*{\s*"commit":\s*"%s' /var/lib/pullgate/%s/state.json | wc -l`
	out, _ := f.Try(fmt.Sprintf(count, sha, members))
	n, _ := strconv.Atoi(out)
	return n
}

// stop times a Stop from its tap until the last member has read it. The canary is
// kept from applying meanwhile, so that every member has the rollout still ahead.
func (f *timedFleet) stop() time.Duration {
	f.Run(f.b, "systemctl mask --runtime pullgate-apply@w0-00.service")
	defer f.Run(f.b, "systemctl unmask --runtime pullgate-apply@w0-00.service")
	sha, _ := f.tap()
	f.until("every member to know of the rollout", func() bool { return f.knowing("w*", sha) == f.members })
	f.Bot.Tap(f.said(sha, "rolling out"), "Stop")
	start := time.Now()
	f.until("every member to read the Stop", func() bool { return f.knowing("w*", sha) == 0 })
	return time.Since(start)
}

func (f *timedFleet) busiestMinute(program string) (most int) {
	log, err := os.ReadFile(f.log)
	if err != nil {
		f.b.Fatal(err)
	}
	var times []int64
	for line := range strings.Lines(string(log)) {
		if at, command, _ := strings.Cut(line, " "); strings.Contains(command, program) {
			n, _ := strconv.ParseInt(at, 10, 64)
			times = append(times, n)
		}
	}
	slices.Sort(times)
	for i, at := range times {
		end, _ := slices.BinarySearch(times, at+int64(time.Minute))
		most = max(most, end-i)
	}
	return most
}
