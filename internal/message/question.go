package message

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"pullgate/internal/pattern"
	"pullgate/internal/plain"
	"pullgate/internal/review"
	"pullgate/internal/spool"
	"pullgate/internal/syncplan"
)

// maxMessage is the budget of a question, in UTF-16 units of escaped text.
// Telegram takes 4096, and silently drops formatting past 100 entities, which
// would let it link text from the repo: so each list is one <pre>.
const maxMessage = 3800

// Question is all that is known of a commit that could be applied.
type Question struct {
	About
	*review.Facts
	Scope   pattern.List
	Expires time.Time
	Buttons []spool.Button // outside the hours
	Signer  string

	Unsure       bool // of what is on the host
	Older        bool // it does not descend from the applied commit
	ScopeChanged bool
	SyncChanged  bool

	Drift     syncplan.Drift
	Unchecked int // paths that could not be looked at for drift
	Restores  int // files that were edited on the host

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

// layOut keeps the head whole; the lists share what is left; the patch stands
// in the text only if all else fits too.
func (w Writer) layOut(q Question, last spool.HTML) (text spool.HTML, attached bool) {
	what, since := spool.HTML("Apply this commit?"), format("Since %s:", mono(w.Applied))
	if q.Rollback {
		what, since = "Rollback: go back to this commit?", format("A rollback from %s:", mono(w.Applied))
	} else if w.Applied.IsZero() {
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
	top := Lines(w.askHeading(what, q.SHA), signed, w.Warnings(q), window, since)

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

// section is a list of foreign text.
type section struct {
	title spool.HTML
	rows  []spool.HTML
	total int // with the rows that were never made
}

func (q Question) sections() []section {
	commits := section{title: format("Commits (%d):", q.CommitCount), total: q.CommitCount}
	if q.Rollback {
		commits.title = format("Commits undone (%d):", q.CommitCount)
	} else if q.MoreCommits {
		commits.title = format("Commits (more than %d):", q.CommitCount)
	}
	for _, commit := range q.Commits {
		commits.rows = append(commits.rows, Escape("• "+plain.Shorten(commit.Subject, 150)+" ("+plain.Shorten(commit.Author, 40)+")"))
	}

	files := section{title: format("Changed files (%d):", len(q.Changes)), total: len(q.Changes)}
	for i, s := range q.Stats {
		c := q.Changes[i]
		note := string(c.Kind())
		if c.New == nil && len(q.Scope) > 0 && !q.Scope.Match(c.Path) {
			note = "removed from the scope"
		}
		if s.Counted {
			note += fmt.Sprintf(" +%d -%d", s.Added, s.Removed)
		}
		if s.Omitted != "" {
			note += ", " + string(s.Omitted)
		}
		row := "• " + Escape(c.Path)
		if !q.NamesOnly {
			row += format(" (%s)", note)
		}
		files.rows = append(files.rows, row)
	}

	all := []section{commits, files}
	if rows := textRows(string(q.Summary)); len(rows) > 0 {
		all = append(all, section{"Summary:", rows, len(rows)})
	}
	return all
}

// fit gives the next row to the section that has had the least room, so that
// no list pushes out another. It returns how many rows it left out.
func fit(sections []section, room int) (text spool.HTML, left int) {
	taken, used := make([]int, len(sections)), make([]int, len(sections))
	var open []int
	for i, s := range sections {
		room -= size((s.title + "\n\n\n<pre></pre>"))
		open = append(open, i)
	}
	for len(open) > 0 {
		i := slices.MinFunc(open, func(a, b int) int { return used[a] - used[b] })
		if rest := sections[i].rows[taken[i]:]; len(rest) > 0 && size(rest[0]) < room {
			n := size(rest[0]) + 1
			taken[i], used[i], room = taken[i]+1, used[i]+n, room-n
		} else {
			open = slices.DeleteFunc(open, func(o int) bool { return o == i })
		}
	}
	for i, s := range sections {
		text += "\n\n" + Lines(s.title, pre(s.rows[:taken[i]]))
		left += s.total - taken[i]
	}
	return text, left
}

// fold is a patch as a folded quote, or empty if a line would have to be cut.
func fold(patch []byte) spool.HTML {
	if len(patch) > maxMessage {
		return ""
	}
	text := strings.ReplaceAll(string(patch), "\r\n", "^M\n") // a shell reads it as part of the line
	for line := range strings.Lines(text) {
		if len(line)+3*strings.Count(line, "\t") > maxLine {
			return ""
		}
	}
	return "\n\nDiff:\n<blockquote expandable>" + pre(textRows(text)) + "</blockquote>"
}
