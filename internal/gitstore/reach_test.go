//go:build !race

package gitstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"testing"

	"pullgate/internal/gitstore/pack"
	"pullgate/internal/repo"
	"pullgate/test/fakegit"
)

// A local repo is walked in memory, and a tree can name files that are not there.
func TestALocalRepoThatNamesOverTwoMillionObjectsIsRefused(t *testing.T) {
	const directories, each = 10, 200_000
	var p fakegit.Pack
	var below []fakegit.Entry
	for d := range directories {
		entries := make([]fakegit.Entry, each)
		for i := range entries {
			entries[i] = fakegit.Entry{Mode: "100644", Name: "f"}
			binary.BigEndian.PutUint32(entries[i].ID[:], uint32(1+d*each+i))
		}
		below = []fakegit.Entry{p.Dir("g", append(entries, below...)...)}
	}
	tip, source := p.Root(below...), sampleRepo(t)
	small := push(source, repo.SHA{}, files{"a": "a"})
	must(pack.Intake{Dir: source + "/objects/pack", Accept: func(*pack.Pack) error { return nil }}.Admit(t.Context(), bytes.NewReader(p.Bytes())))
	s := newStore(t, localRemote(source))

	check(t, os.WriteFile(source+"/refs/heads/main", []byte(tip.String()+"\n"), 0o600))
	_, err := s.Fetch(repo.Pins{})
	wantError(t, err, "it names more than 2000000 objects")
	wantNoLitter(t, s.dir)
	if errors.Is(err, repo.ErrDamaged) || len(packFiles(s, "")) > 0 {
		t.Errorf("the store changed, or took the blame: %v", err)
	}
	check(t, os.WriteFile(source+"/refs/heads/main", []byte(small.String()+"\n"), 0o600))
	wantFetch(t, s, repo.Pins{}, small)
}
