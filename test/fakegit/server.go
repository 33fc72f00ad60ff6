// Package fakegit is a git server over SSH that does whatever a test scripts:
// it sends crafted packs, breaks the protocol, floods and stalls. Real servers
// are for test/sshd.
package fakegit

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"pullgate/internal/repo"
	"pullgate/test/sshd"
	"pullgate/test/tools"
)

// Stage is a point of a connection.
type Stage string

const (
	AtHandshake Stage = "handshake"
	AtLogin     Stage = "login"
	AtChannel   Stage = "channel"
	AtExec      Stage = "exec"
	AtGreeting  Stage = "greeting"
	AtAnswer    Stage = "answer" // after the request for a pack
	InPack      Stage = "pack"
	AfterPack   Stage = "end"
)

// Script says how the server behaves. With only Tip and Pack it is an honest
// server of protocol version 2, whose branch is main.
type Script struct {
	Tip  repo.SHA
	Pack []byte
	// Full, if set, goes instead of Pack to a client that says it has nothing.
	Full []byte
	// Serve, if set, picks the pack for each request. Without one it hangs up.
	Serve func(request []string) []byte
	// Filter makes version 2 offer to leave files out.
	Filter bool
	// Caps, if set, makes it version 0 with these capabilities.
	Caps string
	// Stall is where the server falls silent until the client hangs up.
	Stall Stage
	// Greet replaces all that the server says, and Answer all that follows
	// the request for a pack.
	Greet, Answer func(*Session)
}

// Server listens on loopback, and accepts any key.
type Server struct {
	URL             string
	Key, KnownHosts string // files for the client
	// Stalled gets a value each time a connection reaches its Stall.
	Stalled chan Stage

	script  atomic.Pointer[Script]
	request atomic.Pointer[[]string]
	hostKey ssh.Signer
}

// New starts a server that ends with the test.
func New(t testing.TB) *Server {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	t.Cleanup(func() { listener.Close(); running.Wait() })
	dir, address := tools.Dir(t), listener.Addr().String()
	s := &Server{URL: "ssh://git@" + address + "/repo.git", Key: dir + "/key", KnownHosts: dir + "/known_hosts", Stalled: make(chan Stage, 16)}
	s.Play(Script{})
	if s.hostKey, err = ssh.NewSignerFromSigner(sshd.NewKey("ed25519")); err == nil {
		err = errors.Join(sshd.WriteKey(s.Key, sshd.NewKey("ed25519")),
			os.WriteFile(s.KnownHosts, []byte(knownhosts.Line([]string{address}, s.hostKey.PublicKey())), 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				defer conn.Close()
				s.serve(conn, s.script.Load(), t.Context().Done())
			})
		}
	})
	return s
}

// Play sets the script of the connections to come.
func (s *Server) Play(script Script) { s.script.Store(&script) }

// Request is the lines of the last request for a pack.
func (s *Server) Request() []string { return *s.request.Load() }

func (s *Server) serve(conn net.Conn, script *Script, over <-chan struct{}) {
	stalls := func(at Stage) bool {
		if script.Stall == at {
			s.Stalled <- at
			<-over
		}
		return script.Stall == at
	}
	if stalls(AtHandshake) {
		return
	}
	config := &ssh.ServerConfig{PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) {
		stalls(AtLogin)
		return nil, nil
	}}
	config.AddHostKey(s.hostKey)
	client, channels, global, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(global)
	opened, ok := <-channels
	if !ok || stalls(AtChannel) {
		return
	}
	channel, requests, err := opened.Accept()
	if err != nil {
		return
	}
	for request := range requests {
		if request.Type == "exec" {
			if stalls(AtExec) {
				return
			}
			_ = request.Reply(true, nil)
			break
		}
	}
	session := &Session{Channel: channel, in: bufio.NewReader(channel), stalls: stalls}
	if script.Greet != nil {
		script.Greet(session)
	} else if !stalls(AtGreeting) {
		s.uploadPack(session, script)
	}
	channel.Close()
	_ = client.Wait()
}

// Session is the server's end of git-upload-pack.
type Session struct {
	ssh.Channel
	in     *bufio.Reader
	stalls func(Stage) bool
}

// Flush is the packet that ends a list.
const Flush = "0000"

// Packets frames each text, except for Flush.
func Packets(texts ...string) (out []byte) {
	for _, text := range texts {
		if text != Flush {
			out = fmt.Appendf(out, "%04x", len(text)+4)
		}
		out = append(out, text...)
	}
	return out
}

// Say sends packets, and reports whether the client is still there.
func (s *Session) Say(texts ...string) bool {
	_, err := s.Write(Packets(texts...))
	return err == nil
}

// Flood sends data again and again, until the client hangs up.
func Flood(w io.Writer, data []byte) {
	data = slices.Repeat(data, 1+(32<<10)/len(data))
	for {
		if _, err := w.Write(data); err != nil {
			return
		}
	}
}

// hear reads packets up to and with the last one. It gives nil if the client leaves.
func (s *Session) hear(last string) (lines []string) {
	for {
		var head [4]byte
		if _, err := io.ReadFull(s.in, head[:]); err != nil {
			return nil
		}
		line := head[:]
		if size, _ := strconv.ParseUint(string(line), 16, 16); size > 4 {
			line = make([]byte, size-4)
			_, _ = io.ReadFull(s.in, line)
		}
		if lines = append(lines, strings.TrimSpace(string(line))); lines[len(lines)-1] == last {
			return lines
		}
	}
}

func (s *Server) uploadPack(session *Session, script *Script) {
	ref := script.Tip.String() + " refs/heads/main"
	if script.Caps != "" {
		session.Say(ref+"\x00"+script.Caps+"\n", Flush)
		s.answer(session, script, session.hear("done"))
		return
	}
	fetch := "fetch\n"
	if script.Filter {
		fetch = "fetch=filter\n"
	}
	session.Say("version 2\n", "ls-refs\n", fetch, Flush)
	for request := session.hear(Flush); request != nil; request = session.hear(Flush) {
		if slices.Contains(request, "command=ls-refs") {
			session.Say(ref+"\n", Flush)
		} else if s.answer(session, script, request); script.Answer != nil {
			return
		}
	}
}

// answer serves one request for a pack.
func (s *Server) answer(session *Session, script *Script, request []string) {
	if !slices.Contains(request, "done") || session.stalls(AtAnswer) {
		return
	}
	s.request.Store(&request)
	if script.Answer != nil {
		script.Answer(session)
		return
	}
	pack := script.Pack
	have := slices.IndexFunc(request, func(line string) bool { return strings.HasPrefix(line, "have ") })
	if have < 0 && script.Full != nil {
		pack = script.Full
	}
	if script.Serve != nil {
		pack = script.Serve(request)
	}
	if script.Serve != nil && pack == nil {
		session.Close()
		return
	}
	size := 65515
	switch {
	case script.Caps == "":
		session.Say("packfile\n")
	case have < 0:
		session.Say("NAK\n")
	case strings.Contains(request[0], "multi_ack"):
		session.Say("ACK "+request[have][5:]+" common\n", "ACK "+request[have][5:]+"\n")
	default:
		session.Say("ACK " + request[have][5:] + "\n")
	}
	if script.Caps != "" && !strings.Contains(request[0], "side-band-64k") {
		if size = 995; !strings.Contains(request[0], "side-band") {
			_, _ = session.Write(pack)
			return
		}
	}
	if script.Stall == InPack {
		pack = pack[:len(pack)/2]
	}
	for part := range slices.Chunk(pack, size) {
		if !session.Say("\x01"+string(part), "\x02counting\r", "\x01") {
			return
		}
	}
	if !session.stalls(InPack) && !session.stalls(AfterPack) {
		session.Say(Flush)
	}
}
