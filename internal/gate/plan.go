package gate

import (
	"errors"
	"fmt"

	"pullgate/internal/plain"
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
}

// Plan fetches and works out the question as Run would, but asks and marks
// nothing. While a rollback question is open, it shows that one.
func Plan(w World) (preview Preview, err error) {
	err = asOwner(w, func(p *process) error {
		if err := p.ready(); err != nil {
			return err
		}
		err := p.mending(func() (err error) {
			preview, err = p.preview()
			return err
		})
		return errors.Join(err, p.Runner.Clear())
	})
	return preview, err
}

func (p *process) preview() (_ Preview, err error) {
	st, r, tip := p.st, p.rules, p.st.Tip
	last := spool.HTML("This is only a plan: nothing was asked or changed.")
	if p.paused == "" {
		if tip, err = p.Repo.Fetch(st.pins()); err != nil {
			return Preview{}, err
		}
	} else if last = "The instance is paused, so this is the tip as last fetched."; tip.IsZero() {
		return Preview{}, p.active()
	}

	var c *candidate
	if q := st.open(); q != nil && q.Return {
		c, err = p.compareBack(q.Release)
	} else if st.Applied.same(r.release(tip)) && !st.unclean() {
		return Preview{Text: lines(st.heading("up to date", tip), last)}, nil
	} else if c, err = p.judge(r.release(tip)); err == nil {
		err = p.check(c)
	}
	if v, ok := errors.AsType[*finding](err); ok {
		return Preview{Text: lines(st.heading(v.what, tip), v.detail, v.way, last)}, nil
	}
	if err == nil {
		err = p.describe(c, maxPlanBytes)
	}
	if err != nil {
		return Preview{}, err
	}
	if m, blocked := st.blocked(c.SHA, r); blocked && !c.back {
		last = format("The tip %s. %s\n%s", describeMark(m.Why), st.toAskAgain(), last)
	}
	preview := Preview{Diff: c.patch}
	preview.Text, _ = c.text(st, r, last, false)
	for _, o := range c.leftOut {
		preview.Omitted = append(preview.Omitted, fmt.Sprintf("%s (%s)", plain.Clean(o.path), o.why))
	}
	return preview, nil
}
