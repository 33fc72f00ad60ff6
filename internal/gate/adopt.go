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
	unlock, err := w.Store.Lock(ownerWait)
	if err != nil {
		return repo.SHA{}, err
	}
	defer unlock()
	p := &process{World: w}
	if err = p.load(); errors.Is(err, errVanished) {
		// Nothing is saved before the commit is, lest this become a first apply.
		p.configure()
		p.st.Serial = p.witness
		p.st.LastEvent, err = p.Store.Recorded()
	} else if err == nil {
		err = p.recover()
	}
	if err == nil {
		err = p.ready()
	}
	if err != nil {
		return repo.SHA{}, err
	}
	st := p.st
	if !st.Applied.SHA.IsZero() {
		return repo.SHA{}, p.deny("a commit is applied already: "+st.Applied.SHA.String(), "adopt is only for a host before its first apply")
	}
	keep := st.pins()
	keep.Applied, _ = p.Repo.Pinned() // a damaged ref is the fetch's to repair
	if _, err := p.Repo.Fetch(keep); err != nil {
		return repo.SHA{}, err
	}
	if adopted, err = resolve(); err != nil {
		return repo.SHA{}, err
	}
	release := p.rules.release(adopted)
	if _, err := review.NewWalker(p.Repo).Read(adopted, release.Scope, p.rules.treeLimits()); err != nil {
		return repo.SHA{}, p.inWords(err)
	}
	st.voidAll(message.CommitAdopted, p.now())
	st.unmark(func(m Mark) bool { return m.SHA == adopted || !m.Why.ByOwner() })
	st.Applied, st.Newest = release, adopted
	p.noteSubjects()
	st.record(Event{Event: EventAdopted, SHA: adopted, Answerer: Answerer{by, ViaTerminal}}, p.now())
	if err := p.commit(); err != nil {
		return repo.SHA{}, err
	}
	return adopted, p.flushErr
}
