package tg

import (
	"slices"

	"pullgate/internal/gate/quorum"
	"pullgate/internal/message"
)

// fromTeam reports a tap in the chat by the owner or an approver.
func (l *Listener) fromTeam(tap *Tap) bool {
	team := quorum.NewTeam(quorum.UserID(l.set.Owner), l.set.Approvers)
	return team.Has(tap.user()) && !tap.From.IsBot && tap.Message.Chat.ID == l.set.Chat
}

func (t *Tap) user() quorum.UserID { return quorum.UserID(t.From.ID) }

// admits reports whether the question's instance counts this one of the team.
// Root decides that again; asking here keeps the buttons for those who do count.
func (o *offer) admits(tap *Tap) bool {
	return len(o.Voters) == 0 || slices.Contains(o.Voters, tap.user())
}

// turnAway answers a tap by anybody else.
func (l *Listener) turnAway(tap *Tap) Answer {
	l.warn("ignoring a tap by user %d in chat %d: not an approver, or not the chat", tap.From.ID, tap.Message.Chat.ID)
	if tap.Message.Chat.ID != l.set.Chat {
		return Answer{Tap: tap.ID, Text: message.TapOnClosed}
	}
	return Answer{Tap: tap.ID, Text: message.TapByStranger(tap.user()), Alert: true}
}
