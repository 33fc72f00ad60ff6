package host

import (
	"os"
	"strings"
	"testing"

	"pullgate/internal/gate/history"
	"pullgate/internal/repo"
)

func events(from, to uint64, detail string) (all []history.Event) {
	for n := from; n <= to; n++ {
		all = append(all, history.Event{N: n, Event: history.Asked, SHA: repo.SHA{1}, Detail: detail})
	}
	return all
}

// unbroken returns the number of the first event.
func (r rig) unbroken(t *testing.T, last uint64) uint64 {
	t.Helper()
	all, err := r.History()
	recorded, recordedErr := r.w.Store.Recorded()
	must(t, err, recordedErr)
	lines := 0
	for _, name := range []string{historyFile, oldHistoryFile} {
		data, _ := os.ReadFile(r.inState(name))
		lines += strings.Count(string(data), "\n")
	}
	if n := len(all); recorded != last || lines != n || all[n-1].N != last || all[0].N+uint64(n)-1 != last {
		t.Fatalf("%d events in %d lines, from %d to %d; want them to end at %d", n, lines, all[0].N, all[n-1].N, last)
	}
	return all[0].N
}

func TestHistoryHasNoGapOrRepeatWhereverAWriteIsCut(t *testing.T) {
	r := newRig(t, "").enter(t)
	must(t, r.w.Store.Record(events(1, 2, "")))
	whole, err := os.ReadFile(r.inState(historyFile))
	must(t, err)
	for cut := range len(whole) + 1 {
		must(t, os.WriteFile(r.inState(historyFile), whole[:cut], 0o600), r.w.Store.Record(events(1, 3, "")))
		if first := r.unbroken(t, 3); first != 1 {
			t.Fatalf("cut at %d: it starts at %d", cut, first)
		}
	}
}

func TestHistoryIsBoundedAndSurvivesACutRotation(t *testing.T) {
	r, detail := newRig(t, "").enter(t), strings.Repeat("x", maxHistoryBytes/3)
	for n := range uint64(8) {
		must(t, r.w.Store.Record(events(max(n, 1), n+1, detail)))
	}
	if first := r.unbroken(t, 8); first != 4 {
		t.Fatalf("it starts at %d", first)
	}
	must(t, os.Rename(r.inState(historyFile), r.inState(oldHistoryFile)), r.w.Store.Record(events(8, 9, "")))
	r.unbroken(t, 9)
}

func TestADamagedLineIsNamedAndHidesNoOther(t *testing.T) {
	r := newRig(t, "").enter(t)
	must(t, os.WriteFile(r.inState(historyFile), []byte("{\"n\":1}\n\x00\x00\n"), 0o600), r.w.Store.Record(events(1, 2, "")))
	if all, err := r.History(); len(all) != 2 || err == nil || !strings.Contains(err.Error(), "line 2") {
		t.Fatalf("got %v, %v", all, err)
	}
}
