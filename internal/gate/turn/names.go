package turn

import (
	"cmp"
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/gate/history"
	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/internal/review/change"
	"pullgate/internal/review/tags"
)

// Record numbers an event in the write that causes it, so that appending it to the
// history twice is harmless.
func (t *Turn) Record(e history.Event) {
	t.Follow()
	t.LastEvent++
	e.N, e.Time = t.LastEvent, t.Now().UTC().Truncate(time.Second)
	e.Tag = cmp.Or(e.Tag, t.TagOf(e.SHA).Name)
	e.Subject = cmp.Or(e.Tag, t.Subjects[e.SHA])
	t.Events = append(t.Events, e)
}

func (t *Turn) writeHistory() error {
	if len(t.Events) == 0 {
		return nil
	}
	if err := t.w.Store.Record(t.Events); err != nil {
		return err
	}
	for _, e := range t.Events {
		t.Log(e.Level(), e.LogLine())
	}
	t.Events = nil
	return nil
}

// Followed is the tag under which a commit was last the tip.
func (t *Turn) Followed(sha repo.SHA) tags.Tag { return t.drivers.Followed(sha) }

// Release is a fetched commit as it would be put on the host.
func (t *Turn) Release(sha repo.SHA) change.Release { return t.Rules().Release(sha, t.Followed(sha)) }

// TagOf is the tag under which a commit is on offer, or was last followed.
func (t *Turn) TagOf(sha repo.SHA) tags.Tag { return t.tagOf(t.State(), sha) }

func (t *Turn) tagOf(st *gate.State, sha repo.SHA) tags.Tag {
	switch pr, a, q := st.InProgress, st.Approved, st.Open(); {
	case pr != nil && pr.SHA == sha:
		return pr.Tag
	case a != nil && a.SHA == sha:
		return a.Tag
	case q != nil && q.SHA == sha:
		return q.Tag
	}
	return t.Followed(sha)
}

// NoteSubjects keeps the subject of each commit that a message may name, so that
// no report and no status has to read the store.
func (t *Turn) NoteSubjects() {
	t.Follow()
	st := t.State()
	named := []repo.SHA{t.Tip, st.Held, st.Newest}
	for _, r := range st.Releases() {
		named = append(named, r.SHA)
	}
	for _, q := range st.Questions {
		named = append(named, q.SHA)
	}
	subjects := repo.Subjects{}
	for _, sha := range named {
		if tag := t.tagOf(st, sha).Name; tag != "" { // a release goes by its name
			subjects[sha] = tag
		} else if subject, known := t.Subjects[sha]; known {
			subjects[sha] = subject
		} else if _, read := subjects[sha]; !read && !sha.IsZero() {
			// A commit that cannot be read goes by its digits, and stops nothing.
			if c, err := t.Repo.Commit(sha); err == nil {
				subjects[sha] = plain.Clean(plain.Shorten(c.Subject, repo.MaxSubject))
			}
		}
	}
	t.Subjects = subjects
}

// Rename lets a commit go by a tag's name.
func (t *Turn) Rename(sha repo.SHA, tag string) {
	if _, named := t.Subjects[sha]; named && tag != "" {
		t.Subjects[sha] = tag
	}
}
