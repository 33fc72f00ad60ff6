package review_test

import (
	"strings"
	"testing"

	"pullgate/internal/gate"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/test/sim/fake"
)

func TestOnlyCommitsThatTouchTheScopeAreListed(t *testing.T) {
	for _, scope := range []pattern.List{{"hosts/web/**"}, {"**/web/*.conf"}} {
		r := newRig(t, func(r *gate.Rules) { r.Scope = scope })
		files := fake.Tree{"hosts/db/a.conf": fake.Text("0")}
		push := func(subject, path string, f fake.File, merged ...repo.SHA) {
			files = files.With(path, f)
			r.Repo.PushCommit(fake.Commit{Subject: subject, Files: files, Parents: merged})
		}
		push("Start the db", "README", fake.Text("0"))
		push("Start the web", "hosts/web/a.conf", fake.Text("0"))
		q := r.run()
		r.says(q, "Commits (1), besides 1 outside this host's scope:\n• Start the web")
		r.tap(q)

		side := r.Repo.Add(fake.Commit{Subject: "On a branch", Parents: []repo.SHA{r.Repo.Tip}, Files: files.With("hosts/web/b.conf", fake.Text("1"))})
		for i := range 150 {
			push("Tune the db", "hosts/db/a.conf", fake.Text(strings.Repeat("1", i+1)))
		}
		push("A plain merge", "hosts/web/b.conf", fake.Text("1"), side)
		push("Only a mode", "hosts/web/a.conf", fake.Script("0"))
		push("A deletion", "hosts/web/a.conf", fake.File{})
		q = r.run()
		r.says(q, "Commits (3), besides 151 outside this host's scope:", "On a branch", "Only a mode", "A deletion")
		r.omits(q, "Tune the db", "A plain merge", "left out")
	}
}

func TestTheStartOfAMessagesBodyIsShown(t *testing.T) {
	r := newRig(t, nil)
	r.Repo.PushCommit(fake.Commit{Author: "ops", Subject: "Move the db", Files: fake.Tree{"a": fake.Text("")},
		Body: "Do not apply\r\nbefore Monday.\n\n" + strings.Repeat("More words. ", 80) + "The end."})
	q := r.run()
	r.says(q, "• Move the db (ops)\n  Do not apply before Monday. More words.")
	r.omits(q, "The end")
}
