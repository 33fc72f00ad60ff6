package member

import (
	"fmt"

	"pullgate/internal/fleet"
	"pullgate/internal/gate/history"
	"pullgate/internal/message"
	"pullgate/internal/problem"
)

// SoakDue reports a member whose health is to run once more.
func (d *Driver) SoakDue() bool {
	m, r := d.Member, d.Rules()
	return m != nil && r != nil && r.Recipe.Health != nil && m.Target.Soak > 0 &&
		m.SoakDue(d.facts(), d.Now()) && !d.Now().Before(d.State().Retry.At())
}

// Soak runs health on the applied commit. It changes nothing on the host, so after a
// crash it simply runs again, and a failure is left to the lead's owner.
func (d *Driver) Soak() error {
	m, sha := d.Member, d.State().Applied.SHA
	switch f, done := d.Recheck(); {
	case !done:
	case f == nil:
		m.Judged(fleet.Soaked, d.Now())
		d.BackOff(nil)
		d.Record(history.Event{Event: history.Soaked, SHA: sha})
	case f.Fault != nil:
		d.BackOff(f.Fault)
		return f.Fault
	default:
		m.Conclude(m.Target.Commit, fleet.Failed, message.FailedAfterSoak(f.Result))
		d.Record(history.Event{Event: history.Failed, SHA: sha, Detail: "after the soak"})
		return problem.New(fmt.Sprintf("health failed on %s after the soak", sha), f.Result.Detail, "see its output above")
	}
	return nil
}
