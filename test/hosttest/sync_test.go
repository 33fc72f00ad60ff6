//go:build e2e

package hosttest

import (
	"testing"

	"pullgate/test/testhost/site"
)

const servicePlaces = `limits.questions_per_day = 100
[[sync]]
from = "db"
to = "/var/lib/db/main"
owner = "db"
mode = "0600"
dir_mode = "0700"
[[sync]]
from = "motd"
to = "/srv/public/motd"
`

// TestE2EAServicesDirectoryUnderTheRealUnits has the sandboxed units look at
// files as a real user, and the apply unit write them so.
func TestE2EAServicesDirectoryUnderTheRealUnits(t *testing.T) {
	t.Parallel()
	s := site.New(t, node)
	s.Run(t, `useradd --system --user-group db; install -d -m 700 -o db -g db /var/lib/db
		mkdir /srv/public; mount -t tmpfs -o mode=755 tmpfs /srv/public`)
	in := s.InitWith(t, "db", site.Files{"db/db.conf": "one", "db/conf.d/tune": "one", "motd": "one"}, servicePlaces)
	const asService = "cd /var/lib/db/main; setpriv --reuid db --regid db --clear-groups "
	poll := func(t *testing.T) { s.Run(t, "systemctl start pullgate-run@db || true") }

	part(t, "the files are the service's", func(t *testing.T) {
		in.Apply(t, in.Tip)
		equal(t, "the files", s.Run(t, "cd /var/lib/db; find main -printf '%p %m %u:%g\\n' | sort"),
			"main 700 db:db\nmain/conf.d 700 db:db\nmain/conf.d/tune 600 db:db\nmain/db.conf 600 db:db")
	})

	part(t, "its edit is reported, shown and undone", func(t *testing.T) {
		s.Run(t, asService+"sh -c 'echo tuned >db.conf'; rm -f /var/lib/pullgate/db/synced.looked")
		poll(t)
		s.Said(t, "files on the host differ", "/var/lib/db/main/db.conf")
		s.Bot.Say("/status")
		s.Said(t, ": status", "Changed on the host (1)")
		s.Run(t, "pullgate diff db | grep -x +tuned; pullgate reapply db")
		s.Bot.Tap(s.Asked(t, "again?"), "Apply")
		s.Said(t, "applied again")
		equal(t, "the file and its copy", s.Run(t, "cat /var/lib/pullgate/db/edited/*/var/lib/db/main/db.conf /var/lib/db/main/db.conf"), "tuned\none")
	})

	part(t, "its link is an obstacle, and is not followed", func(t *testing.T) {
		s.Run(t, "mkdir /srv/other; echo other >/srv/other/tune; "+asService+"sh -c 'rm -r conf.d; ln -s /srv/other conf.d'")
		sha := in.Push(t, site.Files{"db/conf.d/tune": "two"})
		poll(t)
		s.Said(t, "cannot be synced", "conf.d is the host's own symlink")
		s.Run(t, asService+"rm conf.d")
		in.Apply(t, sha)
		equal(t, "both files", s.Run(t, "cat /srv/other/tune /var/lib/db/main/conf.d/tune"), "other\ntwo")
	})

	part(t, "what would stop the apply comes before the question", func(t *testing.T) {
		s.Run(t, "mount -o remount,ro /srv/public")
		sha := in.Push(t, site.Files{"motd": "two", "db/conf.d/tune": "three"})
		poll(t)
		s.Said(t, "cannot be synced", "/srv/public cannot be written")
		s.Run(t, "mount -o remount,rw /srv/public; chown root /var/lib/db/main/conf.d")
		poll(t)
		s.Run(t, "pullgate status db | grep 'cannot be read by db'; chown db /var/lib/db/main/conf.d")
		in.Apply(t, sha)
	})
}

func TestE2EInitOpensTheDirectoryToItsReader(t *testing.T) {
	t.Parallel()
	s := site.New(t, node)
	for name, reader := range map[string]string{"one": "www-data", "two": "everyone"} {
		in := s.Init(t, name, site.Files{"d/page": "one"}, "--sync-to /srv/"+name+" --sync-reader "+reader)
		in.Apply(t, in.Tip)
		equal(t, "the page", s.Run(t, "setpriv --reuid www-data --regid www-data --clear-groups cat /srv/"+name+"/d/page"), "one")
		s.Run(t, `grep '^on_failure = "rollback"' /etc/pullgate/`+name+".toml")
		s.Run(t, `grep '^trees = false' /etc/pullgate/`+name+".toml")
	}
	fails(t, s, 1, "setpriv --reuid nobody --regid nogroup --clear-groups cat /srv/one/d/page", "Permission denied")
}
