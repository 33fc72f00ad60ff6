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
	p.dropLock()
	failed := work()
	if err := p.lock(ownerWait); err != nil {
		return stateError{err}
	}
	if err := p.start(); err != nil {
		return stateError{err}
	}
	return failed
}

// needs is what the store must hold: the pins, and more commits in today's scope.
func (p *process) needs(more []repo.SHA) repo.Pins {
	keep := p.st.pins()
	keep.Scope, keep.Others = p.rules.Scope, append(keep.Others, more...)
	for _, sha := range more {
		keep.Scoped = append(keep.Scoped, repo.Scoped{SHA: sha, Scope: keep.Scope})
	}
	if p.adopting {
		keep.Applied, _ = p.Repo.Pinned() // a damaged ref is the fetch's to repair
	}
	return keep
}

// fetch returns the tip under the present config. It also gets the files of
// more commits of the branch.
func (p *process) fetch(more ...repo.SHA) (tip repo.SHA, err error) {
	return p.fetchBy((*State).chooseTag, more...)
}

// fetchBy is fetch with another way to pick the tip, where tags are followed.
func (p *process) fetchBy(pick tagPicker, more ...repo.SHA) (tip repo.SHA, err error) {
	config, keep, tagged := p.rules.Digest, p.needs(more), &tagFetch{pick: pick}
	err = p.unlocked(func() (err error) {
		if p.rules.Tags.On() {
			tip, err = p.fetchTag(tagged, keep)
		} else {
			tip, err = p.Repo.Fetch(keep)
		}
		return err
	})
	switch {
	case unsaved(err):
		return tip, err
	case p.rules == nil || p.rules.Digest != config:
		return tip, cmp.Or(p.refusal, errOvertaken)
	}
	if err := p.Repo.Compact(p.needs(more)); err != nil {
		p.Log(slog.LevelWarn, "the store could not be compacted, which is tried again after the next new commit: "+plain.Clean(err.Error()))
	}
	p.st.noteFetch(err, p.now())
	if err != nil {
		err = fetchError{err}
	}
	return tip, p.noteTags(tagged, tip, err)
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
