package message

import (
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/internal/verdict"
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
	return "This is only a plan: nothing was asked or changed."
}

func (p Plan) UpToDate(tip repo.SHA) spool.HTML {
	return Lines(p.heading("up to date", tip), p.closing())
}

func (p Plan) Refused(tip repo.SHA, v *verdict.Verdict) spool.HTML {
	return Lines(p.Writer.Refused(tip, v).Text, p.closing())
}

// Question is the question without its patch. mark is what blocks it, if anything.
func (p Plan) Question(q Question, mark verdict.Kind) spool.HTML {
	last, facts := p.closing(), *q.Facts
	if mark != "" {
		last = format("This commit %s. %s\n%s", Mark(mark), p.toAskAgain(), last)
	}
	facts.Patch, q.Facts = nil, &facts
	text, _ := p.layOut(q, last)
	return text
}
