package gate

import (
	"cmp"
	"log/slog"
	"slices"
	"strings"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/message"
	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// EventKind is what happened.
type EventKind string

const (
	EventAsked          EventKind = "asked"
	EventVoted          EventKind = "voted"
	EventApproved       EventKind = "approved"
	EventSkipped        EventKind = "skipped"
	EventExpired        EventKind = "expired"
	EventSuperseded     EventKind = "superseded"
	EventVoid           EventKind = "void"
	EventIgnored        EventKind = "ignored"
	EventRefused        EventKind = "refused"
	EventStarted        EventKind = "started"
	EventApplied        EventKind = "applied"
	EventFailed         EventKind = "failed"
	EventRolledBack     EventKind = "rolled_back"
	EventRollbackFailed EventKind = "rollback_failed"
	EventCutOff         EventKind = "cut_off"
	EventKept           EventKind = "kept"
	EventReverted       EventKind = "reverted"
	EventAdopted        EventKind = "adopted"
	EventPaused         EventKind = "paused"
	EventResumed        EventKind = "resumed"
	EventAskAgain       EventKind = "ask_again"
	EventScheduled      EventKind = "scheduled"
	EventCancelled      EventKind = "cancelled"
	EventLapsed         EventKind = "lapsed"
	EventOverride       EventKind = "override"
	EventFrozen         EventKind = "frozen"
	EventThawed         EventKind = "thawed"
	EventRestored       EventKind = "restored"
	EventStopped        EventKind = "stopped"
	EventWentOn         EventKind = "went_on"
	EventTriedAgain     EventKind = "tried_again"
	EventSoaked         EventKind = "soaked"
)

// Event is one line of the history. Events are numbered in the state, in the
// write that causes them, so appending them twice is harmless.
type Event struct {
	N        uint64           `json:"n"`
	Time     time.Time        `json:"time"`
	Event    EventKind        `json:"event"`
	SHA      repo.SHA         `json:"sha"`
	Tag      string           `json:"tag,omitempty"`
	Subject  string           `json:"subject,omitempty"`
	Question spool.QuestionID `json:"question,omitempty"`
	Answerer
	Policy  digest.Sum `json:"policy,omitzero"`
	Seconds float64    `json:"duration_seconds,omitempty"`
	Detail  string     `json:"detail,omitempty"`
}

func (st *State) record(e Event, now time.Time) {
	st.LastEvent++
	e.N, e.Time = st.LastEvent, now.UTC().Truncate(time.Second)
	e.Tag = cmp.Or(e.Tag, st.tagOf(e.SHA).Name)
	e.Subject = cmp.Or(e.Tag, st.Subjects[e.SHA])
	st.Events = append(st.Events, e)
}

func (e Event) level() slog.Level {
	switch e.Event {
	case EventFailed, EventRollbackFailed, EventCutOff:
		return slog.LevelError
	case EventExpired, EventIgnored, EventRefused, EventRolledBack, EventReverted, EventRestored:
		return slog.LevelWarn
	}
	return slog.LevelInfo
}

// maxHappenings is how many events /history shows.
const maxHappenings = 15

// happenings are the latest answers and results, without the steps between.
func happenings(events []Event) (latest []message.Happening) {
	steps := []EventKind{EventAsked, EventSuperseded, EventVoid, EventStarted, EventAskAgain}
	events = slices.DeleteFunc(events, func(e Event) bool { return slices.Contains(steps, e.Event) || e.Via == ViaAuto })
	for _, e := range events[max(0, len(events)-maxHappenings):] {
		what := strings.ReplaceAll(string(e.Event), "_", " ")
		if e.Event == EventRolledBack {
			what += " to"
		}
		latest = append(latest, message.Happening{Time: e.Time.Local(), What: what, SHA: e.SHA, Subject: e.Subject, By: e.name()})
	}
	return latest
}

// String is the event without its time, as one line.
func (e Event) String() string { return e.line(e.SHA.Short()) }

// logLine has the full SHA, by which people search the journal.
func (e Event) logLine() string { return e.line(e.SHA.String()) }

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
