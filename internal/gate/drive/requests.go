package drive

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/gate/history"
	"pullgate/internal/gate/turn"
	"pullgate/internal/message"
	"pullgate/internal/plain"
	"pullgate/internal/spool"
)

// maxServed is how many chat commands root takes in a minute.
const maxServed = 10

// Requests is "pullgate requests": serve the chat commands that the listener
// passed on. It takes the lock only for those that change the state, so that
// the others work during an apply.
func Requests(w turn.World) error {
	files, err := w.Spool.Requests()
	if err != nil || len(files) == 0 {
		return err
	}
	served, err := w.Store.Served()
	if err != nil {
		return err
	}
	rules, refusal := w.Config()
	say := message.Writer{Instance: w.Name, Host: rules.Host, Words: rules.Words}
	if refusal != nil {
		if p, err := peek(w); err == nil {
			say.Host = p.Hostname
		}
	}
	var seq spool.Seq
	put := func(messages ...spool.Message) error {
		outbox, err := w.Spool.Outbox()
		for _, m := range messages {
			seq = seq.Next(w.Clock.Now())
			if err == nil && len(outbox) < turn.MaxOutbox {
				err = w.Spool.Put(seq, m)
			}
		}
		return err
	}
	for _, file := range files {
		// A command that is lost can be sent again; one done twice cannot be undone.
		if err := w.Spool.Remove(file); err != nil {
			return err
		}
		now := w.Clock.Now()
		req, err := spool.ParseRequest(file.Data)
		served = turn.Within(time.Minute, served, now)
		if err != nil || len(served) > maxServed {
			w.Log(slog.LevelWarn, fmt.Sprintf("dropping the request %s: it is malformed, or one too many", plain.Clean(file.Name)))
			continue
		}
		served = append(served, now)
		if err := w.Store.SetServed(served); err != nil {
			return err
		}
		if req.Command == spool.WordResend {
			asks, err := toResend(w)
			if err == nil {
				err = put(asks...)
			}
			if err != nil {
				return err
			}
			continue
		}
		w.Log(slog.LevelInfo, "chat command: "+string(req.Command))

		var answer spool.Message
		switch {
		case len(served) > maxServed:
			answer = say.TooManyCommands()
		case now.Sub(file.Since) >= turn.StallAfter:
			answer = say.OldCommand(req.Command)
		case refusal != nil:
			answer = say.NoCommands(refusal)
		case !takes(rules, req.Command):
			answer = say.CommandNotAllowed(req.Command)
		default:
			person, _ := rules.Quorum.Who(req.User) // the listener sees to who may use which
			answer, err = serve(w, say, req, gate.InChat(person))
			if err != nil {
				answer = say.CommandFailed(req.Command, err)
			}
		}
		answer.Kind = spool.Notice
		if answer.Text != "" {
			if err := put(answer); err != nil {
				return err
			}
		}
	}
	return nil
}

// takes reports whether a command is listed. /history goes with /status: both
// only read.
func takes(r gate.Rules, word spool.Word) bool {
	return slices.Contains(r.Words, word) || word == spool.WordHistory && slices.Contains(r.Words, spool.WordStatus)
}

// serve does one command, and returns the answer.
func serve(w turn.World, say message.Writer, req spool.Request, who gate.Answerer) (answer spool.Message, err error) {
	word := req.Command
	if req.Host != "" {
		_, err := SteerMember(w, word, req.Host, who) // its notice is the answer
		return answer, err
	}
	paused, err := w.Store.Paused()
	if err != nil {
		return answer, err
	}
	say.ChatPause = paused == gate.PausedByChat
	if paused != "" && (word == spool.WordFetch || word == spool.WordRollback) {
		return say.NotWhilePaused(word), nil
	}
	switch word {
	case spool.WordStatus:
		s, err := ReadStatus(w, WithDrift)
		say.Subjects = s.Subjects
		shown := message.Status{Opens: s.Opens, Applied: s.Applied, Tip: s.Tip, Held: s.Held, LastFetch: s.LastFetch,
			WaitingFor: s.WaitingFor, Now: w.Clock.Now(), Drift: s.Drifted}
		if s.Fleet != nil {
			shown.Members = s.Fleet.Members
		}
		return say.Status(shown), err
	case spool.WordHistory:
		events, err := w.Store.History()
		return say.History(history.Happenings(events)), err
	case spool.WordFetch:
		return say.Fetching(), fetchNow(w)
	case spool.WordPause:
		return say.Paused(), PauseNow(w, who)
	case spool.WordResume:
		if paused != "" && paused != gate.PausedByChat {
			return say.NotResumed(), nil
		}
		recordPause(w, gate.Answerer{}) // the pause itself, if that came during an apply
		if err := w.Store.Unpause(gate.PausedByChat); err != nil {
			return answer, err
		}
		recordPause(w, who)
		answer = say.Resumed()
		members, _ := Members(w)
		answer.Text = message.Lines(answer.Text, say.MembersStillPaused(members))
		return answer, w.Store.Nudge()
	case spool.WordAskAgain:
		if err := AskAgain(w, who); err != nil {
			return answer, err
		}
		if p, err := peekConfigured(w); err == nil {
			if next := p.ask.NextAsk(); !next.IsZero() {
				return say.StillAtLimit(next), nil
			}
		}
		return say.Unblocked(), w.Store.Nudge()
	}
	if p, err := peek(w); err == nil && p.State().Window() != nil {
		return say.KeepOrRevertFirst(), nil
	}
	_, err = Rollback(w, "") // its question is the answer
	return answer, err
}

// fetchNow starts a run, which does not wait out a back-off.
func fetchNow(w turn.World) error {
	if p, err := peek(w); err == nil && p.source.BackingOff() != nil {
		err := asOwner(w, func(p *process) error {
			p.sections.Link = gate.Retry{}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return w.Store.Nudge()
}

// toResend lists the open asks for a listener that has lost its state. They keep
// their codes and deadlines, so it gains nothing by asking.
func toResend(w turn.World) (asks []spool.Message, err error) {
	p, err := peek(w)
	if err != nil || p.Outdated() {
		return nil, err
	}
	for _, m := range p.Shown {
		if p.Now().Before(m.Expires) && !p.Owes(m.Question) {
			asks = append(asks, m)
		}
	}
	return asks, nil
}
