package gitstore

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pullgate/internal/gitstore/pack"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/repo"
	"pullgate/test/sshd"
	"pullgate/test/tools"
)

// overEveryTransport runs a test against real git, reached in every way.
func overEveryTransport(t *testing.T, test func(t *testing.T, via func(*origin) remote.Remote)) {
	overSSH := func(opts sshd.Options) func(*origin) remote.Remote {
		return func(r *origin) remote.Remote { return sshRemote(sshd.New(r.t, opts), r.dir) }
	}
	for name, via := range map[string]func(*origin) remote.Remote{
		"local":    func(r *origin) remote.Remote { return localRemote(r.dir) },
		"ssh v2":   overSSH(sshd.Options{}),
		"ssh v0":   overSSH(sshd.Options{V0: true}),
		"https v2": func(r *origin) remote.Remote { return httpsRemote(r.t, backend(r)) },
		"https v0": func(r *origin) remote.Remote {
			git := backend(r)
			return httpsRemote(r.t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				req.Header.Del("Git-Protocol")
				git.ServeHTTP(w, req)
			}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, via)
		})
	}
}

// objectCount counts once a base that a thin pack has borrowed.
func objectCount(s *Store) int {
	ids := map[repo.SHA]bool{}
	for _, id := range must(pack.IDs(must(s.objects.Packs())...)) {
		ids[id] = true
	}
	return len(ids)
}

// newest is the pack that the tip came in. It may hold a base for each new tree.
func newest(s *Store) *pack.Pack { return must(s.objects.Locate(must(s.ref(refTip)))).Pack }

func TestFetchFollowsTheBranchAndTakesOnlyWhatIsNew(t *testing.T) {
	overEveryTransport(t, func(t *testing.T, via func(*origin) remote.Remote) {
		r := newRepo(t)
		want := files{"empty": "", "dir/sub/file": "deep", "tab\tnew\nline\xff": "odd name", "lfs": "version https://git-lfs.example.com/spec/v1\n"}
		r.commit(want)
		for version := range 4 {
			want["prose"] = prose(version)
			r.commit(want)
		}
		r.forget() // so that the repo holds deltas
		first := r.sha("HEAD")
		s := newStore(t, via(r))
		wantFetch(t, s, repo.Pins{}, first)
		wantFiles(t, s, first, want)
		if old := must(contents(s, r.sha("HEAD~3"))); old["prose"] != prose(0) {
			t.Error("an older version of a file came out wrong")
		}

		before := objectCount(s)
		wantFetch(t, later(t, s), repo.Pins{}, first)
		want["dir/new"] = "new"
		second := r.commit(want)
		wantFetch(t, s, repo.Pins{}, second)
		wantFiles(t, s, second, want)
		if added := objectCount(s) - before; added != 4 || newest(s).Objects > 6 {
			t.Errorf("a commit, two trees and a blob came as %d objects, in a pack of %d", added, newest(s).Objects)
		}

		// A force push, after which the server forgets the applied commit.
		applied := repo.Pins{Applied: second}
		check(t, s.Pin(applied))
		r.git("reset", "-q", "--hard", "HEAD~2")
		third := r.commit(files{"other": "rewritten"})
		r.forget()
		before = objectCount(s)
		wantFetch(t, s, applied, third)
		wantFiles(t, s, second, want)
		if added := objectCount(s) - before; added != 3 || newest(s).Objects > 4 {
			t.Errorf("after a force push, 3 new objects came as %d, in a pack of %d", added, newest(s).Objects)
		}
		wantFsck(t, s)
		refs := (&origin{t: t, dir: s.dir}).git("for-each-ref", "--format=%(refname) %(objectname)")
		if refs != fmt.Sprintf("%s %s\n%s %s", refApplied, second, refTip, third) {
			t.Errorf("git sees these refs:\n%s", refs)
		}

		r.git("reset", "-q", "--hard", "HEAD~1")
		before = objectCount(s)
		if wantFetch(t, s, applied, r.sha("HEAD")); objectCount(s) != before {
			t.Error("a rewind fetched objects")
		}
	})
}

func TestARepoThatCannotBeFollowedGetsItsOwnMessage(t *testing.T) {
	overEveryTransport(t, func(t *testing.T, via func(*origin) remote.Remote) {
		wantKind := func(via remote.Remote, kind error, words ...string) {
			t.Helper()
			s := newStore(t, via)
			_, err := s.Fetch(repo.Pins{})
			if wantError(t, err, words...); kind != nil && !errors.Is(err, kind) {
				t.Errorf("%v is not %q", err, kind)
			}
			if _, err := os.Stat(s.dir); err == nil {
				t.Error("a store was made for nothing")
			}
		}
		r := newRepo(t)
		to := via(r)
		wantKind(to, remote.ErrEmpty, "repo.url", "is empty", "push a first commit")

		r.git("checkout", "-q", "-b", "main-line")
		tip := r.commit(files{"a": "a"})
		r.git("branch", "another")
		wantKind(to, remote.ErrNoBranch, "repo.branch", `no branch "main"`, "main-line")
		if to.Branch = must(DefaultBranch(t.Context(), to)); to.Branch != "main-line" {
			t.Errorf("the default branch is %q", to.Branch)
		}
		if got := must(Probe(t.Context(), to)); got != tip {
			t.Errorf("Probe = %s, want %s", got, tip)
		}
		to.URL += "/missing"
		wantKind(to, remote.ErrNoRepo, "repo.url", "missing")

		r = newRepo(t, "--object-format=sha256")
		r.git("commit", "-q", "--allow-empty", "-m", "first")
		wantKind(via(r), nil, "repo.url: the repo uses SHA-256 object names")
	})
}

func TestFiftyThousandRefsDoNotMatter(t *testing.T) {
	r := newRepo(t)
	tip := r.commit(files{"a": "a"})
	var refs strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&refs, "%s refs/heads/b%05d\n", tip, i)
	}
	check(t, os.WriteFile(r.dir+"/.git/packed-refs", []byte(refs.String()), 0o644))
	for _, v0 := range []bool{false, true} {
		wantFetch(t, newStore(t, sshRemote(sshd.New(t, sshd.Options{V0: v0}), r.dir)), repo.Pins{}, tip)
	}
	via := localRemote(r.dir)
	via.Branch = "absent"
	_, err := Probe(t.Context(), via)
	wantError(t, err, "and 49996 more")
}

func TestOdditiesFarBackDoNotBlockTheBranch(t *testing.T) {
	overEveryTransport(t, func(t *testing.T, via func(*origin) remote.Remote) {
		r := newRepo(t)
		write := func(kind, data string) repo.SHA {
			return must(repo.ParseSHA(r.feed(data, "hash-object", "-w", "--literally", "--stdin", "-t", kind)))
		}
		blob, empty := write("blob", "x"), write("tree", "")
		odd := write("tree", fmt.Sprintf("100664 z\x00%s100644 a\x00%[1]s100644 a\x00%[1]s100644 .git\x00%[1]s040000 zero\x00%s", blob[:], empty[:]))
		root := write("commit", fmt.Sprintf("tree %s\n\nno author\n", odd))
		second := write("commit", fmt.Sprintf("tree %s\nparent %s\nauthor <> 99999999999999999999 +9\ncommitter x\n", odd, root))
		r.git("update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat("7", 40)+",module")
		r.git("update-index", "--add", "--cacheinfo", "120000,"+blob.String()+",link")
		tip := r.sha(r.git("commit-tree", "-p", second.String(), "-m", "\nA subject\non two lines\n\nThe body.", r.git("write-tree")))
		r.git("update-ref", "refs/heads/main", tip.String())

		s := newStore(t, via(r))
		wantFetch(t, s, repo.Pins{}, tip)
		wantFiles(t, s, tip, files{"link": "x"})
		if c := must(s.Commit(tip)); c.Author != "Test Author" || c.Subject != r.git("log", "-1", "--format=%s") {
			t.Errorf("the tip reads as %+v", c)
		}
		if ids := must(s.Range(repo.SHA{}, tip, 0)); len(ids) != 3 || must(s.Commit(root)).Subject != "no author" {
			t.Errorf("the history reads as %v", ids)
		}
		if entries := must(s.Dir(odd)); len(entries) != 5 || entries[0] != (repo.DirEntry{Name: "z", Mode: 0o100664, ID: blob}) {
			t.Errorf("an odd tree is not listed as it is stored: %v", entries)
		}
	})
}

func TestAShallowRepoIsRefused(t *testing.T) {
	overEveryTransport(t, func(t *testing.T, via func(*origin) remote.Remote) {
		full := newRepo(t)
		full.commit(files{"a": "1"})
		full.commit(files{"a": "2"})
		shallow := &origin{t: t, dir: t.TempDir()}
		shallow.git("clone", "-q", "--depth=1", "file://"+full.dir, ".")
		_, err := newStore(t, via(shallow)).Fetch(repo.Pins{})
		wantError(t, err, "the history breaks off", "shallow")
	})
}

func TestWithoutAHeadOnlyALoneBranchIsTheDefault(t *testing.T) {
	overEveryTransport(t, func(t *testing.T, via func(*origin) remote.Remote) {
		r := newRepo(t)
		r.commit(nil)
		r.git("symbolic-ref", "HEAD", "refs/heads/unborn")
		to := via(r)
		if got, err := DefaultBranch(t.Context(), to); got != "main" {
			t.Errorf("DefaultBranch = %q, %v", got, err)
		}
		r.git("branch", "other", "main")
		_, err := DefaultBranch(t.Context(), to)
		wantError(t, err, "no default branch", "main, other")
	})
}

func TestALocalPathThatCannotBeReadAsARepoSaysWhy(t *testing.T) {
	r := newRepo(t)
	r.commit(files{"file": ""})
	r.git("worktree", "add", "-q", "linked")
	check(t, os.Mkdir(r.dir+"/.git/reftable", 0o700))
	for path, words := range map[string]string{"/linked": "linked work tree", "/file": "not a git repo", "/.git/refs": "not a git repo", "": "reftable"} {
		_, err := Probe(t.Context(), localRemote(r.dir+path))
		wantError(t, err, words)
	}
}

func TestALocalRepoThatOthersCanChangeIsRefused(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "source.git")
	tip := must(WriteCommit(dir, "main", Sample{}))
	check(t, os.Chmod(dir+"/refs/heads", 0o777))
	via := localRemote(dir)
	_, err := Probe(t.Context(), via)
	wantError(t, err, "refs/heads can be written by group or others", "chmod go-w")
	via.AnyOwner, via.URL = true, "file://"+dir
	wantFetch(t, newStore(t, via), repo.Pins{}, tip)

	check(t, errors.Join(os.Mkdir(dir+"/objects/info", 0o700), os.WriteFile(dir+"/objects/info/alternates", []byte("/elsewhere\n"), 0o600)))
	_, err = Probe(t.Context(), via)
	wantError(t, err, "borrows objects")
}

func TestNobodyIsToldToTakeAnotherUsersRepo(t *testing.T) {
	tools.NeedRoot(t)
	source := sampleRepo(t)
	push(source, repo.SHA{}, files{"a": "a"})
	check(t, os.Chown(filepath.Dir(source), 12345, 12345))
	_, err := newStore(t, localRemote(source)).Fetch(repo.Pins{})
	if wantError(t, err, "another user", "a clone that root owns"); strings.Contains(err.Error(), "chown") {
		t.Error(err)
	}
}
