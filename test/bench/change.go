package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

// The rows here hold the cost of a change to its size, whatever lies around it.

// wide changes a deep file and a host's; and then one of 9,000 in a directory,
// which makes git write all that directory's listing anew.
func (b *bench) wide() {
	var sides []side
	for _, files := range []int{90_000, 9000} {
		r := b.mixed(files)
		host, next := b.applied(r, r.tip, ""), b.changing(r, 1, 1, 2)
		r.point(next)
		sides = append(sides, asks(host, next))
	}
	got := b.turns(3*b.rounds, sides...)
	b.compare("one new commit among 90,000 mixed files", "the same among 9,000", got[0], got[1], 1.3, 32*mb)

	r, host := b.mixed(90_000), sides[0].host
	next := b.changing(r, 1, 0)
	r.point(next)
	got = b.turns(b.rounds, asks(host, next), b.gitReview(host, r, next))
	b.compare("the same, in a directory of 9,000 files", gitReview, got[0], got[1], 0.5, 64*mb)
}

// firstMixed is the first fetch of a repo that is all files and no history.
func (b *bench) firstMixed() {
	r := b.mixed(large)
	host := b.host(r, "")
	got := b.turns(b.rounds, asks(host, r.tip), b.gitFirst(host, r))
	b.compare("first `run` on 20,000 mixed files", "fetch, `ls-tree -r -l`", got[0], got[1], 1, 96*mb)
}

// plan reads the repo by its path, as the connection would hide the work.
func (b *bench) plan() {
	r := b.mixed(large)
	host, next := b.host(r, ""), b.changing(r, 1, 2)
	b.configure(host, r, "commands.apply = ['/bin/true']")
	b.sh(host, "pg adopt "+r.tip)
	r.point(next)
	b.sh(host, "pg run; git -C git fetch -q "+r.dir+" main")
	const proof = "grep -q '^+version = 1' out"
	got := b.turns(3*b.rounds, side{host, "pg plan >out", proof},
		side{host, "git -C git diff " + r.tip + " " + next + " >out", proof})
	b.compare("`plan` of one file among 20,000 mixed", "`git diff`", got[0], got[1], 0, 32*mb)
}

// both is an apply that follows another, and so exports two trees.
func (b *bench) both() {
	r := b.mixed(large)
	host, next := b.applied(r, r.tip, ""), b.changing(r, 1, 0, 1, 2)
	r.point(next)
	b.sh(host, b.gitFetch(r)+"pg run; pg approve "+next)
	got := b.turns(b.rounds, side{host, "pg apply", isApplied(next)},
		side{host, gitExport(r.tip) + "mv tree old; " + gitExport(next) + "test -d tree/flat; rm -rf old tree", "true"})
	b.compare("a whole `apply` with both trees of 20,000 mixed files",
		"`git archive` into `tar -x`, twice, and `rm -rf`", got[0], got[1], 0.55, 64*mb)
}

func (b *bench) line() {
	table, link := newTable(), b.newRelay()
	defer link.Close()
	r := b.repo("table", 2, func(w io.Writer) { table.commit(w, "") })
	b.sh(r.dir, "git config pack.useBitmaps false") // with them, git looks for no new delta
	host, url := b.host(r, ""), link.url(b, r)
	fetch := strings.Replace(b.gitFetch(r), b.server.URL(r.dir), url, 1)
	b.sh(host, fmt.Sprintf(`sed -i 's|^url = .*|url = "%s"|' etc/web.toml; pg adopt %s; %s`, url, r.tip, fetch))
	table.edit(100)
	next := b.fastImport(r, func(w io.Writer) { table.commit(w, r.tip) })[0]
	r.point(next)
	b.bytes("one changed line in a 1 MB file", link, host, fetch, 1)
	b.sh(host, asks(host, next).proof+"; "+gitHas(next))
}

// behind is a host that has missed 100,000 commits.
func (b *bench) behind() {
	const files, commits = 1000, 100_000
	r := b.repo("behind", files, func(w io.Writer) {
		commitHeader(w, "")
		for version := range files + commits {
			if version >= files {
				commitHeader(w, "")
			}
			n := version * 7 % files
			writeText(w, fmt.Sprintf("d%d/d%d/file-%d", n/100, n/10%10, n), fmt.Sprintln("version =", version))
		}
	})
	root := b.sh(r.dir, "git rev-list --max-parents=0 main")
	host := b.applied(r, root, "")
	r.point(r.tip)
	got := b.turns(1, asks(host, r.tip),
		side{host, b.gitFetch(r) + "git -C git rev-list --count " + root + ".." + r.tip, gitHas(r.tip)})
	b.compare("`run` on a host 100,000 commits behind", "fetch, rev-list", got[0], got[1], 0, 64*mb)
}

// events prints a history whose two files are full.
func (b *bench) events() {
	r, count := b.history(tiny), 0
	host := b.applied(r, r.tip, "")
	for _, name := range []string{"history.1.jsonl", "history.jsonl"} {
		var lines []byte
		for len(lines) < 4<<20 {
			count++
			lines = fmt.Appendf(lines, `{"n":%d,"time":%q,"event":"asked","sha":%q,"subject":"Change"}`+"\n",
				count, time.Unix(int64(count), 0).UTC().Format(time.RFC3339), r.tip)
		}
		check(os.WriteFile(host+"/state/web/"+name, lines, 0o600))
	}
	peak := b.turns(b.rounds, side{host, "pg history >out", fmt.Sprint("test $(wc -l <out) = ", count)})[0].peak
	b.figure("peak memory of `history`, with both files full", megabytes(peak), "64 MB", peak < 64*mb)
}
