// Package githttp serves a repo over HTTPS on loopback, through git's own backend.
package githttp

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"testing"

	"pullgate/test/tools"
)

// Backend is git's HTTP server, with the repo in dir at /repo.
func Backend(t testing.TB, dir string) http.Handler {
	return &cgi.Handler{Path: tools.Need(t, "git"), Args: []string{"http-backend"}, Root: "/repo", Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1"}}
}

// V0 makes a backend speak version 0 of the protocol.
func V0(backend http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Git-Protocol")
		backend.ServeHTTP(w, r)
	})
}

// Serve starts a server that ends with the test. It returns the URL of its
// /repo, and a file with its certificate.
func Serve(t testing.TB, handler http.Handler) (url, caFile string) {
	t.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	ca := t.TempDir() + "/ca.pem"
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	return server.URL + "/repo", ca
}
