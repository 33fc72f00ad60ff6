package fleet

import (
	"cmp"
	"slices"
	"time"

	"pullgate/internal/repo"
)

// Row is one member as the owner sees it. Its JSON is an interface: absent
// values are null, and keys are only ever added. Detail is a stranger's text.
type Row struct {
	Host     Host       `json:"host"`
	Applied  *repo.SHA  `json:"applied"`
	State    State      `json:"state"`
	Reported *time.Time `json:"reported"`

	Wave    int        `json:"wave"` // from 1
	Detail  *string    `json:"detail"`
	Until   *time.Time `json:"until"`
	Paused  bool       `json:"paused"`
	Unclean bool       `json:"unclean"`
	Edited  int        `json:"edited"`
	MayMiss bool       `json:"may_miss"`

	Unseen   Unseen `json:"-"`
	Reshaped bool   `json:"-"`
	// AllowRollback is false too while the member has not said.
	AllowRollback bool       `json:"allow_rollback"`
	LeftOut       bool       `json:"left_out"` // it is paused on the lead
	EditedFiles   []string   `json:"edited_files"`
	LastError     *LastError `json:"last_error"`
}

func orNull[T comparable](v T) *T {
	if v == *new(T) {
		return nil
	}
	return &v
}

// trouble is what is wrong with the member, whatever its order.
func (s *Seat) trouble() string {
	if s.Flaw != "" {
		return "Its report " + s.Flaw + "."
	}
	return cmp.Or(s.unfit(), s.Fault)
}

// Rows shows every member, by name.
func (l *Lead) Rows(r Rules, now time.Time) []Row {
	rows := make([]Row, 0, len(l.Seats))
	moves, _ := l.moves()
	blamed := map[Host]Place{}
	if l.Rollout.Stopped() {
		for _, p := range l.Rollout.Places {
			if p.Blamed {
				blamed[p.Host] = p
			}
		}
	}
	for _, host := range l.hosts() {
		seat := l.Seats[host]
		state, detail := seat.State, cmp.Or(seat.trouble(), seat.Detail)
		switch p := blamed[host]; {
		case p.Result.Bad(), p.Result == Silent && seat.Heard.Before(l.Rollout.Looked):
			state, detail = p.Result, cmp.Or(p.Detail, detail)
		case seat.silent(now):
			state = Silent
		case seat.Move != moves[host] && !moves[host].Commit.IsZero():
			state, detail = Ordered, seat.trouble()
		case moves[host].Commit.IsZero() && detail == "" && l.heldBack(host):
			detail = "It catches up once " + string(l.CatchUp.Canary) + " has the commit, and has soaked."
		}
		row := Row{Host: host, Applied: orNull(seat.Applied), State: state, Wave: r.WaveOf(host) + 1, Detail: orNull(detail),
			Until: orNull(seat.Until), Paused: seat.Paused, Unclean: seat.Unclean, Edited: seat.Edited, MayMiss: r.MayMiss.Match(host)}
		row.AllowRollback, row.Unseen, row.Reshaped = seat.Profile.AllowRollback, seat.Unseen, seat.Profile.Reshaped
		row.LeftOut, row.LastError = seat.Excused != "", orNull(seat.LastError)
		row.EditedFiles = append([]string{}, seat.EditedFiles...)
		if seat.Reported() {
			row.Reported = new(seat.Heard.UTC().Truncate(time.Second))
		}
		rows = append(rows, row)
	}
	return rows
}

// Step is one host's progress in a rollout. An empty State is one not ordered yet.
type Step struct {
	Place
	State State
	// Says is its last report.
	Says News
}

// Steps shows the rollout, wave by wave.
func (l *Lead) Steps() (steps []Step) {
	for _, p := range l.Rollout.Places {
		step := Step{Place: p, State: p.Result, Says: l.Seats[p.Host].News}
		if p.Result == "" && p.Ordered {
			step.State, step.Detail = l.answer(p)
			if step.State == Soaked { // not yet by the lead's clock
				step.State = Soaking
			}
		}
		if !p.Touched && !p.Blamed && step.State != Ahead && (!p.Untried || step.State != Soaking) { // it is not waited for
			step.State = Unchanged
		}
		steps = append(steps, step)
	}
	return steps
}

// Trouble is a kind of news of a member that no rollout tells.
type Trouble string

const (
	TroubleSilent    Trouble = "silent"
	TroubleFault     Trouble = "fault"
	TroubleEdited    Trouble = "edited"
	TroubleOrder     Trouble = "order" // it came to a bad end
	TroubleOverwrote Trouble = "overwrote"
	TroubleOver      Trouble = "over"
)

// Alert is one thing to tell the owner, once.
type Alert struct {
	Host      Host
	Trouble   Trouble
	State     State
	Commit    repo.SHA
	Detail    string
	Overwrote Overwrote
}

// maxTold is one member's share of a day's notices, so that it cannot use up
// those of the others.
const maxTold = 6

// Alerts are those that the owner has not had yet. It follows Advance.
func (l *Lead) Alerts(r Rules, now time.Time) (alerts []Alert) {
	for _, host := range l.hosts() {
		seat := l.Seats[host]
		seat.Told = slices.DeleteFunc(seat.Told, func(t time.Time) bool { return now.Sub(t).Abs() >= 24*time.Hour })
		if len(seat.Told) >= maxTold || seat.Excused != "" {
			continue
		}
		before := len(alerts)
		var trouble Trouble
		switch {
		case now.Sub(seat.Heard) >= SilentAfter && !r.MayMiss.Match(host):
			trouble = TroubleSilent
		case seat.Lasting || seat.unfit() != "":
			trouble = TroubleFault
		case seat.Edited > 0:
			trouble = TroubleEdited
		}
		if over := seat.Overwrote; over.Names != "" && sumOf(over.Copies) != seat.ToldCopies {
			seat.ToldCopies = sumOf(over.Copies)
			alerts = append(alerts, Alert{Host: host, Trouble: TroubleOverwrote, Overwrote: over})
			if seat.ToldOf == TroubleEdited { // nobody has mended it
				seat.ToldOf = ""
			}
		}
		if trouble != seat.ToldOf {
			seat.ToldOf = trouble
			alerts = append(alerts, Alert{Host: host, Trouble: cmp.Or(trouble, TroubleOver), Detail: seat.trouble()})
		}
		// Held follows a failure, of which the owner has heard. A question tells of what is unseen.
		if seat.State.Bad() && seat.State != Held && seat.Unseen == "" && !seat.Twin && seat.Move != seat.ToldMove {
			seat.ToldMove = seat.Move
			alerts = append(alerts, Alert{Host: host, Trouble: TroubleOrder, State: seat.State, Commit: seat.Commit, Detail: seat.Detail})
		}
		if len(alerts) > before {
			seat.Told = append(seat.Told, now)
		}
	}
	return alerts
}

// Unfit lists the members whose word on an order cannot be had, by the cause.
func (l *Lead) Unfit() map[string][]Host {
	unfit := map[string][]Host{}
	for _, host := range l.hosts() {
		if cause := l.Seats[host].unfit(); cause != "" {
			unfit[cause] = append(unfit[cause], host)
		}
	}
	return unfit
}
