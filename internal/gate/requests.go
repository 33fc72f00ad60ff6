package gate

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// maxServed is how many chat commands root takes in a minute.
const maxServed = 10

// Requests is "pullgate requests": serve the chat commands that the listener
// passed on. It takes the lock only for those that change the state, so that
// the others work during an apply.
func Requests(w World) error {
	files, err := w.Spool.Requests()
	if err != nil || len(files) == 0 {
		return err
	}
	served, err := w.Store.Served()
	if err != nil {
		return err
	}
	rules, refusal := w.Config()
	st := &State{Instance: w.Name, Host: rules.Host}
	if p := (&process{World: w}); refusal != nil && p.load() == nil {
		st.Host = p.st.Host
	}
	var seq spool.Seq
	for _, file := range files {
		// A command that is lost can be sent again; one done twice cannot be undone.
		if err := w.Spool.Remove(file); err != nil {
			return err
		}
		now := w.Clock.Now()
		req, err := spool.ParseRequest(file.Data)
		if served = within(time.Minute, served, now); err != nil || len(served) > maxServed {
			w.Log(fmt.Sprintf("dropping the request %s: it is malformed, or one too many", plain.Clean(file.Name)))
			continue
		}
		served = append(served, now)
		if err := w.Store.SetServed(served); err != nil {
			return err
		}
		w.Log("chat command: " + string(req.Command))

		var what, body spool.HTML
		switch {
		case len(served) > maxServed:
			what, body = "too many commands", "Send it again in a minute."
		case now.Sub(file.Since) >= stallAfter:
			what, body = format("ignored an old %s command", req.Command), "Send it again if you still want it."
		case refusal != nil:
			what, body = "takes no commands, as its config is refused", lines(quote(refusal.Error()), "Mend that on the host.")
		case !slices.Contains(rules.Words, req.Command):
			what = format("the %s command is not allowed here", req.Command)
			body = "To allow it, list it in <code>listener.chat_commands</code> in the instance's config."
		default:
			if what, body, err = serve(w, st, req.Command, Answerer{file.From, ViaTelegram}); err != nil {
				what, body = format("the %s command failed", req.Command), lines(quote(err.Error()), "Mend that, and send it again.")
			}
		}
		if seq = seq.Next(w.Clock.Now()); what != "" {
			if err := answerRequest(w, seq, st.message(spool.Notice, 0, what, repo.SHA{}, body)); err != nil {
				return err
			}
		}
	}
	return nil
}

func answerRequest(w World, seq spool.Seq, m spool.Message) error {
	outbox, err := w.Spool.Outbox()
	if err != nil || len(outbox) >= maxOutbox {
		return err
	}
	return w.Spool.Put(seq, m)
}

// serve does one command, and returns the answer. st has only the names.
func serve(w World, st *State, word spool.Word, who Answerer) (what, body spool.HTML, err error) {
	paused, err := w.Store.Paused()
	if err != nil {
		return "", "", err
	}
	switch word {
	case spool.WordStatus:
		s, err := ReadStatus(w, false)
		return "status", s.html(), err
	case spool.WordFetch:
		if paused != "" {
			return "paused, so nothing is fetched", "Resume it first.", nil
		}
		return "fetching now", "If there is something new, a question follows.", w.Store.Nudge()
	case spool.WordPause:
		return "paused", "Nothing is fetched or applied; an apply that has begun goes on. Send /resume to go on.", w.Store.Pause(PausedByChat)
	case spool.WordResume:
		if paused != "" && paused != PausedByChat {
			return "still paused, as the pause was not made from the chat", st.toResume(), nil
		}
		return "resumed", nothingToDo, errors.Join(w.Store.Unpause(PausedByChat), w.Store.Nudge())
	case spool.WordAskAgain:
		if err := AskAgain(w, who); err != nil {
			return "", "", err
		}
		return "the tip is no longer blocked", "If there is something to apply, a question follows.", w.Store.Nudge()
	}
	_, err = Rollback(w, "") // its question is the answer
	return "", "", err
}

func (s Status) html() spool.HTML {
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
	return lines(row("Applied: ", s.Applied), row("Tip: ", s.Tip), row("⚠ Held: ", s.Held), fetched, quote(s.WaitingFor))
}
