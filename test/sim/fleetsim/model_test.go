package fleetsim

import (
	"slices"
	"time"

	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// model is its own account of what was shown, approved, ordered and done. It knows
// the configs, the repo, the chat, the board, and each member's commands and files.
type model struct {
	w       *world
	hosts   map[*node]*hostModel
	commits map[repo.SHA]*commitModel
	// moments counts events, to say which came first.
	moments moment
	reached map[string]bool

	// asks are the messages that had buttons, and said all that the chat has had.
	asks map[askID]*ask
	said map[string]bool
	// live is the message of the latest rollout, and lastStop the latest from which one
	// could go on. stopStands says that no rollout has begun since.
	live, lastStop spool.Message
	stopStands     bool
	// finished is the commit that the chat last called rolled out, or the goal of a rollback.
	finished repo.SHA
	noes     []no
	// rollbacks counts the owner's words for one.
	rollbacks int

	// orders are all that the lead has put on the board; posts also has the reports.
	orders []order
	posts  []post

	// configs are those that the lead has run with. What it has yet to publish was
	// decided under configs[unpublished:].
	configs     []gate.Rules
	unpublished int
	// frozen is when the lead's freeze ends, by its clock. mayOrder and maySendBack say
	// that what it has yet to publish may come from a time at which that was allowed.
	frozen                time.Time
	mayOrder, maySendBack bool
	// paused are the members that the owner may ever have paused on the lead, and
	// leftOut those that surely are.
	paused, leftOut map[fleet.Host]bool
	// leadRestored ends the promises that need the lead's memory.
	leadRestored bool
}

type moment int

func (m *model) now() moment {
	m.moments++
	return m.moments
}

// machine is what a backup of a member brings back.
type machine struct {
	// on is the commit whose files it has; since is when it got them, by its clock.
	on    repo.SHA
	since time.Time
	// floor is a commit that it has surely kept, so that every apply must descend from it.
	floor repo.SHA
	// has is what its last apply command found.
	has spots
}

// hostModel is what is true of one member.
type hostModel struct {
	machine
	disk
	// tried are the commits that it started on, and whole those that passed health.
	tried, whole []repo.SHA
	// open says that an apply may be under way, and resumed that it was so when this
	// process began. healthy and back are of the last apply, and proven says that it soaked.
	open, resumed, healthy, back, proven bool
	// seen is the highest serial that it has surely read.
	seen uint64
	// extra counts what allows one more apply: its terminal, a restore, another layout.
	extra  int
	byHand repo.SHA // the target of a rollback at its terminal
	undone []string // the paths of that, until a person speaks

	// configs are those that it has run with.
	configs []gate.Rules
	// report is its latest, and current says that it is of today's config.
	report  string
	current bool
	// heard says that the lead has surely read a report of it, and described a current one.
	heard, described bool
	restored         bool
}

// commitModel is what the owner and the hosts have done about one commit.
type commitModel struct {
	yeses []*yes
	// approvals counts what lets a host apply it once.
	approvals int
	// stopped is when the chat said Stop, if no yes has come since.
	stopped moment
	// launched is when it first said that auto mode rolls it out.
	launched moment
	// finished says that it has been the standing order, and stood that it was the
	// goal of a rollback, and so needs no waves.
	finished, stood bool
	told            bool // the chat has named it

	// hosts were members when it was first ordered.
	hosts   []*node
	soaked  map[*node]bool
	settled map[*node]bool // had nothing to do for it, at some time
	excused map[*node]bool // no wave has to wait for these
	// changed is when each host last changed to it, and proven says that one of them soaked.
	changed map[*node]moment
	proven  bool
	// failed is how many orders there were when the lead read of a failure, if no yes has come since.
	failed  int
	lastYes moment
}

func newModel(w *world) *model {
	return &model{
		w: w, hosts: map[*node]*hostModel{}, commits: map[repo.SHA]*commitModel{}, reached: map[string]bool{},
		asks: map[askID]*ask{}, said: map[string]bool{}, paused: map[fleet.Host]bool{}, leftOut: map[fleet.Host]bool{},
	}
}

func (m *model) host(n *node) *hostModel {
	if m.hosts[n] == nil {
		m.hosts[n] = &hostModel{disk: newDisk()}
	}
	return m.hosts[n]
}

func (m *model) commit(sha repo.SHA) *commitModel {
	if m.commits[sha] == nil {
		m.commits[sha] = &commitModel{
			soaked: map[*node]bool{}, settled: map[*node]bool{}, excused: map[*node]bool{}, changed: map[*node]moment{},
		}
	}
	return m.commits[sha]
}

func (m *model) reach(state string, when bool) {
	if when {
		m.reached[state] = true
	}
}

// process is one run of the program, as it looks from outside.
type process struct {
	*node
	what  string
	began moment
	// troubled says that a call failed, or that another process was at work beside it.
	troubled bool
	commands int
	err      error
	read     map[fleet.Ref]fleet.Post
}

// starts comes before each process. No config changes while one lives.
func (m *model) starts(p *process) {
	p.began = m.now()
	h := m.host(p.node)
	if p.node == m.w.lead {
		m.configs = withConfig(m.configs, p.Rules)
		return
	}
	before := len(h.configs)
	if h.configs = withConfig(h.configs, p.Rules); len(h.configs) > before {
		h.current, h.described = false, false
		if before > 0 && !sameLayout(h.configs[before-1], p.Rules) {
			h.extra++
		}
		m.noteSettled()
	}
	h.resumed = h.open
}

func withConfig(configs []gate.Rules, r gate.Rules) []gate.Rules {
	if n := len(configs); n > 0 && configs[n-1].Digest == r.Digest &&
		slices.Equal(configs[n-1].Quorum.Team, r.Quorum.Team) {
		return configs
	}
	return append(configs, r)
}

// ended follows each process, once its messages are in the chat.
func (m *model) ended(p *process) {
	if p.node == m.w.lead {
		m.leadEnded(p)
	} else if p.Rules.Fleet.Role == fleet.RoleMember {
		m.memberEnded(p)
	}
}

func (m *model) restored(n *node, to machine) {
	h := m.host(n)
	h.machine, h.seen, h.undone = to, 0, nil
	h.restored, h.heard, h.described, h.open, h.proven = true, false, false, true, false
	h.extra++
	if n == m.w.lead {
		m.leadRestored = true
		for _, h := range m.hosts {
			h.heard, h.described = false, false
		}
	}
	m.reach("restored: "+kindOf(n.name), true)
	m.noteSettled()
}

func (m *model) unlisted(n *node) {
	m.host(n).heard, m.host(n).described, m.leftOut[n.name] = false, false, false
	for _, c := range m.commits {
		c.excused[n] = true
	}
}

// votesOf counts the votes that a config takes. Without a team, only the listener knows the owner.
func votesOf(r gate.Rules, votes []quorum.UserID) (count int) {
	for _, user := range votes {
		if len(r.Quorum.Team) == 0 || user == 0 || r.Quorum.Team.Has(user) {
			count++
		}
	}
	return count
}
