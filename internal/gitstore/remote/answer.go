package remote

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
)

// answer is the guard under go-git's readers of packets. They have no limit,
// take a cut between two packets for the end, and drop what they refuse.
type answer struct {
	from        *bufio.Reader
	packets     *pktline.Scanner
	used, limit int
	last        []byte // the start of what was read last: a length, or a payload
	err         error  // why no more can be read
}

func newAnswer(from io.Reader, limit int) *answer {
	a := &answer{from: bufio.NewReaderSize(from, sideband.MaxPackedSize64k), limit: limit}
	a.packets = pktline.NewScanner(a)
	return a
}

// Read fills p, since go-git asks for a whole length or payload at a time.
func (a *answer) Read(p []byte) (int, error) {
	n, err := io.ReadFull(a.from, p)
	a.last = append(a.last[:0], p[:min(n, 4*maxServerText)]...)
	a.used += n
	switch {
	case errors.Is(err, io.EOF):
		err = io.ErrUnexpectedEOF
	case a.used > a.limit:
		err = fmt.Errorf("it has more than the limit of %d MiB of refs or messages", a.limit>>20)
	}
	if err != nil {
		a.err, n = err, 0
	}
	return n, err
}

// why says what is behind an error of go-git's.
func (a *answer) why(err error) error {
	line, spoke := errors.AsType[*pktline.ErrorLine](err)
	switch {
	case a.err != nil:
		return a.err
	case spoke:
		return said(line.Text)
	case errors.Is(err, pktline.ErrInvalidPktLen):
		rest, _ := a.from.Peek(a.from.Buffered())
		return noise(string(a.last) + string(rest))
	}
	return err
}

// line returns a packet as text, which is empty at a flush.
func (a *answer) line() (string, error) {
	if !a.packets.Scan() {
		return "", a.why(a.packets.Err())
	}
	return strings.TrimSuffix(string(a.packets.Bytes()), "\n"), nil
}

// lines visits the packets up to a flush.
func (a *answer) lines(visit func(string) error) error {
	for {
		line, err := a.line()
		if line == "" {
			return err
		}
		if err := visit(line); err != nil {
			return err
		}
	}
}

// noise is text that does not come from git.
type noise string

func (n noise) Error() string { return "it holds text where a packet should start: " + string(n) }

// said is an error in the server's own words.
type said string

func (s said) Error() string { return "the server says: " + Foreign(string(s)) }
