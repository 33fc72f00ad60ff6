package gate

import (
	"bytes"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/instance"
	"pullgate/internal/message"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
)

// Status is what "pullgate status" shows. Its JSON is an interface: absent
// values are null, and keys are only ever added.
type Status struct {
	Instance   instance.Name   `json:"instance"`
	Mode       *Mode           `json:"mode"`
	Applied    *repo.SHA       `json:"applied"`
	Tip        *repo.SHA       `json:"tip"`
	Held       *repo.SHA       `json:"held"`
	Paused     bool            `json:"paused"`
	InProgress *ProgressStatus `json:"in_progress"`
	Question   *QuestionStatus `json:"question"`
	WaitingFor string          `json:"waiting_for"`
	LastFetch  *time.Time      `json:"last_fetch"`
	FetchError *string         `json:"fetch_error"`

	// Behind says that the tip has something which the host lacks.
	Behind      bool         `json:"behind"`
	KeepBy      *time.Time   `json:"keep_by"`
	LastRun     *time.Time   `json:"last_run"`
	Fault       *FaultStatus `json:"fault"`
	ConfigError *string      `json:"config_error"`
	Policy      *digest.Sum  `json:"policy"`
	// Outbox counts the messages that the listener has not delivered.
	Outbox      int        `json:"outbox"`
	OutboxSince *time.Time `json:"outbox_since"`
	// Drift is the first hundred of DriftCount files changed on the host.
	Drift          []string `json:"drift"`
	DriftCount     int      `json:"drift_count"`
	DriftUnchecked *string  `json:"drift_unchecked"`

	// Subjects has those of the commits above, as far as they are known.
	Subjects repo.Subjects `json:"-"`
	// Opens is when an apply may next start, if not now.
	Opens     *time.Time       `json:"opens"`
	Scheduled *ScheduledStatus `json:"scheduled"`
	Freeze    *Frozen          `json:"freeze"`

	// Drifted is Drift with what happened to each file.
	Drifted syncplan.Drift `json:"-"`
	Fleet   *FleetStatus   `json:"fleet"`
	Tags    *TagsStatus    `json:"tags"`

	// Refusal is ConfigError as an error.
	Refusal error `json:"-"`
}

// ProgressStatus is an apply that has not ended.
type ProgressStatus struct {
	Phase Phase    `json:"phase"`
	SHA   repo.SHA `json:"sha"`
}

// QuestionStatus is the open question.
type QuestionStatus struct {
	SHA     repo.SHA  `json:"sha"`
	Expires time.Time `json:"expires"`
	// Quorum is how many people must approve; ApprovedBy names those who have.
	Quorum     int      `json:"quorum"`
	ApprovedBy []string `json:"approved_by"`
}

// FaultStatus is why the runs fail.
type FaultStatus struct {
	Kind  FaultKind `json:"kind"`
	Cause string    `json:"cause"`
	Since time.Time `json:"since"`
}

func orNull[T comparable](v T) *T {
	if v == *new(T) {
		return nil
	}
	return &v
}

func stamp(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC().Truncate(time.Second))
}

// DriftLook says whether a status looks for drift, which goes through all synced files.
type DriftLook bool

const (
	WithDrift    DriftLook = true
	WithoutDrift DriftLook = false
)

// ReadStatus takes no lock and writes nothing.
func ReadStatus(w World, look DriftLook) (s Status, err error) {
	p, err := peek(w)
	if err != nil {
		return s, err
	}
	st, now := p.st, p.now()
	p.paused, err = p.Store.Paused()
	if err != nil {
		return s, err
	}
	outbox, err := p.Spool.Outbox()
	if err != nil {
		return s, err
	}
	poll, err := lastPoll(w, st)
	if err != nil {
		return s, err
	}
	busy := false
	if st.InProgress != nil && st.InProgress.Running {
		busy, err = p.Store.Locked()
		if err != nil {
			return s, err
		}
		// An apply that ended between the two looks was not cut off.
		if data, err := p.Store.Load(); !busy && err == nil && !bytes.Equal(data, p.saved) {
			return ReadStatus(w, look)
		}
	}
	p.configure() // in memory: what the next run will void shows as gone

	s = Status{Instance: p.Name, Applied: orNull(st.Applied.SHA), Tip: orNull(st.Tip), Held: orNull(st.Held),
		Paused: p.paused != "", LastFetch: stamp(poll.LastFetch), LastRun: stamp(poll.LastRun), Policy: orNull(st.Policy),
		Outbox: len(outbox), Drift: []string{}, Subjects: st.Subjects, Refusal: p.refusal}
	if p.rules != nil {
		s.Mode = &p.rules.Mode
	} else {
		s.ConfigError = new(causeOf(p.refusal))
	}
	if w := st.window(); w != nil {
		s.Applied, s.Held, s.KeepBy = &w.SHA, nil, stamp(w.Expires)
	} else if pr := st.InProgress; pr != nil {
		s.InProgress = &ProgressStatus{pr.Phase, pr.SHA}
	}
	if q := st.open(); q != nil && q.live(now) {
		s.Question = &QuestionStatus{SHA: q.SHA, Expires: *stamp(q.Expires),
			Quorum: max(q.Ballot.Need, 1), ApprovedBy: append([]string{}, quorum.Names(q.Ballot.Votes)...)}
	}
	if poll.Unsaved.Kind != "" {
		st.Fault = poll.Unsaved
	}
	if f := st.Fault; f.Kind != "" {
		s.Fault = &FaultStatus{f.Kind, f.Cause, *stamp(f.Since)}
		if f.Kind == FaultFetch {
			s.FetchError = &f.Cause
		}
	}
	if len(outbox) > 0 {
		s.OutboxSince = stamp(outbox[0].Since)
	}
	s.Behind = s.Tip != nil && (s.Applied == nil || *s.Applied != st.Tip) && st.tries(st.Tip, verdict.Unchanged) == 0
	if r := st.Retry; s.Fault == nil && r.Count > 0 && (st.InProgress != nil || s.Behind && !st.turnedDown(st.Tip)) {
		s.Fault = &FaultStatus{FaultApply, r.Cause, *stamp(r.Since)}
	}
	wait := p.waitingFor(busy, outbox, now)
	wait.Config = p.ConfigPath
	p.showHours(&s, now)
	s.Fleet = p.fleetStatus(now)
	s.Tags, wait.Tags = st.tagsStatus(p.rules), len(st.Tags) > 0
	s.WaitingFor = st.say().Waiting(wait)
	if look == WithDrift && st.canDrift() {
		p.showDrift(&s)
	}
	return s, nil
}

// Unreadable is the status of an instance for which ReadStatus gave err.
func Unreadable(w World, err error) Status {
	paused, _ := w.Store.Paused() // err has the reason
	return Status{Instance: w.Name, Paused: paused != "", Drift: []string{}, WaitingFor: message.Writer{Instance: w.Name}.Waiting(message.Wait{For: message.NeedState}),
		Fault: &FaultStatus{FaultState, causeOf(err), *stamp(w.Clock.Now())}}
}
