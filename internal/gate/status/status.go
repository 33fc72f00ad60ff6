// Package status reports the state. It takes no lock and writes nothing.
package status

import (
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/fault"
	"pullgate/internal/instance"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/review/tags"
	"pullgate/internal/review/verdict"
)

// Status is what "pullgate status" shows. Its JSON is an interface: absent
// values are null, and keys are only ever added.
type Status struct {
	Instance   instance.Name `json:"instance"`
	Mode       *gate.Mode    `json:"mode"`
	Applied    *repo.SHA     `json:"applied"`
	Tip        *repo.SHA     `json:"tip"`
	Held       *repo.SHA     `json:"held"`
	Paused     bool          `json:"paused"`
	InProgress *Progress     `json:"in_progress"`
	Question   *Question     `json:"question"`
	WaitingFor string        `json:"waiting_for"`
	LastFetch  *time.Time    `json:"last_fetch"`
	FetchError *string       `json:"fetch_error"`

	// Behind says that the tip has something which the host lacks.
	Behind      bool        `json:"behind"`
	KeepBy      *time.Time  `json:"keep_by"`
	LastRun     *time.Time  `json:"last_run"`
	Fault       *Fault      `json:"fault"`
	ConfigError *string     `json:"config_error"`
	Policy      *digest.Sum `json:"policy"`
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
	Opens     *time.Time   `json:"opens"`
	Scheduled *Scheduled   `json:"scheduled"`
	Freeze    *gate.Frozen `json:"freeze"`

	// Drifted is Drift with what happened to each file.
	Drifted syncplan.Drift `json:"-"`
	Fleet   *Fleet         `json:"fleet"`
	Tags    *Tags          `json:"tags"`

	// Refusal is ConfigError as an error.
	Refusal error `json:"-"`
}

// Progress is an apply that has not ended.
type Progress struct {
	Phase gate.Phase `json:"phase"`
	SHA   repo.SHA   `json:"sha"`
}

// Question is the open question.
type Question struct {
	SHA     repo.SHA  `json:"sha"`
	Expires time.Time `json:"expires"`
	// Quorum is how many people must approve; ApprovedBy names those who have.
	Quorum     int      `json:"quorum"`
	ApprovedBy []string `json:"approved_by"`
}

// Fault is why the runs fail.
type Fault struct {
	Kind  fault.Kind `json:"kind"`
	Cause string     `json:"cause"`
	Since time.Time  `json:"since"`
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

// Scheduled is an approval that waits for its hours.
type Scheduled struct {
	SHA   repo.SHA  `json:"sha"`
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
}

// Tags is where an instance that follows tags stands.
type Tags struct {
	Applied *string     `json:"applied"`
	Tip     *string     `json:"tip"`
	Passed  []PassedTag `json:"passed_over"`
	// Ignored are the newest of IgnoredCount tags that match and do not count.
	Ignored      []tags.Ignored `json:"ignored"`
	IgnoredCount int            `json:"ignored_count"`
}

// PassedTag is a version above the applied one that the host does not go to.
type PassedTag struct {
	Tag string       `json:"tag"`
	Why verdict.Kind `json:"why"`
}

// Fleet is the fleet as one of its instances sees it.
type Fleet struct {
	Name fleet.Name `json:"name"`
	Role fleet.Role `json:"role"`
	// Members and Rollout are a lead's; Order is a member's.
	Members []fleet.Row `json:"members"`
	Rollout *Rollout    `json:"rollout"`
	Order   *Order      `json:"order"`
	// Problems are a lead's, for doctor.
	Problems []*problem.Problem `json:"-"`
}

// Rollout is a rollout that runs or is stopped.
type Rollout struct {
	SHA      *repo.SHA   `json:"sha"`
	State    fleet.Phase `json:"state"`
	Rollback bool        `json:"rollback"`
}

// Order is a member's last good order, and how far it got.
type Order struct {
	SHA      repo.SHA    `json:"sha"`
	Rollback bool        `json:"rollback"`
	Expires  time.Time   `json:"expires"`
	State    fleet.State `json:"state"`
	Detail   *string     `json:"detail"`
}
