package message

import (
	"cmp"
	"strings"

	"pullgate/internal/plain"
	"pullgate/internal/spool"
)

// What the person who tapped is shown: plain text, of at most 200 characters.
const (
	TapOnClosed     = "This question is closed."
	TapOnOtherCopy  = TapOnClosed + " Another copy of it in this chat is open: tap there."
	TapWhileRefused = "Not counted: the listener's config or the managed policy is refused. Fix that on the host, then tap again."
	TapMayBeLost    = "The tap may not have reached the host. Tap again."
)

func TapTaken(b spool.Button) string {
	return plain.Shorten(b.Label, 64) + " tapped. " + string(AwaitsHost)
}

// Doubt is why a tapped message may not be what was sent.
type Doubt string

const (
	DoubtUnloaded Doubt = "Telegram could not show the message to the host; it may be old or deleted"
	DoubtUpdating Doubt = "the message was being updated"
	DoubtChanged  Doubt = "the message or its buttons were edited, which takes the bot token"
	DoubtMarked   Doubt = "the message is marked as edited; a reaction can do that"
)

func TapNotCounted(why Doubt) string {
	return "Not counted: " + string(why) + ". A fresh copy of the question follows."
}

// LinkLabel is on the button that leads to the forge.
const LinkLabel = "See the diff"

// ApplyButtons are those of an ask that names none.
func ApplyButtons() []spool.Button {
	return []spool.Button{{Label: "Apply", Action: spool.ActionApply}, {Label: "Skip", Action: spool.ActionSkip}}
}

// WindowButtons are those of a keep-or-revert question.
func WindowButtons() []spool.Button {
	return []spool.Button{{Label: "Keep", Action: spool.ActionKeep}, {Label: "Revert", Action: spool.ActionRevert}}
}

// The endings that the listener gives a message itself.
const (
	AwaitsHost     spool.HTML = "Waiting for the host."
	ReplacedByCopy spool.HTML = "A fresh copy replaced this question. Answer that one."
)

func person(name string) spool.HTML { return Mono(plain.Shorten(name, 64)) }

// Tapped says who answered in the chat.
func Tapped(b spool.Button, name string) spool.HTML {
	return escape(plain.Shorten(b.Label, 40)) + " tapped by " + person(name) + "."
}

// WithoutPrompt is an ask's text up to its last line.
func WithoutPrompt(text spool.HTML) spool.HTML {
	if end := strings.LastIndexByte(string(text), '\n'); end >= 0 {
		return text[:end]
	}
	return text
}

// WithPrompt gives an ask's text another last line.
func WithPrompt(text, prompt spool.HTML) spool.HTML { return Lines(WithoutPrompt(text), prompt) }

// Ended is a question that takes no more taps. The title stands in for a body
// that was not kept.
func Ended(title, body, answered, ending spool.HTML) spool.HTML {
	return Lines(cmp.Or(body, title), answered, ending)
}
