package remote

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"pullgate/test/fakegit"
	"pullgate/test/githttp"
)

func TestHTTPSIsOffUnlessAllowed(t *testing.T) {
	var requests atomic.Int32
	remote := httpsRemote(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	remote.AllowHTTPS = false
	_, err := probe(t.Context(), remote)
	wantError(t, err, "allow_https")
	if problems := remote.Check(); len(problems) != 1 || problems[0].Place != "repo.allow_https" || requests.Load() != 0 {
		t.Errorf("Check = %v, after %d requests", problems, requests.Load())
	}
}

func TestHTTPSUsesTheTokenAndTheAuthority(t *testing.T) {
	const token = "t0ken-of-the-test"
	dir := t.TempDir()
	tip, git := push(t, dir, "a"), githttp.Backend(t, dir)
	remote := httpsRemote(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if user, password, _ := req.BasicAuth(); user != "deploy" || password != token {
			http.Error(w, "who?", http.StatusUnauthorized)
			return
		}
		git.ServeHTTP(w, req)
	}))
	_, err := probe(t.Context(), remote)
	wantError(t, err, "repo.token_file", "no token is set")

	remote.Token.Path = writeFile(t, asTyped(token)+"\r\n")
	_, err = probe(t.Context(), remote)
	if wantError(t, err, "refused the token"); !errors.Is(err, ErrRefused) || strings.Contains(err.Error(), token) {
		t.Errorf("a refused token gives: %v", err)
	}
	remote.Username, remote.CAFile = "deploy", writeFile(t, asTyped(string(must(os.ReadFile(remote.CAFile)))))
	wantFetch(t, remote, tip)

	remote.CAFile = ""
	_, err = probe(t.Context(), remote)
	wantError(t, err, "repo.ca_file", "is not trusted")
}

func TestHTTPSFollowsNoRedirectToAnotherHost(t *testing.T) {
	dir := t.TempDir()
	tip := push(t, dir, "a")
	var strayed atomic.Int32
	other := httpsRemote(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Add(1) }))
	mux := http.NewServeMux()
	mux.Handle("/repo/", githttp.Backend(t, dir))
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
	wantFetch(t, remote, tip)
	for path, words := range map[string]string{"away": "another host", "plain": "another host", "circle": "more than 5 times", "page": "smart HTTP"} {
		remote.URL = base + path
		_, err := probe(t.Context(), remote)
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
		_, err := probe(t.Context(), httpsRemote(t, handler))
		wantError(t, err, words)
	}
}

func TestAnEchoedTokenStaysOutOfErrors(t *testing.T) {
	for _, frame := range []func(string) string{
		func(echo string) string { return string(fakegit.Packets("ERR " + echo)) },
		func(echo string) string { return "<p>" + echo },
	} {
		remote := httpsRemote(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			_, password, _ := req.BasicAuth()
			w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
			fmt.Fprint(w, frame("no "+password+" in "+req.Header.Get("Authorization")))
		}))
		remote.Token.Path = writeFile(t, "t0ken-of-the-test")
		_, err := probe(t.Context(), remote)
		wantError(t, err, "no [token] in Basic [token]")
	}
}
