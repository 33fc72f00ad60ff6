package gitstore

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"pullgate/internal/repo"
)

// transport carries git's protocol to one upload-pack.
type transport interface {
	// greeting is what the server says first.
	greeting() (io.Reader, error)
	// send returns the answer to one request.
	send(request []byte) (io.Reader, error)
	close(error) error
}

// uploadPack speaks version 2 of the protocol where it is offered, else version
// 0. go-git knows only version 0, keeps every advertised ref in memory, and
// takes a missing pack for a success.
type uploadPack struct {
	transport
	v2   bool
	caps []string // of version 0
}

func (u *uploadPack) list(branch string) (*listing, error) {
	greeting, err := u.greeting()
	if err != nil {
		return nil, err
	}
	in := newPackets(greeting, maxListing)
	line, more, err := in.line()
	if strings.HasPrefix(line, "# service=") { // over HTTP, and followed by a flush
		if _, _, err = in.line(); err == nil {
			line, more, err = in.line()
		}
	}
	if line == "version 1" {
		line, more, err = in.line()
	}
	if err != nil {
		return nil, err
	}
	if u.v2 = line == "version 2"; u.v2 {
		return u.listV2(in, branch)
	}
	l := &listing{branch: branch}
	if !more {
		return l, nil
	}
	return l, u.listV0(in, line, l)
}

func (u *uploadPack) listV0(in *packets, first string, l *listing) error {
	first, caps, _ := strings.Cut(first, "\x00")
	u.caps = strings.Fields(caps)
	for _, c := range u.caps {
		if head, ok := strings.CutPrefix(c, "symref=HEAD:"+refsHeads); ok {
			l.head = head
		}
	}
	if err := addRef(l, first); err != nil {
		return err
	}
	return in.lines(func(line string) error { return addRef(l, line) })
}

func (u *uploadPack) listV2(in *packets, branch string) (*listing, error) {
	err := in.lines(func(capability string) error {
		if capability == "object-format=sha256" {
			return sha256Repo()
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if branch != "" {
		if l, err := u.lsRefs(branch, "ref-prefix "+refsHeads+branch); err != nil || !l.tip.IsZero() {
			return l, err
		}
	}
	return u.lsRefs(branch, "symrefs", "ref-prefix HEAD", "ref-prefix "+refsHeads)
}

func (u *uploadPack) lsRefs(branch string, args ...string) (*listing, error) {
	answer, err := u.send(encode(slices.Concat([]string{"command=ls-refs", delimiter}, args, []string{flush})...))
	if err != nil {
		return nil, err
	}
	l := &listing{branch: branch}
	return l, newPackets(answer, maxListing).lines(func(line string) error { return addRef(l, line) })
}

// addRef takes one line of either version's list.
func addRef(l *listing, line string) error {
	value, rest, ok := strings.Cut(line, " ")
	if !ok {
		return fmt.Errorf("its list of refs holds other text: %s", line)
	}
	ref, attributes, _ := strings.Cut(rest, " ")
	if head, ok := strings.CutPrefix(attributes, "symref-target:"+refsHeads); ok && ref == "HEAD" {
		l.head = head
	}
	return l.add(ref, value)
}

// pack negotiates in one round: all haves, then done. It asks for no thin pack,
// so that each pack in the store can be read, and repaired, on its own.
func (u *uploadPack) pack(tip repo.SHA, have holdings) (io.ReadCloser, error) {
	request := []string{"command=fetch", delimiter, "ofs-delta", "no-progress", "want " + tip.String()}
	if !u.v2 {
		request = []string{strings.Join(append([]string{"want", tip.String()}, u.choose()...), " "), flush}
	}
	for _, id := range have.commits {
		request = append(request, "have "+id.String())
	}
	if request = append(request, "done"); u.v2 {
		request = append(request, flush)
	}
	answer, err := u.send(encode(request...))
	if err != nil {
		return nil, err
	}
	in := newPackets(answer, maxChatter)
	for {
		if start, _ := in.r.Peek(4); string(start) == "PACK" { // no side band
			return io.NopCloser(in.r), nil
		}
		data, more, err := in.next()
		switch {
		case errors.Is(err, io.ErrUnexpectedEOF) || err == nil && !more:
			return nil, errNoPack
		case err != nil:
			return nil, err
		case len(data) > 0 && data[0] <= bandError:
			band := &sideBand{in: in}
			return io.NopCloser(band), band.take(data)
		case !u.v2 && !bytes.HasPrefix(data, []byte("ACK ")) && !bytes.HasPrefix(data, []byte("NAK")):
			return nil, fmt.Errorf("it holds text where the pack should start: %s", data)
		}
	}
}

var errNoPack = fmt.Errorf("no pack came: %w", io.ErrUnexpectedEOF)

// choose picks capabilities of version 0. Some servers insist on multi_ack,
// though with a single round it changes nothing.
func (u *uploadPack) choose() (chosen []string) {
	for _, either := range [][]string{{"multi_ack_detailed", "multi_ack"}, {"side-band-64k", "side-band"}, {"ofs-delta"}, {"no-progress"}} {
		if i := slices.IndexFunc(either, func(c string) bool { return slices.Contains(u.caps, c) }); i >= 0 {
			chosen = append(chosen, either[i])
		}
	}
	return chosen
}
