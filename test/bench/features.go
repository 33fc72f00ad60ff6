package main

import (
	"fmt"
	"io"
	"os"
	"time"
)

// templates times a commit to one of many templates, from the fetch to the file,
// beside the same files taken as they are.
func (b *bench) templates() {
	write := func(w io.Writer, number, version int) {
		writeText(w, fmt.Sprintf("etc/%02d/%04d.conf.tmpl", number/40, number), "port = {{ port }}\n"+config(number, version, 0))
	}
	for _, files := range []int{100, 5000} {
		r := b.repo(fmt.Sprint("templates", files), files, func(w io.Writer) {
			commitHeader(w, "")
			writeText(w, "vars.toml", "port = 80\n")
			for i := range files {
				write(w, i, 0)
			}
		})
		var hosts []string
		for _, vars := range []string{", vars = ['vars.toml']", ""} {
			host := b.host(r, "")
			b.configure(host, r, fmt.Sprintf("sync = {from = 'etc', to = %q%s}", host+"/live", vars))
			b.sh(host, "pg run; pg approve "+r.tip+"; pg apply")
			hosts = append(hosts, host)
		}
		time.Sleep(2 * time.Second) // as in syncedHost
		samples, tip := make([][]sample, len(hosts)), r.tip
		for round := range 3 * b.rounds {
			tip = b.fastImport(r, func(w io.Writer) { commitHeader(w, tip); write(w, 0, round+1) })[0]
			r.point(tip)
			for i, host := range hosts {
				samples[i] = append(samples[i], b.timeIn(host, "pg run; pg approve "+tip+"; pg apply"))
				b.sh(host, isApplied(tip))
			}
		}
		b.sh(hosts[0], "grep -qx 'port = 80' live/00/0001.conf")
		b.compare(fmt.Sprintf("`run`, `approve` and `apply` of one among %d templates", files), "the same with no `vars`",
			summarise(samples[0]), summarise(samples[1]), 0, 64*mb)
	}
}

// dropIns is an idle poll with as many as an instance may have, each with a place to sync.
func (b *bench) dropIns() {
	r := b.history(tiny)
	host := b.host(r, "")
	check(os.Mkdir(host+"/etc/web.d", 0o755))
	for i := range 100 {
		check(os.WriteFile(fmt.Sprintf("%s/etc/web.d/%d.toml", host, i),
			fmt.Appendf(nil, "[[sync]]\nto = '%s/live-%d'\n", host, i), 0o644))
	}
	b.sh(host, "pg run; pg approve "+r.tip+"; pg apply; pg run")
	got := b.turns(3*b.rounds, side{host, "pg run", isApplied(r.tip)},
		side{b.applied(r, r.tip, ""), "pg run", isApplied(r.tip)})
	b.compare("`run`, nothing new, with 100 drop-ins", "the same with none", got[0], got[1], 0, 32*mb)
}
