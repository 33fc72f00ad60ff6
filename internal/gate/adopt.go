package gate

import (
	"errors"

	"pullgate/internal/message"
	"pullgate/internal/repo"
	"pullgate/internal/review"
)

// Adopt records that the host is already at a commit. It is also the way on
// after the state was lost. resolve finds the commit once the fetch is done.
func Adopt(w World, by string, resolve func() (repo.SHA, error)) (adopted repo.SHA, err error) {
	err = (&process{World: w, adopting: true}).fetchingForOwner(func(p *process) error {
		err := p.mayAdopt()
		if err == nil {
			_, err = p.fetch()
		}
		if err == nil {
			err = p.mayAdopt()
		}
		if err == nil {
			adopted, err = resolve()
		}
		if err != nil {
			return err
		}
		if err := p.adopt(adopted, by); !errors.Is(err, repo.ErrNotFetched) {
			return err
		}
		if _, err := p.fetch(adopted); err != nil {
			return err
		}
		if err := p.mayAdopt(); err != nil {
			return err
		}
		return p.adopt(adopted, by)
	})
	return adopted, err
}

func (p *process) mayAdopt() error {
	if err := p.ready(); err != nil || p.st.Applied.SHA.IsZero() {
		return err
	}
	return p.deny("a commit is applied already: "+p.st.Applied.SHA.String(), "adopt is only for a host before its first apply")
}

func (p *process) adopt(sha repo.SHA, by string) error {
	st := p.st
	release := p.rules.release(sha)
	if _, err := review.NewWalker(p.Repo).Read(sha, release.Scope, p.rules.treeLimits()); err != nil {
		return p.inWords(err)
	}
	st.voidAll(message.CommitAdopted, p.now())
	st.unmark(func(m Mark) bool { return m.SHA == sha || !m.Why.ByOwner() })
	st.Applied, st.Newest = release, sha
	p.noteSubjects()
	st.record(Event{Event: EventAdopted, SHA: sha, Answerer: atTerminal(by)}, p.now())
	return p.nameApplied(sha)
}
