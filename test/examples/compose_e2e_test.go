//go:build e2e

package examples

import (
	"testing"

	"pullgate/test/testhost/site"
)

// fakeDocker records its calls. Its stack is unhealthy while the bind mount that
// stands for the web container's shows a broken config.
const fakeDocker = `
[ "$*" = "compose config --services" ] && exec printf 'db\nweb\n'
echo "$PWD: $*" >>/root/docker-calls
case "$*" in *--wait*) ! grep -qs broken /mnt/web/site.conf ;; esac`

func stackFiles() site.Files {
	return site.Files{
		"compose.yaml": `services:
  db: {image: "postgres:17.2", env_file: .env, volumes: ["./data:/var/lib/postgresql/data"]}
  web: {image: "nginx:1.26.2", volumes: ["./web:/etc/nginx/conf.d:ro"]}
`,
		"web/site.conf": "one",
		"web/old.conf":  "old",
	}
}

func testCompose(t *testing.T, e example) {
	const (
		calls    = "cat docker-calls; rm docker-calls"
		recreate = "/srv/stack: compose up --detach --no-deps --force-recreate web\n"
		up       = "/srv/stack: compose up --detach --remove-orphans --wait --wait-timeout 120"
		mounted  = "cd /mnt/web; grep . -H *"
		own      = "cd /srv/stack; cat .env data/rows; stat -c %U data"
	)
	e.Apply(t, e.Tip)
	e.prints(t, calls, recreate+up)
	e.s.Run(t, `cd /srv/stack
		echo PASSWORD=x >.env; install -d -m 700 -o daemon data; echo rows >data/rows
		mkdir /mnt/web; mount --bind web /mnt/web`)

	t.Run("a mounted file that stays on the old content fails the apply", func(t *testing.T) {
		e.s.Run(t, "touch /mnt/file; mount --bind /srv/stack/web/site.conf /mnt/file")
		e.rollsBack(t, site.Files{"web/site.conf": "unseen"})
		e.s.Run(t, "umount /mnt/file; "+calls)
	})
	t.Run("a mounted directory shows the commit", func(t *testing.T) {
		e.Apply(t, e.Push(t, site.Files{"web/site.conf": "two", "web/old.conf": "", "web/new.conf": "new"}))
		e.prints(t, mounted, "new.conf:new\nsite.conf:two")
		e.prints(t, calls, recreate+up)
	})
	t.Run("a service whose files are unchanged is not recreated", func(t *testing.T) {
		e.Apply(t, e.Push(t, site.Files{"docs/web/notes": "text"}))
		e.prints(t, calls, up)
	})
	t.Run("an unhealthy stack rolls back", func(t *testing.T) {
		e.rollsBack(t, site.Files{"web/site.conf": "broken", "web/new.conf": "", "web/more.conf": "more"})
		e.prints(t, mounted, "new.conf:new\nsite.conf:two")
		e.prints(t, calls, recreate+up+"\n"+recreate+up)
	})
	t.Run("a service is recreated also when the stack is a part of the repo", func(t *testing.T) {
		e.edit(t, "# from = .*", `from = "hosts/a"`)
		e.Apply(t, e.Push(t, site.Files{"hosts/a/compose.yaml": stackFiles()["compose.yaml"], "hosts/a/web/site.conf": "two", "hosts/a/web/new.conf": "new"}))
		e.s.Run(t, calls)
		e.Apply(t, e.Push(t, site.Files{"hosts/a/web/site.conf": "three", "db/of-another-host": "text"}))
		e.prints(t, calls, recreate+up)
	})
	t.Run("data and .env stay", func(t *testing.T) { e.prints(t, own, "PASSWORD=x\nrows\ndaemon") })
}
