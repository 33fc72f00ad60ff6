package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/status"
	"pullgate/internal/host"
	"pullgate/internal/instance"
	"pullgate/internal/plain"
	"pullgate/internal/review/tags"
	"pullgate/systemd"
)

// stuckAfter is how long a file may lie in the spool.
const stuckAfter = 2 * time.Minute

// state names a fault of the runs only if no other check has explained it.
func (d *doctor) state(name instance.Name) status.Status {
	h := host.Open(d.ctx, d.dirs, name)
	defer h.Close()
	w, now := h.World(), time.Now()
	explained := slices.ContainsFunc(d.Problems, func(f Finding) bool {
		return f.Instance == nil && f.Check == CheckConfig || f.Instance != nil && *f.Instance == name
	})

	s, err := drive.ReadStatus(w, drive.WithoutDrift)
	d.addProblems(name, CheckState, err)
	if s.Fleet != nil {
		for _, p := range s.Fleet.Problems {
			d.problem(name, CheckFleet, p.Place, p.Cause, p.Fix)
		}
	}
	paused, _ := w.Store.Paused() // ReadStatus has read it too
	busy, _ := w.Store.Locked()
	switch {
	case paused == gate.PausedByFailure:
		d.problem(name, CheckState, string(name), "is paused after a failure or a restore", fmt.Sprintf("check the host, then run: pullgate resume %s", name))
	case s.Fault != nil && !explained:
		d.problem(name, CheckState, "the last run", "failed: "+plain.FirstLine(s.Fault.Cause),
			fmt.Sprintf("systemctl start pullgate-run@%s || journalctl -e -u pullgate-run@%[1]s", name))
	}
	if s.Tags != nil {
		for _, t := range s.Tags.Ignored {
			if t.Why != tags.Prerelease { // which the config leaves out on purpose
				d.advise(name, CheckState, "the tag "+t.Tag, t.Why.Words(),
					"if a release was meant, push it under a version above the applied one")
			}
		}
	}
	if s.LastRun != nil && s.LastRun.After(now.Add(time.Minute)) {
		d.problem(name, CheckClock, "the clock", "is behind the last run, at "+s.LastRun.Format(time.RFC3339), "timedatectl set-ntp true")
	}

	stuck := func(box, unit string, since time.Time) {
		if age := now.Sub(since); age > stuckAfter {
			d.problem(name, CheckSpool, d.dirs.SpoolOf(name)+"/"+box, "has a file that nothing has taken since "+since.UTC().Format(time.RFC3339),
				fmt.Sprintf("systemctl restart %s; journalctl -e -u %[1]s", unit))
		}
	}
	if s.OutboxSince != nil {
		stuck("outbox", systemd.Listener, *s.OutboxSince)
	}
	if busy { // the others wait for the lock
		return s
	}
	taps, tapsErr := w.Spool.Inbox()
	requests, requestsErr := w.Spool.Requests()
	d.addProblems(name, CheckSpool, cmp.Or(tapsErr, requestsErr))
	if len(taps) > 0 {
		stuck("inbox", systemd.Apply(string(name)), taps[0].Since)
	}
	if len(requests) > 0 {
		stuck("requests", systemd.Requests(string(name)), requests[0].Since)
	}
	return s
}
