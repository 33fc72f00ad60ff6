package remote

import (
	"bufio"
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"

	"pullgate/test/fakegit"
)

// Each of these is a reason in docs/store.md. When one fails, go-git has been
// mended, and our code for it can go.
func TestGoGitStillGetsTheProtocolWrong(t *testing.T) {
	sha := strings.Repeat("a", 40)
	packets := func(texts ...string) io.Reader { return bytes.NewReader(fakegit.Packets(texts...)) }

	refs := packp.NewAdvRefs()
	err := refs.Decode(packets(sha+" HEAD\x00\n", "junk refs/heads/main\n", fakegit.Flush))
	if id, listed := refs.References["refs/heads/main"]; err != nil || !listed || !id.IsZero() {
		t.Errorf("AdvRefs no longer reads a malformed SHA as zero: %v", err)
	}
	if packp.NewAdvRefs().Decode(packets("version 1\n", sha+" HEAD\x00\n", fakegit.Flush)) == nil {
		t.Error("AdvRefs now takes version 1")
	}
	if err := new(packp.ServerResponse).Decode(bufio.NewReader(packets()), false); err != nil {
		t.Errorf("ServerResponse no longer takes no answer for a good one: %v", err)
	}
	if _, err := io.ReadAll(sideband.NewDemuxer(sideband.Sideband64k, packets("\x01PA"))); err != nil {
		t.Errorf("Demuxer no longer takes a cut for the end: %v", err)
	}
	if pktline.NewScanner(strings.NewReader("0001")).Scan() {
		t.Error("pktline now knows the delimiter")
	}
}
