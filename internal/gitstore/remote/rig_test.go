package remote

import (
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/storage/memory"

	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/test/githttp"
	"pullgate/test/sshd"
	"pullgate/test/tools"
)

func TestMain(m *testing.M) {
	if status, isChild := Main(os.Args[1:]); isChild {
		syscall.Exit(status) // under the race detector, os.Exit waits for a second
	}
	os.Exit(m.Run())
}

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
	if len(text) > 1500 || plain.CleanLines(text) != text || strings.Count(text, "\n") != 1 {
		t.Fatalf("the error is long or not clean: %q", text)
	}
	for _, word := range append(words, "\n  fix: ") {
		if !strings.Contains(text, word) {
			t.Fatalf("the error lacks %q: %s", word, text)
		}
	}
}

func writeFile(t testing.TB, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// asTyped is a file after an editor on another system, and a paste.
func asTyped(content string) string {
	return "\ufeff  " + strings.ReplaceAll(strings.TrimSpace(content), "\n", " \r\n  ")
}

func git(t testing.TB, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command(tools.Need(t, "git"), append([]string{"-C", dir, "-c", "user.name=Test Author", "-c", "user.email=ops@example.com"}, args...)...)
	cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func revision(t testing.TB, dir, name string) repo.SHA {
	return must(repo.ParseSHA(git(t, dir, "rev-parse", name)))
}

// push commits a file to the branch main of the repo in dir, which it makes if need be.
func push(t testing.TB, dir, file string) repo.SHA {
	t.Helper()
	git(t, "/", "init", "-q", "--template=", "-b", "main", dir)
	check(t, os.WriteFile(dir+"/"+file, []byte(file), 0o644))
	git(t, dir, "add", "-A")
	git(t, dir, "commit", "-q", "-m", "change")
	return revision(t, dir, "HEAD")
}

func sshRemote(server *sshd.Server, dir string) Remote {
	return Remote{URL: server.URL(dir), Branch: "main", DeployKey: Secret{Path: server.Key}, KnownHosts: server.KnownHosts}
}

func httpsRemote(t testing.TB, handler http.Handler) Remote {
	url, ca := githttp.Serve(t, handler)
	return Remote{URL: url, Branch: "main", AllowHTTPS: true, CAFile: ca}
}

// talk uses one connection as a fetch does.
func talk(ctx context.Context, r Remote, use func(*Conn) error) error {
	c, err := r.Dial(ctx)
	if err == nil {
		err = c.Close(use(c))
	}
	return Explain(ctx, err)
}

func probe(ctx context.Context, r Remote) (tip repo.SHA, err error) {
	err = talk(ctx, r, func(c *Conn) error {
		tip, err = Tip(c, r.Branch)
		return err
	})
	return tip, err
}

// unpack has go-git read a pack.
func unpack(c *Conn, r Request) (*memory.Storage, error) {
	pack, err := c.Pack(r)
	if err != nil {
		return nil, err
	}
	objects := memory.NewStorage()
	if err := packfile.UpdateObjectStorage(objects, pack); err != nil {
		return nil, err
	}
	_, err = io.Copy(io.Discard, pack)
	return objects, err
}

func wantFetch(t testing.TB, r Remote, want repo.SHA) {
	t.Helper()
	check(t, talk(t.Context(), r, func(c *Conn) error {
		tip, err := Tip(c, r.Branch)
		if err != nil {
			return err
		}
		objects, err := unpack(c, Request{Wants: []repo.SHA{tip}})
		if err != nil {
			return err
		}
		return objects.HasEncodedObject(plumbing.Hash(want))
	}))
}
