package gate

import (
	"errors"
	"fmt"

	"pullgate/internal/message"
	"pullgate/internal/plain"
	"pullgate/internal/review"
	"pullgate/internal/spool"
	"pullgate/internal/verdict"
)

// Preview is what "pullgate plan" shows.
type Preview struct {
	// Text is the question, or why there would be none.
	Text spool.HTML
	// Diff is raw: whoever prints it must clean it.
	Diff []byte
	// Omitted has a clean line for each changed file that Diff lacks.
	Omitted []string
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

func (p *process) preview() (_ Preview, err error) {
	tip, paused := p.st.Tip, p.paused != ""
	if !paused {
		if tip, err = p.fetch(); err == nil {
			err = p.ready()
		}
	} else if tip.IsZero() {
		err = p.active()
	}
	if err != nil {
		return Preview{}, err
	}

	st, r := p.st, p.rules
	say := message.Plan{Writer: st.say(), Paused: paused}
	var c *candidate
	if q := st.open(); q != nil && q.Return {
		c, err = p.compareBack(q.Release)
	} else if st.Applied.same(r.release(tip)) && !st.unclean() {
		return Preview{Text: say.UpToDate(tip)}, nil
	} else if c, err = p.judge(r.release(tip)); err == nil {
		err = p.check(c)
	}
	if v, ok := errors.AsType[*verdict.Verdict](err); ok {
		return Preview{Text: say.Refused(tip, v)}, nil
	} else if err != nil {
		return Preview{}, err
	}
	_, shown, err := p.question(c, review.MaxPlanPatch)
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
