package message_test

import (
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"pullgate/internal/message"
	"pullgate/internal/plain"
	"pullgate/test/fakebot"
)

func FuzzForeignTextStaysText(f *testing.F) {
	for _, s := range []string{"a", "</code><b>", "&amp;", "\x1b]0;x\a", "\u009b2J", "a\u202eb\r\n", "\xff\xfe", "/start @x deploy.sh", strings.Repeat("😀&", 999)} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		odd := func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) }
		if clean := plain.Clean(s); !utf8.ValidString(clean) || strings.ContainsFunc(clean, odd) {
			t.Fatalf("Clean gives %q", clean)
		}
		p, err := fakebot.ParseHTML("[" + string(message.Mono(s)) + "]")
		if err != nil || len(p.Entities) > 1 || len(p.AutoLinks()) > 0 || utf8.RuneCountInString(p.Text) > 202 {
			t.Fatalf("Mono gives %s: %v", message.Mono(s), err)
		}
	})
}

func TestATimeIsToldInAtMostTwoUnits(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	for d, want := range map[time.Duration]string{
		300 * time.Millisecond:                         "0s ago",
		-59 * time.Second:                              "59s ago",
		-10*time.Minute - 20*time.Second:               "10m ago",
		12*time.Hour - time.Second:                     "in 11h59m",
		-48 * time.Hour:                                "2d ago",
		117*time.Hour + 2*time.Minute + 39*time.Second: "in 4d21h",
		250 * time.Hour:                                "in 10d10h",
	} {
		if got := message.Relative(now.Add(d), now); got != want {
			t.Errorf("%v: got %q, want %q", d, got, want)
		}
	}
}
