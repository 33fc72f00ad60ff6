//go:build e2e

package fakegit_test

import (
	"fmt"
	"testing"

	"pullgate/test/fakegit"
)

func fakeHost(t *testing.T, limits string) (*fakegit.Server, host) {
	server := fakegit.New(t)
	return server, newHost(t, overSSH(server.URL, server.Key, server.KnownHosts), "[limits]\n"+limits)
}

func (h host) recovers(server *fakegit.Server) {
	h.Helper()
	honest := fakegit.Honest()
	server.Play(honest)
	if h.want(0, honest.Tip.String(), "run"); !h.asked() {
		h.Error("the next good commit is not asked about")
	}
}

func TestE2EAHostileServerGetsNowhere(t *testing.T) {
	t.Parallel()
	for _, attack := range fakegit.Attacks() {
		t.Run(attack.Name, func(t *testing.T) {
			t.Parallel()
			server, h := fakeHost(t, fmt.Sprint("max_fetch_bytes = ", fakegit.MaxBytes))
			if server.Play(attack.Script()); attack.Error != "" {
				h.want(1, attack.Error, "run")
			} else {
				h.want(0, attack.Verdict, "run")
			}
			if asked := h.asked(); asked != (attack.Error+attack.Verdict == "") {
				t.Errorf("asked: %t", asked)
			}
			h.recovers(server)
		})
	}
}

func TestE2EAStallEndsAtTheTimeout(t *testing.T) {
	t.Parallel()
	for _, stage := range fakegit.Stalls() {
		t.Run(string(stage), func(t *testing.T) {
			t.Parallel()
			server, h := fakeHost(t, `fetch_timeout = "500ms"`)
			script := fakegit.Honest()
			script.Stall = stage
			server.Play(script)
			if h.want(1, "did not end within 500ms", "run"); h.asked() {
				t.Error("asked")
			}
			sh(t, h.dir, "sed -i /fetch_timeout/d web.toml") // a busy machine may need longer
			h.recovers(server)
		})
	}
}
