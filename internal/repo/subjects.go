package repo

// MaxSubject is the most characters of a subject that names a commit.
const MaxSubject = 72

// Subjects holds the subjects of some commits, as clean and short text.
type Subjects map[SHA]string

// Name is how people are told of a commit: by 12 digits and its subject.
func (s Subjects) Name(sha SHA) string {
	if s[sha] == "" {
		return sha.Short()
	}
	return sha.Short() + ` "` + s[sha] + `"`
}
