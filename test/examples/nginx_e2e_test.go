//go:build e2e

package examples

import (
	"fmt"
	"testing"

	"pullgate/test/testhost/site"
)

const nginxConf = `user www-data;
pid /run/nginx.pid;
error_log /var/log/nginx/error.log;
events {}
http {
	include /etc/nginx/mime.types;
	include conf.d/*.conf;
}
`

func serving(page string) string {
	return fmt.Sprintf("server { listen 80; return 200 %q; }\n", page)
}

func testNginx(t *testing.T, e example) {
	const (
		page = "curl -fsS http://127.0.0.1/"
		// The files must be back too, or the site would end with the next restart.
		onDisk = "nginx -tq; ls /etc/nginx/conf.d"
		master = "systemctl show -p MainPID --value nginx"
	)
	e.set(t, "health_wait", "2s")
	e.set(t, "health_soak", "2s")
	e.Apply(t, e.Tip)
	e.prints(t, page, "one")
	pid := e.s.Run(t, master)

	t.Run("a good commit is served", func(t *testing.T) {
		e.Apply(t, e.Push(t, site.Files{"conf.d/site.conf": serving("two")}))
		e.prints(t, page, "two")
	})
	t.Run("a bad include never appears, and the site is still served", func(t *testing.T) {
		e.s.Run(t, "systemd-run --unit visitor sh -c 'while :; do "+page+"; echo; sleep 0.1; done >/root/visits 2>&1'")
		e.s.Until(t, "test -s visits")
		e.neverAppears(t, "/etc/nginx", site.Files{"conf.d/site.conf": serving("three"), "conf.d/more.conf": "lisen 81;\n"},
			`unknown directive "lisen"`, "/etc/nginx/conf.d/more.conf:1")
		e.prints(t, "systemctl stop visitor; sort -u visits", "two")
		e.prints(t, onDisk, "site.conf")
		e.prints(t, page, "two")
	})
	t.Run("a site that serves errors rolls back", func(t *testing.T) {
		e.rollsBack(t, site.Files{"conf.d/site.conf": "server { listen 80; return 502; }\n", "conf.d/more.conf": ""}, "health", "502")
		e.prints(t, onDisk, "site.conf")
		e.prints(t, page, "two")
	})
	t.Run("nginx was never restarted", func(t *testing.T) { e.prints(t, master, pid) })
	t.Run("with restart, a config that nginx cannot take rolls back", func(t *testing.T) {
		e.edit(t, "on_change = .*", `on_change = ["/usr/bin/systemctl", "restart", "nginx"]`)
		taken := e.s.Listen(t).Addr()
		files := site.Files{"conf.d/site.conf": serving("three"), "conf.d/more.conf": fmt.Sprintf("server { listen %s; }\n", taken)}
		e.rollsBack(t, files, "on_change", "systemctl restart nginx")
		e.prints(t, onDisk, "site.conf")
		e.prints(t, page, "two")
	})
	t.Run("nginx -t is no check", func(t *testing.T) {
		e.failsAsCheck(t, `["/bin/sh", "-c", 'nginx -t -c "$PULLGATE_TREE/nginx.conf"']`,
			site.Files{"conf.d/site.conf": serving("four")}, "syntax is ok", "test failed")
	})
}
