package main

import (
	"fmt"
	"io"
	"slices"
	"time"
)

// A synced host stays in place from round to round, since a copy would have
// other inodes, which both pullgate and git would then have to read.

const byHand = "`git checkout`, `rsync -a --delete`"

// checkOut has rsync compare nanoseconds, or it misses a second change within a second.
func checkOut(sha string) string {
	return "git -C clone checkout -q " + sha + "; rsync -a -@-1 --delete --exclude .git clone/ copy/"
}

// sync times a one-file change, and status, on a host with [sync] and no command.
func (b *bench) sync() {
	for _, files := range []int{10_000, 100_000} {
		r := b.repo(fmt.Sprint("flat", files), files, func(w io.Writer) {
			commitHeader(w, "")
			for i := range files {
				writeFile(w, i, 0)
			}
		})
		host := b.syncedHost(r, "")
		var ours, git, status, gitStatus []sample
		for _, sha := range slices.Backward(b.more(r, b.rounds)) {
			apply, rsync := b.syncTo(host, r, sha, "")
			ours, git = append(ours, apply), append(git, rsync)
			b.sh(host, "pg run") // as the timer would
			status = append(status, b.timeIn(host, `pg status --json | grep -q '"drift_count":0,"drift_unchecked":null'`))
			gitStatus = append(gitStatus, b.timeIn(host, `test -z "$(git -C clone status --porcelain)"`))
		}
		b.sh(host, "diff -r live copy")
		among, written := fmt.Sprintf("%d,000 synced files", files/1000), summarise(ours).written
		b.compare("`apply` of one file among "+among, byHand, summarise(ours), summarise(git), 1, 0)
		b.compare("`status` with "+among, "`git status`", summarise(status), summarise(gitStatus), map[int]float64{100_000: 2}[files], 0)
		b.figure("written by an `apply` of one file among "+among, megabytes(written), "3 MB", written < 3*mb)
	}
}

// syncTo times both sides on their way to a commit. The other side then runs more.
func (b *bench) syncTo(host string, r *source, sha, more string) (ours, theirs sample) {
	r.point(sha)
	b.sh(host, "pg run; pg approve "+sha+"; git -C clone fetch -q "+r.dir+" main")
	ours, theirs = b.timeIn(host, "pg apply"), b.timeIn(host, checkOut(sha)+"; "+more)
	b.sh(host, isApplied(sha))
	return ours, theirs
}

// syncRounds times a new version of the same files in each round.
func (b *bench) syncRounds(host string, r *source, rounds int, more string, numbers ...int) (_, _ sample) {
	var ours, theirs []sample
	at := *r
	for round := range rounds {
		at.tip = b.changing(&at, round+1, numbers...)
		one, other := b.syncTo(host, r, at.tip, more)
		ours, theirs = append(ours, one), append(theirs, other)
	}
	b.sh(host, "diff -r live copy")
	return summarise(ours), summarise(theirs)
}

// health has a command that reads no tree, and then an edit on the host.
func (b *bench) health() {
	r := b.mixed(10_000)
	host := b.syncedHost(r, "commands = {health = ['/bin/true'], trees = false}")
	ours, theirs := b.syncRounds(host, r, 3*b.rounds, "/bin/true", 2)
	b.compare("`apply` of one of 10,000 mixed files, with `health` and no trees", byHand, ours, theirs, 0.5, 0)

	b.sh(host, fmt.Sprintf("echo edited | tee -a live/%s >>clone/%[1]s", mixedPath(3)))
	var diffs, gitDiffs []sample
	for range 3 * b.rounds {
		diffs = append(diffs, b.timeIn(host, "pg diff | grep -q '^+edited'"))
		gitDiffs = append(gitDiffs, b.timeIn(host, "git -C clone diff | grep -q '^+edited'"))
	}
	b.compare("`diff` of one edit among them", "`git diff`", summarise(diffs), summarise(gitDiffs), 0, 0)
}

// batch syncs many files at once. The other side must make them durable too.
func (b *bench) batch() {
	const durably = byHand + ", `sync -f`"
	r := b.mixed(10_000)
	var ours, theirs []sample
	for range b.rounds {
		host := b.host(r, "")
		b.configure(host, r, fmt.Sprintf("sync.to = %q", host+"/live"))
		b.sh(host, "git init -q clone")
		one, other := b.syncTo(host, r, r.tip, "sync -f copy")
		ours, theirs = append(ours, one), append(theirs, other)
		b.sh(host, "diff -r live copy")
	}
	b.compare("the first sync of 10,000 mixed files", durably, summarise(ours), summarise(theirs), 1.2, 64*mb)
	one, other := b.syncRounds(b.syncedHost(r, ""), r, b.rounds, "sync -f copy", every(r, 2)...)
	b.compare("a sync that changes 5,000 of them", durably, one, other, 1.5, 64*mb)
}

// syncedHost has the repo's files three times: synced by pullgate, checked out
// by git, and copied by rsync.
func (b *bench) syncedHost(r *source, moreConfig string) string {
	host := b.host(r, "")
	r.point(r.tip)
	b.configure(host, r, fmt.Sprintf("sync.to = %q\n%s", host+"/live", moreConfig))
	b.sh(host, "git clone -q "+r.dir+" clone; rsync -a --exclude .git clone/ copy/; cp -a copy live; pg adopt "+r.tip)
	time.Sleep(2 * time.Second) // neither program trusts the time of a file that has just changed
	b.sh(host, "pg run; git -C clone status")
	return host
}
