package filesync_test

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// What is here looks at the disk, and asks the kernel who may do what. It shares
// no code with the sync.

const (
	accessACL, defaultACL = "system.posix_acl_access", "system.posix_acl_default"
	capability            = "security.capability"
	// bindsPorts is cap_net_bind_service=ep.
	bindsPorts = "\x01\x00\x00\x02\x00\x04\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
)

// aclOf takes entries such as "u::6 u:4242:4 g::0 m::4 o::0", in the kernel's order.
func aclOf(text string) string {
	value := []byte{2, 0, 0, 0}
	for entry := range strings.FieldsSeq(text) {
		part, id := strings.Split(entry, ":"), uint32(1<<32-1)
		tag := map[string]uint16{"u": 1, "g": 4, "m": 16, "o": 32}[part[0]]
		if _, err := fmt.Sscan(part[1], &id); err == nil {
			tag *= 2
		}
		value = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16(value, tag), uint16(part[2][0]-'0'))
		value = binary.LittleEndian.AppendUint32(value, id)
	}
	return string(value)
}

func (s *stack) setAttr(path, name, value string) {
	s.Helper()
	s.must(unix.Lsetxattr(filepath.Join(s.dir, path), name, []byte(value), 0))
}

// node is all that a sync must restore of one path.
type node struct {
	mode, uid, gid uint32
	attrs, data    string
}

func (n node) is(kind uint32) bool { return n.mode&unix.S_IFMT == kind }

func (n node) String() string {
	return fmt.Sprintf("%o %d:%d %q %s", n.mode, n.uid, n.gid, n.data, n.attrs)
}

type snapshot map[string]node

func (s *stack) snapshot() snapshot {
	all := snapshot{}
	s.must(filepath.WalkDir(s.dir, func(at string, _ fs.DirEntry, err error) error {
		var st unix.Stat_t
		if err != nil || unix.Lstat(at, &st) != nil {
			return nil // the top is missing
		}
		n, buf := node{mode: st.Mode, uid: st.Uid, gid: st.Gid}, make([]byte, 4096)
		size, err := unix.Llistxattr(at, buf)
		for _, name := range slices.Sorted(strings.FieldsFuncSeq(string(buf[:size]), func(r rune) bool { return r == 0 })) {
			size, _ := unix.Lgetxattr(at, name, buf)
			n.attrs += fmt.Sprintf("%s=%x ", name, buf[:size])
		}
		if n.data, _ = os.Readlink(at); n.is(unix.S_IFREG) {
			data, _ := os.ReadFile(at)
			n.data = string(data)
		}
		path, _ := filepath.Rel(s.dir, at)
		all[path] = n
		return err
	}))
	return all
}

func (s *stack) isAsIn(want snapshot) {
	s.Helper()
	got := s.snapshot()
	both := maps.Clone(want)
	maps.Copy(both, got)
	for path := range both {
		if got[path] != want[path] {
			s.Errorf("%s is %v, want %v", path, got[path], want[path])
		}
	}
}

// person is a user, with all their groups.
type person []int

var people = []person{{stranger, stranger + 1}, {5001, 6001}, {5002, 6002}, {5003, 6001, 6002}, {5004, 5004}}

// open is open(2) by that user, from the directory top.
func (p person) open(top int, path string, flags int) *os.File {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	groups, _ := unix.Getgroups()
	_, _, _ = unix.Setgroups(p[1:]), unix.Setfsgid(p[1]), unix.Setfsuid(p[0])
	fd, err := unix.Openat2(top, path, &unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Resolve: unix.RESOLVE_NO_SYMLINKS})
	_, _, _ = unix.Setfsuid(0), unix.Setfsgid(0), unix.Setgroups(groups)
	if err != nil {
		return nil
	}
	return os.NewFile(uintptr(fd), path)
}

// right is that a user can open a path, and what they find there.
type right struct {
	uid        int
	path, data string
}

// rights tries every file as every user, with flags to read or to write.
func (s *stack) rights(flags int) map[right]bool {
	all := map[right]bool{}
	top, err := unix.Open(filepath.Dir(s.dir), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return all
	}
	defer unix.Close(top)
	_ = filepath.WalkDir(s.dir, func(at string, d fs.DirEntry, err error) error { // a sync may be at work
		for i := 0; err == nil && d.Type().IsRegular() && i < len(people); i++ {
			if f := people[i].open(top, filepath.Base(s.dir)+at[len(s.dir):], flags); f != nil {
				buf := make([]byte, 100)
				n, _ := f.Read(buf)
				f.Close()
				all[right{people[i][0], at[len(s.dir)+1:], string(buf[:n])}] = true
			}
		}
		return nil
	})
	return all
}

// who lists the users with a right to path.
func who(rights map[right]bool, path string) (uids []int) {
	for r := range rights {
		if r.path == path {
			uids = append(uids, r.uid)
		}
	}
	slices.Sort(uids)
	return uids
}

func (s *stack) readBy(path string, want ...int) {
	s.Helper()
	if got := who(s.rights(unix.O_RDONLY), path); !slices.Equal(got, want) {
		s.Errorf("%s can be read by %v, want %v: it is %v", path, got, want, s.snapshot()[path])
	}
}
