package tg

import (
	"slices"
	"time"

	"pullgate/internal/gate/quorum"
	"pullgate/internal/message"
	"pullgate/internal/spool"
)

func (l *Listener) team() quorum.Team {
	return quorum.NewTeam(quorum.UserID(l.set.Owner), l.set.Approvers)
}

// fromTeam reports a tap in the chat by the owner or an approver.
func (l *Listener) fromTeam(tap *Tap) bool {
	return l.team().Has(tap.user()) && !tap.From.IsBot && tap.Message.Chat.ID == l.set.Chat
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

// mayUse gives every command to the owner, and those that only read to the approvers.
func (l *Listener) mayUse(m *Message, word spool.Word) bool {
	reads := word == spool.WordStatus || word == spool.WordHistory
	return !m.anonymous() && (m.From.ID == l.set.Owner || reads && l.team().Has(quorum.UserID(m.From.ID)))
}

// maxTurnedAway is how many refusals the chat gets in a minute. Telegram lets a
// bot post 20 messages to a group in that time, and the questions need their share.
const maxTurnedAway = 5

// turnAwayCommand tells the sender why their command does not count.
func (l *Listener) turnAwayCommand(m *Message, word spool.Word) {
	now, user := l.w.Now(), quorum.UserID(m.From.ID)
	l.turnedAway = slices.DeleteFunc(l.turnedAway, func(t time.Time) bool { return !recent(t, time.Minute, now) })
	if len(l.turnedAway) >= maxTurnedAway {
		return
	}
	l.turnedAway = append(l.turnedAway, now)
	switch {
	case m.anonymous():
		l.tell(l.own().CommandByAnonymous(word))
	case l.team().Has(user):
		l.tell(l.own().CommandOfTheOwner(word))
	default:
		l.tell(l.own().CommandByStranger(word, user))
	}
}
