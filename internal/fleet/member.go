package fleet

import (
	"cmp"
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

	Overwrote Overwrote `json:"overwrote,omitzero"`
	// Twin is when another host last reported under its name and key, and TwinAs that
	// report, if it knows so too.
	Twin   time.Time `json:"twin,omitzero"`
	TwinAs repo.SHA  `json:"twin_as,omitzero"`

	// Sent is the last report, and SentAs its commit on the board.
	Sent   Report   `json:"sent,omitzero"`
	SentAs repo.SHA `json:"sent_as,omitzero"`
}

// Unread are the branches to read: the order's, and the member's own, if they are
// new. With again, the order is read in any case.
func (m *Member) Unread(r Rules, look Look, again bool) (orders, reports map[Ref]repo.SHA) {
	orders, reports = map[Ref]repo.SHA{}, map[Ref]repo.SHA{}
	known := m.Read
	if again || m.Flaw != "" { // an upgrade may have mended that
		known = repo.SHA{}
	}
	look.unread(orders, r.Name.OrderRef(), known)
	if ref := r.Name.ReportRef(r.Host); look.Branches[ref] != m.TwinAs {
		look.unread(reports, ref, m.SentAs)
	}
	return orders, reports
}

// Machine is the host that a member runs on, since it was last started.
type Machine struct {
	ID     Sum
	Booted time.Time
}

// Hear takes in what the board holds.
func (m *Member) Hear(r Rules, look Look, keys Keys, here Machine, now time.Time) {
	if now.Sub(m.Twin).Abs() >= SilentAfter {
		m.ForgetTwin()
	}
	m.recall(r, look, keys, here, now)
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
	key, keyErr := keys.OwnID()
	switch err := cmp.Or(err, keyErr); {
	case err != nil:
		m.Flaw = err.Error()
	case order.ForAnother(r.Host, key):
		m.Flaw, m.Target = flawOtherKey, Target{}
	case receipt.Serial < m.Seen.Serial, receipt.Serial == m.Seen.Serial && receipt.Order != m.Seen.Order:
		m.Flaw = fmt.Sprintf("is replayed: its serial is %d, and this host has seen %d", receipt.Serial, m.Seen.Serial)
	default:
		m.Seen, m.Expires, m.TTL, m.Target = receipt, order.Expires, order.TTL, order.For(r.Host)
		m.Turn, m.Lift = order.Course.TurnOf(r.Host), order.Lifts[r.Host]
		m.begin(m.Target)
	}
}

// recall takes back what a restore has lost, from the member's own last report. But one
// that another machine wrote while this one was up is a twin's.
func (m *Member) recall(r Rules, look Look, keys Keys, here Machine, now time.Time) {
	ref := r.Name.ReportRef(r.Host)
	post, read := look.Posts[ref]
	if !read {
		return
	}
	own, err := openReport(post, r.Name, r.Host, keys.VerifyOwn)
	if err != nil || !own.after(m.Sent) {
		return
	}
	if own.Machine != "" && own.Machine != here.ID && own.Time.After(here.Booted) {
		m.Twin, m.TwinAs, m.SentAs, m.Sent.Counter = now, repo.SHA{}, repo.SHA{}, max(own.Counter, m.Sent.Counter)
		if own.Twin && m.Sent.Twin { // both have said so, and need not take turns at saying it
			m.TwinAs = look.Branches[ref]
		}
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

const flawOtherKey = "binds this host's name to another key than its own"

// ForgetTwin lets the member act again. A twin that is still there will show itself.
func (m *Member) ForgetTwin() { m.Twin, m.TwinAs = time.Time{}, repo.SHA{} }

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
func (m *Member) Report(r Rules, news News, look Look, board Board, keys Keys, here Machine, now time.Time) (*Outgoing, error) {
	news.Twin = !m.Twin.IsZero()
	news = news.tamed()
	ref, report := r.Name.ReportRef(r.Host), m.Sent
	due := !news.same(report.News) || now.Sub(report.Time).Abs() >= Heartbeat || report.Host != r.Host
	if branch := look.Branches[ref]; !branch.IsZero() && (m.Flaw == flawOtherKey || !due && branch == m.TwinAs) {
		return nil, nil // the branch is another host's, too
	}
	if due || m.SentAs.IsZero() {
		// The clock stands in for a counter that was lost with the board's copy.
		counter := max(report.Counter+1, millis(now))
		report = Report{Header{ReportVersion, r.Name}, r.Host, counter, now.UTC().Truncate(time.Second), m.Seen, here.ID, news}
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
