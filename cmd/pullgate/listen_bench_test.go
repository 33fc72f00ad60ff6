package main

import (
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// BenchmarkListener measures the built binary, over TLS on loopback: from the
// outbox to the chat, from a tap to its answer (which follows the approval),
// and then memory and CPU in a minute of waiting.
func BenchmarkListener(b *testing.B) {
	h := newListenerHost(b)
	server := httptest.NewTLSServer(h.bot)
	defer server.Close()
	h.api = server.URL
	h.configure()
	h.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))

	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", h.path("pullgate"), ".")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	h.must(build.Run())
	listener := exec.Command(h.path("pullgate"), "listen", "--config", h.path("listener.toml"))
	listener.Env = []string{"SSL_CERT_FILE=" + h.path("ca.pem")} // beside the system's directory
	h.must(listener.Start())
	defer func() { _, _ = listener.Process.Kill(), listener.Wait() }()

	var asks, taps []time.Duration
	for b.Loop() {
		h.bot.Wait(b, "a poll", h.bot.Polling)
		start := time.Now()
		q := h.ask(len(asks) + 1)
		asks = append(asks, time.Since(start))
		time.Sleep(100 * time.Millisecond) // a person reads
		start = time.Now()
		h.tap(q)
		taps = append(taps, time.Since(start))
	}
	for name, times := range map[string][]time.Duration{"ask": asks, "tap": taps} {
		slices.Sort(times)
		b.ReportMetric(times[len(times)/2].Seconds()*1000, name+"-median-ms")
		b.ReportMetric(slices.Max(times).Seconds()*1000, name+"-max-ms")
	}

	// number reads the one that follows a label in a file of the process.
	number := func(file, label string) (n float64) {
		data, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", listener.Process.Pid, file))
		h.must(err)
		_, rest, _ := strings.Cut(string(data), label)
		_, err = fmt.Sscan(rest, &n)
		h.must(err)
		return n
	}
	cpu := func() (ns float64) {
		threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", listener.Process.Pid))
		h.must(err)
		for _, thread := range threads {
			ns += number("task/"+thread.Name()+"/schedstat", "")
		}
		return ns
	}
	before := cpu()
	time.Sleep(time.Minute)
	b.ReportMetric((cpu()-before)/1e6, "idle-cpu-ms/min")
	b.ReportMetric(number("status", "VmRSS:")*1024/1e6, "idle-MB")
	b.ReportMetric(number("status", "VmHWM:")*1024/1e6, "peak-MB")
	b.ReportMetric(0, "ns/op")
}
