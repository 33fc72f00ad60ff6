package fleet

import (
	"errors"
	"fmt"
	"time"

	"pullgate/internal/repo"
)

// Member is what a member remembers of its fleet.
type Member struct {
	Fleet Name `json:"fleet"`

	// Read is the order's branch as last read, and Flaw why that does not count.
	Read repo.SHA `json:"read,omitzero"`
	Flaw string   `json:"flaw,omitempty"`
	// Of the newest good order.
	Seen    Receipt   `json:"seen,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	TTL     Seconds   `json:"ttl_seconds,omitempty"`
	Target  Target    `json:"target,omitzero"`
	Turn    Turn      `json:"turn,omitzero"`
	Lift    PauseID   `json:"lift,omitempty"`

	// Fetched is the commit that it has last tried to fetch ahead of its order.
	Fetched repo.SHA `json:"fetched,omitzero"`
	// Halt names the pause that a failure has made, for as long as that lasts.
	Halt PauseID `json:"halt,omitempty"`

	// Tries end with that of Target.
	Tries []Try `json:"tries,omitempty"`
	// Started is the highest attempt that was passed on to apply.
	Started uint64 `json:"started,omitempty"`

	// Sent is the last report, and SentAs its commit on the board.
	Sent   Report   `json:"sent,omitzero"`
	SentAs repo.SHA `json:"sent_as,omitzero"`
}

// Unread are the branches to read: the order's, and the member's own, if they are
// new. With again, the order is read in any case.
func (m *Member) Unread(r Rules, look Look, again bool) (orders, reports map[Ref]repo.SHA) {
	orders, reports = map[Ref]repo.SHA{}, map[Ref]repo.SHA{}
	known := m.Read
	if again {
		known = repo.SHA{}
	}
	look.unread(orders, r.Name.OrderRef(), known)
	look.unread(reports, r.Name.ReportRef(r.Host), m.SentAs)
	return orders, reports
}

// Hear takes in what the board holds.
func (m *Member) Hear(r Rules, look Look, keys Keys) {
	if post, read := look.Posts[r.Name.ReportRef(r.Host)]; read {
		m.recall(r, post, keys)
	}
	ref := r.Name.OrderRef()
	if look.Branches[ref].IsZero() {
		m.Read, m.Flaw = repo.SHA{}, ""
	}
	post, read := look.Posts[ref]
	if !read {
		return
	}
	m.Read, m.Flaw = look.Branches[ref], ""
	order, receipt, err := OpenOrder(post, r.Name, keys.VerifyLead)
	switch {
	case err != nil:
		m.Flaw = err.Error()
	case receipt.Serial < m.Seen.Serial, receipt.Serial == m.Seen.Serial && receipt.Order != m.Seen.Order:
		m.Flaw = fmt.Sprintf("is replayed: its serial is %d, and this host has seen %d", receipt.Serial, m.Seen.Serial)
	default:
		m.Seen, m.Expires, m.TTL, m.Target = receipt, order.Expires, order.TTL, order.For(r.Host)
		m.Turn, m.Lift = order.Course.TurnOf(r.Host), order.Lifts[r.Host]
		m.begin(m.Target)
	}
}

// recall takes back what a restore has lost, from the member's own last report.
func (m *Member) recall(r Rules, post Post, keys Keys) {
	own, err := openReport(post, r.Name, r.Host, keys.VerifyOwn)
	if err != nil || !own.after(m.Sent) {
		return
	}
	m.Sent = own
	if own.Seen.Serial > m.Seen.Serial {
		m.Seen, m.Read, m.Target = own.Seen, repo.SHA{}, Target{}
	}
	if own.State.Bad() && own.State != Held && own.State != Refused {
		m.begin(Target{Move: own.Move})
		m.Conclude(own.Commit, own.State, own.Detail)
	}
}

// ErrNoOrder is a board that shows no order, as before the lead's first run.
var ErrNoOrder = errors.New("is not on the board")

// Fresh says why the member may not act on its target, to follow "the order".
// It takes a look that was made just now: an order is never used from memory.
func (m *Member) Fresh(r Rules, look Look, now time.Time) error {
	if id := look.Branches[r.Name.OrderRef()]; id.IsZero() || id != m.Read {
		return ErrNoOrder
	}
	if m.Flaw != "" {
		return errors.New(m.Flaw)
	}
	return Order{Expires: m.Expires, TTL: m.TTL}.Live(now)
}

// Reconfigure follows a new config: its keys may differ, and so may its verdicts.
func (m *Member) Reconfigure() {
	m.Read, m.SentAs = repo.SHA{}, repo.SHA{}
	for i, t := range m.Tries {
		if t.State == Refused || !t.State.Bad() && t.On != t.Commit {
			m.Tries[i] = t.afresh()
		}
	}
}

// Report gives the branch to publish, unless the board has all that there is to
// say. A report that the board has lost goes out again as it was.
func (m *Member) Report(r Rules, news News, look Look, board Board, keys Keys, now time.Time) (*Outgoing, error) {
	news = news.tamed()
	ref, report := r.Name.ReportRef(r.Host), m.Sent
	if !news.same(report.News) || now.Sub(report.Time).Abs() >= Heartbeat || report.Host != r.Host || m.SentAs.IsZero() {
		// The clock stands in for a counter that was lost with the board's copy.
		counter := max(report.Counter+1, millis(now))
		report = Report{Header{Version, r.Name}, r.Host, counter, now.UTC().Truncate(time.Second), m.Seen, news}
	} else if look.Branches[ref] == m.SentAs {
		return nil, nil
	}
	files, err := report.Seal(keys)
	if err != nil {
		return nil, err
	}
	m.Sent, m.SentAs = report, board.ID(files)
	return &Outgoing{ref, files}, nil
}

// same overlooks the wording of a fault, which can differ at each try.
func (n News) same(other News) bool {
	if n.Fault != "" && other.Fault != "" {
		other.Fault = n.Fault
	}
	return n.key() == other.key()
}

func millis(t time.Time) uint64 { return uint64(max(t.UnixMilli(), 0)) }
