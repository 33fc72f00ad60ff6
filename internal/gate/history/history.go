// Package history has the events of an instance, as history.jsonl and the log show them.
package history

import (
	"log/slog"
	"slices"
	"strings"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/gate"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/message"
	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// Kind is what happened.
type Kind string

const (
	Asked          Kind = "asked"
	Voted          Kind = "voted"
	Approved       Kind = "approved"
	Skipped        Kind = "skipped"
	Expired        Kind = "expired"
	Superseded     Kind = "superseded"
	Void           Kind = "void"
	Ignored        Kind = "ignored"
	Refused        Kind = "refused"
	Started        Kind = "started"
	Applied        Kind = "applied"
	Failed         Kind = "failed"
	RolledBack     Kind = "rolled_back"
	RollbackFailed Kind = "rollback_failed"
	CutOff         Kind = "cut_off"
	Kept           Kind = "kept"
	Reverted       Kind = "reverted"
	Adopted        Kind = "adopted"
	Paused         Kind = "paused"
	Resumed        Kind = "resumed"
	AskAgain       Kind = "ask_again"
	Scheduled      Kind = "scheduled"
	Cancelled      Kind = "cancelled"
	Lapsed         Kind = "lapsed"
	Override       Kind = "override"
	Frozen         Kind = "frozen"
	Thawed         Kind = "thawed"
	Restored       Kind = "restored"
	Stopped        Kind = "stopped"
	WentOn         Kind = "went_on"
	TriedAgain     Kind = "tried_again"
	Soaked         Kind = "soaked"
)

// Event is one line of the history. Events are numbered in the state, in the
// write that causes them, so appending them twice is harmless.
type Event struct {
	N        uint64           `json:"n"`
	Time     time.Time        `json:"time"`
	Event    Kind             `json:"event"`
	SHA      repo.SHA         `json:"sha"`
	Tag      string           `json:"tag,omitempty"`
	Subject  string           `json:"subject,omitempty"`
	Question spool.QuestionID `json:"question,omitempty"`
	gate.Answerer
	Policy  digest.Sum `json:"policy,omitzero"`
	Seconds float64    `json:"duration_seconds,omitempty"`
	Detail  string     `json:"detail,omitempty"`
}

// Level is that of its line in the log.
func (e Event) Level() slog.Level {
	switch e.Event {
	case Failed, RollbackFailed, CutOff:
		return slog.LevelError
	case Expired, Ignored, Refused, RolledBack, Reverted, Restored:
		return slog.LevelWarn
	}
	return slog.LevelInfo
}

// maxHappenings is how many events /history shows.
const maxHappenings = 15

// Happenings are the latest answers and results, without the steps between.
func Happenings(events []Event) (latest []message.Happening) {
	steps := []Kind{Asked, Superseded, Void, Started, AskAgain}
	events = slices.DeleteFunc(events, func(e Event) bool { return slices.Contains(steps, e.Event) || e.Via == gate.ViaAuto })
	for _, e := range events[max(0, len(events)-maxHappenings):] {
		what := strings.ReplaceAll(string(e.Event), "_", " ")
		if e.Event == RolledBack {
			what += " to"
		} else if (e.Event == Paused || e.Event == Resumed) && e.Detail != "" { // a lead's member, or the cause
			what += " " + e.Detail
		}
		latest = append(latest,
			message.Happening{Time: e.Time.Local(), What: what, SHA: e.SHA, Subject: e.Subject, By: e.Called()})
	}
	return latest
}

// String is the event without its time, as one line.
func (e Event) String() string { return e.line(e.SHA.Short()) }

// LogLine has the full SHA, by which people search the journal.
func (e Event) LogLine() string { return e.line(e.SHA.String()) }

func (e Event) line(sha string) string {
	s := string(e.Event)
	if !e.SHA.IsZero() {
		s += " " + sha
	}
	if e.Subject != "" {
		s += ` "` + e.Subject + `"`
	}
	if e.By != "" && e.By != string(e.Via) {
		s += " by " + e.By
	}
	if e.Name != "" && e.Name != quorum.OwnerName {
		s += " (" + e.Name + ")"
	}
	if e.Via != "" {
		s += " via " + string(e.Via)
	}
	if e.Seconds > 0 {
		s += " after " + time.Duration(e.Seconds*float64(time.Second)).Round(time.Millisecond).String()
	}
	if e.Detail != "" {
		s += " (" + e.Detail + ")"
	}
	return plain.Clean(s)
}
