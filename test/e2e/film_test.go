//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"pullgate/test/fakebot"
	"pullgate/test/thread"
)

// film is all that a site's disk, dir/var, went through while the real binary
// fetched, asked, took a tap and applied.
type film struct {
	*site
	mu      sync.Mutex
	frames  []frame
	outside []outside // for each frame
	err     error

	question fakebot.Message
	tapCall  int // how many calls the bot had had by the tap
	answered int // the first frame in which the owner has seen the tap taken

	kill     killer
	dirSyncs int   // by root
	killed   int   // the frame of the kill
	unsynced inode // the directory whose sync it prevented
}

// killer says whether root is killed in place of its nth sync of a directory.
type killer func(n int, dir string) bool

// outside is what no power cut takes back.
type outside struct {
	calls   int // to the bot
	tapped  bool
	applies string
}

// shoot adds a frame, and returns its number. The caller holds the lock.
func (f *film) shoot(next frame) int {
	f.outside = append(f.outside, outside{len(f.bot.Calls()), f.question.ID != 0, read(f.dir + "/applies")})
	var err error
	next.image, err = photograph(f.dir + "/var")
	f.frames, f.err = append(f.frames, next), errors.Join(f.err, err)
	return len(f.frames) - 1
}

func (f *film) still() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.shoot(frame{})
}

// before takes a frame ahead of each call that gives or takes a name or a right,
// so that each is a change of its own, and ahead of each sync.
func (f *film) before(c call, root bool) (kill bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case c.is(unix.SYS_FSYNC, unix.SYS_FDATASYNC):
		fd := fmt.Sprintf("/proc/%d/fd/%d", c.thread, c.args[0])
		path, _ := os.Readlink(fd)
		var st unix.Stat_t
		if unix.Stat(fd, &st) != nil || !strings.HasPrefix(path, f.dir) {
			return false
		}
		if root && st.Mode&unix.S_IFMT == unix.S_IFDIR {
			f.dirSyncs++
			if f.killed == 0 && f.kill != nil && f.kill(f.dirSyncs, path) {
				f.killed, f.unsynced = f.shoot(frame{}), inode(st.Ino)
				return true
			}
		}
		f.shoot(frame{syncs: inode(st.Ino)})
	case c.is(unix.SYS_OPENAT) && c.args[2]&unix.O_CREAT != 0,
		c.is(unix.SYS_MKDIRAT, unix.SYS_SYMLINKAT, unix.SYS_LINKAT, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2, unix.SYS_UNLINKAT,
			unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT):
		f.shoot(frame{})
	}
	return false
}

// act runs one of root's commands, and again if it was killed.
func (f *film) act(verb string) {
	killed := f.killed
	f.must(trace(f.command(verb), func(int) {}, func(c call) bool { return f.before(c, true) }))
	if f.killed != killed {
		f.act(verb)
	}
}

// record takes a site through the question about tip, its tap and its apply.
func record(s *site, tip string, kill killer) *film {
	f := &film{site: s, kill: kill}
	f.still()
	listener, started, ended := s.listener(), make(chan int), make(chan error)
	go func() {
		err := trace(listener, func(pid int) { started <- pid }, func(c call) bool { return f.before(c, false) })
		close(started)
		ended <- err
	}()
	if <-started == 0 {
		s.must(<-ended)
	}
	defer func() {
		s.must(listener.Process.Signal(syscall.SIGTERM), <-ended)
		f.still()
		s.must(f.err)
	}()

	f.act("run")
	question := s.question(tip)
	f.mu.Lock()
	f.question, f.tapCall = question, len(s.bot.Calls())
	query := s.bot.Tap(question, "Apply")
	f.mu.Unlock()
	s.bot.WaitAnswer(s.T, query)
	s.confirmed()
	f.answered = f.still()
	f.act("apply")
	s.delivered()
	return f
}

// confirmed returns once Telegram holds no tap that it would deliver again.
func (s *site) confirmed() {
	s.bot.Wait(s.T, "the tap to be confirmed", func() bool { return len(s.bot.Pending()) == 0 })
}

// boot is the site after a cut, with the chat as it was then. It has the same
// path, which the state knows, but only this test sees it.
func (f *film) boot(t *testing.T, c *cut) (*site, outside) {
	thread.Tmpfs(t, f.dir, "64m")
	s, then := siteIn(t, f.dir), f.outside[len(c.frames)-1]
	write(t, s.dir+"/applies", then.applies, 0o644)
	s.must(c.restore(c.frames[0].root, s.dir+"/var"))
	replay := func(calls []fakebot.Call) {
		for _, call := range calls {
			_, _ = s.bot.Call(call.Method, call.Params) // what failed then fails now
		}
	}
	if calls := f.bot.Calls()[:then.calls]; then.tapped {
		replay(calls[:f.tapCall])
		s.bot.Tap(f.question, "Apply")
		replay(calls[f.tapCall:])
	} else {
		replay(calls)
	}
	s.bot.Advance(5 * time.Second) // or the first poll is throttled
	return s, then
}
