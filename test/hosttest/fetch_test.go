//go:build e2e

package hosttest

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"pullgate/test/sshd"
	"pullgate/test/testhost/site"
)

func TestE2ETheFetchRunsWithoutRoot(t *testing.T) {
	t.Parallel()
	s := site.New(t, node)
	web := s.Repo(t, "web", site.Files{"page": "one"})

	part(t, "init goes through a jump host, with an RSA key", func(t *testing.T) {
		jump := sshd.New(t, sshd.Options{Listener: s.Listen(t), Config: []string{"DisableForwarding no"}})
		behind := sshd.New(t, sshd.Options{}) // outside the host's network, where only the jump host gets
		flags := strings.NewReplacer(s.Git.Addr, behind.Addr, s.Git.Fingerprint(), behind.Fingerprint()).Replace(web.InitFlags())
		command := fmt.Sprintf("pullgate init web %s --sync-to /srv/web --wait 0 --key-type rsa --jump %s@%s", flags, jump.User, jump.Addr)
		fails(t, s, 2, command, "--jump-host-key", jump.Fingerprint())
		command += " --jump-host-key " + jump.Fingerprint()
		out := fails(t, s, 1, command, "authorized_keys at "+jump.User+"@"+jump.Addr)
		key := regexp.MustCompile(`(?m)^ssh-rsa .*`).FindString(out)
		equal(t, "authorizing", jump.Authorize(regexp.MustCompile(`restrict,.*`).FindString(out)+" "+key), nil)
		fails(t, s, 1, command, "Add this deploy key, read-only", key)
		equal(t, "authorizing", errors.Join(behind.Authorize(key), s.Git.Authorize(key)), nil)
		s.Run(t, command)
		web.Apply(t, web.Tip)
		equal(t, "doctor", s.Run(t, "pullgate doctor"), "No problems found.")
	})

	silent := s.Listen(t).Addr()
	s.Write(t, "/etc/pullgate/web.known_hosts", "* "+string(ssh.MarshalAuthorizedKey(s.Git.HostKey)), 0o644)
	s.Run(t, fmt.Sprintf(`sed -i '/^jump/d; s|^url = .*|url = "ssh://git@%s/r"|' /etc/pullgate/web.toml`, silent))
	const child = "pgrep -u %s -f '[f]etch-child'"

	part(t, "the unit ends a child that does not leave", func(t *testing.T) {
		s.Run(t, `sed -i '/^\[limits\]/a fetch_timeout = "3s"' /etc/pullgate/web.toml`)
		// The unit stays, so that it is not systemd that ends the child.
		s.Override(t, "pullgate-run@web.service", "[Service]\nRemainAfterExit=yes\nSuccessExitStatus=1\n")
		s.Run(t, "systemctl start --no-block pullgate-run@web")
		s.Until(t, "kill -STOP $("+fmt.Sprintf(child, "pullgate-fetch")+")")
		has(t, s.Run(t, "cat /proc/$("+fmt.Sprintf(child, "pullgate-fetch")+")/status"), "CapPrm:\t0000000000000000", "NoNewPrivs:\t1")
		fails(t, s, 2, "setpriv --reuid pullgate-fetch --regid pullgate-fetch --clear-groups ls /var/lib/pullgate/web/repo.git", "Permission denied")
		s.Until(t, "systemctl is-active pullgate-run@web")
		fails(t, s, 1, fmt.Sprintf(child, "pullgate-fetch"))
		s.Run(t, "rm -r /etc/systemd/system/pullgate-run@web.service.d; systemctl daemon-reload; systemctl stop pullgate-run@web pullgate-run@web.timer")
	})

	part(t, "without its user it is nobody, in doctor too", func(t *testing.T) {
		s.Run(t, "userdel pullgate-fetch; pullgate doctor --probe fetch web >/dev/null 2>&1 &")
		s.Until(t, fmt.Sprintf(child, "nobody"))
		web.Configure(t, `sync.to = "/srv/web"`)
		s.Run(t, "systemctl start pullgate-run@web.timer")
		web.Apply(t, web.Push(t, site.Files{"page": "two"}))
		has(t, s.Run(t, "pullgate doctor"), "the fetch: runs as nobody", "pullgate init web", "No problems found.")
	})
}
