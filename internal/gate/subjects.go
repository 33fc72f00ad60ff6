package gate

import (
	"pullgate/internal/plain"
	"pullgate/internal/repo"
)

// noteSubjects keeps the subject of each commit that a message may name, so that
// no report and no status has to read the store.
func (p *process) noteSubjects() {
	st := p.st
	named := []repo.SHA{st.Tip, st.Held, st.Newest}
	for _, r := range st.releases() {
		named = append(named, r.SHA)
	}
	for _, q := range st.Questions {
		named = append(named, q.SHA)
	}
	subjects := repo.Subjects{}
	for _, sha := range named {
		if tag := st.tagOf(sha).Name; tag != "" { // a release goes by its name
			subjects[sha] = tag
		} else if subject, known := st.Subjects[sha]; known {
			subjects[sha] = subject
		} else if _, read := subjects[sha]; !read && !sha.IsZero() {
			// A commit that cannot be read goes by its digits, and stops nothing.
			if c, err := p.Repo.Commit(sha); err == nil {
				subjects[sha] = plain.Clean(plain.Shorten(c.Subject, repo.MaxSubject))
			}
		}
	}
	st.Subjects = subjects
}
