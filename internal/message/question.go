package message

import (
	"fmt"
	"math"
	"strings"
	"time"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/pattern"
	"pullgate/internal/review"
	"pullgate/internal/spool"
)

// maxMessage is the budget of a question, in UTF-16 units of escaped text.
// Telegram takes 4096, and silently drops formatting past 100 entities, which
// would let it link text from the repo: so each list is one <pre>.
const maxMessage = 3800

// Question is all that is known of a commit that could be applied.
type Question struct {
	About
	*review.Facts
	Tag     Tag
	Scope   pattern.List
	Expires time.Time
	Buttons []spool.Button // outside the hours
	Signer  string
	Fleet   *Fleet // on a lead
	Tally   Tally

	Noes         []No
	Unsure       bool // of what is on the host
	Older        bool // it does not descend from the applied commit
	ScopeChanged bool
	SyncChanged  bool

	Drift     syncplan.Drift
	Unchecked int      // paths that could not be looked at for drift
	Restores  []string // hand edits that come back
	Notices   syncplan.Notices
	Nowhere   []string // changes that nothing takes to the host

	Validates, OnChanges [][]string // the commands of the entries that change

	Summary   []byte
	NoSummary string // why not

	KeepWithin time.Duration
	NoWindow   bool // keep_within is set, but does not hold for this one

	NamesOnly bool
	Terminal  bool   // there is no chat to answer in
	DiffURL   string // with {old} and {new}
}

// Ask words a question.
func (w Writer) Ask(q Question) spool.Message {
	answer := format("Tap Apply or Skip by %s.", clockTime(q.Expires))
	if q.Tally.Need > 1 {
		answer = q.Tally.Prompt(q.Expires)
	}
	if q.Terminal {
		answer = format("Answer by %s with %s or %s.", clockTime(q.Expires), w.command("approve", q.SHA.Short()), w.command("skip", q.SHA.Short()))
	}
	text, attached := w.layOut(q, answer)
	m := spool.Message{Title: w.heading("", q.SHA), Text: text}
	if attached {
		m.Attachment = &spool.Attachment{Name: fmt.Sprintf("%s-%s.diff", w.Instance, q.SHA.Short()), Data: q.Patch}
	}
	if !w.Applied.IsZero() {
		m.Link = strings.NewReplacer("{old}", w.Applied.String(), "{new}", q.SHA.String()).Replace(q.DiffURL)
	}
	return m
}

// head is the part of a question that is never cut.
func (w Writer) head(q Question) spool.HTML {
	what, since := spool.HTML("Apply this commit?"), format("Since %s:", fullSHA(w.Applied))
	switch {
	case q.Again:
		what, since = "Apply this commit again?", "The host runs it already. Its synced files are put back as the commit has them, and its commands run again."
	case q.Rollback && q.Fleet != nil:
		what, since = "Rollback: send the fleet back to this commit?", "Each member that allows it goes back to the last commit that it ran up to this one."
	case q.Rollback && q.SHA == w.Applied && q.Tag.From == q.Tag.To:
		what, since = "Rollback: put the host back to this commit?", "It is the last one that was applied in full. The files below may differ from it."
	case q.Rollback:
		what, since = "Rollback: go back to this commit?", format("The applied commit is %s.", w.commit(w.Applied))
	case w.Applied.IsZero():
		since = "First apply: there is no applied commit yet. Every file is new."
	}
	var signed, window spool.HTML
	if q.Signer != "" {
		signed = "Signed by " + brief(q.Signer)
	}
	if q.NoWindow {
		window = w.NoWindow()
	} else if q.KeepWithin > 0 {
		window = format("After the apply you have %s to tap Keep, or it is reverted.", span(q.KeepWithin))
	}
	return Lines(w.askHeading(what, q.SHA), q.Tag.head(), signed, w.Warnings(q), fleetPart(q.Fleet, q.About),
		q.willRun(), window, since)
}

// layOut keeps the head whole; the lists share what is left; the patch stands
// in the text only if all else fits too.
func (w Writer) layOut(q Question, last spool.HTML) (text spool.HTML, attached bool) {
	top := w.head(q)
	const asFile = "\nThe diff follows as a file."
	cut := func(n int) spool.HTML {
		return format("… %d more lines left out; %s shows them.\n", n, w.command("plan"))
	}
	room := maxMessage - size(top+asFile+cut(math.MaxInt32)+last) - 2
	body, left := fit(q.sections(), room)
	if len(q.Patch) > 0 {
		if folded := fold(q.Patch); left == 0 && folded != "" && size(body+folded) <= room {
			body += folded
		} else {
			body, attached = body+asFile, true
		}
	}
	if left > 0 {
		last = cut(left) + last
	}
	return top + body + "\n\n" + last, attached
}
