package tg

import (
	"crypto/subtle"
	"fmt"
	"slices"

	"pullgate/internal/digest"
	"pullgate/internal/message"
	"pullgate/internal/spool"
)

func (o *offer) choices() []spool.Button {
	switch {
	case len(o.Buttons) > 0:
		return o.Buttons
	case o.Window:
		return message.WindowButtons()
	}
	return message.ApplyButtons()
}

// data is what a button carries: its action and the code. The four actions of
// the first release go by their first letter, as open questions still do.
func (o *offer) data(b spool.Button) string {
	action := b.Action
	if slices.Contains([]spool.Action{spool.ActionApply, spool.ActionSkip, spool.ActionKeep, spool.ActionRevert}, action) {
		action = action[:1]
	}
	return string(action) + ":" + o.Code.Reveal()
}

func (o *offer) chosen(data string) (spool.Button, bool) {
	for _, b := range o.choices() {
		if subtle.ConstantTimeCompare([]byte(data), []byte(o.data(b))) == 1 {
			return b, true
		}
	}
	return spool.Button{}, false
}

func style(action spool.Action) string {
	switch action {
	case spool.ActionApply, spool.ActionKeep:
		return "success"
	case spool.ActionRevert, spool.ActionStop, spool.ActionRollBack:
		return "danger"
	}
	return ""
}

// keyboard has two buttons in a row, which a phone shows whole, and the link last.
func (o *offer) keyboard() (rows [][]Button) {
	for pair := range slices.Chunk(o.choices(), 2) {
		var row []Button
		for _, b := range pair {
			row = append(row, Button{Text: b.Label, Data: o.data(b), Style: style(b.Action)})
		}
		rows = append(rows, row)
	}
	if o.Link != "" {
		rows = append(rows, []Button{{Text: message.LinkLabel, URL: o.Link}})
	}
	return rows
}

// fingerprint covers what the owner reads and what each button does. It is
// stored, so its form must never change.
func fingerprint(m *Message) digest.Sum {
	seen := fmt.Appendf(nil, "%d:%s", len(m.Text), m.Text)
	for _, row := range m.Keyboard.Rows {
		seen = append(seen, '\n')
		for _, b := range row {
			seen = fmt.Appendf(seen, "%d:%s%d:%s%d:%s", len(b.Text), b.Text, len(b.Data), b.Data, len(b.URL), b.URL)
		}
	}
	return digest.Of(seen)
}

// doubt says why a tapped message may not be what was sent, if so.
func (o *offer) doubt(m *Message) message.Doubt {
	own, seen := append([]version{{Seen: o.Seen}}, o.Updates...), fingerprint(m)
	switch {
	case m.Date == 0:
		return message.DoubtUnloaded
	case slices.Contains(own, version{seen, m.EditDate}):
		return ""
	case o.Outdated:
		return message.DoubtUpdating
	case slices.ContainsFunc(own, func(v version) bool { return v.Seen == seen }):
		return message.DoubtMarked
	}
	return message.DoubtChanged
}
