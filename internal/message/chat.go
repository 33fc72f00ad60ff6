package message

import (
	"time"

	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// The answers to chat commands.

func (w Writer) answer(what spool.HTML, body ...spool.HTML) spool.Message {
	return w.message(what, repo.SHA{}, body...)
}

func (w Writer) TooManyCommands() spool.Message {
	return w.answer("too many commands", "Send it again in a minute.")
}

func (w Writer) OldCommand(word spool.Word) spool.Message {
	return w.answer(format("ignored an old %s command", word), "Send it again if you still want it.")
}

func (w Writer) NoCommands(refusal error) spool.Message {
	return w.answer("takes no commands, as its config is refused", Quote(refusal.Error()), "Mend that on the host.")
}

func (w Writer) CommandNotAllowed(word spool.Word) spool.Message {
	return w.answer(format("the %s command is not allowed here", word),
		"To allow it, list it in <code>listener.chat_commands</code> in the instance's config.")
}

func (w Writer) CommandFailed(word spool.Word, err error) spool.Message {
	return w.answer(format("the %s command failed", word), Quote(err.Error()), "Mend that, and send it again.")
}

func (w Writer) NotFetching() spool.Message {
	return w.answer("paused, so nothing is fetched", "Resume it first.")
}

func (w Writer) Fetching() spool.Message {
	return w.answer("fetching now", "If there is something new, a question follows.")
}

func (w Writer) Paused() spool.Message {
	return w.answer("paused", "Nothing is fetched or applied; an apply that has begun goes on. Send /resume to go on.")
}

func (w Writer) NotResumed() spool.Message {
	return w.answer("still paused, as the pause was not made from the chat", w.toResume())
}

func (w Writer) Resumed() spool.Message { return w.answer("resumed", nothingToDo) }

func (w Writer) Unblocked() spool.Message {
	return w.answer("the tip is no longer blocked", "If there is something to apply, a question follows.")
}

// Status is what /status shows. What is absent is nil.
type Status struct {
	Applied, Tip, Held *repo.SHA
	LastFetch          *time.Time
	WaitingFor         string
}

func (w Writer) Status(s Status) spool.Message {
	row := func(label spool.HTML, sha *repo.SHA) spool.HTML {
		if sha == nil {
			return ""
		}
		return label + mono(*sha)
	}
	var fetched spool.HTML
	if s.LastFetch != nil {
		fetched = format("Last fetch: %s", clockTime(*s.LastFetch))
	}
	return w.answer("status", row("Applied: ", s.Applied), row("Tip: ", s.Tip), row("⚠ Held: ", s.Held), fetched, Quote(s.WaitingFor))
}
