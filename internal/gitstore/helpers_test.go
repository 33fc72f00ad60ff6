package gitstore

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pullgate/internal/gitstore/remote"
	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/test/githttp"
	"pullgate/test/sshd"
	"pullgate/test/tools"
)

// must is for set-up that cannot go wrong in a sound test.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError requires one harmless, short message with these words and a fix.
func wantError(t testing.TB, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", words)
	}
	text := err.Error()
	for _, word := range append(words, "\n  fix: ") {
		if !strings.Contains(text, word) {
			t.Fatalf("the error lacks %q: %s", word, text)
		}
	}
	if len(text) > 1500 || plain.CleanLines(text) != text || strings.Count(text, "\n") != 1 {
		t.Fatalf("the error is long or not clean: %q", text)
	}
}

// origin is a repo that real git works on.
type origin struct {
	t   testing.TB
	dir string
	env []string
}

func newRepo(t testing.TB, initArgs ...string) *origin {
	t.Helper()
	r := &origin{t: t, dir: t.TempDir()}
	r.git(append([]string{"init", "-q", "--template=", "-b", "main"}, initArgs...)...)
	return r
}

func (r *origin) run(stdin string, args ...string) (string, error) {
	r.t.Helper()
	cmd := exec.Command(tools.Need(r.t, "git"), args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stderr = r.dir, strings.NewReader(stdin), &stderr
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null",
		"GIT_AUTHOR_NAME=Test Author", "GIT_AUTHOR_EMAIL=ops@example.com",
		"GIT_COMMITTER_NAME=Test Author", "GIT_COMMITTER_EMAIL=ops@example.com"}, r.env...)
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("git %v: %w: %s%s", args, err, out, &stderr)
	}
	return string(out), err
}

func (r *origin) feed(stdin string, args ...string) string {
	r.t.Helper()
	out, err := r.run(stdin, args...)
	check(r.t, err)
	return strings.TrimSuffix(out, "\n")
}

func (r *origin) git(args ...string) string {
	r.t.Helper()
	return r.feed("", args...)
}

func (r *origin) sha(rev string) repo.SHA {
	r.t.Helper()
	return must(repo.ParseSHA(r.git("rev-parse", rev)))
}

type files = map[string]string

func (r *origin) commit(changed files) repo.SHA {
	r.t.Helper()
	for name, content := range changed {
		path := filepath.Join(r.dir, name)
		check(r.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)))
	}
	r.git("add", "-A")
	r.git("commit", "-q", "--allow-empty", "-m", "change")
	return r.sha("HEAD")
}

// forget makes the repo drop all that its branches no longer reach.
func (r *origin) forget() {
	r.git("reflog", "expire", "--expire=now", "--all")
	r.git("gc", "-q", "--prune=now")
}

func localRemote(dir string) remote.Remote { return remote.Remote{URL: dir, Branch: "main"} }

func sshRemote(server *sshd.Server, dir string) remote.Remote {
	return remote.Remote{URL: server.URL(dir), Branch: "main", DeployKey: remote.Secret{Path: server.Key}, KnownHosts: server.KnownHosts}
}

func backend(r *origin) http.Handler { return githttp.Backend(r.t, r.dir) }

func httpsRemote(t testing.TB, handler http.Handler) remote.Remote {
	url, ca := githttp.Serve(t, handler)
	return remote.Remote{URL: url, Branch: "main", AllowHTTPS: true, CAFile: ca}
}

func writeFile(t testing.TB, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func newStore(t testing.TB, via remote.Remote) *Store {
	return openStore(t, filepath.Join(t.TempDir(), "repo.git"), via)
}

func openStore(t testing.TB, dir string, via remote.Remote) *Store {
	t.Helper()
	s, err := Open(t.Context(), dir)
	check(t, err)
	s.SetRemote(via)
	t.Cleanup(func() { s.Close() })
	return s
}

// later is the store as the next process sees it.
func later(t testing.TB, s *Store) *Store { return openStore(t, s.dir, s.remote) }

func wantFetch(t testing.TB, s *Store, keep repo.Pins, want repo.SHA) {
	t.Helper()
	if tip, err := s.Fetch(keep); err != nil || tip != want {
		t.Fatalf("Fetch = %s, %v; want %s", tip, err, want)
	}
	check(t, s.Compact(keep))
	wantNoLitter(t, s.dir)
}

func wantNoLitter(t testing.TB, dir string) {
	t.Helper()
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Base(path)[0] == '.' {
			t.Errorf("left behind: %s", path)
		}
		return nil
	})
}

// contents reads every blob of a commit, by path.
func contents(s *Store, id repo.SHA) (files, error) {
	c, err := s.Commit(id)
	if err != nil {
		return nil, err
	}
	found := files{}
	return found, readTree(s, c.Tree, "", found)
}

func readTree(s *Store, tree repo.SHA, prefix string, into files) error {
	entries, err := s.Dir(tree)
	for _, e := range entries {
		if repo.FileMode(e.Mode) == repo.ModeDir {
			err = readTree(s, e.ID, prefix+e.Name+"/", into)
		} else if repo.FileMode(e.Mode) != repo.ModeSubmodule {
			into[prefix+e.Name], err = readBlob(s, e.ID)
		}
		if err != nil {
			break
		}
	}
	return err
}

func readBlob(s *Store, id repo.SHA) (string, error) {
	size, err := s.Size(id)
	if err != nil {
		return "", err
	}
	r, err := s.Blob(id)
	if err != nil {
		return "", err
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	if err == nil && int64(len(data)) != size {
		err = fmt.Errorf("blob %s has %d bytes, and Size says %d", id, len(data), size)
	}
	return string(data), err
}

func wantFiles(t testing.TB, s *Store, id repo.SHA, want files) {
	t.Helper()
	if got, err := contents(s, id); err != nil || !maps.Equal(got, want) {
		t.Fatalf("commit %s holds %.60q, %v; want %.60q", id, got, err, want)
	}
}

// wantFsck has real git verify the store.
func wantFsck(t testing.TB, s *Store) {
	t.Helper()
	(&origin{t: t, dir: s.dir}).git("fsck", "--full", "--no-dangling")
}

func packFiles(s *Store, ext string) []string { return must(filepath.Glob(s.packDir() + "/*" + ext)) }

// prose is a text that git will store as a delta of its other versions.
func prose(version int) string {
	var b strings.Builder
	for i := range 200 {
		// The lines rotate, so that a delta also copies backwards.
		fmt.Fprintf(&b, "line %d of the file says %x\n", (i+37*version)%200, (i+37*version)%200*2654435)
	}
	return b.String() + fmt.Sprint("version ", version)
}
