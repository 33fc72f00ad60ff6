package main

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
)

// source is a bare repo on the server, with the commit that main starts at.
type source struct {
	dir, tip string
	files    int
}

// The sizes of the generated repos, in commits and in files.
const (
	large = 20_000
	tenth = large / 10
	tiny  = 10
)

// history has as many commits as files. The first commit adds all files, and
// each later one changes a line in one of them.
func (b *bench) history(size int) *source {
	return b.repo(fmt.Sprint(size), size, func(w io.Writer) {
		commitHeader(w, "")
		for i := range size {
			writeFile(w, i, 0)
		}
		edits(w, size, 1, size-1)
	})
}

// oneFile holds 300 MB that do not compress, as a large file usually does not.
func (b *bench) oneFile() *source {
	return b.repo("big", 1, func(w io.Writer) {
		const size = 300_000_000
		commitHeader(w, "")
		fmt.Fprintf(w, "M 100644 inline image.bin\ndata %d\n", size)
		must(io.CopyN(w, rand.NewChaCha8([32]byte{}), size))
	})
}

// repo generates a repo, unless an earlier run has. It works on a copy, which
// the rows add their commits to.
func (b *bench) repo(name string, files int, commits func(io.Writer)) *source {
	if b.repos[name] == nil {
		made := &source{dir: b.reposDir + "/" + name + ".git"}
		if _, err := os.Stat(made.dir + "/complete"); err != nil {
			check(os.RemoveAll(made.dir))
			if b.sh(b.dir, "git init -q --bare --template= -b main "+made.dir); files == 1 {
				b.sh(made.dir, "git config core.compression 0") // trying would take a minute, and gain nothing
			}
			made.point(b.fastImport(made, commits)[0])
			b.sh(made.dir, "git repack -qadf; touch complete") // or the time would be the server's, compressing
		}
		b.sh(b.dir, "cp -a "+made.dir+" .")
		b.repos[name] = &source{b.dir + "/" + name + ".git", b.sh(made.dir, "git rev-parse main"), files}
	}
	r := b.repos[name]
	r.point(r.tip)
	return r
}

// point moves main.
func (r *source) point(sha string) {
	check(os.WriteFile(r.dir+"/refs/heads/main", []byte(sha+"\n"), 0o644))
}

// fastImport adds commits without moving main, and returns them, newest first.
func (b *bench) fastImport(r *source, commits func(io.Writer)) []string {
	cmd := b.command(r.dir, "git fast-import --quiet")
	cmd.Stderr = os.Stderr
	stdin := must(cmd.StdinPipe())
	check(cmd.Start())
	w := bufio.NewWriter(stdin)
	commits(w)
	check(w.Flush())
	check(stdin.Close())
	check(cmd.Wait())
	return strings.Fields(b.sh(r.dir, "git rev-list import --not "+r.tip+"; git update-ref -d refs/heads/import"))
}

// more makes commits on top of the repo's tip, each of which changes one file.
func (b *bench) more(r *source, count int) []string {
	return b.fastImport(r, func(w io.Writer) {
		commitHeader(w, r.tip)
		writeFile(w, 0, r.files)
		edits(w, r.files, r.files+1, count-1)
	})
}

func edits(w io.Writer, files, from, count int) {
	for version := from; version < from+count; version++ {
		commitHeader(w, "")
		writeFile(w, rand.New(rand.NewPCG(1, uint64(version))).IntN(files), version)
	}
}

func commitHeader(w io.Writer, parent string) {
	const message = "Change a setting\n"
	fmt.Fprintf(w, "commit refs/heads/import\ncommitter Test Author <ops@example.com> 1700000000 +0000\ndata %d\n%s", len(message), message)
	if parent != "" {
		fmt.Fprintln(w, "from", parent)
	}
}

// writeFile writes a config, 40 to a directory.
func writeFile(w io.Writer, number, version int) {
	writeText(w, fmt.Sprintf("site-%02d/role-%02d/file-%05d.conf", number/1000, number/40%25, number),
		config(number, version, 0))
}
