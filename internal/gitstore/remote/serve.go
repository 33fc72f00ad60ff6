package remote

import (
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"golang.org/x/sys/unix"

	"pullgate/internal/problem"
)

// childArg is the whole command line of a child. Its order comes on descriptor
// 3, which sudo does not pass on. As a flag, it stops a program that lacks Main.
const childArg = "--fetch-child"

// Main is the child, if args (without the program's name) ask for it. A program
// that dials calls it first, and exits with status if handled.
func Main(args []string) (status int, handled bool) {
	if len(args) != 1 || args[0] != childArg {
		return 0, false
	}
	var st unix.Stat_t
	if unix.Fstat(3, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFIFO {
		return 2, true
	}
	in, out := json.NewDecoder(os.NewFile(3, "orders")), relay{os.NewFile(4, "answers")}
	var o order
	if in.Decode(&o) != nil {
		return 2, true
	}
	if o.Kill > 1 {
		// The real user stays root, out of the victim's reach.
		_ = errors.Join(syscall.Seteuid(o.As.UID), syscall.Kill(-o.Kill, syscall.SIGKILL))
		return 0, true
	}

	requests, done := make(chan []byte, 1), make(chan struct{}, 2)
	go func() {
		if err := o.serve(requests, out); err != nil {
			out.fail(err)
		}
		done <- struct{}{}
	}()
	go func() {
		for request := []byte(nil); in.Decode(&request) == nil; request = nil {
			requests <- request
		}
		close(requests)
		time.Sleep(100 * time.Millisecond) // to take leave of the server
		done <- struct{}{}
	}()
	<-done
	return 0, true
}

func (o *order) serve(requests <-chan []byte, out relay) error {
	if o.URL.Scheme == HTTPS && o.Authorities == nil {
		_, _ = x509.SystemCertPool() // read now and kept, as its files may be root's alone
	}
	if err := o.As.become(); err != nil {
		return noChild(err)
	}
	switch {
	case o.Service == "":
		return o.scan(out)
	case o.URL.Scheme == HTTPS:
		return o.overHTTPS(requests, out)
	}
	return o.overSSH(requests, out)
}

// frame is the first byte of each packet from the child.
type frame byte

const (
	frameData frame = 'd' // some of the server's answer
	frameEnd  frame = 'e' // an ending
)

// ending is how an answer ended.
type ending struct {
	Words   string           // that the server wrote beside it
	Problem *problem.Problem // nil if all went well
	Kind    string           // of the problem
}

// relay is the child's way back. When that fails, the caller has left.
type relay struct{ to io.Writer }

func (r relay) frame(kind frame, payload []byte) error {
	return pktline.NewEncoder(r.to).Encode(append([]byte{byte(kind)}, payload...))
}

// pass hands on an answer, but not its end.
func (r relay) pass(answer io.Reader) error {
	buffer := make([]byte, 32<<10)
	for {
		n, err := answer.Read(buffer)
		if n > 0 && r.frame(frameData, buffer[:n]) != nil || errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (r relay) end(e ending) {
	payload, _ := json.Marshal(e) // holds only strings
	_ = r.frame(frameEnd, payload)
}

func (r relay) fail(err error) {
	e := ending{Problem: AsProblem(keyURL, err)}
	if kind := e.Problem.Err; kind != nil {
		e.Kind = kind.Error()
	}
	r.end(e)
}

// kindNamed is nil for all but the kinds that a child can know of.
func kindNamed(name string) error {
	for _, kind := range []error{ErrUnreachable, ErrBroken, ErrHostKey, ErrRefused, ErrNoRepo} {
		if kind.Error() == name {
			return kind
		}
	}
	return nil
}
