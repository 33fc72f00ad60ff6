package message

import (
	"slices"

	"pullgate/internal/spool"
)

// The ways out of a refusal. Each names a chat command too, where the instance
// takes one that helps.

// either is how to give a command.
func (w Writer) either(word spool.Word, verb string) spool.HTML {
	if slices.Contains(w.Words, word) {
		return format("send %s or run %s", Mono("/"+string(word)+" "+string(w.Instance)), w.command(verb))
	}
	return "run " + w.command(verb)
}

func (w Writer) askAgain() spool.HTML { return w.either(spool.WordAskAgain, "ask-again") }

func (w Writer) toAskAgain() spool.HTML {
	return format("To be asked about it again, %s.", w.askAgain())
}

// toResume leaves the chat out unless the pause is its own.
func (w Writer) toResume() spool.HTML {
	if w.ChatPause {
		return format("To go on, %s.", w.either(spool.WordResume, "resume"))
	}
	return format("Check the host, then run %s.", w.command("resume"))
}

func (w Writer) toFixForward() spool.HTML {
	retry := format("To try again, %s.", w.askAgain())
	if w.Applied.IsZero() {
		return "Push a fix. " + retry
	}
	return format("Push a fix. To go back, %s. %s", w.either(spool.WordRollback, "rollback"), retry)
}
