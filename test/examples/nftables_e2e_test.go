//go:build e2e

package examples

import (
	"context"
	"net/url"
	"testing"
	"time"

	"pullgate/internal/gate/history"
	"pullgate/internal/gate/status"
	"pullgate/test/testhost"
	"pullgate/test/testhost/site"
)

const (
	openRules = "table inet filter {\n\tchain input { type filter hook input priority 0; }\n}\n"
	keptRules = "table inet filter {\n\tchain input { type filter hook input priority 0; tcp dport 23 drop; }\n}\n"
	// In a table of its own, which only a flush removes. The git server and the
	// bot are on the loopback, so it cuts them off too.
	lockOut = keptRules + "table inet wall {\n\tchain input { type filter hook input priority 0; policy drop; }\n}\n"
)

func testNftables(t *testing.T, e example) {
	const ruleset = "nft list ruleset"
	e.Apply(t, e.Tip)

	kept := e.approve(t, site.Files{"nftables.conf": keptRules})
	e.s.Bot.Tap(e.s.Asked(t, kept, "Keep it?"), "Keep")
	e.Applied(t, kept)
	rules := e.s.Run(t, ruleset)
	contains(t, rules, "tcp dport 23 drop")
	stays := func(t *testing.T) {
		t.Helper()
		e.prints(t, ruleset, rules)
		e.prints(t, "cat /etc/nftables.conf*", "flush ruleset; "+keptRules[:len(keptRules)-1])
	}

	t.Run("a ruleset with a mistake changes nothing", func(t *testing.T) {
		e.rollsBack(t, site.Files{"nftables.conf": lockOut + "tabel inet typo\n"}, "nftables.conf.new:7:", "syntax error")
		stays(t)
	})
	t.Run("a lock-out reverts by itself", func(t *testing.T) {
		e.set(t, "keep_within", "12s")
		sha := e.approve(t, site.Files{"nftables.conf": lockOut})
		var deadline time.Time
		e.Until(t, "the window", func(s status.Status) bool {
			if s.KeepBy != nil {
				deadline = *s.KeepBy
			}
			return s.KeepBy != nil
		})
		e.s.Run(t, "systemctl start --no-block pullgate-run@nftables")
		if e.reaches(t, e.s.APIURL) || e.reaches(t, e.URL) {
			t.Error("the rules have not cut off the bot and the repo")
		}

		e.Applied(t, kept)
		reverts := e.events(t, history.Reverted, sha)
		if len(reverts) != 1 || reverts[0].By != "deadline" {
			t.Fatalf("want one revert by the deadline, got %v", reverts)
		}
		// The history counts whole seconds.
		late := reverts[0].Time.Sub(deadline.Truncate(time.Second))
		t.Logf("the revert started %v after the deadline", late)
		if late < 0 || late >= 10*time.Second {
			t.Error("want 0 to 10s")
		}
		e.s.Said(t, sha, "reverted", "No Keep came in time")
		testhost.Eventually(t, "the repo to be in reach", func() bool { return e.reaches(t, e.URL) })
	})
	t.Run("a kept ruleset stays, and is the one for the next boot", func(t *testing.T) {
		stays(t)
		if reverts := e.events(t, history.Reverted, kept); len(reverts) > 0 {
			t.Errorf("it was reverted: %v", reverts)
		}
		e.prints(t, "nft flush ruleset; systemctl restart nftables; "+ruleset, rules)
	})
	t.Run("nft --check is no check", func(t *testing.T) {
		e.failsAsCheck(t, `["/usr/sbin/nft", "--check", "--file", "nftables.conf"]`, site.Files{"nftables.conf": openRules}, "Netlink")
	})
}

// reaches tries a new connection to one of the site's servers, from inside the host.
func (e example) reaches(t *testing.T, server string) bool {
	t.Helper()
	u, err := url.Parse(server)
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	conn, err := e.s.Dial(ctx, "tcp4", u.Host)
	if err == nil {
		conn.Close()
	}
	return err == nil
}
