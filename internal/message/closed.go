package message

import (
	"time"

	"pullgate/internal/gate/reason"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// What the owner reads when a question ends without an apply.

// About is the commit of a question.
type About struct {
	SHA      repo.SHA
	Rollback bool
	Again    bool // the rollback is a reapply
}

// afresh says what follows a question that came to nothing.
func (w Writer) afresh(q About) spool.HTML {
	if q.Again {
		return format("To apply it again, run %s.", w.command("reapply"))
	} else if q.Rollback {
		return format("To roll back, run %s again.", w.command("rollback"))
	}
	return "If there is still something to apply, a fresh question follows once the instance can go on."
}

func (w Writer) Replaced(q About) spool.Message {
	return ending("Replaced by a newer commit.", w.message("a newer commit replaced this question", q.SHA, "Answer the newer question."))
}

func (w Writer) Void(q About, why reason.Reason) spool.Message {
	m := w.message(format("this question is withdrawn, as %s", why), q.SHA, w.afresh(q))
	return ending(format("Withdrawn, as %s. %s", why, w.afresh(q)), m)
}

func (w Writer) Ignored(q About, why reason.Reason, detail spool.HTML) spool.Message {
	m := w.message(format("not applied, as %s", why), q.SHA, detail, "Nothing was changed.", w.afresh(q))
	return asWarning(ending(format("Not applied, as %s.", why), m))
}

func (w Writer) Expired(q About) spool.Message {
	way := w.toAskAgain()
	if q.Rollback {
		way = w.afresh(q)
	}
	m := w.message("this question expired", q.SHA, "Nothing was changed.", way)
	return asWarning(ending("This question expired, and nothing was changed. "+way, m))
}

func (w Writer) Skipped(q About) spool.Message {
	m := w.message("skipped", q.SHA, "Nothing was changed. You will be asked about the next commit.", w.toAskAgain())
	if q.Again {
		m = w.message("skipped the reapply", q.SHA, "Nothing was changed.", w.afresh(q))
	} else if q.Rollback {
		m = w.message("skipped the rollback", q.SHA, format("Nothing was changed. If you change your mind, run %s.", w.command("rollback")))
	}
	return ending("Skipped. Nothing was changed.", m)
}

func atTerminal(by string) spool.HTML { return format("Answered at the terminal by %s.", person(by)) }

func (w Writer) AnsweredAtTerminal(q About, action spool.Action, by string) spool.Message {
	m := w.message(format("answered at the terminal with %s", action), q.SHA, "A report follows.")
	m.Answered = atTerminal(by)
	return ending(AwaitsHost, m)
}

func (w Writer) PutOff(q About, refusal error, expires time.Time) spool.Message {
	return asWarning(w.message("your approval waits, as the config is refused", q.SHA, Quote(refusal.Error()),
		format("Put the config back as it was by %s, and your approval counts. Otherwise you are asked again.", clockTime(expires))))
}

func (w Writer) Repairing(q About, cause error) spool.Message {
	return asWarning(w.message("the apply waits, as this host's copy of the repo is damaged", q.SHA, Quote(cause.Error()),
		"Nothing was changed. pullgate repairs the copy and then goes on; the approval still counts."))
}
