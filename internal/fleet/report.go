package fleet

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"pullgate/internal/pattern"
	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// State is how far a member got with its order.
type State string

const (
	Idle     State = "idle"    // no order names it
	Pending  State = "pending" // it has the order, and could not act on it yet
	Paused   State = "paused"
	Waiting  State = "waiting" // for its own hours
	Applying State = "applying"
	Soaking  State = "soaking"

	Soaked     State = "soaked"
	Unchanged  State = "unchanged" // nothing in its scope differs
	Ahead      State = "ahead"     // it runs a later commit, and stays
	RolledBack State = "rolled_back"

	Failed  State = "failed"
	Refused State = "refused"
	Skipped State = "skipped" // at its terminal
	Undone  State = "undone"
	Held    State = "held" // a later apply failed, and was not rolled back

	// Only the lead says these two.
	Ordered State = "ordered" // and has not answered
	Silent  State = "silent"
)

// Good reports the states in which a member needs nothing more.
func (s State) Good() bool { return s == Soaked || s == Unchanged || s == Ahead || s == RolledBack }

// Bad reports the states that only the owner can end.
func (s State) Bad() bool {
	return s == Failed || s == Refused || s == Skipped || s == Undone || s == Held
}

// underWay reports a member that has answered, and will get there by itself.
func (s State) underWay() bool { return s == Waiting || s == Applying || s == Soaking }

// Report is a member's signed word.
type Report struct {
	Header
	Host    Host      `json:"host"`
	Counter uint64    `json:"counter"`
	Time    time.Time `json:"time"`
	// Seen is the newest order that the member has verified.
	Seen Receipt `json:"seen,omitzero"`
	// Machine tells two hosts with one name and key apart.
	Machine Sum `json:"machine,omitempty"`
	News
}

// News is the part of a report whose change is worth a new one.
type News struct {
	// Move is what the report answers.
	Move
	State  State     `json:"state"`
	Detail string    `json:"detail,omitempty"`
	Until  time.Time `json:"until,omitzero"` // for Waiting
	// Limited says that it waits for its daily limit, and not for its hours.
	Limited bool `json:"limited,omitempty"`
	// Unseen is why it has refused, if the lead is to ask about that.
	Unseen Unseen `json:"unseen,omitempty"`
	// UndoFailed says that going back from a failure has failed too.
	UndoFailed bool      `json:"undo_failed,omitempty"`
	Overwrote  Overwrote `json:"overwrote,omitzero"`
	// Twin says that another host reports under its name and key.
	Twin    bool    `json:"twin,omitempty"`
	Profile Profile `json:"profile,omitzero"`

	Applied repo.SHA `json:"applied,omitzero"`
	// Past are the commits that it could go back to, newest first.
	Past []repo.SHA `json:"past,omitempty"`
	// Scope lets the lead tell whether a commit touches the member.
	Scope pattern.List `json:"scope,omitempty"`
	// Unclean says that the host may differ from the applied commit.
	Unclean bool `json:"unclean,omitempty"`
	Paused  bool `json:"paused,omitempty"`
	Edited  int  `json:"edited,omitempty"` // files, by hand
	No      No   `json:"no,omitzero"`
	// Fault is why its run failed, and Lasting that it has for alert_after.
	Fault   string `json:"fault,omitempty"`
	Lasting bool   `json:"lasting,omitempty"`
	// Halt is set if its pause is one that a failure has made.
	Halt PauseID `json:"halt,omitempty"`
	// EditedFiles names the first of the Edited, by their paths on the host.
	EditedFiles []string `json:"edited_files,omitempty"`
}

// Overwrote is the files of its own that a member's last apply has replaced.
type Overwrote struct {
	Names  string `json:"names"`
	Copies string `json:"copies"`
	// First says that the host had them before its first commit.
	First bool `json:"first,omitempty"`
}

// No is all that people have refused on a member, under the name of the latest.
type No struct {
	ID     spool.QuestionID `json:"id"`
	Kind   verdict.Kind     `json:"kind"`
	Commit repo.SHA         `json:"commit,omitzero"`
	// Paths are the sums of a pattern.Set. Without any, it has the member's whole scope.
	Paths []uint64 `json:"paths,omitempty"`
}

// What a report keeps, so that a full fleet fits the lead's state.
const (
	maxText        = 600 // characters
	maxPast        = 10
	maxEditedBytes = 1 << 10
	maxNoPaths     = 64
	maxScopeBytes  = 2 << 10
)

// tamed cuts news to its limits. A scope that is too long or malformed is left
// out: every commit then counts as touching the host.
func (n News) tamed() News {
	n.Detail = plain.CleanLines(plain.Shorten(n.Detail, maxText))
	n.Fault = plain.CleanLines(plain.Shorten(n.Fault, maxText))
	n.Past = n.Past[:min(len(n.Past), maxPast)]
	n.Edited, n.Until = max(n.Edited, 0), n.Until.UTC()
	if len(n.No.Paths) > maxNoPaths || !slices.IsSorted(n.No.Paths) {
		n.No.Paths = nil
	}
	if kind := n.No.Kind; kind != "" && !kind.ByOwner() {
		n.No.Kind = verdict.Forgotten
	}
	n.EditedFiles, n.Profile = firstNames(n.EditedFiles), n.Profile.tamed()
	n.Overwrote.Names = plain.Clean(plain.Shorten(n.Overwrote.Names, maxText/3))
	n.Overwrote.Copies = plain.Clean(plain.Shorten(n.Overwrote.Copies, maxText/3))
	if n.Unseen = Unseen(plain.Shorten(string(n.Unseen), 20)); n.State != Refused {
		n.Unseen = ""
	}
	size := 0
	for _, p := range n.Scope {
		size += len(p) + len(`"",`)
		if err := pattern.CheckEntry(string(p)); err != nil || size > maxScopeBytes {
			n.Scope = nil
			break
		}
	}
	return n
}

// firstNames keeps as many as fit maxEditedBytes in JSON.
func firstNames(names []string) (first []string) {
	room := maxEditedBytes
	for _, name := range names {
		name = plain.Clean(name)
		quoted, _ := json.Marshal(name) // a string always encodes
		if room -= len(quoted) + 1; room < 0 {
			break
		}
		first = append(first, name)
	}
	return first
}

// newsKey is all of News, in a form that can be compared.
type newsKey struct {
	Move
	state                     State
	detail, fault, scope, no  string
	editedFiles               string
	halt                      PauseID
	profile                   Profile
	overwrote                 Overwrote
	unseen                    Unseen
	limited, undoFailed, twin bool
	until                     int64
	applied                   repo.SHA
	past                      [maxPast]repo.SHA
	edited                    int
	unclean, paused, lasting  bool
}

func (n News) key() newsKey {
	k := newsKey{Move: n.Move, state: n.State, detail: n.Detail, fault: n.Fault, until: n.Until.Unix(), applied: n.Applied,
		edited: n.Edited, unclean: n.Unclean, paused: n.Paused, lasting: n.Lasting}
	k.halt, k.editedFiles = n.Halt, strings.Join(n.EditedFiles, "\x00")
	k.profile, k.overwrote, k.unseen = n.Profile, n.Overwrote, n.Unseen
	k.limited, k.undoFailed, k.twin = n.Limited, n.UndoFailed, n.Twin
	copy(k.past[:], n.Past)
	if n.No.Kind != "" {
		k.no = fmt.Sprint(n.No)
	}
	for _, p := range n.Scope {
		k.scope += string(p) + "\x00"
	}
	return k
}

// Base is a commit whose files, in the member's scope, are those that it runs.
func (n News) Base() repo.SHA {
	if n.State == Unchanged {
		return n.Commit
	}
	return n.Applied
}

// after orders the reports of one member. The serial comes first, so that one
// that has lost its counter is heard again with the next order.
func (r Report) after(other Report) bool {
	return r.Seen.Serial > other.Seen.Serial || r.Seen.Serial == other.Seen.Serial && r.Counter > other.Counter
}

// Seal signs a report.
func (r Report) Seal(keys Keys) (Files, error) { return seal(r, ReportFile, ReportNamespace, keys) }

// OpenReport checks all but a report's counter. Its error follows "the report".
func OpenReport(post Post, name Name, host Host, keys Keys) (Report, error) {
	return openReport(post, name, host, func(ns Namespace, data, signature []byte) error {
		return keys.VerifyMember(host, ns, data, signature)
	})
}

func openReport(post Post, name Name, host Host, verify Verifier) (Report, error) {
	if post.Files.size() > MaxReportBytes {
		return Report{}, fmt.Errorf("is larger than %d KiB", MaxReportBytes>>10)
	}
	data, err := unseal(post, ReportFile, ReportNamespace, verify, name, ReportVersion)
	if err != nil {
		return Report{}, err
	}
	var r Report
	err = json.Unmarshal(data, &r)
	known := r.State.Good() || r.State.Bad() || r.State.underWay() || slices.Contains([]State{Idle, Pending, Paused}, r.State)
	switch {
	case err != nil || !known || r.Counter == 0 || !storable(r.Until) || !storable(r.Time):
		return Report{}, errMalformed
	case r.Host != host:
		return Report{}, fmt.Errorf("is from another host, %.70q", r.Host)
	}
	r.News = r.tamed()
	return r, nil
}

// storable reports a time that JSON can hold in UTC. Any other would keep the
// lead from saving its state.
func storable(t time.Time) bool {
	_, err := t.UTC().MarshalJSON()
	return err == nil
}
