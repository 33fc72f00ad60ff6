package pack

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"pullgate/internal/repo"
	"pullgate/test/fakegit"
	"pullgate/test/tools"
)

// go-git's applier, which is right for what fits in memory, is the model.
func FuzzDelta(f *testing.F) {
	f.Add([]byte("0123456789"), fakegit.Delta(10, 8, fakegit.Copy(6, 4), fakegit.Insert("x"), fakegit.Copy(0, 3)))
	f.Add([]byte("0123456789"), fakegit.Delta(10, 2, fakegit.Copy(9, 2)))
	f.Add([]byte("0"), fakegit.Delta(1, 1, []byte{0}))
	f.Add([]byte("0"), fakegit.Delta(1, 2, []byte{2, 'x'}))
	f.Add([]byte("0"), fakegit.Delta(1, 1, []byte{0x91, 0}))
	f.Add([]byte("0"), fakegit.Delta(1, 1, fakegit.Insert("x"), fakegit.Insert("y")))
	c, p := newCursor(), new(fakegit.Pack)
	f.Fuzz(func(t *testing.T, base, delta []byte) {
		var file fakegit.Pack
		at := file.Stored(fakegit.Blob, int64(len(delta)), p.Deflate(delta, 1))
		if err := c.seek(bytes.NewReader(file.Bytes()), int64(at)); err != nil {
			t.Fatal(err)
		}
		baseSize, size, err := c.deltaSizes()
		if err != nil || len(base) == 0 || baseSize != int64(len(base)) || size > 1<<20 {
			return
		}
		var got bytes.Buffer
		err = c.streamDelta(&got, &body{size: baseSize, data: base}, size)
		want, wantErr := packfile.PatchDelta(base, delta)
		if errors.Is(wantErr, packfile.ErrLengthOverflow) { // it takes less padding in a size than git does
			return
		}
		if (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got.Bytes(), want) {
			t.Fatalf("got %q, %v; want %q, %v", &got, err, want, wantErr)
		}
	})
}

func TestAnIndexReachesPastFourGigabytes(t *testing.T) {
	records := []record{{id: repo.SHA{0, 1}, at: 5 << 30}, {id: repo.SHA{0, 2}, at: 12}, {id: repo.SHA{0xff}, at: 1 << 31}}
	path := t.TempDir() + "/p"
	if err := errors.Join(os.WriteFile(path+".pack", nil, 0o600), (&indexer{records: records}).writeIndex(path+".idx", path+".pack")); err != nil {
		t.Fatal(err)
	}
	p, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	git := exec.Command(tools.Need(t, "git"), "show-index")
	git.Dir, git.Stdin = t.TempDir(), io.NewSectionReader(p.idx, 0, p.idxInfo.Size())
	shown, _ := git.CombinedOutput()
	for _, r := range records {
		if at, err := p.Find(r.id); at != r.at || !strings.Contains(string(shown), fmt.Sprint(r.at, " ", r.id)) {
			t.Errorf("%s lies at %d; we read %d, %v, and git reads:\n%s", r.id, r.at, at, err, shown)
		}
	}
}

// Wherever a pack stops, only its own end is damage; a failed read is not.
func TestAFailedReadIsNoDamage(t *testing.T) {
	data, failed := fakegit.Honest().Pack, errors.New("too many open files")
	in := Intake{Dir: t.TempDir(), Accept: func(*Pack) error { return nil }}
	for n := range data {
		_, err := in.Admit(t.Context(), io.MultiReader(bytes.NewReader(data[:n]), iotest.ErrReader(failed)))
		if !errors.Is(err, failed) || IsDamage(err) {
			t.Fatalf("a read that fails after %d bytes: %v", n, err)
		}
		if _, err := in.Admit(t.Context(), bytes.NewReader(data[:n])); !IsDamage(err) {
			t.Fatalf("a pack of only %d bytes: %v", n, err)
		}
	}
}
