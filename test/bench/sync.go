package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"time"
)

// sync times a one-file change, and status, on a host with [sync] and no command.
// The host stays in place from round to round, since a copy would have other
// inodes, which both pullgate and git would then have to read.
func (b *bench) sync() {
	for _, files := range []int{10_000, 100_000} {
		r := b.repo(fmt.Sprint("flat", files), files, func(w io.Writer) {
			commitHeader(w, "")
			for i := range files {
				writeFile(w, i, 0)
			}
		})
		host := b.syncedHost(r)
		var ours, git, status, gitStatus []sample
		var written int64
		for _, sha := range slices.Backward(b.more(r, b.rounds)) {
			r.point(sha)
			b.sh(host, "pg run; pg approve "+sha+"; git -C clone fetch -q "+r.dir+" main")
			apply, bytes := b.timeIn(host, "pg apply")
			rsync, _ := b.timeIn(host, "git -C clone checkout -q "+sha+"; rsync -a --delete --exclude .git clone/ copy/")
			ours, git, written = append(ours, apply), append(git, rsync), max(written, bytes)
			b.sh(host, isApplied(sha)+"; pg run") // as the timer would
			one, _ := b.timeIn(host, `pg status --json | grep -q '"drift_count":0,"drift_unchecked":null'`)
			other, _ := b.timeIn(host, `test -z "$(git -C clone status --porcelain)"`)
			status, gitStatus = append(status, one), append(gitStatus, other)
		}
		b.sh(host, "diff -r live copy")
		among := fmt.Sprintf("%d,000 synced files", files/1000)
		b.compare("`apply` of one file among "+among, "`git checkout`, `rsync -a --delete`", summarise(ours), summarise(git), 1, 0)
		b.compare("`status` with "+among, "`git status`", summarise(status), summarise(gitStatus), map[int]float64{100_000: 2}[files], 0)
		b.figure("written by that `apply` among "+among, megabytes(written), "3 MB", written < 3*mb)
		check(os.RemoveAll(host))
	}
}

// syncedHost has the repo's files three times: synced by pullgate, checked out
// by git, and copied by rsync.
func (b *bench) syncedHost(r *source) string {
	host := b.host(r, "")
	check(os.WriteFile(host+"/etc/web.toml", fmt.Appendf(nil,
		"repo.url = %q\nsync.to = %q\nlistener.enabled = false\nlimits = {max_files = 200000, questions_per_day = 1000}\n", r.dir, host+"/live"), 0o644))
	b.sh(host, "git clone -q "+r.dir+" clone; rsync -a --exclude .git clone/ copy/; cp -a copy live; pg adopt "+r.tip)
	time.Sleep(2 * time.Second) // neither program trusts the time of a file that has just changed
	b.sh(host, "pg run; git -C clone status; sync -f .")
	return host
}

// timeIn times a script in place, and counts the bytes that it has written to the disk.
func (b *bench) timeIn(dir, script string) (result sample, written int64) {
	b.sh(dir, "sync -f .")
	b.sh(dir, b.dir+"/bin/measure", b.dir+"/figures", script)
	var start int64
	must(fmt.Sscan(b.sh(b.dir, "cat figures"), &start, &result.wall, &result.cpu, &result.peak, &written))
	return result, written
}
