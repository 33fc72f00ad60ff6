package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// question is a lead's, about members that each have a scope of their own, and
// stand on 16 commits. All read the repo and the board by their paths.
func (b *bench) question() {
	const bases = 16
	r := b.mixed(large)
	commits := b.fastImport(r, func(w io.Writer) {
		parent := r.tip
		for version := range bases + 1 { // each changes a file of ten hosts
			commitHeader(w, parent)
			for host := range 10 {
				writeMixed(w, (10*version+host)*10+2, 1)
			}
			parent = ""
		}
	})
	next, standing := commits[0], commits[1]
	r.point(standing)

	f := &farm{bench: b, source: r, home: must(os.MkdirTemp(b.dir, "fleet-"))}
	f.boardDir = f.home + "/board.git"
	b.sh(f.home, "chmod 755 .; git init -q --bare --template= board.git")
	check(os.WriteFile(f.home+"/lead.signers", []byte("lead "+newKey(f.home+"/lead.key")), 0o644))
	instance := func(name, config string) string {
		dir := f.home + "/" + name
		check(os.MkdirAll(dir+"/etc", 0o755))
		check(os.WriteFile(dir+"/etc/web.toml", fmt.Appendf(nil,
			"repo.url = %q\nfleet.name = %q\nfleet.board = %q\n%s\n", r.dir, fleetName, f.boardDir, config), 0o644))
		return dir
	}
	for i := range scopes {
		f.members = append(f.members, instance(hostName(i), fmt.Sprintf(`host = %q
repo.paths = [%q]
listener.enabled = false
commands.apply = ['/bin/true']
fleet.signing_key = %q
fleet.lead = %q`, hostName(i), hostDir(i), f.enlist(hostName(i)), f.home+"/lead.signers")))
	}
	f.each(func(dir string) string {
		return "pg adopt " + commits[1+slices.Index(f.members, dir)%bases] + "; pg run"
	})
	lead := instance("lead", fmt.Sprintf(`listener.user = %q
fleet.signing_key = '%[2]s/lead.key'
fleet.members = '%[2]s/members'`, b.listenerUser.Username, f.home))
	b.sh(lead, "git -C "+f.boardDir+" gc -q; git clone -q --bare "+r.dir+" git; pg adopt "+standing+"; pg run; pg run")
	r.point(next)
	b.sh(lead, "git -C git fetch -q "+r.dir+" main")

	ours := asks(lead, next)
	ours.proof += "; grep -q " + hostName(10*bases) + " spool/web/outbox/*"
	got := b.turns(3*b.rounds, ours, side{lead, fmt.Sprintf(`cd git; git ls-tree -r -l -z %s >/dev/null
		for base in %s; do git diff-tree -r $base %[1]s; done >../out`, next, strings.Join(commits[1:], " ")),
		"test -s out"})
	b.compare("a lead's question: 200 scopes on 16 commits, 20,000 mixed files", "`ls-tree -r -l`, and 16 `diff-tree`",
		got[0], got[1], 3, 64*mb)
}
