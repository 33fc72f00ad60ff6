package ask

import (
	"errors"
	"fmt"
	"math"

	"pullgate/internal/gate"
	"pullgate/internal/gate/marks"
	"pullgate/internal/message"
	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/review"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// Preview is what "pullgate plan" shows.
type Preview struct {
	// Text is the question, or why there would be none.
	Text spool.HTML
	// Diff is raw: whoever prints it must clean it.
	Diff []byte
	// Omitted has a clean line for each changed file that Diff lacks.
	Omitted []string
	// Unmatched names each pattern of the config that matches no file.
	Unmatched []*problem.Problem
}

// Preview works out the question about tip as Consider would, but asks and marks
// nothing. While a rollback question is open, it shows that one.
func (d *Driver) Preview(tip repo.SHA) (_ Preview, err error) {
	say := message.Plan{Writer: d.Say(), Paused: d.Paused() != ""}
	var c *Candidate
	switch q := d.State().Open(); {
	case q != nil && q.Intent != gate.Forward:
		c, err = d.Back(q.Release)
	case d.UpToDate(tip):
		return Preview{Text: say.UpToDate(tip)}, nil
	default:
		c, err = d.Forward(d.Release(tip))
		if err == nil {
			err = d.Check(c)
		}
	}
	if v, ok := errors.AsType[*verdict.Verdict](err); ok {
		return Preview{Text: say.Refused(tip, v)}, nil
	} else if err != nil {
		return Preview{}, err
	}
	how := d.ForChat(c)
	how.Listed, how.PatchRoom = math.MaxInt, review.MaxPlanPatch
	shown, err := d.Describe(c, how)
	if err != nil {
		return Preview{}, err
	}
	var mark marks.Mark
	if !c.Back {
		mark, _ = d.Marks.Blocked(c.SHA)
	}
	preview := Preview{Text: say.Question(shown, mark.Why), Diff: shown.Patch}
	for _, o := range shown.LeftOut {
		preview.Omitted = append(preview.Omitted, fmt.Sprintf("%s (%s)", plain.Clean(o.Path), o.Why))
	}
	return preview, nil
}

// Unmatched names the patterns that match no file of a commit.
func (d *Driver) Unmatched(sha repo.SHA) (notes []*problem.Problem, err error) {
	r := d.Rules()
	found, err := review.Unmatched(d.Repo, sha, r.Scope, r.Auto, r.Watch, r.Hide)
	for _, entry := range found {
		notes = append(notes, message.Unmatched(entry, sha))
	}
	return notes, err
}
