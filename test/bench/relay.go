package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/ssh/knownhosts"
)

// relay stands in front of the server and counts connections and the bytes of both directions.
type relay struct {
	net.Listener
	bytes, connections atomic.Int64
}

func (r *relay) reset() {
	r.bytes.Store(0)
	r.connections.Store(0)
}

func (r *relay) Write(p []byte) (int, error) {
	r.bytes.Add(int64(len(p)))
	return len(p), nil
}

func (b *bench) newRelay() *relay {
	r := &relay{Listener: must(net.Listen("tcp", "127.0.0.1:0"))}
	pins := string(must(os.ReadFile(b.server.KnownHosts))) + knownhosts.Line([]string{r.Addr().String()}, b.server.HostKey) + "\n"
	check(os.WriteFile(b.server.KnownHosts, []byte(pins), 0o600))
	carry := func(to, from net.Conn) {
		_, _ = io.Copy(to, io.TeeReader(from, r))
		to.Close()
	}
	go func() {
		for client, err := r.Accept(); err == nil; client, err = r.Accept() {
			r.connections.Add(1)
			server := must(net.Dial("tcp", b.server.Addr))
			go carry(server, client)
			go carry(client, server)
		}
	}()
	return r
}

// url leads to a repo through the relay.
func (r *relay) url(b *bench, to *source) string {
	return strings.Replace(b.server.URL(to.dir), b.server.Addr, r.Addr().String(), 1)
}

// bytes compares what a run and git's script move through the relay.
func (b *bench) bytes(what string, link *relay, host, gitScript string, maxRatio float64) {
	moved := func(script string) float64 {
		link.reset()
		b.sh(host, script)
		return float64(link.bytes.Load()) / 1000
	}
	ours, git := moved("pg run"), moved(gitScript)
	b.figure("bytes of "+what, fmt.Sprintf("%.0f kB (%.2f× git's %.0f kB)", ours, ours/git, git),
		fmt.Sprintf("%g×", maxRatio), ours <= maxRatio*git)
}
