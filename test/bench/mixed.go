package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
)

// mixedPath puts a tenth of the files in one flat directory, a tenth ten levels
// down in directories of four, and the rest in the directories of 200 hosts.
func mixedPath(number int) string {
	switch n := number / 10; number % 10 {
	case 0:
		return fmt.Sprintf("flat/zone-%05d.db", n)
	case 1:
		return fmt.Sprintf("deep/src/main/java/org/example/m%d/p%d/q%d/r%d/Class%05d.java",
			n/4000, n/400%10, n/40%10, n/4%10, n)
	default:
		return fmt.Sprintf("%s/role-%02d/file-%05d.conf", hostDir(n%scopes), n/scopes/5, number)
	}
}

// scopes is the number of hosts that have a directory.
const scopes = 200

func hostDir(i int) string { return "hosts/" + hostName(i) }

// writeMixed writes mostly configs. One file in 19 has a few lines, one in 101
// about 50 kB, and one in 2,003 is 1 MB of random bytes.
func writeMixed(w io.Writer, number, version int) {
	lines := 0
	switch {
	case number%2003 == 2002:
		writeRandom(w, mixedPath(number), byte(number+version), mb)
		return
	case number%101 == 100:
		lines = 1500
	case number%19 == 18:
		lines = 2 + number%9
	}
	writeText(w, mixedPath(number), config(number, version, lines))
}

// config is text like a config's: so many lines, or else 10 to 90.
func config(number, version, count int) string {
	words := strings.Fields(`listen server path user group timeout limit cache
		enable proxy log level size host port retry`)
	random := rand.New(rand.NewPCG(2, uint64(number)))
	word := func() string { return words[random.IntN(len(words))] }
	if count == 0 {
		count = 10 + random.IntN(81)
	}
	lines := make([]string, count)
	for i := range lines {
		lines[i] = fmt.Sprintf("%s_%s = \"%s/%s-%d\"\n", word(), word(), word(), word(), random.IntN(10_000))
	}
	lines[version%len(lines)] = fmt.Sprintf("version = %d\n", version)
	return strings.Join(lines, "")
}

func writeText(w io.Writer, path, text string) {
	fmt.Fprintf(w, "M 100644 inline %s\ndata %d\n%s", path, len(text), text)
}

// mixed is a repo of one commit.
func (b *bench) mixed(files int) *source {
	return b.repo(fmt.Sprint("mixed", files), files, func(w io.Writer) {
		commitHeader(w, "")
		for i := range files {
			writeMixed(w, i, 0)
		}
	})
}

// changing makes a commit on the repo's tip, and leaves main where it is.
func (b *bench) changing(r *source, version int, numbers ...int) string {
	return b.fastImport(r, func(w io.Writer) {
		commitHeader(w, r.tip)
		for _, number := range numbers {
			writeMixed(w, number, version)
		}
	})[0]
}

// every lists each step-th file.
func every(r *source, step int) (numbers []int) {
	for i := 0; i < r.files; i += step {
		numbers = append(numbers, i)
	}
	return numbers
}
