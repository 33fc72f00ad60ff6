package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"pullgate/internal/gitstore"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/repo"
)

const mb = 1_000_000

func (b *bench) gitFetch(r *source) string {
	return "git -C git fetch -q --no-tags --no-recurse-submodules --no-write-fetch-head --no-auto-gc " +
		b.server.URL(r.dir) + " +refs/heads/main:refs/pullgate/tip; "
}

// asks is a run that must end with a question about sha in the outbox.
func asks(host, sha string) side {
	return side{host, "pg run", `grep -l '"kind":"ask"' spool/web/outbox/* | xargs grep -q ` + sha}
}

func gitHas(sha string) string { return "test $(git -C git rev-parse refs/pullgate/tip) = " + sha }

// applied is a host at which pullgate and git both stand at the commit sha.
func (b *bench) applied(r *source, sha, moreConfig string) string {
	host := b.host(r, moreConfig)
	r.point(sha)
	b.sh(host, b.gitFetch(r)+"pg adopt "+sha+"; pg run")
	return host
}

func (b *bench) idle() {
	l, small := b.history(large), b.history(tiny)
	host, quiet := b.applied(l, l.tip, ""), `pg status --json | grep -q '"fetch_error": *null'`
	got := b.turns(3*b.rounds, side{host, "pg run", quiet}, side{host, b.gitFetch(l), gitHas(l.tip)},
		side{b.applied(small, small.tip, ""), "pg run", quiet})
	b.compare("`run`, nothing new, on L", "`git fetch`", got[0], got[1], 0.6, 16*mb)
	b.compare("`run`, nothing new, on L", "the same on a repo of 10 commits", got[0], got[2], 1.2, 16*mb)
}

// oneCommit returns the two sides of a fetch of one new commit.
func (b *bench) oneCommit(r *source) (ours, git side) {
	host, next := b.applied(r, r.tip, ""), b.more(r, 1)[0]
	r.point(next)
	return asks(host, next), b.gitReview(host, r, next)
}

const gitReview = "fetch, merge-base, rev-list, log, diff-tree, `ls-tree -r -l`"

func (b *bench) gitReview(host string, r *source, next string) side {
	return side{host, b.gitFetch(r) + fmt.Sprintf(`cd git; git merge-base --is-ancestor %s %s
		git rev-list --count %[1]s..%[2]s; git log -z --no-mailmap --format=%%s %[1]s..%[2]s
		git diff-tree -r -z --no-renames --name-only %[1]s %[2]s; git ls-tree -r -l -z %[2]s >/dev/null`, r.tip, next), gitHas(next)}
}

func (b *bench) commit() {
	ours, git := b.oneCommit(b.history(large))
	got := b.turns(3*b.rounds, ours, git)
	b.compare("`run`, one new commit on L, up to the question", gitReview, got[0], got[1], 1, 64*mb)
}

func (b *bench) first() {
	l := b.history(large)
	host := b.host(l, "")
	got := b.turns(b.rounds, asks(host, l.tip), b.gitFirst(host, l))
	b.compare("first `run` on L, up to the question", "fetch, `ls-tree -r -l`", got[0], got[1], 0.8, 96*mb)
}

func (b *bench) gitFirst(host string, r *source) side {
	return side{host, b.gitFetch(r) + "git -C git ls-tree -r -l -z " + r.tip + " >/dev/null", gitHas(r.tip)}
}

func isApplied(sha string) string { return `pg status --json | grep -q '"applied": *"` + sha + `"'` }

func gitExport(sha string) string {
	return "mkdir tree; git -C git archive " + sha + " | tar -x -C tree; "
}

// exports is an apply whose command only notes the time.
func (b *bench) exports(r *source) side {
	host := b.host(r, "")
	b.sh(host, b.gitFetch(r)+"pg run; pg approve "+r.tip)
	return side{host, "pg apply", isApplied(r.tip)}
}

func (b *bench) export() {
	l := b.history(large)
	ours := b.exports(l)
	got := b.turns(b.rounds, ours, side{ours.host, gitExport(l.tip) + b.stamp() + "; test -d tree/site-19; rm -rf tree", "true"})
	until := func(s sample) sample { return sample{wall: s.toStamp, peak: s.peak} }
	b.compare("export of L: `apply` until its command starts", "`git archive` into `tar -x`", until(got[0]), until(got[1]), 1.5, 64*mb)
	b.compare("the whole `apply`, which also removes the tree", "the same, then `rm -rf`", got[0], got[1], 0, 64*mb)
}

func (b *bench) big() {
	r := b.oneFile()
	host := b.host(r, "")
	got := b.turns(b.rounds, side{host, "pg run; pg approve " + r.tip + "; pg apply", isApplied(r.tip)},
		side{host, b.gitFetch(r) + gitExport(r.tip), "test -s tree/image.bin"})
	b.compare("fetch and export of a 300 MB file", "fetch, `git archive` into `tar -x`", got[0], got[1], 1, 64*mb)
}

func (b *bench) aged() {
	l := b.history(large)
	commits := b.more(l, 1001)
	next, last := commits[0], commits[1]
	old := b.host(l, "")
	b.sh(old, "pg run")
	// In process and from the repo's path, which gives the same packs in a fraction of the time.
	store := must(gitstore.Open(context.Background(), old+"/state/web/repo.git"))
	store.SetRemote(remote.Remote{URL: l.dir, Branch: "main"})
	for _, sha := range slices.Backward(commits[1:]) {
		l.point(sha)
		must(store.Fetch(repo.Pins{}))
		check(store.Compact(repo.Pins{}))
	}
	check(store.Close())
	b.sh(old, "pg adopt "+last+"; pg run")
	fresh := b.applied(l, last, "")
	l.point(next)
	got := b.turns(3*b.rounds, asks(old, next), asks(fresh, next))
	b.compare("one new commit, after 1,000 one-commit fetches", "the same on a fresh store", got[0], got[1], 1.3, 64*mb)
}

func (b *bench) diff() {
	l := b.history(large)
	next := b.fastImport(l, func(w io.Writer) {
		commitHeader(w, l.tip)
		for i := range large {
			writeFile(w, i, 2*large)
		}
	})[0]
	for _, c := range []struct{ show, flags, proof string }{
		{"stat", "--numstat", ""},
		{"patch", "--numstat -p", `; grep -q '"attachment"' spool/web/outbox/*`},
	} {
		host := b.applied(l, l.tip, fmt.Sprintf("[diff]\nshow = %q\n", c.show))
		l.point(next)
		ours := asks(host, next)
		ours.proof += c.proof
		got := b.turns(b.rounds, ours, side{host, b.gitFetch(l) +
			fmt.Sprintf("git -C git diff-tree -r --no-renames %s %s %s >/dev/null", c.flags, l.tip, next), gitHas(next)})
		b.compare(fmt.Sprintf("`run`, all 20,000 files changed, `show = %q`", c.show), "fetch, `diff-tree "+c.flags+"`", got[0], got[1], 0, 64*mb)
	}
}

func (b *bench) scale() {
	for _, work := range []struct {
		name string
		side func(*source) side
	}{
		{"first `run`", func(r *source) side { return asks(b.host(r, ""), r.tip) }},
		{"one new commit", func(r *source) side { ours, _ := b.oneCommit(r); return ours }},
		{"the whole `apply`", b.exports},
	} {
		got := b.turns((b.rounds+1)/2, work.side(b.history(large)), work.side(b.history(tenth)))
		b.compare(work.name+" on L", "the same on a tenth of L", got[0], got[1], 10, 0)
	}
}

func (b *bench) size() {
	size := must(os.Stat(b.dir + "/bin/pullgate")).Size()
	b.figure("the stripped binary", megabytes(size), "16 MB", size < 16*mb)
}
