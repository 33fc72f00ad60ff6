package message

import "pullgate/internal/spool"

// What the person who tapped is shown: plain text, of at most 200 characters.
const (
	TapOnClosed     = "This question is closed."
	TapOnOtherCopy  = TapOnClosed + " Another copy of it in this chat is open."
	TapWhileRefused = "Not counted: the listener's config or the managed policy is refused. Mend that on the host, then tap again."
	TapMayBeLost    = "The tap may not have reached the host. Tap again."
)

// Doubt is why a tapped message may not be what was sent.
type Doubt string

const (
	DoubtUnloaded Doubt = "Telegram could not show the message to the host; it may be old or deleted"
	DoubtChanged  Doubt = "the message or its buttons were edited, which takes the bot token"
	DoubtMarked   Doubt = "the message is marked as edited; a reaction can do that"
)

func TapNotCounted(why Doubt) string {
	return "Not counted: " + string(why) + ". A fresh copy of the question follows."
}

// LinkLabel is on the button that leads to the forge.
const LinkLabel = "See the diff"

// Label is on the button for an action.
func Label(action spool.Action) string {
	return map[spool.Action]string{
		spool.ActionApply: "Apply", spool.ActionSkip: "Skip", spool.ActionKeep: "Keep", spool.ActionRevert: "Revert",
	}[action]
}

func TapTaken(action spool.Action) string {
	if action == spool.ActionSkip {
		return "Skipped."
	}
	return Label(action) + " tapped. Waiting for the host."
}

const ReplacedByCopy = "A fresh copy replaced this question. Answer that one."

// Closed is what is left of a question that takes no more taps.
func (r Relayed) Closed(why string) spool.HTML { return Lines(r.Title, Escape(why)) }
