package gitstore

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"pullgate/internal/gitstore/pack"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
)

func TestWithoutDropsOnlyWhatTheOldTreeHas(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	draw := func(sorted bool) (data []byte) {
		rows := []string{"100644 a", "100644 a.b", "40000 a", "100755 b c", "40000 d", "120000 e"} // in git's order
		if !sorted {
			random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		}
		for _, row := range rows {
			if version := random.IntN(3); version > 0 {
				data = fmt.Appendf(data, "%s\x00%20d", row, version)
			}
		}
		return data
	}
	for round := range 2000 {
		sorted := round%2 == 0
		data, old := draw(sorted), draw(sorted)
		rest, dirs := without(data, old)
		before, got := must(decodeTree(repo.SHA{}, old)), must(decodeTree(repo.SHA{}, rest))
		for _, e := range must(decodeTree(repo.SHA{}, data)) {
			kept, shared := slices.Contains(got, e), slices.Contains(before, e)
			if !kept && !shared || kept && shared && sorted {
				t.Fatalf("%q without %q is %q", data, old, rest)
			}
		}
		for name, id := range dirs {
			if !slices.Contains(before, repo.DirEntry{Name: name, Mode: uint32(repo.ModeDir), ID: id}) {
				t.Fatalf("%q has no directory %s", old, name)
			}
		}
		if len(data) > 0 {
			rest, _ = without(data[:len(data)-1], old)
			if _, err := decodeTree(repo.SHA{}, rest); err == nil {
				t.Fatalf("%q passes though it is cut short", data)
			}
		}
	}
}

// A directory that is read is hashed, so a flipped bit in it would show.
func TestAFetchReadsNoDirectoryThatTheLastOneFoundWhole(t *testing.T) {
	for _, scope := range []pattern.List{nil, {"*/conf"}} {
		source, content := sampleRepo(t), files{"still/conf": "still", "moves/conf": "0"}
		tip, keep := push(source, repo.SHA{}, content), repo.Pins{Scope: scope}
		s := newStore(t, localRemote(source))
		wantFetch(t, s, keep, tip)
		still := must(s.Dir(must(s.Commit(tip)).Tree))[1].ID
		for round := range maxPacks + 2 { // past a merge of the small packs
			keep.Applied, content["moves/conf"] = tip, fmt.Sprint(round+1)
			if round == maxPacks+1 {
				spoil(t, s, still)
			}
			wantFetch(t, later(t, s), keep, tip) // the poll after an apply
			tip, s = push(source, tip, content), later(t, s)
			wantFetch(t, s, keep, tip)
			if len(s.readReceipt().Whole) != 2 {
				t.Fatalf("scope %q, round %d: the receipt is %+v", scope, round, s.readReceipt())
			}
		}
		if must(s.needsRepair()) {
			t.Errorf("scope %q: the directory was read", scope)
		}
	}
}

func TestFilesThatWentWithTheirPackAreFetchedAgain(t *testing.T) {
	source, content := sampleRepo(t), files{"web/a": "a", "web/b": "b"}
	tip, keep := push(source, repo.SHA{}, content), repo.Pins{Scope: pattern.List{"web/**"}}
	s := newStore(t, localRemote(source))
	wantFetch(t, s, keep, tip)
	check(t, pack.Remove(must(s.objects.Locate(blobID("a"))).Pack.Path))
	content["web/b"] = "changed"
	tip, s = push(source, tip, content), later(t, s)
	wantFetch(t, s, keep, tip)
	wantFiles(t, s, tip, content)
}
