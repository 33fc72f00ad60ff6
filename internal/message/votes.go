package message

import (
	"fmt"
	"strings"
	"time"

	"pullgate/internal/gate/quorum"
	"pullgate/internal/spool"
)

// What people read of a question that takes more than one of them.

// Tally is how the votes on a question stand. The zero value needs one tap.
type Tally struct {
	Need              int
	Approved, Awaited []string // names
}

func (t Tally) missing() string {
	if n := t.Need - len(t.Approved); n > 1 {
		return fmt.Sprintf("%d more approvals", n)
	}
	return "1 more approval"
}

func nameList(names []string) string { return strings.Join(names, ", ") }

func (t Tally) needs() spool.HTML {
	return format("This needs %d approvals, from %s.", t.Need, Mono(nameList(t.Awaited)))
}

// Prompt is the last line of the question.
func (t Tally) Prompt(expires time.Time) spool.HTML {
	if len(t.Approved) == 0 {
		return format("%s Tap Apply or Skip by %s.", t.needs(), clockTime(expires))
	}
	return format("Approved by %s. This needs %s, from %s. Tap Apply or Skip by %s.",
		Mono(nameList(t.Approved)), t.missing(), Mono(nameList(t.Awaited)), clockTime(expires))
}

// QuorumReached closes the question.
func (w Writer) QuorumReached(q About, t Tally) spool.Message {
	approved := format("Approved by %s.", Mono(nameList(t.Approved)))
	m := w.message("enough people have approved", q.SHA, approved, "A report follows.")
	m.Answered = approved
	return ending(AwaitsHost, m)
}

// waitingForVotes is the sentence of status.
func (w Writer) waitingForVotes(x Wait) string {
	t, commit := x.Tally, w.awaited(x)
	stand := fmt.Sprintf("Waiting for %d approvals of %s, from %s.", t.Need, commit, nameList(t.Awaited))
	if len(t.Approved) > 0 {
		stand = fmt.Sprintf("Waiting for %s of %s, from %s. So far it is approved by %s.", t.missing(), commit, nameList(t.Awaited), nameList(t.Approved))
	}
	return stand + " To approve it for all of them at the terminal, run: " + w.Command("approve", x.SHA.Short())
}

// TapByOutsider is shown to one of the team whom the instance does not count.
const TapByOutsider = "Not counted: you may not approve for this instance. Its config names who may, in approval.approvers."

// TapByStranger gives the ID, which is what the owner would need.
func TapByStranger(user quorum.UserID) string {
	return fmt.Sprintf("Not counted: you may not approve on this host. Its owner can add you as an approver; you are %s.", user)
}
