package gate

import (
	"cmp"
	"errors"
	"log/slog"
	"time"

	"pullgate/internal/plain"
	"pullgate/internal/repo"
)

// A process that talks to a server holds the fetch lock from start to end, and
// the instance's lock only while it does not wait for the network. So an answer
// and its apply never wait for a fetch.

// errOvertaken is a fetch whose config was changed while it ran.
var errOvertaken = errors.New("the config changed or an apply began during the fetch, so its result was not used")

// unlocked does work without the instance's lock. Others may have acted by
// then, so it reads the state, the pause and the config again, and all that the
// caller knew of them is stale. After a stateError the caller must not go on.
func (p *process) unlocked(work func() error) error {
	if p.saved != nil {
		if err := p.save(); err != nil {
			return err
		}
	}
	p.release()
	failed := work()
	if err := p.lock(ownerWait); err != nil {
		return stateError{err}
	}
	if err := p.start(); err != nil {
		return stateError{err}
	}
	return failed
}

// fetch returns the tip under the present config.
func (p *process) fetch() (tip repo.SHA, err error) {
	config, keep := p.rules.Digest, p.st.pins()
	if p.adopting {
		keep.Applied, _ = p.Repo.Pinned() // a damaged ref is the fetch's to repair
	}
	err = p.unlocked(func() (err error) {
		tip, err = p.Repo.Fetch(keep)
		return err
	})
	switch {
	case unsaved(err):
		return tip, err
	case p.rules == nil || p.rules.Digest != config:
		return tip, cmp.Or(p.refusal, errOvertaken)
	}
	p.st.noteFetch(err, p.now())
	if err != nil {
		return tip, fetchError{err}
	}
	return tip, nil
}

// noteFetch paces the fetches over a link that breaks, since each may download
// the same bytes again. One that kept what arrived has wasted nothing.
func (st *State) noteFetch(err error, now time.Time) {
	switch {
	case err == nil || errors.Is(err, repo.ErrPartKept):
		st.Link = Retry{}
	case errors.Is(err, repo.ErrLinkBroke):
		st.Link = st.Link.after(err, now)
	}
}

// withRepair runs work, which starts with a fetch, a second time if it met a
// damaged store: that fetch repairs it.
func (p *process) withRepair(work func() error) error {
	err := work()
	if errors.Is(err, repo.ErrDamaged) {
		p.Log(slog.LevelWarn, "repairing the store: "+plain.Clean(err.Error()))
		p.repaired = true
		err = work()
	}
	return err
}
