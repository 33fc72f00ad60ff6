//go:build e2e

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"pullgate/test/thread"
)

// story is a host at the commit old, and a branch that has moved on to tip.
type story struct {
	origin
	old, tip string
}

func newStory(t *testing.T, change string) story {
	r := newRepo(t)
	return story{r, r.push(t, "echo old >conf; echo old >gone"), r.push(t, "echo new >conf; rm gone; "+change)}
}

func (st story) configure(s *site) {
	s.configure(`on_failure = "rollback"
[repo]
url = "` + st.bare + `"
[sync]
to = "$DIR/stack"
[commands]
check = ["/bin/true"]
check_user = "nobody"
health = ["/bin/true"]
` + recording)
	write(s.T, s.dir+"/stack/conf", "by hand\n", 0o644)
	write(s.T, s.dir+"/stack/gone", "old\n", 0o600)
}

// finish holds a site on which the tip was just tapped to the one good ending.
func (st story) finish(s *site) {
	s.Helper()
	s.do("apply")
	s.do("apply")
	s.wantApplies(st.tip)
	s.wantStatus(standing{applied: st.tip})
	if s.told(": applied\n"+st.tip) == 0 {
		s.Fatalf("no message reports the apply of %s, want at least one", st.tip)
	}
}

// atEachWrite plays a trial once unharmed, to count the victim's writes, and
// then again with a kill at each of them.
func atEachWrite(t *testing.T, atLeast int, trial func(s *site, n int) (seen int)) {
	var writes int
	passed := t.Run("unharmed", func(t *testing.T) { writes = trial(siteInMemory(t), 0) })
	if !passed || writes < atLeast {
		t.Fatalf("%d writes were seen, want at least %d", writes, atLeast)
	}
	for n := 1; n <= writes; n++ {
		t.Run(fmt.Sprint("write ", n), func(t *testing.T) {
			t.Parallel()
			if seen := trial(siteInMemory(t), n); seen < min(n, atLeast) {
				t.Errorf("it ended unharmed after %d writes, want at least %d", seen, min(n, atLeast))
			}
		})
	}
}

func (s *site) kill(verb string, n int) (seen int) {
	seen, err := killAt(s.command(verb), n, func(int) {})
	s.must(err)
	return seen
}

func TestE2EAKilledRunAsksOnceAndAppliesNothing(t *testing.T) {
	t.Parallel()
	st := newStory(t, "")
	atEachWrite(t, 30, func(s *site, n int) int {
		st.configure(s)
		s.listen()
		seen := s.kill("run", n)
		s.delivered() // so that the repair meets a listener that has been at work
		s.do("apply")
		s.wantApplies()
		s.approve(st.tip)
		st.finish(s)
		s.wantAsked(1)
		return seen
	})
}

// wantEnding holds a site, after an apply that was harmed and then given its
// chance, to the full ending or to a pause that the owner was told of.
func (st story) wantEnding(s *site, applies []string, applied, report, conf string) {
	s.Helper()
	now, ran := s.status(), s.applies()
	if now.InProgress != nil || len(s.waiting("inbox")) > 0 {
		s.Fatalf("in progress: %v, in the inbox: %q; want neither", now.InProgress != nil, s.waiting("inbox"))
	}
	if left, _ := filepath.Glob(s.dir + "/stack/.pullgate-tmp*"); left != nil {
		s.Errorf("the sync left %q behind", left)
	}
	if !now.Paused {
		s.wantApplies(applies...)
		s.wantTold(report + "\n" + st.tip)
		if got := read(s.dir + "/stack/conf"); now.Applied != applied || got != conf || s.told("was cut off;") > 0 {
			s.Fatalf("it ended at %s, with %q in conf and %d reports of a cut-off; want %s, %q and none",
				now.Applied, got, s.told("was cut off;"), applied, conf)
		}
		return
	}
	s.wantTold("was cut off; the instance is paused\n"+st.tip, "pullgate resume web")
	s.wantApplies(applies[:min(len(ran), len(applies))]...)
	if got := read(s.dir + "/stack/conf"); now.Applied != st.old || got != "by hand\n" && got != "new\n" {
		s.Fatalf("cut off, it is at %s, with %q in conf; want %s, with the edit or the new text", now.Applied, got, st.old)
	}
	// The tap is spent: going on takes a new one.
	s.do("status", "--resume")
	s.do("run")
	s.do("apply")
	s.wantApplies(ran...)
}

func (st story) wantEditKept(s *site) {
	s.Helper()
	sets, _ := os.ReadDir(s.dir + "/var/lib/web/edited")
	if read(s.dir+"/stack/conf") != "by hand\n" && !slices.ContainsFunc(sets, func(set os.DirEntry) bool {
		return read(s.dir+"/var/lib/web/edited/"+set.Name()+s.dir+"/stack/conf") == "by hand\n"
	}) {
		s.Error("the file that was edited on the host is lost")
	}
}

func TestE2EAKilledApplyEndsOrPausesAndSaysSo(t *testing.T) {
	t.Parallel()
	good, bad := newStory(t, ""), newStory(t, "touch bad")
	for name, c := range map[string]struct {
		story
		applies               []string
		applied, report, conf string
	}{
		"apply":    {good, []string{good.tip}, good.tip, ": applied", "new\n"},
		"rollback": {bad, []string{bad.tip, bad.old}, bad.old, "failed, and was rolled back", "by hand\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			atEachWrite(t, 40, func(s *site, n int) int {
				c.configure(s)
				s.do("adopt", c.old)
				s.listen()
				s.approve(c.tip)
				seen := s.kill("apply", n)
				s.delivered()
				if n%2 == 0 { // either may be the first to find what is left
					s.do("run")
				}
				s.try("apply")
				s.do("apply")
				c.wantEnding(s, c.applies, c.applied, c.report, c.conf)
				c.wantEditKept(s)
				if gone, err := os.Stat(s.dir + "/stack/gone"); err == nil && gone.Mode() != 0o600 {
					s.Errorf("a private file came back with the mode %v", gone.Mode())
				}
				return seen
			})
		})
	}
}

func TestE2EAnApplyKilledInItsCommandPausesAndSaysSo(t *testing.T) {
	t.Parallel()
	st, s := newStory(t, ""), newSite(t)
	s.configure(fmt.Sprintf("[repo]\nurl = %q\n[commands]\n%s", st.bare, strings.Replace(recording, "test ! -e bad", "test -e mended || kill -KILL $PPID", 1)))
	s.listen()
	s.approve(st.tip)
	if s.command("apply").Run() == nil {
		t.Fatal("apply ended well, want it killed")
	}
	s.do("run")
	s.do("apply")
	s.wantTold("the apply was cut off; the instance is paused\n" + st.tip)
	mended := st.push(t, "touch mended")
	s.do("run")
	s.wantStatus(standing{paused: true})
	s.wantAsked(1)
	s.do("status", "--resume")
	s.wantText(s.approve(mended), "The last apply, of "+st.tip[:12])
	s.do("apply")
	s.wantApplies(st.tip, mended)
}

func TestE2EAKilledListenerLosesNoTapOrReport(t *testing.T) {
	t.Parallel()
	st := newStory(t, "")
	atEachWrite(t, 15, func(s *site, n int) (seen int) {
		st.configure(s)
		s.do("run")
		// As under systemd, a second listener starts when the first has died.
		first, second := s.listener(), s.listener()
		pids, ended := make(chan int, 1), make(chan error, 1)
		go func() {
			defer close(pids)
			var err error
			seen, err = killAt(first, n, func(pid int) { pids <- pid })
			if err == nil && 0 < n && n <= seen {
				err = second.Start()
			}
			ended <- err
		}()
		<-pids
		defer func() {
			_ = first.Process.Signal(syscall.SIGTERM) // it may be dead
			s.must(<-ended)
			if second.Process != nil {
				s.must(second.Process.Kill())
				_ = second.Wait()
			}
		}()

		s.bot.Tap(s.question(st.tip), "Apply")
		s.confirmed()
		st.finish(s)
		return seen
	})
}

// smallDisk puts all that pullgate keeps on a disk that fill leaves with so
// many free pages, until the returned function frees it again.
func (s *site) smallDisk() (fill func(pages int) (free func())) {
	thread.Tmpfs(s.T, s.dir+"/var", fmt.Sprint(256*os.Getpagesize()))
	return func(pages int) func() {
		ballast := s.dir + "/var/ballast"
		if err := os.WriteFile(ballast, bytes.Repeat([]byte("x"), 257*os.Getpagesize()), 0o600); !errors.Is(err, syscall.ENOSPC) {
			s.Fatalf("the disk did not fill: %v", err)
		}
		s.must(os.Truncate(ballast, int64(len(read(ballast))-pages*os.Getpagesize())))
		return func() { s.must(os.Remove(ballast)) }
	}
}

// withEachRoom plays a trial with no free page, then one, and so on, until the
// disk is no longer in the way.
func withEachRoom(t *testing.T, trial func(s *site, fill func() (free func())) (hindered bool)) {
	for pages, hindered := 0, true; hindered && !t.Failed(); pages++ {
		t.Run(fmt.Sprint(pages, " pages free"), func(t *testing.T) {
			s := newSite(t)
			fill := s.smallDisk()
			hindered = trial(s, func() func() { return fill(pages) })
			if pages == 0 && !hindered || pages > 100 {
				t.Errorf("with %d pages free it was hindered: %t; want the room to make a difference", pages, hindered)
			}
		})
	}
}

func TestE2EARunOnAFullDiskFailsAloudAndRecovers(t *testing.T) {
	t.Parallel()
	st := newStory(t, "")
	withEachRoom(t, func(s *site, fill func() func()) bool {
		st.configure(s)
		free := fill()
		output, status := s.try("run")
		free()
		if status != 0 {
			s.wantText(output, "no space left")
		}
		s.listen()
		s.approve(st.tip)
		st.finish(s)
		return status != 0
	})
}

func TestE2EAnApplyOnAFullDiskLosesNoTapOrReport(t *testing.T) {
	t.Parallel()
	st := newStory(t, "")
	withEachRoom(t, func(s *site, fill func() func()) bool {
		st.configure(s)
		s.do("adopt", st.old)
		stop := s.listen()
		s.approve(st.tip)
		stop() // it would free pages, and take them, as it pleases
		free := fill()
		_, status := s.try("apply")
		free()
		s.listen()
		s.do("apply")
		if s.told("no space left", st.tip) > 0 {
			s.wantApplies()
			s.wantStack(map[string]string{"conf": "by hand\n"})
		} else {
			st.wantEnding(s, []string{st.tip}, st.tip, ": applied", "new\n")
		}
		st.wantEditKept(s)
		return status != 0
	})
}

func TestE2EAListenerOnAFullDiskLosesNoQuestion(t *testing.T) {
	t.Parallel()
	st, s := newStory(t, ""), newSite(t)
	fill := s.smallDisk()
	st.configure(s)
	s.do("run")
	free := fill(0)
	stop := s.listen()
	s.bot.WaitQuestion(t, st.tip)
	stop() // with nothing saved, the buttons that it sent are dead
	free()
	s.listen()
	s.tap(s.question(st.tip))
	st.finish(s)
}

func TestE2EADiskThatTheApplyFillsLosesNoReport(t *testing.T) {
	t.Parallel()
	st, s := newStory(t, ""), newSite(t)
	s.smallDisk()
	s.configure(fmt.Sprintf("[repo]\nurl = %q\n[commands]\n%s", st.bare, strings.Replace(recording, "test ! -e bad", "! cat /dev/zero >$DIR/var/ballast", 1)))
	stop := s.listen()
	s.approve(st.tip)
	stop()
	s.try("apply")
	s.must(os.Remove(s.dir + "/var/ballast"))
	s.listen()
	st.finish(s)
}

func TestE2EOnAFullDiskTheOwnerIsStillTold(t *testing.T) {
	t.Parallel()
	st, s := newStory(t, ""), newSite(t)
	fill := s.smallDisk()
	s.configure(fmt.Sprintf("[repo]\nurl = %q\n[limits]\nalert_after = \"1s\"\n[commands]\n%s", st.bare, recording))
	s.listen()
	s.do("run")
	lasting := time.After(time.Second)
	question := s.question(st.tip)
	free := fill(0)
	s.wantText(s.bot.WaitAnswer(t, s.bot.Tap(question, "Apply")).Text, "Tap again")
	<-lasting
	s.exits(1, "run")
	s.wantTold("its state cannot be read or written", "no space left")
	free()
	s.tap(question)
	st.finish(s)
}
