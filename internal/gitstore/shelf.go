package gitstore

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"

	"pullgate/internal/repo"
)

// The shelf's file is a row of records, each after its length and its checksum.
// The checksum starts from the receipt's era, so all records lapse once an object
// may have left the store. It only saves work, and is not synced: what follows a
// bad record is dropped.
const (
	shelfFile     = "pullgate-shelf-1" // the number changes with the records' form, or the rules for a tree
	frameSize     = 8
	maxShelfBytes = 256 << 20
	shelfSlack    = 64 << 10
)

// shelf is a repo.Shelf, and the file that it came from.
type shelf struct {
	repo.Shelf
	era   uint32
	bytes int
	torn  bool // there is more after them
}

func (s *shelf) checksum(record []byte) uint32 { return crc32.Update(s.era, crc32.IEEETable, record) }

// Shelf holds the directories that were judged before. Close stores what is new
// on it, if this Store has fetched.
func (s *Store) Shelf() *repo.Shelf {
	if era := s.readReceipt().Era; s.shelf == nil || s.shelf.era != era || era == 0 {
		s.shelf = &shelf{era: era}
		s.shelf.load(filepath.Join(s.dir, shelfFile))
	}
	return &s.shelf.Shelf
}

func (s *shelf) load(path string) {
	s.torn = true
	if info, err := os.Stat(path); s.era == 0 || err != nil || info.Size() > maxShelfBytes {
		return
	}
	data, err := os.ReadFile(path)
	for len(data) >= frameSize {
		size, sum, rest := binary.LittleEndian.Uint32(data), binary.LittleEndian.Uint32(data[4:]), data[frameSize:]
		if uint64(size) > uint64(len(rest)) || s.checksum(rest[:size]) != sum || !s.Load(rest[:size]) {
			break
		}
		s.bytes, data = s.bytes+frameSize+int(size), rest[size:]
	}
	s.torn = err != nil || len(data) > 0
}

// save appends what is new. Once a third of the file is out of use, it starts
// afresh instead.
func (s *shelf) save(path string) {
	all, fresh := s.InUse()
	if s.era == 0 || len(fresh) == 0 || recordBytes(all) > maxShelfBytes/2 {
		return
	}
	how := os.O_APPEND
	if s.torn || s.bytes+recordBytes(fresh) > recordBytes(all)*3/2+shelfSlack {
		how, fresh = os.O_TRUNC, all
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|how, 0o600)
	if err != nil {
		return
	}
	out := bufio.NewWriterSize(file, 64<<10)
	record := make([]byte, frameSize)
	for _, f := range fresh {
		record = f.Record(record[:frameSize])
		binary.LittleEndian.PutUint32(record, uint32(f.RecordSize()))
		binary.LittleEndian.PutUint32(record[4:], s.checksum(record[frameSize:]))
		_, _ = out.Write(record) // Flush tells
	}
	if cmp.Or(out.Flush(), file.Close()) != nil {
		_ = os.Remove(path) // a full disk has better uses for the room
	}
}

func recordBytes(folders []*repo.Folder) (n int) {
	for _, f := range folders {
		n += frameSize + f.RecordSize()
	}
	return n
}
