package remote

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"

	"pullgate/internal/repo"
)

// Request asks for what Wants reach, less what the commits in Haves reach.
type Request struct {
	Wants   []repo.SHA // one that no ref names needs Offer.ByID
	Haves   []repo.SHA
	NoBlobs bool // counts only with Offer.Filter: git dies of a filter that it did not offer
	Thin    bool // a delta may lean on an object that Haves reach
}

// Pack negotiates in one round: all haves, then done. Read the pack to its end
// before the next question.
func (c *Conn) Pack(r Request) (io.Reader, error) {
	if c.spent {
		if err := c.connect(); err != nil {
			return nil, err
		}
	}
	r.NoBlobs = r.NoBlobs && c.offer.Filter
	ask := c.askV0
	if c.v2 {
		ask = c.askV2
	}
	in, err := ask(r)
	if err != nil {
		return nil, err
	}
	for {
		// After its length, a packet of the pack starts with its band.
		switch next, _ := in.from.Peek(5); {
		case bytes.HasPrefix(next, []byte("PACK")): // no side band
			return in.from, nil
		case bytes.HasPrefix(next, []byte(delimiter)): // after what a shallow repo says of itself
			_, _ = in.Read(make([]byte, len(delimiter)))
		case len(next) == 5 && sideband.Channel(next[4]) <= sideband.ErrorMessage:
			return &packBand{in, sideband.NewDemuxer(sideband.Sideband64k, in)}, nil
		}
		switch line, err := in.line(); {
		case err != nil:
			return nil, err
		case line == "":
			return nil, io.ErrUnexpectedEOF
		case !c.v2 && line != "NAK" && !strings.HasPrefix(line, "ACK "):
			return nil, fmt.Errorf("it holds text where the pack should start: %s", line)
		}
	}
}

func (c *Conn) askV2(r Request) (*answer, error) {
	args := []string{"ofs-delta", "no-progress"}
	if r.Thin {
		args = append(args, capability.ThinPack.String())
	}
	for _, id := range r.Wants {
		args = append(args, "want "+id.String())
	}
	if r.NoBlobs {
		args = append(args, "filter "+string(packp.FilterBlobNone()))
	}
	for _, id := range r.Haves {
		args = append(args, "have "+id.String())
	}
	return c.command("fetch", append(args, "done"), maxChatter)
}

func (c *Conn) askV0(r Request) (*answer, error) {
	if c.rest != nil {
		if err := c.List(nil, nil); err != nil {
			return nil, err
		}
	}
	c.spent = true
	wants := packp.NewUploadRequestFromCapabilities(c.caps)
	wants.Wants = hashes(r.Wants)
	if !r.Thin {
		wants.Capabilities.Delete(capability.ThinPack)
	}
	wants.Capabilities.Delete(capability.Agent) // go-git takes it from the environment
	if c.caps.Supports(capability.NoProgress) {
		_ = wants.Capabilities.Set(capability.NoProgress) // fails only on a wrong argument
	}
	if r.NoBlobs {
		_ = wants.Capabilities.Set(capability.Filter)
		wants.Filter = packp.FilterBlobNone()
	}
	var request bytes.Buffer
	haves := packp.UploadHaves{Haves: hashes(r.Haves)}
	err := errors.Join(wants.Encode(&request), haves.Encode(&request, false), pktline.NewEncoder(&request).EncodeString("done\n"))
	if err != nil {
		return nil, err
	}
	return c.ask(request.Bytes(), maxChatter)
}

func hashes(ids []repo.SHA) (out []plumbing.Hash) {
	for _, id := range ids {
		out = append(out, plumbing.Hash(id))
	}
	return out
}

// packBand is the pack within the packets of an answer.
type packBand struct {
	in    *answer
	bands *sideband.Demuxer // nil after the end, since it would read on
}

func (b *packBand) Read(p []byte) (int, error) {
	if b.bands == nil {
		return 0, io.EOF
	}
	n, err := b.bands.Read(p[:min(len(p), sideband.MaxPackedSize64k)])
	b.in.used -= n + n/64 // the pack has a limit of its own; the rest is for its framing
	switch {
	case err == nil:
		return n, nil
	case errors.Is(err, io.EOF) && b.in.err == nil:
		b.bands = nil
		return n, io.EOF
	case b.in.err != nil || errors.Is(err, pktline.ErrInvalidPktLen) || bytes.HasPrefix(b.in.last, []byte("ERR ")):
		return n, b.in.why(err)
	}
	// go-git has no type for an error on a band.
	switch band := sideband.Channel(b.in.last[0]); {
	case band == sideband.ErrorMessage:
		return n, said(b.in.last[1:])
	case band != sideband.PackData:
		return n, fmt.Errorf("a packet is on the unknown band %d", band)
	}
	return n, err
}
