package pack

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/pjbgf/sha1cd"

	"pullgate/test/fakegit"
	"pullgate/test/tools"
)

// headerless leaves out the header that starts an object's hash. No collision is
// known with one in front, and the published ones only collide without.
type headerless struct {
	sha1cd.CollisionResistantHash
	started bool
}

func (h *headerless) Reset() {
	h.CollisionResistantHash.Reset()
	h.started = false
}

func (h *headerless) Write(p []byte) (int, error) {
	if !h.started {
		h.started = true
		return len(p), nil
	}
	return h.CollisionResistantHash.Write(p)
}

// published is one half of a real collision, from the tests of the hash's module.
func published(t *testing.T, name string) []byte {
	t.Helper()
	dir, err := exec.Command(tools.Need(t, "go"), "list", "-m", "-f", "{{.Dir}}", "github.com/pjbgf/sha1cd").Output()
	if err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "test/testdata/files", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func foreign(t *testing.T) *indexer {
	return &indexer{Intake: Intake{Dir: t.TempDir(), Foreign: true}, ctx: t.Context()}
}

// resolveFirst scans a pack, and has r name the deltas on its first object.
func resolveFirst(t *testing.T, p *fakegit.Pack, r *resolver) error {
	t.Helper()
	file := bytes.NewReader(p.Bytes())
	if err := r.scan(file); err != nil {
		t.Fatal(err)
	}
	r.cursor, r.file = newCursor(), file
	return r.root(r.record(1))
}

func TestAnObjectBuiltForASHA1CollisionIsRefused(t *testing.T) {
	namer := func() *namer {
		n := foreign(t).newNamer()
		n.hash = &headerless{CollisionResistantHash: n.hash}
		return n
	}
	ways := map[string]func(data []byte) error{
		"whole": func(data []byte) error {
			var p fakegit.Pack
			p.Add(fakegit.Blob, data)
			in := &input{Reader: bufio.NewReader(bytes.NewReader(p.Bytes()))}
			scanner, n := packfile.NewScanner(in), namer()
			if _, _, err := scanner.Header(); err != nil {
				t.Fatal(err)
			}
			return n.scanObject(scanner, in, n)
		},
		"as a delta": func(data []byte) error {
			var p fakegit.Pack
			size := int64(len(data))
			p.DeltaAt(p.Stored(fakegit.Blob, size, p.Deflate(data, 1)), fakegit.Delta(size, size, fakegit.Copy(0, len(data))))
			return resolveFirst(t, &p, &resolver{namer: namer()})
		},
	}
	for _, name := range []string{"shattered-1.pdf", "shattered-2.pdf", "sha-mbles-1.bin", "sha-mbles-2.bin"} {
		data := published(t, name)
		for way, arrive := range ways {
			if err := arrive(data); !IsDamage(err) || !strings.Contains(err.Error(), "SHA-1 collision") {
				t.Errorf("%s, %s: %v", name, way, err)
			}
			if err := arrive(data[1:]); err != nil {
				t.Errorf("%s without its first byte, %s: %v", name, way, err)
			}
		}
	}
}

// The resolver starts with nearly all of its room in use, to spare the disk.
func TestDeltaBasesOnDiskHaveALimit(t *testing.T) {
	const size, room = MaxInMemory + 1, 2 << 30
	for _, c := range []struct {
		forked  bool
		free    int64
		refused bool
	}{
		{forked: true, free: 3 * size},
		{forked: true, free: 3*size - 1, refused: true},
		{forked: false, free: size}, // a plain chain lets go of each base
	} {
		var p fakegit.Pack
		base := p.Stored(fakegit.Blob, size, p.Deflate(make([]byte, size), 1))
		for i := range 2 {
			if c.forked { // a second delta keeps the base open
				p.DeltaAt(base, fakegit.Delta(size, 1, fakegit.Insert(fmt.Sprint(i))))
			}
			base = p.DeltaAt(base, fakegit.Delta(size, size, fakegit.Copy(0, size-1), fakegit.Insert(fmt.Sprint(i))))
		}
		r := &resolver{namer: foreign(t).newNamer(), onDisk: room - c.free}
		err := resolveFirst(t, &p, r)
		if c.refused != (err != nil) || c.refused && (IsDamage(err) || !strings.Contains(err.Error(), "more than 2 GiB of bases")) {
			t.Errorf("%+v: %v", c, err)
		}
		if left, _ := os.ReadDir(r.Dir); len(left) > 0 || r.onDisk != room-c.free {
			t.Errorf("%+v: it leaves %v, and %d bytes in use", c, left, r.onDisk-room+c.free)
		}
	}
}
