package sim

import (
	"bytes"
	"slices"
	"strings"

	"pullgate/internal/gate"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/test/fakebot"
)

// tapped sees somebody press a button.
func (m *model) tapped(user quorum.UserID, msg fakebot.Message, button fakebot.Button) {
	_, data, _ := strings.Cut(button.Data, ":")
	code, err := spool.ParseCode(data)
	action, _, _ := strings.Cut(strings.Replace(strings.ToLower(button.Text), " now", "_now", 1), " ") // "Apply Mon 09:00" is an Apply
	if o := m.byCode(code); err == nil && o != nil && (m.wasSent(o, msg) || slices.Contains(o.promises, msg.Source)) {
		m.taps[spool.Approval{Code: code, Action: spool.Action(action), User: user}] = true
	}
}

// wasSent reports whether msg shows a text that root sent for o.
func (m *model) wasSent(o *offer, msg fakebot.Message) bool {
	return msg.Source == o.text || slices.ContainsFunc(m.written, func(sent spool.Message) bool {
		return sent.Code == o.code && string(sent.Text) == msg.Source
	})
}

// passedOn sees the listener write an approval.
func (m *model) passedOn(a spool.Approval) {
	m.w.require(m.taps[a], "the listener wrote %s without that person's tap on the message as it was sent", a.Action)
	m.received(a)
}

// received sees a tap reach the inbox.
func (m *model) received(a spool.Approval) {
	o := m.byCode(a.Code)
	if o == nil {
		return
	}
	fits := o.answer(a.Action)
	if fits && o.tapped == 0 && (a.Action != spool.ActionCancel || o.waited) { // else there is nothing to cancel
		o.tapped = m.w.calls
	}
	for _, f := range m.w.features {
		if f.received != nil {
			f.received(o, a)
		}
	}
}

func (o *offer) answer(action spool.Action) bool {
	if o.isWindow != (action == spool.ActionKeep || action == spool.ActionRevert) {
		return false
	}
	agrees := action == spool.ActionApply || action == spool.ActionApplyNow || action == spool.ActionKeep
	o.urgent = o.urgent || action == spool.ActionApplyNow
	o.yes, o.no = o.yes || agrees, o.no || !agrees
	return true
}

func (m *model) answeredAtTerminal(action spool.Action, sha repo.SHA) {
	for _, o := range m.offers {
		if o.sha == sha || o.isWindow {
			o.answer(action)
			o.atTerminal = o.atTerminal || action != spool.ActionSkip
		}
	}
}

// removing sees root unlink a file of the listener's.
func (m *model) removing(p *process, file gate.Received) {
	p.asksAgain = p.asksAgain || file.Request && bytes.Contains(file.Data, []byte(spool.WordAskAgain))
	if a, err := spool.ParseApproval(file.Data); err == nil && (a.Action == spool.ActionApply || a.Action == spool.ActionSkip) {
		m.w.require(!slices.ContainsFunc(m.state.Questions, func(q gate.Question) bool { return q.Code == a.Code && m.awaits(q, a) }),
			"a tap's file was removed before the tap was in the state")
	}
}
