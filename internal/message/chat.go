package message

import (
	"time"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/fleet"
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
	return w.answer("takes no commands, as its config is refused", Quote(refusal.Error()), "Fix that on the host, then send the command again.")
}

func (w Writer) CommandNotAllowed(word spool.Word) spool.Message {
	return w.answer(format("the %s command is not allowed here", word),
		"To allow it, list it in <code>listener.chat_commands</code> in the instance's config.")
}

func (w Writer) CommandFailed(word spool.Word, err error) spool.Message {
	return w.answer(format("the %s command failed", word), Quote(err.Error()), "Fix that, and send it again.")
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

func (w Writer) Resumed() spool.Message {
	return w.answer("resumed", "If there is a new commit, a question follows.")
}

func (w Writer) Unblocked() spool.Message {
	return w.answer("looking at the newest commit again", "If there is something to apply, a question follows.")
}

func (w Writer) NotWhilePaused(word spool.Word) spool.Message {
	return w.answer(format("paused, so the %s command did nothing", word), w.toResume())
}

func (w Writer) KeepOrRevertFirst() spool.Message {
	return w.answer("the last apply still waits for Keep or Revert", "To undo it, tap Revert under its message.")
}

func (w Writer) StillAtLimit(next time.Time) spool.Message {
	return w.answer("the daily limit of questions is reached",
		format("The next question can come after %s. To pass the limit once, run %s on the host.", clockTime(next), w.command("ask-again")))
}

// Status is what /status shows. What is absent is nil.
type Status struct {
	Applied, Tip, Held *repo.SHA
	LastFetch, Opens   *time.Time
	WaitingFor         string
	Members            []fleet.Row // of a lead
	Now                time.Time
	Drift              syncplan.Drift
}

func (w Writer) Status(s Status) spool.Message {
	row := func(label spool.HTML, sha *repo.SHA) spool.HTML {
		if sha == nil {
			return ""
		}
		return label + w.commit(*sha)
	}
	if s.Applied != nil && s.Tip != nil && *s.Applied == *s.Tip {
		s.Tip = nil
	}
	var fetched spool.HTML
	if s.LastFetch != nil {
		fetched = format("Last fetch: %s", clockTime(*s.LastFetch))
	}
	return w.answer("status", row("Applied: ", s.Applied), row("Newest: ", s.Tip), row("⚠ Failed: ", s.Held), driftLine(s.Drift), closedLine(s.Opens), fetched,
		fleetRows(s.Members, s.Now), Quote(s.WaitingFor))
}

// Happening is an event of the history.
type Happening struct {
	Time    time.Time
	What    string
	SHA     repo.SHA
	Subject string
	By      string
}

// History is what /history shows, oldest first.
func (w Writer) History(events []Happening) spool.Message {
	if len(events) == 0 {
		return w.answer("history", "Nothing has been answered or applied yet.")
	}
	var rows []spool.HTML
	for _, e := range events {
		row := format("%s: %s", clockTime(e.Time), escape(e.What))
		if !e.SHA.IsZero() {
			row += " " + Writer{Subjects: repo.Subjects{e.SHA: e.Subject}}.commit(e.SHA)
		}
		if e.By != "" {
			row += " by " + person(e.By)
		}
		rows = append(rows, row)
	}
	return w.answer("history", Lines(rows...), format("For all of it, run %s.", w.command("history")))
}
