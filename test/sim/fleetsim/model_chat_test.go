package fleetsim

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/message"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// What people were shown, and what they said to it. The model reads the chat as they do.

// The chat's words for a Stop that is on the board, and for a member that has stopped to ask.
const takenBack, foundMore = "order is taken back", "found more than the question showed"

func hasAll(text string, words ...string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

func hasLine(text string, words ...string) bool {
	return slices.ContainsFunc(strings.Split(text, "\n"), func(line string) bool { return hasAll(line, words...) })
}

func wholeText(m spool.Message) string {
	if m.Attachment == nil {
		return message.Plain(m.Text)
	}
	return message.Plain(m.Text) + "\n" + string(m.Attachment.Data)
}

func heading(text spool.Message) string {
	first, _, _ := strings.Cut(strings.ToLower(message.Plain(text.Text)), "\n")
	return first
}

var changesLine = regexp.MustCompile(`(?m)^(Changes, wave \d+|Go back, all at once): .*`)

// changes reports whether a question lists a host among those that change.
func changes(text string, host fleet.Host) bool {
	return hasLine(strings.Join(changesLine.FindAllString(text, -1), "\n"), string(host))
}

// names reports whether a message names a file of a host: in a list, or in the line under the host's.
func names(text string, host fleet.Host, path string) bool {
	_, under, _ := strings.Cut(text, string(host)+" refused it")
	return hasLine(text, "• "+string(host)+": ", path) ||
		hasLine(strings.Join(strings.SplitN(under+"\n\n", "\n", 3)[:2], " "), path)
}

var shaForm = regexp.MustCompile(`\b[0-9a-f]{12,40}\b`)

// about is the first commit that a message names.
func (m *model) about(text spool.Message) repo.SHA {
	digits := shaForm.FindString(message.Plain(text.Text))
	for sha := range m.w.traits {
		if digits != "" && strings.HasPrefix(sha.String(), digits) {
			return sha
		}
	}
	return repo.SHA{}
}

type askID struct {
	spool.QuestionID
	spool.Code
}

// ask is a message with buttons, and how things stood when it came.
type ask struct {
	sha  repo.SHA
	back bool
	text string
	at   moment
	// config is the lead's oldest that it can be from.
	config int
	// configs counts those that each member had had, if the lead had heard of it.
	configs map[*node]int
	yeses   map[spool.Action]*yes
}

// yes is the word of some people, of root, or of auto mode, for a commit.
type yes struct {
	// asks are what it answers: a question, or a stopped rollout and the questions behind that.
	asks  []*ask
	votes []quorum.UserID
	root  bool
	// unasked is auto mode's, or with routine that of auto.paths, which covers only those.
	unasked, routine bool
	anyOne           bool // Roll back takes no quorum
	config           int
}

func unasked(y *yes) bool { return y.unasked }
func byAuto(y *yes) bool  { return y.unasked && !y.routine }

// holds says whether a config takes the yes, for a change that is watched or not.
func (y *yes) holds(r gate.Rules, watched bool) bool {
	need := max(r.Quorum.Need, 1)
	if watched {
		need = max(need, r.Quorum.NeedWatched)
	}
	switch {
	case y.root:
		return true
	case y.routine && !watched && len(r.Auto) > 0: // which takes no approval.quorum
		return true
	case y.unasked:
		return (r.Mode == gate.ModeAuto || len(r.Auto) > 0) && need == 1
	case y.anyOne:
		need = 1
	}
	return votesOf(r, y.votes) >= need
}

// no is a Skip, a Stop or a rollback, with the paths of what it refused.
type no struct {
	sha   repo.SHA
	paths []string
	at    moment
}

func (m *model) shown(msg spool.Message) {
	w, text, head, sha := m.w, wholeText(msg), heading(msg), m.about(msg)
	key := fmt.Sprint(msg.Kind, msg.Question, text)
	if m.said[key] && msg.Question != 0 { // sent again after a crash
		return
	}
	m.said[key], m.commit(sha).told = true, true
	w.require(len([]rune(message.Plain(msg.Text))) <= 4096, "a message is too long for the chat")
	w.require(!strings.Contains(text, "hunter2"), "a command's output reached the chat without report_output")
	if msg.Kind != spool.Update { // which repeats its question
		m.keepsHidden(text)
	}
	m.toldOfEdits(text)
	id := askID{msg.Question, msg.Code}
	fresh := msg.Kind == spool.Ask && m.asks[id] == nil
	if fresh {
		m.asks[id] = m.newAsk(sha, strings.Contains(head, "back"), text)
	}
	switch c := m.commit(sha); {
	case fresh && offers(msg, spool.ActionStop):
		m.live, m.stopStands = msg, false
		if strings.Contains(text, "Approved by auto") {
			c.approvals, c.launched = c.approvals+1, cmp.Or(c.launched, m.now())
		}
		if strings.Contains(head, "back") {
			m.refuse(m.finished, sha)
			m.finished, c.finished, c.stood = sha, true, true
		}
	case fresh && (offers(msg, spool.ActionGoOn) || offers(msg, spool.ActionTryAgain)):
		m.lastStop, m.stopStands = msg, true
		if strings.Contains(text, "Stopped by") && !strings.Contains(head, "back") {
			m.refuse(sha, m.finished)
			c.stopped = m.now()
		}
	case strings.Contains(text, foundMore): // it has no buttons, but the commands work
		m.lastStop, m.stopStands = m.live, true
		for _, n := range w.members {
			c.excused[n] = c.excused[n] || hasLine(text, string(n.name), foundMore)
		}
	case strings.HasSuffix(head, ": rolled out"):
		m.finished, c.finished = sha, true
	case strings.HasSuffix(head, ": skipped") && !m.wasRollback(msg.Question):
		m.refuse(sha, m.finished)
	}
}

func (m *model) newAsk(sha repo.SHA, back bool, text string) *ask {
	a := &ask{sha: sha, back: back, text: text, at: m.now(), config: m.unpublished,
		configs: map[*node]int{}, yeses: map[spool.Action]*yes{}}
	for n, h := range m.hosts {
		if h.heard {
			a.configs[n] = len(h.configs)
		}
	}
	return a
}

func (m *model) wasRollback(question spool.QuestionID) bool {
	for id, a := range m.asks {
		if id.QuestionID == question && a.back {
			return true
		}
	}
	return false
}

// refuse notes a no to the way from base to sha.
func (m *model) refuse(sha, base repo.SHA) {
	paths := slices.DeleteFunc(m.differ(base, sha), func(path string) bool {
		return slices.ContainsFunc(m.configs, func(r gate.Rules) bool { return !inScope(r, path) })
	})
	m.noes = append(m.noes, no{sha, paths, m.now()})
}

// tapped takes a tap as counted, though the lead may yet find it void. User 0 is the owner.
func (m *model) tapped(msg spool.Message, action spool.Action, user quorum.UserID) {
	if team := m.w.lead.Rules.Quorum.Team; user == 0 && len(team) > 0 {
		user = team[0].ID
	}
	if y := m.answer(msg, action); y != nil && !slices.Contains(y.votes, user) {
		y.votes = append(y.votes, user)
	}
}

// commanded is a button's command at the terminal, where root stands for any quorum.
func (m *model) commanded(msg spool.Message, action spool.Action) {
	if y := m.answer(msg, action); y != nil {
		y.root = true
	}
}

// answer gives the yes that a button adds to, if it is one.
func (m *model) answer(msg spool.Message, action spool.Action) *yes {
	a := m.asks[askID{msg.Question, msg.Code}]
	if a == nil || action == spool.ActionSkip || action == spool.ActionStop {
		return nil
	}
	sha := a.sha
	if a.back || action == spool.ActionRollBack {
		m.rollbacks++
	}
	if action == spool.ActionRollBack {
		sha = m.finished
	}
	c, y := m.commit(sha), a.yeses[action]
	if y == nil {
		y = &yes{asks: []*ask{a}, anyOne: action == spool.ActionRollBack, config: a.config}
		if action == spool.ActionGoOn || action == spool.ActionTryAgain {
			for _, earlier := range c.yeses {
				y.asks = append(y.asks, earlier.asks...)
			}
		}
		a.yeses[action], c.yeses = y, append(c.yeses, y)
	}
	if action != spool.ActionGoOn {
		c.approvals++
	}
	c.stood = c.stood || a.back
	m.lifts(c, a)
	if _, without, found := strings.Cut(a.text, "continue without"); found && action == spool.ActionGoOn {
		for _, n := range m.w.members {
			c.excused[n] = c.excused[n] || strings.Contains(without, string(n.name))
		}
	}
	return y
}

// lifts ends what a person's yes ends: the noes that its message named, a Stop, and a failure.
func (m *model) lifts(c *commitModel, a *ask) {
	c.stopped, c.failed, c.lastYes = 0, 0, m.now()
	m.noes = slices.DeleteFunc(m.noes, func(n no) bool {
		named := func(path string) bool { return strings.Contains(a.text, path) }
		behind := func(y *yes) bool {
			return slices.ContainsFunc(y.asks, func(q *ask) bool { return strings.Contains(q.text, n.sha.Short()) })
		}
		return n.sha == a.sha || slices.ContainsFunc(n.paths, named) || slices.ContainsFunc(c.yeses, behind)
	})
	for _, h := range m.hosts {
		h.undone = nil
	}
}

// retried is Try again at the terminal, which also serves the standing order.
func (m *model) retried() {
	c := m.commit(m.finished)
	c.approvals, c.failed, c.lastYes = c.approvals+1, 0, m.now()
	for _, h := range m.hosts {
		h.undone = nil
	}
}

// keepsHidden holds a message to the diff.hide of each member that has told the lead of it.
func (m *model) keepsHidden(text string) {
	for _, n := range m.w.members {
		h := m.host(n)
		if !h.described || h.configs[len(h.configs)-1].Digest != n.Rules.Digest {
			continue
		}
		for _, path := range n.Rules.Hide {
			m.w.require(!strings.Contains(text, "of "+string(path)+"\n"),
				"the chat has a line of %s, which %s hides", path, n.name)
			m.reach("a member hid a file from a patch", m.w.lead.Rules.Show == gate.ShowPatch &&
				strings.Contains(text, string(path)))
		}
	}
}
