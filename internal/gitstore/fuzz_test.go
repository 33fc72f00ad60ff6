package gitstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing/format/packfile"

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
	f.Add(seed[:len(seed)-idSize])
	for _, attack := range fakegit.Attacks() {
		if strings.Contains(attack.Name, "delta ") || strings.HasPrefix(attack.Name, "declares") {
			pack := attack.Script().Pack
			f.Add(pack[:len(pack)-idSize])
		}
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		x := &indexer{ctx: ctx, dir: dir, foreign: true}
		_, _ = x.admit(bytes.NewReader(fakegit.Seal(data)), func(p *pack) error {
			for _, id := range must(p.appendIDs(nil)) {
				check(t, over(dir, p).verify(id))
			}
			return errors.New("not to be kept")
		})
		wantNoLitter(t, dir)
	})
}

// Damaged files give errors of the data, never a panic or a wrong object.
func FuzzStoredFiles(f *testing.F) {
	dir := f.TempDir()
	pack, tip := seedPack()
	check(f, (&indexer{ctx: f.Context()}).receive(bytes.NewReader(pack), dir+"/seed"))
	seed := must(openPack(dir + "/seed"))
	ids, idx := must(seed.appendIDs(nil)), must(os.ReadFile(dir+"/seed.idx"))
	seed.close()
	f.Add(pack, idx)
	f.Add(pack[:60], idx)
	f.Add(pack, idx[:idxHeaderSize+10])
	f.Fuzz(func(t *testing.T, pack, idx []byte) {
		check(t, errors.Join(os.WriteFile(dir+"/p.pack", pack, 0o600), os.WriteFile(dir+"/p.idx", idx, 0o600)))
		p, err := openPack(dir + "/p")
		if err != nil {
			return
		}
		defer p.close()
		o := over(dir, p)
		for _, id := range ids {
			_, statErr := o.stat(id, kindBlob)
			for _, err := range []error{statErr, o.verify(id)} {
				if err != nil && !unsound(err) {
					t.Fatalf("no repair would follow: %v", err)
				}
			}
		}
		if data, err := o.read(tip, kindCommit); err == nil && fakegit.Name(fakegit.Commit, data) != tip {
			t.Fatal("wrong bytes")
		}
	})
}

// go-git's applier, which is right for what fits in memory, is the model.
func FuzzDelta(f *testing.F) {
	f.Add([]byte("0123456789"), fakegit.Delta(10, 8, fakegit.Copy(6, 4), fakegit.Insert("x"), fakegit.Copy(0, 3)))
	f.Add([]byte("0123456789"), fakegit.Delta(10, 2, fakegit.Copy(9, 2)))
	f.Add([]byte("0"), fakegit.Delta(1, 1, []byte{0}))
	f.Add([]byte("0"), fakegit.Delta(1, 1, fakegit.Insert("x"), fakegit.Insert("y")))
	c, p := newCursor(), new(fakegit.Pack)
	f.Fuzz(func(t *testing.T, base, delta []byte) {
		var file fakegit.Pack
		at := file.Stored(fakegit.Blob, int64(len(delta)), p.Deflate(delta, 1))
		must(c.seek(bytes.NewReader(file.Bytes()), int64(at)))
		baseSize, size, err := c.openDelta()
		if err != nil || len(base) == 0 || baseSize != int64(len(base)) || size > 1<<20 {
			return
		}
		var got bytes.Buffer
		err = c.patch(&got, &body{size: baseSize, data: base}, size)
		want, wantErr := packfile.PatchDelta(base, delta)
		if errors.Is(wantErr, packfile.ErrLengthOverflow) { // it takes less padding in a size than git does
			return
		}
		if (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got.Bytes(), want) {
			t.Fatalf("got %q, %v; want %q, %v", &got, err, want, wantErr)
		}
	})
}

// Entries that parse account for every byte of the tree.
func FuzzTree(f *testing.F) {
	id := strings.Repeat("i", idSize)
	for _, seed := range []string{"", "100644 a\x00" + id + "040000 \n \x00" + id, "100644 a\x00short", " a\x00" + id, "7777777777777 a\x00" + id, "1\x00" + id} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		rest := data
		for e, err := range treeEntries(repo.SHA{}, data) {
			if err != nil {
				return
			}
			want := bytes.TrimLeft(fmt.Appendf(nil, "%o %s\x00%s", e.mode, e.name, e.id[:]), "0")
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
		c, err := parseCommit(repo.SHA{}, data)
		if err != nil {
			return
		}
		head := fmt.Sprintf("tree %x", c.tree[:])
		for _, parent := range c.parents {
			head += fmt.Sprintf("\nparent %x", parent[:])
		}
		if text := c.author() + c.subject(); !strings.EqualFold(head, string(data[:len(head)])) || strings.Contains(text, "\n") || len(text) > 2*maxShown {
			t.Fatalf("%q reads as %q and %q", data, head, text)
		}
	})
}
