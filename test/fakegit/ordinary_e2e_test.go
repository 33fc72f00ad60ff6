//go:build e2e

package fakegit_test

import (
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"pullgate/test/sshd"
	"pullgate/test/tools"
)

// realHost follows a new, empty repo over OpenSSH.
func realHost(t *testing.T, more string) (repo string, h host) {
	server, repo := sshd.New(t, sshd.Options{}), tools.Dir(t)
	sh(t, repo, "git init -q")
	return repo, newHost(t, overSSH(server.URL(repo), server.Key, server.KnownHosts), more)
}

const commitAll = "\ngit add -A; git commit -qm Change; git rev-parse HEAD"

// has compares what apply was given with the repo's work tree.
func (h host) has(repo string) {
	h.Helper()
	sh(h.T, h.dir, "diff -r --no-dereference -x .git -x module seen "+repo+"; rm -rf seen")
}

func TestE2EOrdinaryContentReachesTheCommand(t *testing.T) {
	t.Parallel()
	repo, h := realHost(t, "")
	h.want(1, "the repo is empty", "run")
	first := sh(t, repo, `echo odd >"$(printf 'tab\tnew\nline\377')"; ln -s lfs link
		echo 'version https://git-lfs.example.com/spec/v1' >lfs`+commitAll)
	h.applies(first)
	h.has(repo)

	// A merge whose parents are dated after it, with a submodule.
	h.applies(sh(t, repo, `export GIT_COMMITTER_DATE=2090-01-01T00:00:00Z
		git checkout -qb side; echo side >side; git add side; git commit -qm Side
		git checkout -q main; mkdir module; git update-index --add --cacheinfo 160000,`+first+`,module; git commit -qm Module
		GIT_COMMITTER_DATE=2001-01-01T00:00:00Z git merge -q --no-edit side >/dev/null; git branch -qD side; git rev-parse HEAD`))
	h.has(repo)

	// The server forgets the applied commit, which is still there to compare with.
	sh(t, repo, "git reset -q --hard "+first+"; git reflog expire --expire=now --all; git gc -q --prune=now; echo new >new"+commitAll)
	h.want(0, "not a descendant", "run")
	sh(t, h.dir, `printf '[limits]\nallow_older = true\n' >>web.toml`)
	h.applies(sh(t, repo, "echo newer >new"+commitAll))
	h.has(repo)
	sh(t, h.dir, "git -C state/web/repo.git fsck --no-dangling")
}

func TestE2ETwoVersionsOfA100MBFileAsADelta(t *testing.T) {
	t.Parallel()
	repo, h := realHost(t, "")
	// The second version has its halves swapped, so the delta copies backwards.
	data := make([]byte, 100_000_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	if err := errors.Join(os.WriteFile(repo+"/a", data, 0o644), os.WriteFile(repo+"/b", append(data[len(data)/2:], data[:len(data)/2]...), 0o644)); err != nil {
		t.Fatal(err)
	}
	tip := sh(t, repo, commitAll+"; git repack -qad; test $(cat .git/objects/pack/*.pack | wc -c) -lt 110000000")
	h.ceiling = 64_000_000
	h.applies(tip)
	h.has(repo)
}

func TestE2EHTTPSNeedsItsKeyAndThenWorks(t *testing.T) {
	t.Parallel()
	repo, files := tools.Dir(t), tools.Dir(t)
	tip := sh(t, repo, "git init -q; echo a >a"+commitAll)
	backend := &cgi.Handler{Path: tools.Need(t, "git"), Args: []string{"http-backend"}, Root: "/repo", Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + repo, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1"}}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name, token, _ := r.BasicAuth(); name == "deploy" && token == "right" {
			backend.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	if err := errors.Join(os.WriteFile(files+"/token", []byte("wrong\n"), 0o600),
		os.WriteFile(files+"/ca", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o644)); err != nil {
		t.Fatal(err)
	}
	keys := fmt.Sprintf("url = \"%s/repo\"\nusername = \"deploy\"\ntoken_file = \"%s/token\"\nca_file = \"%[2]s/ca\"\n", server.URL, files)
	newHost(t, keys, "").want(2, "allow_https", "run")

	h := newHost(t, keys+"allow_https = true", "")
	h.want(1, "it refused the token", "run")
	sh(t, files, "echo right >token")
	h.applies(tip)
	h.has(repo)
}

// rot changes the text of a file within its pack, as a failing disk would: the
// size and the time stay. The test's git does not compress, so the text shows.
func (h host) rot(text string) {
	h.Helper()
	packs, _ := filepath.Glob(h.dir + "/state/web/repo.git/objects/pack/*.pack")
	for _, pack := range packs {
		data, err := os.ReadFile(pack)
		if at := bytes.Index(data, []byte(text)); err == nil && at >= 0 {
			sh(h.T, h.dir, fmt.Sprintf("chmod u+w %s; printf X | dd of=%[1]s bs=1 seek=%d conv=notrunc; touch -r %s.idx %[1]s",
				pack, at, pack[:len(pack)-len(".pack")]))
			return
		}
	}
	h.Fatalf("no pack holds %q", text)
}

func TestE2EWhatACrashLeavesIsRepairedByTheNextRun(t *testing.T) {
	t.Parallel()
	repo, h := realHost(t, "")
	tip := sh(t, repo, "echo a >a"+commitAll)
	h.applies(tip)
	for _, c := range []struct{ damage, words string }{
		{": >refs/pullgate/tip; : >refs/pullgate/applied", "up to date"},
		{"truncate -s 1050 objects/pack/*.idx", ".idx is missing or damaged"},
		{"truncate -s 100 objects/pack/*.pack", ".pack is damaged"},
		{"rm objects/pack/*.pack", ".pack is gone"},
		{"rm -r ../repo.git", "up to date"},
	} {
		sh(t, h.dir+"/state/web/repo.git", "chmod -R u+w .; "+c.damage)
		h.want(0, c.words, "run")
		sh(t, h.dir+"/state/web/repo.git", "git fsck --no-dangling; git cat-file -e pullgate/applied:a; test $(git rev-parse pullgate/tip) = "+tip)
	}
}

func TestE2EDamageThatAnExportMeetsIsRepaired(t *testing.T) {
	t.Parallel()
	// No question reads the file "old", which only the first commit changes.
	prepare := func(t *testing.T, more string) (repo string, h host, tip string) {
		t.Parallel()
		repo, h = realHost(t, more)
		h.applies(sh(t, repo, "git config core.compression 0; echo 'the old file' >old; echo 'the dropped file' >dropped"+commitAll))
		h.has(repo)
		return repo, h, sh(t, repo, "rm dropped; echo new >new"+commitAll)
	}
	for name, text := range map[string]string{"by apply, in the new tree": "the old file", "by apply, in the old tree": "the dropped file"} {
		t.Run(name, func(t *testing.T) {
			repo, h, tip := prepare(t, "")
			h.want(0, tip, "run")
			h.want(0, "", "approve", tip)
			h.rot(text)
			h.want(1, "the object store is damaged", "apply")
			sh(t, h.dir, "test ! -e seen")
			h.want(0, ".pack is damaged", "run")
			h.want(0, "applied", "apply")
			h.has(repo)
			sh(t, h.dir, "cd state/web/repo.git; test ! -e pullgate-damaged; git fsck --no-dangling")
		})
	}
	t.Run("by run, for a check", func(t *testing.T) {
		repo, h, tip := prepare(t, `check = ["/bin/grep", "-q", "the old file", "old"]`+"\ncheck_user = \"daemon\"")
		h.rot("the old file")
		h.want(0, "repairing the store", "run")
		h.want(0, "", "approve", tip)
		h.want(0, "applied", "apply")
		h.has(repo)
	})
}
