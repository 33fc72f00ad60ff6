package main

import (
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
)

func writeRandom(w io.Writer, path string, seed byte, size int64) {
	fmt.Fprintf(w, "M 100644 inline %s\ndata %d\n", path, size)
	must(io.CopyN(w, rand.NewChaCha8([32]byte{seed}), size))
}

func writeOwn(w io.Writer, number, version int) {
	writeText(w, fmt.Sprintf("hosts/web/file-%02d.conf", number),
		strings.Repeat(fmt.Sprintf("setting_%d = %d\n", number, version), 50))
}

// monorepo has 5,000 commits, 10,000 files and 100 MB of binaries. 20 files are in hosts/web.
func (b *bench) monorepo() *source {
	const files = 10_000
	m := b.repo("mono", files, func(w io.Writer) {
		commitHeader(w, "")
		for i := range files {
			writeFile(w, i, 0)
		}
		for i := range 20 {
			writeOwn(w, i, 0)
			writeRandom(w, fmt.Sprintf("images/%02d.bin", i), byte(i), 5*mb)
		}
		edits(w, files, 1, 4999)
	})
	b.sh(m.dir, "git config uploadpack.allowFilter true")
	return m
}

func (b *bench) scoped() {
	m, link := b.monorepo(), b.newRelay()
	defer link.Close()
	host := b.host(m, "")
	url := link.url(b, m)
	b.sh(host, fmt.Sprintf(`sed -i 's|^url = .*|url = "%s"\npaths = ["hosts/web"]|' etc/web.toml`, url))
	clone := "git clone -q --filter=blob:none --no-checkout " + url + " sparse; cd sparse; git sparse-checkout set hosts/web; git checkout -q main"
	got := b.turns(b.rounds, asks(host, m.tip), side{host, clone, "test -s sparse/hosts/web/file-19.conf"})
	b.compare("first `run` on M, with a scope", "a filtered, sparse clone", got[0], got[1], 1, 64*mb)

	// Each step goes on from the one before, on the same host.
	step := func(what, gitScript string) {
		b.bytes(what, link, host, gitScript, 1.5)
		tip := b.sh(m.dir, "git rev-parse main")
		b.sh(host, fmt.Sprintf(`test $(git -C sparse rev-parse HEAD) = %s; pg status --json | grep -q '"tip": *"%[1]s"'`, tip))
	}
	step("the first fetch of M", clone)
	b.sh(host, "pg adopt "+m.tip)
	tip := m.tip
	for _, push := range []struct {
		what  string
		write func(io.Writer)
	}{
		{"a 20 MB push for another host", func(w io.Writer) { writeRandom(w, "hosts/db/dump.bin", 99, 20*mb) }},
		{"a push in scope", func(w io.Writer) { writeOwn(w, 3, 1) }},
	} {
		tip = b.fastImport(m, func(w io.Writer) { commitHeader(w, tip); push.write(w) })[0]
		m.point(tip)
		step(push.what, "git -C sparse pull -q --ff-only")
	}
	b.sh(host, asks(host, tip).proof)
}

// table is 1 MB of random text.
type table struct {
	random *rand.ChaCha8
	lines  []string
}

func newTable() table {
	t := table{rand.NewChaCha8([32]byte{}), make([]string, mb/77)}
	for i := range t.lines {
		t.edit(i)
	}
	return t
}

func (t table) edit(line int) {
	data := make([]byte, 57)
	must(t.random.Read(data))
	t.lines[line] = base64.StdEncoding.EncodeToString(data) + "\n"
}

func (t table) commit(w io.Writer, parent string) {
	commitHeader(w, parent)
	writeText(w, "table.txt", strings.Join(t.lines, ""))
}

func (b *bench) growth() {
	table := newTable()
	r := b.repo("table", 2, func(w io.Writer) { table.commit(w, "") })
	host, tip, largest := b.host(r, "[limits]\nquestions_per_day = 1000\n"), r.tip, int64(0)
	for i := range 100 {
		table.edit(i * 100)
		tip = b.fastImport(r, func(w io.Writer) { table.commit(w, tip) })[0]
		r.point(tip)
		var size int64
		out := b.sh(host, "(pg run; pg approve "+tip+"; pg apply) >log 2>&1; rm -f spool/web/outbox/*; "+isApplied(tip)+"; du -sb state/web/repo.git")
		must(fmt.Sscan(out, &size))
		largest = max(largest, size)
	}
	b.figure("the store, over 100 commits to a 1 MB file", megabytes(largest), "15 MB", largest < 15*mb)
}
