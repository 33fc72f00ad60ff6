package fakegit

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"slices"

	"pullgate/internal/repo"
)

// Kind is the type number of an entry in a pack.
type Kind byte

const (
	Commit   Kind = 1
	Tree     Kind = 2
	Blob     Kind = 3
	OfsDelta Kind = 6
	RefDelta Kind = 7
)

func (k Kind) String() string {
	return map[Kind]string{Commit: "commit", Tree: "tree", Blob: "blob"}[k]
}

// Name is the SHA of an object.
func Name(k Kind, data []byte) repo.SHA {
	return sha1.Sum(append(fmt.Appendf(nil, "%s %d\x00", k, len(data)), data...))
}

// Pack builds a pack, sound or not. It shares no code with the store.
type Pack struct {
	entries bytes.Buffer
	count   uint32
	added   map[repo.SHA]bool
	zlib    *zlib.Writer
}

const headerSize = 12

// Next is the offset that the next entry will get.
func (p *Pack) Next() int { return headerSize + p.entries.Len() }

// Stored adds an entry of any kind and declared size, and returns its offset.
// rest is all that follows the size.
func (p *Pack) Stored(k Kind, size int64, rest ...[]byte) int {
	at := p.Next()
	head := []byte{byte(k)<<4 | byte(size&15)}
	if size >= 16 {
		head[0] |= 0x80
		head = binary.AppendUvarint(head, uint64(size>>4))
	}
	p.entries.Write(head)
	p.entries.Write(slices.Concat(rest...))
	p.count++
	return at
}

// Deflate compresses data, repeated so many times.
func (p *Pack) Deflate(data []byte, times int) []byte {
	var out bytes.Buffer
	if p.zlib == nil {
		p.zlib, _ = zlib.NewWriterLevel(nil, zlib.BestSpeed)
	}
	p.zlib.Reset(&out)
	for range times {
		_, _ = p.zlib.Write(data)
	}
	p.zlib.Close()
	return out.Bytes()
}

// Add adds a whole object, unless the pack has it.
func (p *Pack) Add(k Kind, data []byte) repo.SHA {
	id := Name(k, data)
	if p.added == nil {
		p.added = map[repo.SHA]bool{}
	}
	if !p.added[id] {
		p.added[id] = true
		p.Stored(k, int64(len(data)), p.Deflate(data, 1))
	}
	return id
}

// Entry is one entry of a tree, with its mode as text.
type Entry struct {
	Mode, Name string
	ID         repo.SHA
}

// File adds a blob, and returns an entry for it.
func (p *Pack) File(name, content string) Entry {
	return Entry{"100644", name, p.Add(Blob, []byte(content))}
}

// Padded adds the file "x", in a zlib stream of about so many bytes.
func (p *Pack) Padded(name string, size int) Entry {
	stream, emptyBlock := uncompressed([]byte("x")), []byte{0, 0, 0, 0xff, 0xff}
	p.Stored(Blob, 1, stream[:2], bytes.Repeat(emptyBlock, size/len(emptyBlock)), stream[2:])
	return Entry{"100644", name, Name(Blob, []byte("x"))}
}

// Dir adds a tree of the entries as they are, and returns an entry for it.
func (p *Pack) Dir(name string, entries ...Entry) Entry {
	var data []byte
	for _, e := range entries {
		data = fmt.Appendf(data, "%s %s\x00%s", e.Mode, e.Name, e.ID[:])
	}
	return Entry{"40000", name, p.Add(Tree, data)}
}

// Commit adds a commit of a tree.
func (p *Pack) Commit(tree repo.SHA, parents ...repo.SHA) repo.SHA {
	data := fmt.Appendf(nil, "tree %x\n", tree[:])
	for _, parent := range parents {
		data = fmt.Appendf(data, "parent %x\n", parent[:])
	}
	const who = "Test Author <ops@example.com> 1700000000 +0000\n"
	return p.Add(Commit, append(data, "author "+who+"committer "+who+"\nA change\n"...))
}

// Root adds a first commit with these entries at its top.
func (p *Pack) Root(entries ...Entry) repo.SHA { return p.Commit(p.Dir("", entries...).ID) }

// Delta makes a delta that declares these sizes, out of Copy and Insert.
func Delta(base, result int64, ops ...[]byte) []byte {
	return append(binary.AppendUvarint(binary.AppendUvarint(nil, uint64(base)), uint64(result)), slices.Concat(ops...)...)
}

// Copy takes n bytes of the base, fewer than 1<<24.
func Copy(from, n int) []byte {
	return append(binary.LittleEndian.AppendUint32([]byte{0xff}, uint32(from)), byte(n), byte(n>>8), byte(n>>16))
}

// Insert adds at most 127 new bytes.
func Insert(text string) []byte { return append([]byte{byte(len(text))}, text...) }

// DeltaAt adds a delta on the entry at an offset, and returns its own offset.
func (p *Pack) DeltaAt(base int, delta []byte) int {
	back := p.Next() - base
	distance := []byte{byte(back & 0x7f)}
	for back >>= 7; back > 0; back >>= 7 {
		back--
		distance = append([]byte{0x80 | byte(back&0x7f)}, distance...)
	}
	return p.Stored(OfsDelta, int64(len(delta)), distance, p.Deflate(delta, 1))
}

// DeltaOn adds a delta that names its base.
func (p *Pack) DeltaOn(base repo.SHA, delta []byte) {
	p.Stored(RefDelta, int64(len(delta)), base[:], p.Deflate(delta, 1))
}

// Bytes is the finished pack.
func (p *Pack) Bytes() []byte {
	return Seal(append(Header(p.count), p.entries.Bytes()...))
}

// Header starts a pack that declares so many objects.
func Header(count uint32) []byte {
	return binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), count)
}

// Seal appends a pack's checksum.
func Seal(data []byte) []byte {
	sum := sha1.Sum(data)
	return append(data[:len(data):len(data)], sum[:]...)
}
