package gate

import (
	"cmp"
	"errors"
	"fmt"
	"math"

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

// Plan fetches and works out the question as Run would, but asks and marks
// nothing. While a rollback question is open, it shows that one.
func Plan(w World) (preview Preview, err error) {
	err = (&process{World: w}).fetchingForOwner(func(p *process) error {
		if err := p.ready(); err != nil {
			return err
		}
		err := p.withRepair(func() (err error) {
			preview, err = p.preview()
			return err
		})
		if unsaved(err) {
			return err
		}
		return errors.Join(err, p.Runner.Clear())
	})
	return preview, err
}

func (p *process) preview() (preview Preview, err error) {
	tip := p.st.Tip
	if q := p.st.open(); q != nil && q.Return { // which the host has, also with the server down
		return p.previewOf(q.SHA)
	}
	if p.paused == "" {
		tip, err = p.fetch()
		if err == nil {
			err = p.ready()
		}
	} else if tip.IsZero() {
		err = p.active()
	}
	if err == nil {
		preview, err = p.previewOf(tip)
	}
	if err == nil {
		preview.Unmatched, err = p.unmatched(tip)
	}
	return preview, err
}

func (p *process) previewOf(tip repo.SHA) (_ Preview, err error) {
	st, r := p.st, p.rules
	say := message.Plan{Writer: st.say(), Paused: p.paused != ""}
	var c *candidate
	switch q := st.open(); {
	case q != nil && q.Return:
		c, err = p.compareBack(q.Release)
	case st.upToDate(tip, r):
		return Preview{Text: say.UpToDate(tip)}, nil
	default:
		c, err = p.judge(st.release(tip, r))
		if err == nil {
			err = cmp.Or(p.findUndone(c), p.check(c))
		}
	}
	if v, ok := errors.AsType[*verdict.Verdict](err); ok {
		return Preview{Text: say.Refused(tip, v)}, nil
	} else if err != nil {
		return Preview{}, err
	}
	how := p.forChat(c)
	how.Listed, how.PatchRoom = math.MaxInt, review.MaxPlanPatch
	_, shown, err := p.describe(c, how)
	if err != nil {
		return Preview{}, err
	}
	var mark Mark
	if !c.back {
		mark, _ = st.blocked(c.SHA, r)
	}
	preview := Preview{Text: say.Question(shown, mark.Why), Diff: shown.Patch}
	for _, o := range shown.LeftOut {
		preview.Omitted = append(preview.Omitted, fmt.Sprintf("%s (%s)", plain.Clean(o.Path), o.Why))
	}
	return preview, nil
}

// Unmatched names the patterns that match no file of the last fetched commit. It
// takes no lock.
func Unmatched(w World) ([]*problem.Problem, error) {
	p, err := peek(w)
	if err != nil || p.st.Tip.IsZero() {
		return nil, err
	}
	p.configure()
	if p.refusal != nil {
		return nil, p.refusal
	}
	return p.unmatched(p.st.Tip)
}

func (p *process) unmatched(sha repo.SHA) (notes []*problem.Problem, err error) {
	found, err := review.Unmatched(p.Repo, sha, p.rules.Scope, p.rules.Watch, p.rules.Hide)
	for _, entry := range found {
		notes = append(notes, message.Unmatched(entry, sha))
	}
	return notes, err
}
