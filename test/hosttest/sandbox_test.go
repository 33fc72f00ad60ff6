//go:build e2e

package hosttest

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pullgate/test/testhost/site"
)

// lookAround prints what a command can reach. Its arguments are the other
// instance and a port on the host's loopback.
const lookAround = `
try() { what=$1; shift; if "$@" >/dev/null 2>&1; then echo "$what: yes"; else echo "$what: no"; fi; }
try process pgrep -f "daemon-of-$1"
try trees test -e /var/lib/pullgate/$1/trees
try token grep . /etc/pullgate/bot-token
try key grep . /etc/pullgate/one.key
try tmp sh -c "mktemp && mktemp -p /var/tmp"
try network node -e "require('net').connect($2, '127.0.0.1', () => process.exit(0))"`

// Both checks stand still at /srv/look and at /srv/end, so that each looks
// while the other runs.
const twoChecks = `
setsid sh -c 'sleep 1000; :' "daemon-of-$PULLGATE_INSTANCE" >/dev/null 2>&1 &
until [ -e /srv/look ]; do sleep .1; done
echo "user: $(id -un)"
look-around "$@"
node -e 'const add = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(
	"0061736d0100000001070160027f7f017f030201000707010361646400000a09010700200020016a0b", "hex"))).exports.add
let sum = 0; for (let i = 0; i < 1e6; i++) sum = add(sum, 2); console.log("jit: " + sum)'
sh -c 'until [ -e /srv/end ]; do sleep .1; done' "has-looked-$PULLGATE_INSTANCE"`

func TestE2ESandboxes(t *testing.T) {
	t.Parallel()
	s := site.New(t, node)
	port := s.APIURL[strings.LastIndex(s.APIURL, ":")+1:]
	s.Script(t, "look-around", lookAround)
	check := s.Script(t, "two-checks", twoChecks)
	pair := map[string]string{"one": "two", "two": "one"}
	instances := map[string]*site.Instance{}
	for name := range pair {
		instances[name] = s.Init(t, name, site.Files{"page": "one"}, "--sync-to /home/app/"+name)
	}

	part(t, "two checks at once see nothing, and leave nothing", func(t *testing.T) {
		for name, other := range pair {
			instances[name].Configure(t, fmt.Sprintf("sync.to = \"/home/app/%s\"\ncommands.summary = [%q, %q, %q]", name, check, other, port))
			// The unit stays, so that it is not systemd that ends what a check left.
			s.Override(t, "pullgate-run@"+name+".service", "[Service]\nRemainAfterExit=yes\n")
		}
		s.Run(t, "systemctl start --no-block pullgate-run@one pullgate-run@two")
		s.Until(t, "pgrep -u pullgate-check -f daemon-of-one; pgrep -u pullgate-check -f daemon-of-two")
		equal(t, "what root reaches", s.Run(t, "look-around two "+port), "process: yes\ntrees: yes\ntoken: yes\nkey: yes\ntmp: yes\nnetwork: yes")
		s.Run(t, "touch /srv/look")
		s.Until(t, "pgrep -u pullgate-check -f has-looked-one; pgrep -u pullgate-check -f has-looked-two")
		s.Run(t, "touch /srv/end")
		for _, in := range instances {
			has(t, s.Asked(t, in.Tip, "user:").Text, "user: pullgate-check\nprocess: no\ntrees: no\ntoken: no\nkey: no\ntmp: yes\nnetwork: no\njit: 2000000")
		}
		fails(t, s, 1, "pgrep -a -u pullgate-check")
		s.Run(t, "rm -r /etc/systemd/system/pullgate-run@*.d; systemctl daemon-reload; systemctl stop pullgate-run@one pullgate-run@two")
	})

	part(t, "check_network opens the network, and nothing else", func(t *testing.T) {
		one := instances["one"]
		one.Configure(t, fmt.Sprintf("sync.to = \"/home/app/one\"\ncommands.check_network = true\ncommands.summary = [\"/usr/local/bin/look-around\", \"two\", %q]", port))
		has(t, one.Ask(t, one.Push(t, site.Files{"page": "online"})).Text, "token: no\nkey: no\ntmp: yes\nnetwork: yes")
	})

	part(t, "plan at a terminal has the same sandbox", func(t *testing.T) {
		one := instances["one"]
		s.Run(t, "install -d -m 777 /srv/open; systemctl start dbus")
		one.Configure(t, `sync.to = "/home/app/one"`+"\n"+`commands.summary = ["/bin/sh", "-c", "touch /srv/open/x; grep Seccomp: /proc/self/status"]`)
		has(t, s.Run(t, "cd /tmp; pullgate plan one"), "Read-only file system", "2\n")
	})

	part(t, "the run unit sees drift below /home", func(t *testing.T) {
		one := instances["one"]
		one.Configure(t, `sync.to = "/home/app/one"`)
		one.Apply(t, one.Push(t, site.Files{"page": "two"}))
		s.Run(t, "cd /home/app/one; echo edited >page; chown nobody page; chmod 600 page")
		has(t, strings.ToLower(one.Ask(t, one.Push(t, site.Files{"page": "three"})).Text), "edited on the host")
	})

	part(t, "the run and requests units write only their own directories", func(t *testing.T) {
		probe := s.Script(t, "writable", `
for dir in /etc /etc/pullgate /run /run/systemd/system /run/lock /usr/local/bin /root /home/app /dev/shm /var/lib/pullgate /var/lib/pullgate/* /var/spool/pullgate/*; do
	if touch $dir/.probe 2>/dev/null; then found="$found $dir"; fi
done
echo $found >/var/lib/pullgate/two/writable`)
		for _, unit := range []string{"pullgate-run@two.service", "pullgate-requests@two.service"} {
			s.Override(t, unit, "[Service]\nExecStart=\nExecStart="+probe+"\n")
			equal(t, unit, s.Run(t, "systemctl restart "+unit+"; cd /var/lib/pullgate/two; cat writable; rm writable"), "/var/lib/pullgate/two /var/spool/pullgate/two")
		}
	})

	part(t, "systemd finds the units sound and confined", func(t *testing.T) {
		equal(t, "complaints", s.Run(t, "systemd-analyze verify --man=no $(ls /usr/lib/systemd/system | grep ^pullgate- | sed s/@/@one/)"), "")
		for unit, most := range map[string]float64{"pullgate-run@one": 3.2, "pullgate-listen": 1.3, "pullgate-requests@one": 1.6} {
			out := s.Run(t, "systemd-analyze security "+unit+".service | tail -1")
			score, err := strconv.ParseFloat(regexp.MustCompile(`\d+\.\d`).FindString(out), 64)
			if t.Log(out); err != nil || score > most {
				t.Errorf("%s may score %.1f at most", unit, most)
			}
		}
	})
}
