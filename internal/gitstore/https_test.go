package gitstore

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"pullgate/internal/repo"
	"pullgate/test/tools"
)

// backend is git's own HTTP server, with the repo at /repo.
func backend(r *origin) http.Handler {
	return &cgi.Handler{Path: tools.Need(r.t, "git"), Args: []string{"http-backend"}, Root: "/repo", Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + r.dir, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1"}}
}

func httpsRemote(t testing.TB, handler http.Handler) Remote {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return Remote{URL: server.URL + "/repo", Branch: "main", AllowHTTPS: true, CAFile: writeFile(t, string(ca))}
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

func TestHTTPSIsOffUnlessAllowed(t *testing.T) {
	var requests atomic.Int32
	remote := httpsRemote(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	remote.AllowHTTPS = false
	_, err := newStore(t, remote).Fetch(repo.Pins{})
	wantError(t, err, "allow_https")
	if problems := remote.Check(); len(problems) != 1 || problems[0].Place != "repo.allow_https" || requests.Load() != 0 {
		t.Errorf("Check = %v, after %d requests", problems, requests.Load())
	}
}

func TestHTTPSUsesTheTokenAndTheAuthority(t *testing.T) {
	const token = "t0ken-of-the-test"
	r := newRepo(t)
	tip, git := r.commit(files{"a": "a"}), backend(r)
	remote := httpsRemote(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if user, password, _ := req.BasicAuth(); user != "deploy" || password != token {
			http.Error(w, "who?", http.StatusUnauthorized)
			return
		}
		git.ServeHTTP(w, req)
	}))
	_, err := Probe(t.Context(), remote)
	wantError(t, err, "repo.token_file", "no token is set")

	remote.Token.Path = writeFile(t, asTyped(token)+"\r\n")
	_, err = Probe(t.Context(), remote)
	if wantError(t, err, "refused the token"); !errors.Is(err, ErrRefused) || strings.Contains(err.Error(), token) {
		t.Errorf("a refused token gives: %v", err)
	}
	remote.Username, remote.CAFile = "deploy", writeFile(t, asTyped(string(must(os.ReadFile(remote.CAFile)))))
	wantFetch(t, newStore(t, remote), repo.Pins{}, tip)

	remote.CAFile = ""
	_, err = Probe(t.Context(), remote)
	wantError(t, err, "repo.ca_file", "is not trusted")
}

func TestHTTPSFollowsNoRedirectToAnotherHost(t *testing.T) {
	r := newRepo(t)
	tip := r.commit(files{"a": "a"})
	var strayed atomic.Int32
	other := httpsRemote(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Add(1) }))
	mux := http.NewServeMux()
	mux.Handle("/repo/", backend(r))
	mux.Handle("GET /moved/info/refs", http.RedirectHandler("/repo/info/refs?service=git-upload-pack", http.StatusMovedPermanently))
	mux.Handle("/away/", http.RedirectHandler(other.URL, http.StatusFound))
	mux.Handle("/circle/", http.RedirectHandler("/circle/", http.StatusFound))
	mux.HandleFunc("/plain/", func(w http.ResponseWriter, req *http.Request) {
		http.Redirect(w, req, "http://"+req.Host+"/repo", http.StatusFound)
	})
	mux.HandleFunc("/page/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in</html>") })
	remote := httpsRemote(t, mux)
	base := strings.TrimSuffix(remote.URL, "repo")

	remote.URL = base + "moved"
	wantFetch(t, newStore(t, remote), repo.Pins{}, tip)
	for path, words := range map[string]string{"away": "another host", "plain": "another host", "circle": "more than 5 times", "page": "smart HTTP"} {
		remote.URL = base + path
		_, err := Probe(t.Context(), remote)
		wantError(t, err, words)
	}
	if strayed.Load() != 0 {
		t.Error("the other host got a request")
	}
}

func TestAWebServerThatIsNotGitsGetsItsOwnMessage(t *testing.T) {
	for words, handler := range map[string]http.HandlerFunc{
		"answers 503":    func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"smart HTTP":     func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in") },
		"cannot talk to": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		_, err := Probe(t.Context(), httpsRemote(t, handler))
		wantError(t, err, words)
	}
}

func TestAnEchoedTokenStaysOutOfErrors(t *testing.T) {
	for _, frame := range []func(string) string{
		func(echo string) string { return string(encode("ERR " + echo)) },
		func(echo string) string { return "<p>" + echo },
	} {
		remote := httpsRemote(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			_, password, _ := req.BasicAuth()
			w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
			fmt.Fprint(w, frame("no "+password+" in "+req.Header.Get("Authorization")))
		}))
		remote.Token.Path = writeFile(t, "t0ken-of-the-test")
		_, err := Probe(t.Context(), remote)
		wantError(t, err, "no [token] in Basic [token]")
	}
}
