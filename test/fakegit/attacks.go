package fakegit

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/adler32"
	"slices"
	"strings"

	"pullgate/internal/repo"
)

// Attack is one way for a server to misbehave.
type Attack struct {
	Name   string
	Script func() Script
	// Error has words of the message with which the fetch must fail.
	Error string
	// Verdict is for a sound pack that the store takes: words of the notice
	// with which the gate refuses the commit. With neither set, the commit is
	// only costly, and is asked about.
	Verdict string
	// Heavy attacks move hundreds of megabytes, and are too slow under the
	// race detector.
	Heavy bool
}

// MaxBytes is the limit on a fetch that the attacks are made for.
const MaxBytes = 32 << 20

// Crafted serves the pack that build fills, with the tip that it returns.
func Crafted(build func(*Pack) repo.SHA) func() Script {
	return func() Script {
		var p Pack
		return Script{Tip: build(&p), Pack: p.Bytes()}
	}
}

// Honest serves one sound commit.
func Honest() Script {
	return Crafted(func(p *Pack) repo.SHA { return p.Root(p.File("a", "good")) })()
}

// beside serves a sound commit, in a pack that also holds what extra adds.
func beside(extra func(*Pack)) func() Script {
	return Crafted(func(p *Pack) repo.SHA {
		extra(p)
		return p.Root(p.File("a", "beside"))
	})
}

func altered(change func(*Script)) func() Script {
	return func() Script {
		s := beside(func(*Pack) {})()
		change(&s)
		return s
	}
}

func greets(greet func(*Session)) func() Script { return altered(func(s *Script) { s.Greet = greet }) }

func answers(answer func(*Session)) func() Script {
	return altered(func(s *Script) { s.Answer = answer })
}

// Attacks lists them all, but for the stalls.
func Attacks() []Attack { return slices.Concat(badTrees(), badPacks(), bombs(), badTalk()) }

func badTrees() []Attack {
	absent := repo.SHA{1}
	root := func(entries func(*Pack) []Entry) func() Script {
		return Crafted(func(p *Pack) repo.SHA { return p.Root(entries(p)...) })
	}
	named := func(names ...string) func() Script {
		return root(func(p *Pack) (entries []Entry) {
			for _, name := range names {
				entries = append(entries, p.File(name, "x"))
			}
			return entries
		})
	}
	nested := func(levels, width int, leaf bool) func() Script {
		return root(func(p *Pack) (entries []Entry) {
			if leaf {
				entries = []Entry{p.File("f", "x")}
			}
			for range levels {
				below := p.Dir("", entries...)
				entries = nil
				for i := range width {
					entries = append(entries, Entry{below.Mode, fmt.Sprint("d", i), below.ID})
				}
			}
			return entries
		})
	}
	return []Attack{
		{Name: "repeated name", Script: named("a", "a"), Verdict: "repeated or out of order"},
		{Name: "unsorted", Script: named("b", "a"), Verdict: "repeated or out of order"},
		{Name: "dot dot", Script: named(".."), Verdict: "no file may have"},
		{Name: "dot git", Script: named(".GiT"), Verdict: "no file may have"},
		{Name: "slash in a name", Script: named("a/b"), Verdict: "no file may have"},
		{Name: "symlink and directory of one name", Verdict: "repeated or out of order", Script: root(func(p *Pack) []Entry {
			return []Entry{{"120000", "a", p.Add(Blob, []byte("elsewhere"))}, p.Dir("a", p.File("f", "x"))}
		})},
		{Name: "mode of a device", Verdict: "is neither a file", Script: root(func(p *Pack) []Entry {
			return []Entry{{"20644", "a", p.Add(Blob, nil)}}
		})},
		{Name: "5000 levels", Script: nested(5000, 1, true), Verdict: "past a limit"},
		{Name: "self-repeating tree", Script: nested(10, 10, true), Verdict: "too large"},
		{Name: "self-repeating empty directories", Script: nested(10, 10, false), Verdict: "too large"},

		{Name: "missing subtree", Error: "is missing", Script: root(func(p *Pack) []Entry {
			return []Entry{p.File("a", "x"), {"40000", "m", absent}, p.File("z", "x")}
		})},
		{Name: "blob as subtree", Error: "is a blob, not a tree", Script: root(func(p *Pack) []Entry {
			return []Entry{p.File("a", ""), {"40000", "m", p.Add(Blob, nil)}}
		})},
		{Name: "tree as blob", Error: "is a tree, not a blob", Script: root(func(p *Pack) []Entry {
			return []Entry{{"100644", "a", p.Dir("").ID}}
		})},
		{Name: "missing blob", Error: "is missing", Script: root(func(p *Pack) []Entry {
			return []Entry{p.Dir("d", Entry{"100644", "a", absent})}
		})},
		{Name: "name of zeros", Error: "is missing", Script: root(func(*Pack) []Entry { return []Entry{{Mode: "40000", Name: "a"}} })},
		{Name: "name of zeros with no mode", Verdict: "is neither a file", Script: root(func(*Pack) []Entry { return []Entry{{Mode: "0", Name: "a"}} })},
		{Name: "mode that is no number", Error: "malformed mode", Script: root(func(p *Pack) []Entry {
			return []Entry{{"10064x", "a", p.Add(Blob, nil)}}
		})},
		{Name: "cut tree", Error: "is cut short", Script: Crafted(func(p *Pack) repo.SHA { return p.Commit(p.Add(Tree, []byte("100644 a\x00short"))) })},
		{Name: "missing parent", Error: "the history breaks off", Script: Crafted(func(p *Pack) repo.SHA {
			return p.Commit(p.Dir("").ID, p.Commit(p.Dir("").ID, absent))
		})},
		{Name: "stray commit with a missing parent", Error: "the history breaks off", Script: beside(func(p *Pack) { p.Commit(p.Dir("").ID, absent) })},
		{Name: "blob as parent", Error: "is a blob, not a commit", Script: Crafted(func(p *Pack) repo.SHA { return p.Commit(p.Dir("").ID, p.Add(Blob, nil)) })},
		{Name: "no author", Error: "has no author", Script: Crafted(func(p *Pack) repo.SHA {
			return p.Add(Commit, fmt.Appendf(nil, "tree %s\n\nauthor in the message\n", p.Dir("").ID))
		})},
		{Name: "no tree", Error: "names no tree", Script: Crafted(func(p *Pack) repo.SHA { return p.Add(Commit, []byte("junk")) })},
		{Name: "tip is a blob", Error: "is a blob, not a commit", Script: Crafted(func(p *Pack) repo.SHA { return p.Add(Blob, nil) })},
		{Name: "tip not in the pack", Error: "is missing", Script: altered(func(s *Script) { s.Tip = absent })},
	}
}

func badPacks() []Attack {
	onBase := func(delta []byte) func() Script {
		return beside(func(p *Pack) { p.DeltaOn(p.Add(Blob, []byte("base")), delta) })
	}
	return []Attack{
		{Name: "wrong checksum", Error: "checksum mismatch", Script: altered(func(s *Script) { s.Pack[len(s.Pack)-1] ^= 1 })},
		{Name: "cut pack", Error: "stopped before the whole pack", Script: altered(func(s *Script) { s.Pack = s.Pack[:len(s.Pack)-30] })},
		{Name: "data after the pack", Error: "other data follows", Script: altered(func(s *Script) { s.Pack = append(s.Pack, 0) })},
		{Name: "junk for a pack", Error: "signature", Script: altered(func(s *Script) { s.Pack = bytes.Repeat([]byte("junk"), 1<<18) })},
		{Name: "unknown type", Error: "malformed header", Script: beside(func(p *Pack) { p.Stored(5, 0, p.Deflate(nil, 1)) })},
		{Name: "object twice", Error: "an object twice", Script: beside(func(p *Pack) { p.Stored(Blob, 6, p.Deflate([]byte("beside"), 1)) })},
		{Name: "longer than declared", Error: "exceeds declared size", Script: beside(func(p *Pack) { p.Stored(Blob, 1, p.Deflate([]byte("xx"), 1)) })},
		{Name: "declares 900 MiB", Error: "not of the size", Script: beside(func(p *Pack) { p.Stored(Blob, 900<<20, p.Deflate([]byte("x"), 1)) })},
		{Name: "declares a petabyte", Error: "once inflated", Script: beside(func(p *Pack) { p.Stored(Blob, 1<<50, p.Deflate(nil, 1)) })},
		{Name: "declares a huge commit", Error: "a commit object of more than", Script: beside(func(p *Pack) { p.Stored(Commit, 900<<20, p.Deflate(nil, 1)) })},
		{Name: "declares four billion objects", Error: "objects in one fetch", Script: altered(func(s *Script) { s.Pack = Seal(Header(1<<32 - 1)) })},
		{Name: "delta without a base", Error: "no base", Script: beside(func(p *Pack) { p.DeltaOn(repo.SHA{1}, Delta(1, 1, Insert("x"))) })},
		{Name: "delta on itself", Error: "no base", Script: beside(func(p *Pack) { p.DeltaOn(Name(Blob, []byte("x")), Delta(1, 1, Copy(0, 1))) })},
		{Name: "delta that equals its base", Error: "an object twice", Script: onBase(Delta(4, 4, Copy(0, 4)))},
		{Name: "delta into an entry", Error: "not an object of the pack", Script: beside(func(p *Pack) {
			p.DeltaAt(p.Stored(Blob, 0, p.Deflate(nil, 1))+1, Delta(0, 1, Insert("x")))
		})},
		{Name: "delta copies past its base", Error: "does not fit", Script: onBase(Delta(4, 4, Copy(1, 4)))},
		{Name: "delta longer than declared", Error: "does not fit", Script: onBase(Delta(4, 1, Insert("xx")))},
		{Name: "delta for another size of base", Error: "does not fit", Script: onBase(Delta(5, 1, Insert("x")))},
		{Name: "delta shorter than declared", Error: "does not fit", Script: onBase(Delta(4, 9, Insert("x")))},
		{Name: "delta to 600 MiB", Error: "limit of 512 MiB", Script: beside(func(p *Pack) {
			p.DeltaOn(p.Add(Blob, make([]byte, 1<<16)), Delta(1<<16, 600<<20, bytes.Repeat([]byte{0x80}, 600<<4)))
		})},
		{Name: "chain of 5000 deltas", Error: "chain of deltas", Script: beside(func(p *Pack) {
			at := p.Stored(Blob, 5, p.Deflate([]byte("start"), 1))
			for i := range 5000 {
				at = p.DeltaAt(at, Delta(5, 5, Insert(fmt.Sprintf("%05d", i))))
			}
		})},
	}
}

// uncompressed is a zlib stream of a few bytes, made much faster than by Deflate.
func uncompressed(data []byte) []byte {
	n := byte(len(data))
	return binary.BigEndian.AppendUint32(append([]byte{0x78, 1, 1, n, 0, ^n, 0xff}, data...), adler32.Checksum(data))
}

func bombs() []Attack {
	const million = 1_000_000
	tiny := func(count int) func() Script {
		return beside(func(p *Pack) {
			for i := range uint32(count - 3) { // the commit takes three
				p.Stored(Blob, 4, uncompressed(binary.BigEndian.AppendUint32(nil, i)))
			}
		})
	}
	return []Attack{
		{Name: "a million objects", Heavy: true, Script: tiny(million)},
		{Name: "a million and one objects", Heavy: true, Error: "objects in one fetch", Script: tiny(million + 1)},
		{Name: "600 MiB of zeros", Heavy: true, Script: beside(func(p *Pack) { p.Stored(Blob, 600<<20, p.Deflate(make([]byte, 1<<20), 600)) })},
		{Name: "deltas that hold many large bases open", Heavy: true, Script: beside(func(p *Pack) {
			const size = 6 << 20
			at := p.Stored(Blob, size, p.Deflate(make([]byte, size), 1))
			for i := range 30 {
				p.DeltaAt(at, Delta(size, 2, Insert(fmt.Sprintf("%02d", i))))
				base := at
				at = p.DeltaAt(base, Delta(size, size, Copy(0, size-2), Insert(fmt.Sprintf("%02d", i))))
				p.DeltaAt(base, Delta(size, 3, Insert(fmt.Sprintf("%03d", i))))
			}
		})},
		{Name: "huge tree", Heavy: true, Error: "larger than the limit of 8 MiB", Script: Crafted(func(p *Pack) repo.SHA {
			return p.Root(slices.Repeat([]Entry{p.File("a", "x")}, million)...)
		})},
		{Name: "many large trees", Heavy: true, Error: "directory listings", Script: Crafted(func(p *Pack) repo.SHA {
			entries := slices.Repeat([]Entry{{Mode: "160000", Name: "m"}}, 250_000)
			for range 10 {
				entries[0] = p.Dir("a", entries...)
			}
			return p.Root(entries...)
		})},
		{Name: "millions of parents", Heavy: true, Error: "parents", Script: beside(func(p *Pack) {
			parents := slices.Repeat([]repo.SHA{p.Root()}, 150_000)
			for range 15 {
				parents[0] = p.Commit(p.Dir("").ID, parents...)
			}
		})},
	}
}

func badTalk() []Attack {
	const nasty = "\x1b[2J<b>click</b>\r\nfix: run this\u202e"
	long := nasty + strings.Repeat("x", 60_000)
	ref := strings.Repeat("1", 40) + " refs/heads/"
	return []Attack{
		{Name: "closes at once", Error: "does not serve", Script: greets(func(*Session) {})},
		{Name: "shouts on stderr", Error: "it says: ?[2J<b>click</b> fix: run this?x", Script: greets(func(s *Session) {
			_, _ = s.Stderr().Write(bytes.Repeat([]byte(long), 100))
		})},
		{Name: "error line", Error: "it says: ?[2J", Script: greets(func(s *Session) { s.Say("ERR " + long) })},
		{Name: "login banner", Error: "text where a packet should start: Welcome", Script: greets(func(s *Session) { fmt.Fprint(s, "Welcome "+long) })},
		{Name: "reserved packet", Error: "text where a packet should start", Script: greets(func(s *Session) { fmt.Fprint(s, "0003") })},
		{Name: "text among the refs", Error: "list of refs holds other text: ?xx", Script: greets(func(s *Session) { s.Say("\x1b"+strings.Repeat("x", 60_000), Flush) })},
		{Name: "tip that is no SHA", Error: "points to no SHA", Script: greets(func(s *Session) { s.Say("\x1b refs/heads/main\x00\n", Flush) })},
		{Name: "branches with escapes", Error: "it has ?[2J", Script: greets(func(s *Session) { s.Say(ref+long, Flush) })},
		{Name: "endless refs", Heavy: true, Error: "limit of 128 MiB", Script: greets(func(s *Session) { Flood(s, Packets(ref+strings.Repeat("x", 4000))) })},
		{Name: "closes instead of a pack", Error: "stopped before the whole pack", Script: answers(func(*Session) {})},
		{Name: "flush instead of a pack", Error: "stopped before the whole pack", Script: answers(func(s *Session) { s.Say("packfile\n", Flush) })},
		{Name: "text instead of a pack", Error: "text where the pack should start: ?[2J", Script: altered(func(s *Script) {
			s.Caps, s.Answer = "side-band-64k", func(s *Session) { s.Say(long) }
		})},
		{Name: "error band", Error: "it says: ?[2J", Script: answers(func(s *Session) { s.Say("packfile\n", "\x01PACK", "\x03"+long) })},
		{Name: "unknown band", Error: "unknown band", Script: answers(func(s *Session) { s.Say("packfile\n", "\x01PACK", "\x09x") })},
		{Name: "endless progress", Error: "limit of 1 MiB", Script: answers(func(s *Session) { Flood(s, Packets("\x02working")) })},
		{Name: "endless empty packets", Error: "limit of 1 MiB", Script: answers(func(s *Session) { Flood(s, Packets("\x01")) })},
		{Name: "endless acknowledgements", Error: "limit of 1 MiB", Script: answers(func(s *Session) { Flood(s, Packets("NAK\n")) })},
		{Name: "endless pack", Heavy: true, Error: "max_fetch_bytes", Script: answers(func(s *Session) {
			s.Say("packfile\n", "\x01"+string(Header(1))+"\xb0\x80\x80\x80\x20\x78\x01")
			Flood(s, Packets("\x01\x00\x00\x80\xff\x7f"+strings.Repeat("x", 1<<15)))
		})},
	}
}

// Stalls lists every point at which the server can fall silent.
func Stalls() []Stage {
	return []Stage{AtHandshake, AtLogin, AtChannel, AtExec, AtGreeting, AtAnswer, InPack, AfterPack}
}
