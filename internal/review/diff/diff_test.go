package diff_test

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	format "github.com/go-git/go-git/v5/plumbing/format/diff"
	godiff "github.com/go-git/go-git/v5/utils/diff"
	"github.com/sergi/go-diff/diffmatchpatch"
	"pgregory.net/rapid"

	"pullgate/internal/repo"
	"pullgate/internal/review/diff"
)

// That git applies the patches is tested with the whole question.

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func TestPathsAreThoseThatDiffer(t *testing.T) {
	paths := rapid.SampledFrom([]string{"a", "a.b", "a0/b", "a\tb/c", "git~1/x", "z/y/x", "\xff"})
	entry := rapid.SampledFrom([]repo.Entry{{Mode: repo.ModeFile}, {Mode: repo.ModeExec}, {Mode: repo.ModeFile, ID: repo.SHA{1}}})
	list := func(files map[string]repo.Entry) (entries []repo.Entry) {
		for _, path := range slices.Sorted(maps.Keys(files)) {
			entries = append(entries, repo.Entry{Path: path, Mode: files[path].Mode, ID: files[path].ID})
		}
		return entries
	}
	rapid.Check(t, func(t *rapid.T) {
		old, new := rapid.MapOf(paths, entry).Draw(t, "old"), rapid.MapOf(paths, entry).Draw(t, "new")
		all := maps.Clone(old)
		maps.Copy(all, new)
		want := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(p string) bool { return old[p] == new[p] })
		if got, err := diff.Paths(list(old), list(new)); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}

func lines(old, new string) (diff.Edit, bool) {
	budget := diff.Budget(200_000_000)
	return diff.Lines(old, new, &budget)
}

// common is the length of a longest common subsequence, by the textbook.
func common(a, b []string) int {
	row := make([]int, len(b)+1)
	for _, x := range a {
		before := slices.Clone(row)
		for j, y := range b {
			row[j+1] = max(row[j], before[j+1])
			if x == y {
				row[j+1] = before[j] + 1
			}
		}
	}
	return row[len(b)]
}

func kept(lines []diff.Line) (texts []string) {
	for _, line := range lines {
		if !line.Changed {
			texts = append(texts, line.Text)
		}
	}
	return texts
}

func TestAnEditIsAShortestOne(t *testing.T) {
	text := rapid.SliceOfN(rapid.SampledFrom([]string{"a\n", "b\n", "c\n", "\n", "\xff\n", "\xfe\n", "d"}), 0, 60)
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			old, new := strings.Join(text.Draw(t, "old"), ""), strings.Join(text.Draw(t, "new"), "")
			e, ok := lines(old, new)
			want := common(slices.Collect(strings.Lines(old)), slices.Collect(strings.Lines(new)))
			if !ok || !slices.Equal(kept(e.Old), kept(e.New)) || len(kept(e.Old)) != want {
				t.Fatalf("%v: kept %q and %q; want the same %d lines", ok, kept(e.Old), kept(e.New), want)
			}
		}
	})
}

func numbered(n int, line func(i int) any) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintln(&text, line(i))
	}
	return text.String()
}

func TestLongFilesAreCountedUnlessShuffled(t *testing.T) {
	const n = 100_000
	old := numbered(n, func(i int) any { return i })
	for name, c := range map[string]struct {
		line func(int) any
		want int // lines added, and removed; 0 for too large
	}{
		"written anew": {func(i int) any { return -1 - i }, n},
		"swaps all over": {func(i int) any {
			if i%1000 < 2 {
				return i ^ 1
			}
			return i
		}, 100},
		"reversed": {func(i int) any { return n - i }, 0},
	} {
		e, ok := lines(old, numbered(n, c.line))
		if ok != (c.want > 0) || diff.Count(e.Old) != c.want || diff.Count(e.New) != c.want {
			t.Errorf("%s: %v, +%d -%d; want %d", name, ok, diff.Count(e.New), diff.Count(e.Old), c.want)
		}
	}
}

func TestFilesShareOneBudget(t *testing.T) {
	up, down := numbered(100, func(i int) any { return i }), numbered(100, func(i int) any { return 99 - i })
	budget := diff.Budget(30_000)
	_, first := diff.Lines(up, down, &budget)
	_, second := diff.Lines(up, down, &budget)
	_, plain := diff.Lines(up, up+"more\n", &budget)
	if !first || second || !plain {
		t.Fatalf("got %v, %v, %v; want only the second refused", first, second, plain)
	}
}

func TestAPatchShowsThreeLinesOfContextAndKeepsToItsRoom(t *testing.T) {
	const want = "diff --git \"a/x\\012y\" \"b/x\\012y\"\n--- \"a/x\\012y\"\n+++ \"b/x\\012y\"\n" +
		"@@ -3,4 +3,4 @@\n 3\n 4\n 5\n-6\n+six\n\\ No newline at end of file\n"
	file := &repo.Entry{Path: "x\ny", Mode: repo.ModeFile}
	e, _ := lines("1\n2\n3\n4\n5\n6\n", "1\n2\n3\n4\n5\nsix")
	if got, ok := diff.Patch(file, file, e, len(want)); !ok || string(got) != want {
		t.Errorf("%v:\n%s\nwant:\n%s", ok, got, want)
	}
	if _, ok := diff.Patch(file, file, e, len(want)-1); ok {
		t.Error("it fits in less than its length")
	}
}

// The tests below fail on the day that go-git no longer needs our help.

func TestGoGitOvercountsWithAnyTimeout(t *testing.T) {
	spread := func(s string) string { return strings.Join(strings.Split(s, ""), "\n") + "\n" }
	old, new := spread("qHilloHelloHew"), spread("xHelloHeHulloy")
	e, _ := lines(old, new)
	for _, timeout := range []time.Duration{time.Nanosecond, time.Hour} {
		added := 0
		for _, chunk := range godiff.DoWithTimeout(old, new, timeout) {
			if chunk.Type == diffmatchpatch.DiffInsert {
				added += strings.Count(chunk.Text, "\n")
			}
		}
		if added <= diff.Count(e.New) {
			t.Errorf("with %v go-git adds %d lines, and we add %d", timeout, added, diff.Count(e.New))
		}
	}
}

// newFile is a patch that adds an empty file of that name.
type newFile string

func (f newFile) Message() string                 { return "" }
func (f newFile) FilePatches() []format.FilePatch { return []format.FilePatch{f} }
func (f newFile) IsBinary() bool                  { return false }
func (f newFile) Files() (from, to format.File)   { return nil, f }
func (f newFile) Chunks() []format.Chunk          { return nil }
func (f newFile) Hash() plumbing.Hash             { return plumbing.ZeroHash }
func (f newFile) Mode() filemode.FileMode         { return filemode.Regular }
func (f newFile) Path() string                    { return string(f) }

func TestGoGitLetsANameForgeALineOfAPatch(t *testing.T) {
	var out bytes.Buffer
	err := format.NewUnifiedEncoder(&out, 3).Encode(newFile("a\n+forged"))
	if err != nil || !strings.Contains(out.String(), "\n+forged\n") {
		t.Fatalf("%v:\n%s", err, &out)
	}
}
