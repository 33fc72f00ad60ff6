package spool_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"pullgate/internal/gate/saved"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

const sampleCode = "AQIDBAUGBwgJCgsMDQ4PEA"

func TestAnApprovalHoldsACodeAnActionAndNothingElse(t *testing.T) {
	good := `{"code":"` + sampleCode + `","action":"apply"}`
	if a, err := spool.ParseApproval([]byte(good + "\n")); err != nil || a.Code.Reveal() != sampleCode || a.Action != spool.ActionApply {
		t.Fatalf("got %v, %v", a, err)
	}
	for _, bad := range []string{
		"", "null", "[]", good + good, good[:20], `{"action":"apply"}`, `{"code":"` + sampleCode + `"}`,
		strings.Replace(good, "apply", "force", 1), strings.Replace(good, "}", `,"sha":"abc"}`, 1),
		strings.Replace(good, "EA", "EB", 1), strings.Replace(good, sampleCode, strings.Repeat("A", 22), 1),
	} {
		if _, err := spool.ParseApproval([]byte(bad)); err == nil || strings.Contains(err.Error(), sampleCode[:8]) {
			t.Errorf("%s gave %v", bad, err)
		}
	}
}

func TestARequestHoldsOnlyAKnownWord(t *testing.T) {
	if r, err := spool.ParseRequest([]byte(`{"command":"pause"}`)); err != nil || r.Command != spool.WordPause {
		t.Fatalf("got %v, %v", r, err)
	}
	for _, bad := range []string{`{}`, `{"command":"approve"}`, `{"command":"rollback","sha":"abc"}`, `{"command":"rollback abc"}`} {
		if _, err := spool.ParseRequest([]byte(bad)); err == nil {
			t.Errorf("%s passed", bad)
		}
	}
}

func TestACodePrintsRedacted(t *testing.T) {
	code, _ := spool.ParseCode(sampleCode)
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
		if s := fmt.Sprintf(verb, spool.Approval{Code: code}); !strings.Contains(s, "[code]") {
			t.Errorf("%s gives %s", verb, s)
		}
	}
}

func TestSpoolNamesKeepTheirOrderWhenTheClockStepsBack(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	first := spool.Seq(0).Next(now)
	for _, then := range []time.Time{now, now.Add(-time.Hour), {}} {
		if next := first.Next(then); next.File() <= first.File() || len(next.File()) != len("12345678901234567890.json") {
			t.Errorf("at %v, %s follows %s", then, next.File(), first.File())
		}
	}
}

// Whatever a parser accepts, it accepts again as pullgate writes it.
func FuzzSpoolFiles(f *testing.F) {
	f.Add(`{"code":"` + sampleCode + `","action":"skip"}`)
	f.Add(`{"command":"status"}`)
	f.Add(`{"kind":"ask","question":1,"code":"` + sampleCode + `","expires":"2030-01-01T00:00:00Z","text":"t","attachment":{"name":"n","data":"AA=="}}`)
	f.Add(`{"version":1,"instance":"web","in_progress":{"phase":"apply","step":"health"}}`)
	f.Fuzz(func(t *testing.T, data string) {
		roundTrip(t, spool.ParseApproval, data)
		roundTrip(t, spool.ParseRequest, data)
		roundTrip(t, spool.ParseMessage, data)
		roundTrip(t, func(data []byte) (*saved.File, error) { return saved.Read(data, fake.New().World()) }, data)
	})
}

func roundTrip[T any](t *testing.T, parse func([]byte) (T, error), data string) {
	value, err := parse([]byte(data))
	if err != nil {
		return
	}
	written, err := json.Marshal(value)
	if err != nil {
		return // a time that RFC 3339 cannot hold
	}
	if _, err := parse(written); err != nil {
		t.Fatalf("%s became %s: %v", data, written, err)
	}
}
