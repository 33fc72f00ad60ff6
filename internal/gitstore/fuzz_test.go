package gitstore

import (
	"bytes"
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"pullgate/internal/gitstore/pack"
	"pullgate/internal/repo"
	"pullgate/test/fakegit"
)

func seedPack() (pack []byte, tip repo.SHA) {
	var p fakegit.Pack
	at := p.Next()
	file := p.File("a", "the base")
	p.DeltaAt(at, fakegit.Delta(8, 5, fakegit.Copy(4, 4), fakegit.Insert("!")))
	p.DeltaOn(file.ID, fakegit.Delta(8, 3, fakegit.Copy(0, 3)))
	tip = p.Commit(p.Dir("", p.Dir("d", file)).ID, p.Root())
	return p.Bytes(), tip
}

// Whatever the indexer accepts, the reader reads back under the same names.
func FuzzPack(f *testing.F) {
	seed, _ := seedPack()
	f.Add(seed[:len(seed)-sha1.Size])
	for _, attack := range fakegit.Attacks() {
		if strings.Contains(attack.Name, "delta ") || strings.HasPrefix(attack.Name, "declares") {
			pack := attack.Script().Pack
			f.Add(pack[:len(pack)-sha1.Size])
		}
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		readsBack := func(p *pack.Pack) error {
			g := &guard{Set: pack.Over(dir, p)}
			for _, id := range must(pack.IDs(p)) {
				check(t, verify(g.open(id, anyType)))
			}
			return errors.New("not to be kept")
		}
		_, _ = pack.Intake{Dir: dir, Foreign: true, Accept: readsBack}.Admit(ctx, bytes.NewReader(fakegit.Seal(data)))
		wantNoLitter(t, dir)
	})
}

// Damaged files give errors of the data, never a panic or a wrong object.
func FuzzStoredFiles(f *testing.F) {
	dir := f.TempDir()
	seed, tip := seedPack()
	var ids []repo.SHA
	list := func(p *pack.Pack) (err error) {
		ids, err = pack.IDs(p)
		return err
	}
	idx := must(os.ReadFile(must(pack.Intake{Dir: dir, Accept: list}.Admit(f.Context(), bytes.NewReader(seed))) + ".idx"))
	f.Add(seed, idx)
	f.Add(seed[:60], idx)
	f.Add(seed, idx[:idxHeaderSize+10])
	f.Fuzz(func(t *testing.T, data, idx []byte) {
		check(t, errors.Join(os.WriteFile(dir+"/p.pack", data, 0o600), os.WriteFile(dir+"/p.idx", idx, 0o600)))
		p, err := pack.Open(dir + "/p")
		if err != nil {
			return
		}
		defer p.Close()
		o := &guard{Set: pack.Over(dir, p)}
		for _, id := range ids {
			_, statErr := o.size(id, plumbing.BlobObject)
			for _, err := range []error{statErr, verify(o.open(id, anyType))} {
				if err != nil && !pack.IsDamage(err) {
					t.Fatalf("no repair would follow: %v", err)
				}
			}
		}
		if data, err := o.read(tip, plumbing.CommitObject); err == nil && fakegit.Name(fakegit.Commit, data) != tip {
			t.Fatal("wrong bytes")
		}
	})
}

// Entries that parse account for every byte of the tree.
func FuzzTree(f *testing.F) {
	id := strings.Repeat("i", sha1.Size)
	for _, seed := range []string{"", "100644 a\x00" + id + "040000 \n \x00" + id, "100644 a\x00short", " a\x00" + id, "7777777777777 a\x00" + id, "1\x00" + id} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		rest := data
		entries, err := decodeTree(repo.SHA{}, data)
		if err != nil {
			return
		}
		for _, e := range entries {
			want := bytes.TrimLeft(fmt.Appendf(nil, "%o %s\x00%s", e.Mode, e.Name, e.ID[:]), "0")
			var ok bool
			if rest, ok = bytes.CutPrefix(bytes.TrimLeft(rest, "0"), want); !ok {
				t.Fatalf("%q is not what stands in the tree", want)
			}
		}
		if len(rest) > 0 {
			t.Fatalf("%q was passed over", rest)
		}
	})
}

func FuzzCommit(f *testing.F) {
	id := strings.Repeat("a", 40)
	for _, seed := range []string{"", "tree " + id, "tree " + id + "\nparent x\n",
		"tree " + id + "\nparent " + id + "\nauthor A <a> 1 +0000\ngpgsig x\n \n y\n\n\nsubject\r\nmore\n\nbody"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := decodeCommit(repo.SHA{}, data)
		if err != nil {
			return
		}
		head := fmt.Sprintf("tree %x", c.TreeHash[:])
		for _, parent := range c.ParentHashes {
			head += fmt.Sprintf("\nparent %x", parent[:])
		}
		if text := describe(c).Author + describe(c).Subject; !strings.EqualFold(head, string(data[:len(head)])) || strings.Contains(text, "\n") || len(text) > 2*maxShown {
			t.Fatalf("%q reads as %q and %q", data, head, text)
		}
	})
}
