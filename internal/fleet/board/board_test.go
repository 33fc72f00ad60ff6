package board_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"pullgate/internal/fleet"
	"pullgate/internal/fleet/board"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/repo"
	"pullgate/test/sshd"
	"pullgate/test/tools"
)

func TestMain(m *testing.M) {
	if status, isChild := remote.Main(os.Args[1:]); isChild {
		syscall.Exit(status) // under the race detector, os.Exit waits for a second
	}
	os.Exit(m.Run())
}

const name fleet.Name = "prod"

// site is a real repo, and a board that reaches it.
type site struct {
	board.Board
	t        *testing.T
	dir      string
	warnings []string
}

func everyWay(t *testing.T, test func(*site)) {
	overSSH := func(o sshd.Options) func(*testing.T, string) remote.Remote {
		return func(t *testing.T, dir string) remote.Remote {
			s := sshd.New(t, o)
			return remote.Remote{URL: s.URL(dir), DeployKey: remote.Secret{Path: s.Key}, KnownHosts: s.KnownHosts}
		}
	}
	for way, reach := range map[string]func(*testing.T, string) remote.Remote{
		"ssh v2": overSSH(sshd.Options{}),
		"ssh v0": overSSH(sshd.Options{V0: true}),
		"local":  func(_ *testing.T, dir string) remote.Remote { return remote.Remote{URL: dir} },
	} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			tools.Need(t, "git")
			s := &site{t: t, dir: tools.Dir(t)}
			s.git("", "init", "-q", "--bare")
			s.Board = board.Board{Ctx: t.Context(), Name: name, Remote: reach(t, s.dir), Scratch: tools.Dir(t),
				Warn: func(text string) { s.warnings = append(s.warnings, text) }}
			test(s)
			if left, _ := os.ReadDir(s.Scratch); len(left) > 0 {
				t.Errorf("%s is left behind", left[0].Name())
			}
		})
	}
}

func (s *site) git(input string, args ...string) string {
	s.t.Helper()
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Stdin, cmd.Env = s.dir, strings.NewReader(input), []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("git %s: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) look(refs ...fleet.Ref) (map[fleet.Ref]repo.SHA, map[fleet.Ref]fleet.Post) {
	s.t.Helper()
	branches, err := s.List(refs)
	s.must(err)
	posts, err := s.Read(branches, fleet.MaxReportBytes)
	s.must(err)
	return branches, posts
}

// imported is one commit for git fast-import.
func imported(ref fleet.Ref, mode, path, data string) string {
	return fmt.Sprintf("commit %s\ncommitter ops <ops@example.com> 0 +0000\ndata 0\nM %s inline %s\ndata %d\n%s\n", ref, mode, path, len(data), data)
}

func TestAPostReplacesTheOneBeforeAndGitCanReadIt(t *testing.T) {
	everyWay(t, func(s *site) {
		ref := name.OrderRef()
		if branches, _ := s.look(ref); len(branches) > 0 {
			t.Errorf("an empty board has %v", branches)
		}
		for _, text := range []string{"one", "two", "two"} {
			files := fleet.Files{"order.json": []byte(text), "order.json.sig": []byte("signature")}
			s.must(s.Publish(ref, files))
			s.must(s.Publish(ref+"-not-asked-for", files))
			branches, posts := s.look(ref)
			if len(branches) != 1 || branches[ref] != s.ID(files) || !maps.EqualFunc(posts[ref].Files, files, bytes.Equal) {
				t.Errorf("the board has %v and %q; want %s and %q", branches, posts, s.ID(files), files)
			}
			if got, count := s.git("", "show", string(ref)+":order.json"), s.git("", "rev-list", "--count", string(ref)); got != text || count != "1" {
				t.Errorf("git reads %q in %s commits; want %q in one", got, count, text)
			}
		}
		s.git("", "fsck", "--strict")
	})
}

func TestABadBranchHidesNoOther(t *testing.T) {
	everyWay(t, func(s *site) {
		want, stream := map[fleet.Ref]string{}, ""
		for i := range 70 {
			ref := name.ReportRef(fleet.Host(fmt.Sprintf("web%02d", i)))
			want[ref], stream = "", stream+imported(ref, "100644", "report.json", strings.Repeat("much the same\n", 50)+string(ref))
		}
		add := func(host fleet.Host, flaw, mode, path, data string) {
			want[name.ReportRef(host)], stream = flaw, stream+imported(name.ReportRef(host), mode, path, data)
		}
		noise := make([]byte, 3<<20)
		rand.Read(noise)
		add("x-huge", "is larger than 32 KiB", "100644", "report.json", string(noise))
		add("web10-zeros", "is larger than 32 KiB", "100644", "report.json", string(make([]byte, 1<<20)))
		add("web20-link", "is not one commit", "120000", "report.json", "/etc/shadow")
		add("web30-deep", "is not one commit", "100644", "a/report.json", "x")
		add("web40-history", "", "100644", "report.json", "1")
		add("web40-history", "is not one commit", "100644", "report.json", "2")
		s.git(stream, "fast-import", "--quiet")

		_, posts := s.look(slices.Collect(maps.Keys(want))...)
		for ref, flaw := range want {
			post, read := posts[ref]
			if !read || !strings.HasPrefix(post.Flaw, flaw) || (flaw == "") != bytes.HasSuffix(post.Files["report.json"], []byte(ref)) {
				t.Errorf("%s gives %.80q (read: %v), want the flaw %q", ref, post, read, flaw)
			}
		}
	})
}

// Neither is larger than a report on the wire, or in the files of its last commit.
func TestABranchIsNotInflatedFarPastItsLimit(t *testing.T) {
	everyWay(t, func(s *site) {
		if s.Remote.KnownHosts == "" {
			return // of a local board only those files are read
		}
		whole, deltas := name.ReportRef("whole"), name.ReportRef("deltas")
		stream := imported(whole, "100644", "report.json", string(make([]byte, 4<<20)))
		for i := range 20 {
			stream += imported(deltas, "100644", "report.json", fmt.Sprint(strings.Repeat("much the same\n", 2000), i))
		}
		s.git(stream+imported(whole, "100644", "report.json", "x"), "fast-import", "--quiet")
		_, posts := s.look(whole, deltas)
		for _, ref := range []fleet.Ref{whole, deltas} {
			if flaw := posts[ref].Flaw; flaw != "is larger than 32 KiB" {
				t.Errorf("%s was read through: it %s", ref, flaw)
			}
		}
	})
}

func TestABranchThatIsNotGivenIsLeftOutAndNamed(t *testing.T) {
	everyWay(t, func(s *site) {
		good, gone := name.ReportRef("good"), name.ReportRef("gone")
		files := fleet.Files{"report.json": []byte("x")}
		s.must(s.Publish(good, files))
		posts, err := s.Read(map[fleet.Ref]repo.SHA{good: s.ID(files), gone: {1}}, fleet.MaxReportBytes)
		s.must(err)
		if len(posts) != 1 || posts[good].Files == nil || len(s.warnings) != 1 || !strings.Contains(s.warnings[0], string(gone)) {
			t.Errorf("the posts are %q, and the warnings %q", posts, s.warnings)
		}
	})
}

func TestARejectedPushIsTriedAgainAndThenNamesTheBoard(t *testing.T) {
	everyWay(t, func(s *site) {
		if s.Remote.KnownHosts == "" {
			return // hooks are the server's
		}
		hook := func(script string) { s.hook("pre-receive", script) }
		s.must(s.Probe())
		hook("test -e tried || { touch tried; exit 1; }")
		s.must(s.Publish(name.OrderRef(), fleet.Files{"order.json": []byte("1")}))
		hook("echo Commits must be signed.; exit 1")
		err := s.Publish(name.OrderRef(), fleet.Files{"order.json": []byte("2")})
		if err == nil || !strings.HasPrefix(err.Error(), "fleet.board: the server rejected the push") ||
			!strings.Contains(err.Error(), "hook declined") ||
			!strings.Contains(err.Error(), "it says: Commits must be signed.") ||
			strings.Contains(err.Error(), "write access") {
			t.Errorf("the error is %v", err)
		}
	})
}

func (s *site) hook(name, script string) {
	s.must(os.WriteFile(filepath.Join(s.dir, "hooks", name), []byte("#!/bin/sh\n"+script+"\n"), 0o755))
}

func (s *site) local() bool { return s.Remote.KnownHosts == "" }

func order(text string) fleet.Files {
	return fleet.Files{"order.json": []byte(text), "order.json.sig": []byte("the same in each")}
}

// likeGitLab makes the first branch that it gets the default, and protects it.
const likeGitLab = `read old new ref
git rev-parse -q --verify HEAD >/dev/null || { echo ref: $ref >HEAD; exit; }
test $ref != $(git symbolic-ref HEAD) || { echo GitLab: You are not allowed to force push; exit 1; }`

func TestAnEmptyBoardWorksWhereTheFirstBranchIsProtected(t *testing.T) {
	everyWay(t, func(s *site) {
		if s.local() {
			return
		}
		s.hook("pre-receive", likeGitLab)
		s.must(errors.Join(s.Publish(name.OrderRef(), order("1")), s.Publish(name.OrderRef(), order("2")), s.Probe()))
		if ref, err := s.Default(); ref != "" || err != nil {
			t.Errorf("the default branch is %s: %v", ref, err)
		}
		s.git("", "symbolic-ref", "HEAD", string(name.OrderRef()))
		if ref, err := s.Default(); ref != name.OrderRef() {
			t.Errorf("the default branch is %q: %v", ref, err)
		}
	})
}

func TestAProbeProvesAForcedPushAndLeavesOtherBranchesAlone(t *testing.T) {
	everyWay(t, func(s *site) {
		if s.local() {
			return
		}
		s.git(imported("refs/heads/main", "100644", "notes", "ours"), "fast-import", "--quiet")
		s.git("", "config", "receive.denyNonFastForwards", "true")
		s.must(s.Reach())
		if err := s.Probe(); !errors.Is(err, remote.ErrRejected) ||
			!strings.Contains(err.Error(), "denying non-fast-forward") {
			t.Errorf("the error is %v", err)
		}
		s.git("", "config", "receive.denyNonFastForwards", "false")
		s.must(s.Probe())
		s.git("", "show", "main:notes")
	})
}

func TestHostsCanProbeAnEmptyBoardSideBySide(t *testing.T) {
	everyWay(t, func(s *site) {
		var hosts sync.WaitGroup
		for range 4 {
			hosts.Go(func() {
				if err := s.Probe(); err != nil {
					t.Error(err)
				}
			})
		}
		hosts.Wait()
	})
}

func TestABranchInTheWayIsNamed(t *testing.T) {
	everyWay(t, func(s *site) {
		for _, junk := range []string{"pullgate/prod/hosts/web1/old", "pullgate/prod/hosts", "pullgate"} {
			s.git(imported(fleet.Ref("refs/heads/"+junk), "100644", "x", "x"), "fast-import", "--quiet")
			err := s.Publish(name.ReportRef("web1"), order("1"))
			if text := fmt.Sprint(err); !strings.Contains(text, junk+" is in the way") ||
				!strings.HasSuffix(text, "--delete "+junk) {
				t.Errorf("the error is %v", err)
			}
			s.git("", "update-ref", "-d", "refs/heads/"+junk)
		}
		s.must(s.Publish(name.ReportRef("web1"), order("1")))
	})
}

func TestAPushWaitsForThePostReceiveHook(t *testing.T) {
	everyWay(t, func(s *site) {
		if s.local() {
			return
		}
		s.hook("post-receive", "read old new ref; sleep .3; echo thanks; echo $new >seen")
		s.must(s.Publish(name.OrderRef(), order("1")))
		if seen, _ := os.ReadFile(s.dir + "/seen"); string(seen) != s.ID(order("1")).String()+"\n" {
			t.Errorf("the hook has seen %q", seen)
		}
	})
}

func TestALocalBoardKeepsOnlyWhatItsRefsName(t *testing.T) {
	everyWay(t, func(s *site) {
		if !s.local() {
			return
		}
		s.must(s.Publish(name.OrderRef(), fleet.Files{"order.json": []byte("tagged")}))
		s.git("", "tag", "kept", string(name.OrderRef()))
		for i := range 20 {
			s.must(s.Publish(name.OrderRef(), order(fmt.Sprint(i/2))))
		}
		if junk, count := s.git("", "fsck", "--strict", "--unreachable"), s.git("",
			"count-objects"); strings.Contains(junk, "unreachable") ||
			!strings.HasPrefix(count, "7 objects") {
			t.Errorf("git finds %s, and says: %s", count, junk)
		}
	})
}

func TestARefusedKeyIsToBeAddedWithWriteAccess(t *testing.T) {
	everyWay(t, func(s *site) {
		if s.Remote.KnownHosts == "" {
			return
		}
		s.Remote.DeployKey.Path = filepath.Join(tools.Dir(s.t), "key")
		s.must(sshd.WriteKey(s.Remote.DeployKey.Path, sshd.NewKey("ed25519")))
		_, err := s.List([]fleet.Ref{name.OrderRef()})
		if text := fmt.Sprint(err); !strings.HasPrefix(text, "fleet.board_key: ") || !strings.Contains(text, "with write access") || strings.Contains(text, "deploy") {
			s.t.Errorf("the error is %v", err)
		}
	})
}
