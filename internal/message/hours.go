package message

import (
	"time"

	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// dayTime is for a time that may be days away.
func dayTime(t time.Time) string { return t.Format("Mon Jan 2 2006 15:04 MST") }

func closedLine(opens *time.Time) spool.HTML {
	if opens == nil {
		return ""
	}
	return format("Outside the hours, or frozen, until %s.", dayTime(*opens))
}

// Later is a question that is asked outside the hours.
type Later struct {
	Opens, Now time.Time
	Override   bool
}

// Buttons say when the commit would be applied, in few enough letters for a phone.
func (l Later) Buttons() []spool.Button {
	layout := "Mon 15:04"
	if days := l.Opens.Sub(l.Now).Hours() / 24; days > 300 { // or next year's Jan 3 reads as next week's
		layout = "Jan 2 2006"
	} else if days > 6 {
		layout = "Jan 2 15:04"
	}
	buttons := ApplyButtons()
	buttons[0].Label += " " + l.Opens.Format(layout)
	if l.Override {
		buttons = append(buttons, spool.Button{Label: applyNow, Action: spool.ActionApplyNow})
	}
	return buttons
}

const applyNow = "Apply now"

// Promise is an approval that waits for the hours.
type Promise struct {
	SHA         repo.SHA
	By          string // empty in auto mode
	From, Until time.Time
	Override    bool
	Terminal    bool // there is no chat to cancel in
}

// Scheduled puts the promise under its question, or alone if that is empty.
func (w Writer) Scheduled(question spool.Message, p Promise) spool.Message {
	m, cancel := question, spool.HTML("Tap Cancel to stop it.")
	if p.Terminal {
		cancel = format("To stop it, run %s.", w.command("skip", p.SHA.Short()))
	}
	line := format("%s. It will be applied on %s, and not after %s. %s", approvedBy(p.By), dayTime(p.From), dayTime(p.Until), cancel)
	if m.Text == "" {
		m = w.message("a commit waits for the hours", p.SHA, line)
	}
	m.Text = WithPrompt(m.Text, line)
	m.Buttons = []spool.Button{{Label: "Cancel", Action: spool.ActionCancel, Stays: true}}
	if p.Override {
		m.Buttons = append(m.Buttons, spool.Button{Label: applyNow, Action: spool.ActionApplyNow, Stays: true})
	}
	return m
}

func approvedBy(by string) spool.HTML {
	if by == "" {
		return "Approved by auto mode"
	}
	return format("Approved by %s", person(by))
}

func (w Writer) WaitEnded(q About, by string) spool.Message {
	m := w.message("the approval waits no longer", q.SHA, "A report follows.")
	m.Answered = approvedBy(by) + "."
	return ending(AwaitsHost, m)
}

func (w Writer) ApprovalReplaced(q About) spool.Message {
	return ending("Not applied, as a newer commit was approved in its place.", w.message("a newer commit was approved in place of this one", q.SHA))
}

func (w Writer) Frozen(until time.Time, reason, by string) spool.Message {
	var why spool.HTML
	if reason != "" {
		why = "Reason: " + Mono(reason)
	}
	return w.message(format("frozen by %s", person(by)), repo.SHA{}, why,
		format("No commit is applied before %s. A rollback still works.", dayTime(until)), format("To lift the freeze, run %s.", w.command("thaw")))
}

func (w Writer) Thawed(by string) spool.Message {
	return w.message(format("the freeze was lifted by %s", person(by)), repo.SHA{}, "Approved commits are applied again, within the hours of the config.")
}
