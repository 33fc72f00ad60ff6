package gitstore

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"pullgate/internal/gate"
)

// job is a fetch and a pin, for the test binary to do as a process of its own.
type job struct {
	Dir    string
	Remote Remote
	Keep   gate.Pins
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
	if err := s.Pin(j.Keep); err != nil {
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

// Go reads the proxy variables once in a process. The name in the URL is only
// ever told to the test's own proxy, which leads to the test's own server.
func TestHTTPSGoesThroughTheProxy(t *testing.T) {
	r := newRepo(t)
	tip := r.commit(files{"a": "a"})
	remote := httpsRemote(t, backend(r))
	server := must(ParseURL(remote.URL)).Address()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Method != http.MethodConnect || req.Host != "git.example.com:443" {
			t.Errorf("the proxy got %s %s", req.Method, req.Host)
			return
		}
		client, _, _ := http.NewResponseController(w).Hijack()
		upstream := must(net.Dial("tcp", server))
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(upstream, client); upstream.Close() }()
		_, _ = io.Copy(client, upstream)
		client.Close()
	}))
	defer proxy.Close()
	remote.URL = strings.Replace(remote.URL, server, "git.example.com", 1)
	s := newStore(t, Remote{})
	cmd := job{Dir: s.dir, Remote: remote}.command()
	cmd.Env = append(cmd.Env, "https_proxy="+proxy.URL)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	wantFiles(t, s, tip, files{"a": "a"})
}
