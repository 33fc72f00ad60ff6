package message

import (
	"fmt"
	"strings"

	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/review"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// Plan words what "pullgate plan" prints.
type Plan struct {
	Writer
	Paused bool
}

func (p Plan) closing() spool.HTML {
	if p.Paused {
		return "The instance is paused, so this is the newest commit as last fetched."
	}
	return "This is only a plan: it asks nothing and applies nothing."
}

func (p Plan) UpToDate(tip repo.SHA) spool.HTML {
	return Lines(p.heading("up to date", tip), p.closing())
}

func (p Plan) Refused(tip repo.SHA, v *verdict.Verdict) spool.HTML {
	return Lines(p.Writer.Refused(tip, v).Text, p.closing())
}

// Question is the question with its lists whole, and without its patch. mark is
// what blocks it, if anything.
func (p Plan) Question(q Question, mark verdict.Kind) spool.HTML {
	var text strings.Builder
	text.WriteString(string(p.head(q)))
	for _, s := range q.sections() {
		text.WriteString("\n\n" + string(s.title))
		for _, row := range s.rows {
			if !strings.HasPrefix(string(row), "• ") { // or "git apply" could take a summary for a patch
				row = "  " + row
			}
			text.WriteString("\n" + string(row))
		}
	}
	last := p.closing()
	if t := q.Tally; t.Need > 1 {
		last = Lines(t.needs(), last)
	}
	if mark != "" {
		last = format("This commit %s. %s\n%s", Mark(mark), p.toAskAgain(), last)
	}
	return spool.HTML(text.String()) + "\n\n" + last
}

// Unmatched is the note on an entry of a list of patterns that matches nothing.
func Unmatched(entry review.ConfigEntry, sha repo.SHA) *problem.Problem {
	return problem.New(entry.Key, fmt.Sprintf("%q matches no file in %s", entry.Text, sha.Short()),
		"correct it in the config, unless such files are yet to come")
}
