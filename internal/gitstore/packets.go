package gitstore

import (
	"bufio"
	"bytes"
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

type packetKind int

const (
	dataPacket packetKind = iota
	flushPacket
	delimiterPacket
)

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

// next returns a packet's data, which is good until the next call.
func (p *packets) next() ([]byte, packetKind, error) {
	head, err := p.r.Peek(4)
	if err != nil {
		return nil, 0, cutShort(err)
	}
	size, err := strconv.ParseUint(string(head), 16, 16)
	if err != nil || size == 2 || size == 3 || size > maxPacket {
		text, _ := p.r.Peek(p.r.Buffered())
		return nil, 0, fmt.Errorf("it holds text where a packet should start: %s", foreign(string(text)))
	}
	packet, err := p.r.Peek(max(int(size), 4))
	if err != nil {
		return nil, 0, cutShort(err)
	}
	_, _ = p.r.Discard(len(packet))
	data := packet[4:]
	if len(data) < 2 || data[0] != bandPack {
		p.used += len(packet)
	}
	switch {
	case p.used > p.limit:
		return nil, 0, p.tooLong()
	case size == 0:
		return nil, flushPacket, nil
	case size == 1:
		return nil, delimiterPacket, nil
	case bytes.HasPrefix(data, []byte("ERR ")):
		return nil, 0, said(data[4:])
	}
	return data, dataPacket, nil
}

func (p *packets) tooLong() error {
	return fmt.Errorf("it has more than the limit of %d MiB of refs or messages", p.limit>>20)
}

// line returns a packet as text, or false at a flush.
func (p *packets) line() (line string, more bool, err error) {
	data, kind, err := p.next()
	if len(data) > 1 && data[0] == bandPack { // next has not counted it
		if p.used += len(data); p.used > p.limit {
			return "", false, p.tooLong()
		}
	}
	return strings.TrimSuffix(string(data), "\n"), err == nil && kind != flushPacket, err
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
		switch data, kind, err := b.in.next(); {
		case err != nil:
			b.err = err
		case kind == flushPacket:
			b.err = io.EOF
		default:
			b.err = b.take(data)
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
		b.data = packet[1:]
	case packet[0] == bandError:
		return said(packet[1:])
	default:
		return fmt.Errorf("a packet is on the unknown band %d", packet[0])
	}
	return nil
}
