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

func (b *bench) repo(name string, files int, commits func(io.Writer)) *source {
	r := b.repos[name]
	if r == nil {
		r = &source{dir: b.dir + "/" + name + ".git", files: files}
		if b.sh(b.dir, "git init -q --bare --template= -b main "+r.dir); files == 1 {
			b.sh(r.dir, "git config core.compression 0") // trying would take a minute, and gain nothing
		}
		r.tip = b.fastImport(r, commits)[0]
		r.point(r.tip)
		b.sh(r.dir, "git repack -qadf") // or the time would be the server's, compressing
		b.repos[name] = r
	}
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

// writeFile writes 10 to 90 lines like a config's, 40 files to a directory.
func writeFile(w io.Writer, number, version int) {
	words := strings.Fields("listen server path user group timeout limit cache enable proxy log level size host port retry")
	random := rand.New(rand.NewPCG(2, uint64(number)))
	word := func() string { return words[random.IntN(len(words))] }
	lines := make([]string, 10+random.IntN(81))
	for i := range lines {
		lines[i] = fmt.Sprintf("%s_%s = \"%s/%s-%d\"\n", word(), word(), word(), word(), random.IntN(10_000))
	}
	lines[version%len(lines)] = fmt.Sprintf("version = %d\n", version)
	text := strings.Join(lines, "")
	fmt.Fprintf(w, "M 100644 inline site-%02d/role-%02d/file-%05d.conf\ndata %d\n%s", number/1000, number/40%25, number, len(text), text)
}
