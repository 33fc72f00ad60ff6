package gitstore

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"pullgate/internal/gitstore/remote"
	"pullgate/internal/repo"
	"pullgate/test/sshd"
)

// job is a fetch and a pin, for the test binary to do as a process of its own.
type job struct {
	Dir    string
	Remote remote.Remote
	Keep   repo.Pins
}

const jobVariable = "GITSTORE_TEST_JOB"

// The job runs on the main thread, so that a tracer sees its calls in order.
func init() { runtime.LockOSThread() }

func TestMain(m *testing.M) {
	syscall.Umask(0o022) // or git makes repos that the ownership check refuses
	var j job
	if json.Unmarshal([]byte(os.Getenv(jobVariable)), &j) != nil {
		os.Exit(m.Run())
	}
	s := must(Open(context.Background(), j.Dir))
	s.SetRemote(j.Remote)
	j.Keep.Others = append(j.Keep.Others, must(s.Fetch(j.Keep)))
	if err := errors.Join(s.Compact(j.Keep), s.Pin(j.Keep)); err != nil {
		panic(err)
	}
	syscall.Exit(0)
}

func (j job) command(wrapper ...string) *exec.Cmd {
	args := append(wrapper, must(os.Executable()))
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = []string{jobVariable + "=" + string(must(json.Marshal(j)))}
	return cmd
}

// Go reads the proxy variables once in a process, and never for loopback. The
// unspecified address is proxied, and without a proxy leads to this host too.
func TestHTTPSGoesThroughTheProxy(t *testing.T) {
	r := newRepo(t)
	tip, key := r.commit(files{"a": "a"}), sshd.NewKey("ed25519")
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4zero}, NotAfter: time.Now().Add(time.Hour)}
	cert := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	server := httptest.NewUnstartedServer(backend(r))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: key}}}
	server.StartTLS()
	defer server.Close()

	var tunnels atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		tunnels.Add(1)
		client, _, _ := http.NewResponseController(w).Hijack()
		upstream := must(net.Dial("tcp", server.Listener.Addr().String()))
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(upstream, client); upstream.Close() }()
		_, _ = io.Copy(client, upstream)
		client.Close()
	}))
	defer proxy.Close()

	s := newStore(t, remote.Remote{})
	cmd := job{Dir: s.dir, Remote: remote.Remote{URL: strings.Replace(server.URL, "127.0.0.1", "0.0.0.0", 1) + "/repo", Branch: "main", AllowHTTPS: true,
		CAFile: writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})))}}.command()
	cmd.Env = append(cmd.Env, "https_proxy="+proxy.URL)
	if out, err := cmd.CombinedOutput(); err != nil || tunnels.Load() == 0 {
		t.Fatalf("after %d tunnels: %v: %s", tunnels.Load(), err, out)
	}
	wantFiles(t, s, tip, files{"a": "a"})
}
