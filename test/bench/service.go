package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"slices"
	"strings"
	"time"
)

// The job of the service rows: nginx's directory, of this many files, comes from
// git; nginx tests it, and reloads.
const serviceFiles = 10

// The playbook that one would write for it, with all that is needless left out.
const playbook = `- hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - copy: {src: "nginx/{{ only }}", dest: "{{ top }}/conf/{{ only }}"}
      notify: [validate, reload]
  handlers:
    - {name: validate, command: "nginx -p {{ top }} -e stderr -c conf/nginx.conf -t"}
    - {name: reload, command: "nginx -p {{ top }} -e stderr -c conf/nginx.conf -s reload"}
`

const nginxConf = `pid nginx.pid;
error_log error.log;
events {}
http {
	access_log off;
	client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
	include ../listen.conf;
}
`

func inline(w io.Writer, path, text string) {
	fmt.Fprintf(w, "M 100644 inline %s\ndata %d\n%s", path, len(text), text)
}

func page(number int, text string) (path, content string) {
	return fmt.Sprintf("nginx/pages/%d.conf", number), fmt.Sprintf("location /%d { return 200 %s; }\n", number, text)
}

// webServer is a real nginx on loopback, and the program that deploys its files.
type webServer struct {
	top, url string
	deploy   string // a script
}

// service times a push's whole way to a reloaded nginx, fetch included, beside
// ansible-pull. Then it pushes an include that nginx refuses.
func (b *bench) service() {
	if os.Geteuid() != 0 {
		log.Print("left out: validate needs root")
		return
	}
	r := b.repo("service", serviceFiles, func(w io.Writer) {
		commitHeader(w, "")
		inline(w, "local.yml", playbook)
		inline(w, "nginx/nginx.conf", nginxConf)
		for i := range serviceFiles - 1 {
			path, text := page(i, "first")
			inline(w, path, text)
		}
	})
	ours, whole, single := b.webServer(r), b.webServer(r), b.webServer(r)
	for _, s := range []*webServer{ours, whole, single} {
		defer b.sh(s.top, "kill $(cat nginx.pid)")
	}
	b.deployByPullgate(ours, r)
	b.deployByAnsible(whole, r, "")
	b.deployByAnsible(single, r, "pages/0.conf")

	// round pushes one file, and has each side deploy it.
	round := func(text, ending string) (times [3]sample) {
		r.tip = b.fastImport(r, func(w io.Writer) {
			commitHeader(w, r.tip)
			path, _ := page(0, "")
			inline(w, path, text)
		})[0]
		r.point(r.tip)
		for i, s := range []*webServer{ours, whole, single} {
			times[i] = b.timeIn(s.top, "{ "+s.deploy+"; } >output 2>&1"+ending)
		}
		return times
	}
	var good, bad [3][]sample
	leaked := map[*webServer]int{}
	for n := range b.rounds {
		_, text := page(0, fmt.Sprint("round-", n))
		fine := round(text, "")
		for _, s := range []*webServer{ours, whole, single} {
			served := fmt.Sprintf(`test "$(curl -s %s/0)" = round-%d`, s.url, n)
			b.sh(s.top, "timeout 10 sh -c 'until "+served+"; do sleep 0.1; done'")
		}
		broken := round(fmt.Sprintf("lisen %d;\n", n), " && exit 1; true")
		for i, s := range []*webServer{ours, whole, single} {
			b.sh(s.top, `grep -q 'unknown directive.*lisen' output`)
			leaked[s] += strings.Count(b.sh(s.top, "cat conf/pages/0.conf"), "lisen")
			good[i], bad[i] = append(good[i], fine[i]), append(bad[i], broken[i])
		}
	}
	work := fmt.Sprintf("`run` and `apply`: one of nginx's %d files, with `validate` and `on_change`", serviceFiles)
	b.compare(work, "`ansible-pull`, which copies the directory", summarise(good[0]), summarise(good[1]), 0.1, 0)
	b.compare("the same", "`ansible-pull`, told which file it is", summarise(good[0]), summarise(good[2]), 0, 0)
	b.compare("the same with a bad include, which `nginx -t` refuses", "`ansible-pull`, which copies the directory",
		summarise(bad[0]), summarise(bad[1]), 0.1, 0)
	b.figure("bad includes that reached their path",
		fmt.Sprintf("%d of %d (with `ansible-pull`, %d)", leaked[ours], b.rounds, leaked[whole]),
		"none", leaked[ours] == 0)
	b.afterwards(r, ours, whole)
	log.Print(b.sh(b.dir, "LC_ALL=C.UTF-8 ansible-pull --version </dev/null | head -n 1; nginx -v"))
}

// afterwards times a poll with nothing new, and then rewrites the history.
func (b *bench) afterwards(r *source, ours, theirs *webServer) {
	push := func(parent, text string) {
		r.tip = b.fastImport(r, func(w io.Writer) {
			commitHeader(w, parent)
			path, content := page(0, text)
			inline(w, path, content)
		})[0]
		r.point(r.tip)
		b.sh(ours.top, "{ "+ours.deploy+"; } >output 2>&1; true")
		b.sh(theirs.top, theirs.deploy+" >output 2>&1")
	}
	fork := r.tip
	push(fork, "mended")
	var idle [2][]sample
	for range b.rounds {
		idle[0] = append(idle[0], b.timeIn(ours.top, "pg run >output 2>&1"))
		idle[1] = append(idle[1], b.timeIn(theirs.top, theirs.deploy+" --only-if-changed >output 2>&1"))
	}
	b.compare("`run`, nothing new", "`ansible-pull --only-if-changed`", summarise(idle[0]), summarise(idle[1]), 0, 0)

	push(fork, "rewritten")
	took := func(s *webServer) string {
		if strings.Contains(b.sh(s.top, "cat conf/pages/0.conf"), "rewritten") {
			return "applied"
		}
		return "refused"
	}
	b.figure("a rewritten history", fmt.Sprintf("%s (with `ansible-pull`, %s)", took(ours), took(theirs)),
		"refused", took(ours) == "refused")
}

func (b *bench) webServer(r *source) *webServer {
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	check(free.Close())
	s := &webServer{top: b.host(r, ""), url: "http://" + free.Addr().String()}
	server := fmt.Appendf(nil, "server { listen %s; include pages/*.conf; }\n", free.Addr())
	check(os.WriteFile(s.top+"/listen.conf", server, 0o644))
	b.sh(s.top, "mkdir conf; git -C "+r.dir+" archive main:nginx | tar -x -C conf --no-same-permissions; "+
		"nginx -p $PWD -e error.log -c conf/nginx.conf")
	return s
}

func (b *bench) deployByPullgate(s *webServer, r *source) {
	nginx := fmt.Sprintf(`%q, "-p", %q, "-e", "stderr", "-c", "conf/nginx.conf"`,
		b.sh(b.dir, "command -v nginx"), s.top)
	check(os.WriteFile(s.top+"/etc/web.toml", fmt.Appendf(nil, `mode = "auto"
on_failure = "rollback"
listener.enabled = false
limits.questions_per_day = 1000
repo = {url = %q, deploy_key = %q, known_hosts = %q}
[[sync]]
from = "nginx"
to = "%s/conf"
validate = [%s, "-t"]
on_change = [%[5]s, "-s", "reload"]
`, b.server.URL(r.dir), b.server.Key, b.server.KnownHosts, s.top, nginx), 0o644))
	s.deploy = "pg run && pg apply"
	b.sh(s.top, s.deploy)
}

// deployByAnsible copies only one file, if that is named.
func (b *bench) deployByAnsible(s *webServer, r *source, only string) {
	s.deploy = fmt.Sprintf("LC_ALL=C.UTF-8 HOME=$PWD ANSIBLE_PIPELINING=1 "+
		"ANSIBLE_PYTHON_INTERPRETER=/usr/bin/python3 ANSIBLE_REMOTE_TMP=$PWD/tmp "+
		"ansible-pull -U %s -C main -d $PWD/clone -i localhost, -e top=$PWD -e only=%s local.yml </dev/null",
		b.server.URL(r.dir), only)
	b.sh(s.top, s.deploy+" >output 2>&1 || { cat output; exit 1; }")
}

// rehearsal times what validate adds to the apply of one file, in a small
// directory and in a large one.
func (b *bench) rehearsal() {
	if os.Geteuid() != 0 {
		log.Print("left out: validate needs root")
		return
	}
	var added []time.Duration
	for _, files := range []int{100, 10_000} {
		r := b.repo(fmt.Sprint("flat", files), files, func(w io.Writer) {
			commitHeader(w, "")
			for i := range files {
				writeFile(w, i, 0)
			}
		})
		plain, validated := b.syncedHost(r, ""), b.syncedHost(r, `sync.validate = ["/bin/true"]`)
		var more []time.Duration
		for _, sha := range slices.Backward(b.more(r, 6*b.rounds)) {
			r.point(sha)
			apply := func(host string) time.Duration {
				b.sh(host, "pg run; pg approve "+sha)
				took := b.timeIn(host, "pg apply")
				b.sh(host, isApplied(sha))
				return took.wall
			}
			more = append(more, apply(validated)-apply(plain))
		}
		added = append(added, median(more))
	}
	b.figure("what `validate` adds to the `apply` of one file among 10,000",
		fmt.Sprintf("%s (among 100, %s)", millis(added[1]), millis(added[0])), "twice that among 100", added[1] <= 2*added[0])
}
