package gitstore

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// Packets are framed here because go-git's pktline refuses the delimiter of
// protocol version 2.
const (
	flush     = "0000"
	delimiter = "0001"
	maxPacket = 65524
)

// encode frames each line, except for a flush and a delimiter.
func encode(lines ...string) (out []byte) {
	for _, line := range lines {
		if line == flush || line == delimiter {
			out = append(out, line...)
		} else {
			out = fmt.Appendf(out, "%04x%s\n", len(line)+5, line)
		}
	}
	return out
}

// packets reads one answer, of which at most limit bytes may be other than pack.
type packets struct {
	r           *bufio.Reader
	limit, used int
}

// newPackets keeps a reader that is buffered already, so that what it has read
// ahead is there for the next answer.
func newPackets(r io.Reader, limit int) *packets {
	return &packets{r: buffered(r), limit: limit}
}

func buffered(r io.Reader) *bufio.Reader { return bufio.NewReaderSize(r, maxPacket) }

// next returns a packet's data, which is good until the next call, or false at
// a flush or an error.
func (p *packets) next() (data []byte, more bool, err error) {
	head, err := p.r.Peek(4)
	if err != nil {
		return nil, false, cutShort(err)
	}
	size, err := strconv.ParseUint(string(head), 16, 16)
	if err != nil || size == 2 || size == 3 || size > maxPacket {
		text, _ := p.r.Peek(p.r.Buffered())
		return nil, false, fmt.Errorf("it holds text where a packet should start: %s", text)
	}
	packet, err := p.r.Peek(max(int(size), 4))
	if err != nil {
		return nil, false, cutShort(err)
	}
	_, _ = p.r.Discard(len(packet))
	if p.used > p.limit {
		return nil, false, fmt.Errorf("it has more than the limit of %d MiB of refs or messages", p.limit>>20)
	}
	p.used += len(packet)
	if words, ok := bytes.CutPrefix(packet[4:], []byte("ERR ")); ok {
		return nil, false, said(words)
	}
	return packet[4:], size != 0, nil
}

// line returns a packet as text, or false at a flush.
func (p *packets) line() (line string, more bool, err error) {
	data, more, err := p.next()
	return strings.TrimSuffix(string(data), "\n"), more, err
}

// lines visits the packets up to a flush.
func (p *packets) lines(visit func(string) error) error {
	for {
		line, more, err := p.line()
		if !more {
			return err
		}
		if err := visit(line); err != nil {
			return err
		}
	}
}

// said is an error in the server's own words.
type said string

func (s said) Error() string { return "the server says: " + foreign(string(s)) }

const (
	bandPack     = 1
	bandProgress = 2
	bandError    = 3
)

// sideBand is the pack within the packets of an answer.
type sideBand struct {
	in   *packets
	data []byte
	err  error
}

func (b *sideBand) Read(p []byte) (int, error) {
	for len(b.data) == 0 {
		if b.err != nil {
			return 0, b.err
		}
		if data, more, err := b.in.next(); more {
			b.err = b.take(data)
		} else {
			b.err = cmp.Or(err, io.EOF)
		}
	}
	n := copy(p, b.data)
	b.data = b.data[n:]
	return n, nil
}

func (b *sideBand) take(packet []byte) error {
	switch {
	case len(packet) == 0 || packet[0] == bandProgress:
	case packet[0] == bandPack:
		if b.data = packet[1:]; len(b.data) > 0 {
			b.in.used -= 4 + len(packet) // the pack has a limit of its own
		}
	case packet[0] == bandError:
		return said(packet[1:])
	default:
		return fmt.Errorf("a packet is on the unknown band %d", packet[0])
	}
	return nil
}
