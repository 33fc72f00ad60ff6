package review_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/turn"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/test/sim/fake"
)

func hiding(globs ...pattern.Glob) func(*gate.Rules) {
	return func(r *gate.Rules) { r.Show, r.Hide = gate.ShowPatch, globs }
}

var secret = fake.Text("[db]\nuser = application\npassword = correct horse\nport = 5432\nversion: 3.9.0\n")

const copyWarning = "Hidden as a copy of a file in diff.hide"

func TestHideAndWatchReadAsAGitignore(t *testing.T) {
	r := newRig(t, func(r *gate.Rules) {
		r.Show, r.Hide, r.Watch = gate.ShowPatch, pattern.Globs{"secrets", "*.env"}, pattern.Globs{"nginx/tls", "*.pem"}
	})
	q := r.ask(fake.Tree{"secrets/db.txt": fake.Text("first\n"), "app/prod.env": fake.Text("second\n"),
		"nginx/tls/site.key": fake.Text("shown\n"), "link": fake.Symlink("app")})
	r.says(q, "Watched path changed (1): nginx/tls/site.key\n", "2 hidden")
	r.omits(q, "+first", "+second")
}

func TestHiddenContentsStayOutOfEveryDiff(t *testing.T) {
	edited := fake.Text(secret.Data + "one more line\n")
	base := fake.Tree{"secrets/db": secret, "web/a": fake.Text("a\n")}
	for name, pushes := range map[string][]fake.Tree{
		"edited":                     {base.With("secrets/db", edited)},
		"deleted":                    {{"web/a": fake.Text("a\n")}},
		"moved":                      {{"web/db": secret}},
		"copied":                     {base.With("web/db", secret)},
		"copied and edited":          {base.With("web/db", edited)},
		"copied over a file":         {base.With("web/a", edited)},
		"moved and edited":           {{"web/db": edited}},
		"a type change":              {base.With("secrets/db", fake.Symlink("x"))},
		"moved before, edited now":   {{"web/db": secret}, nil, {"web/db": edited}},
		"moved before, deleted now":  {{"web/db": secret}, nil, {"web/b": fake.Text("")}},
		"deleted, later brought out": {{"web/a": fake.Text("b\n")}, {"web/db": edited}},
		"new, with two copies": {base.With("secrets/new", fake.Text("correct horse\n")).
			With("web/new", fake.Text("correct horse\n")).With("web/a", fake.Text("correct horse\n"))},
	} {
		for _, scope := range []pattern.List{nil, {"web/**"}} {
			t.Run(fmt.Sprint(name, scope), func(t *testing.T) {
				r := newRig(t, func(r *gate.Rules) { r.Show, r.Hide, r.Scope = gate.ShowPatch, pattern.Globs{"secrets/**"}, scope })
				r.tap(r.ask(base))
				var q shown
				for _, files := range pushes {
					if files == nil {
						r.tap(q)
						continue
					}
					q = r.ask(files.With("web/open", fake.Text("in the open\n")))
					r.omits(q, "correct horse")
				}
				plan, err := drive.Plan(r.World())
				if err != nil || bytes.Contains(plan.Diff, []byte("correct horse")) {
					t.Fatalf("plan: %v\n%s", err, plan.Diff)
				}
				if scope == nil {
					r.says(q, "hidden")
				}
				if len(pushes) == 1 && !strings.Contains(q.text, "+in the open") {
					t.Fatalf("more than the secret is hidden:\n%s", q.text)
				}
			})
		}
	}
}

func TestAHiddenFileStaysHiddenWhenItIsMovedAndSavedAnew(t *testing.T) {
	for before, after := range map[string]string{
		`{"password": "horse-battery-9", "port": 1}`: `{"password": "horse-battery-9", "port": 2}`,
		"\ufeffpassword = horse\n":                   "password = horse\n",
		"password = horse\n":                         "\ufeffpassword = horse\r\n",
		"KEY=horse-battery-9\n":                      "export KEY=horse-battery-9\n",
	} {
		r := newRig(t, hiding("secrets"))
		q := r.change(fake.Tree{"secrets/db": fake.Text(before)}, fake.Tree{"web/db": fake.Text(after)})
		r.omits(q, "horse")
		r.says(q, copyWarning+" (1): web/db")
	}
}

func TestAFileThatOnlySharesALineWithAHiddenOneIsShown(t *testing.T) {
	r := newRig(t, hiding("secrets"))
	old := fake.Tree{"secrets/db": secret, "compose.yaml": fake.Text("version: 3.9.0\nimage: web:1\n")}
	q := r.change(old, old.With("compose.yaml", fake.Text("version: 3.9.0\nimage: web:2\n")).With("new", fake.Text("version: 3.9.0\n")))
	r.shows(q, "+image: web:2", "+version: 3.9.0")
	r.omits(q, "idden")
}

func TestAHiddenCopyPushedWithAnEditDoesNotHideIt(t *testing.T) {
	r := newRig(t, hiding("secrets"))
	edited := fake.Script("#!/bin/sh\nmake install\nreboot\n")
	r.shows(r.change(fake.Tree{"deploy": fake.Script("#!/bin/sh\nmake install\n")}, fake.Tree{"deploy": edited, "secrets/x": edited}), "+reboot")
}

func TestNoHistorySwitchesTheDiffOff(t *testing.T) {
	r := newRig(t, hiding("secrets"))
	r.tap(r.ask(fake.Tree{"a": fake.Text("1\n")}))
	level, huge := r.file("f"), r.file(strings.Repeat("n", 6<<20))
	for range 60 {
		level = r.dir("d", level, huge)
	}
	r.pushRaw(r.dir("secrets", level))
	r.shows(r.ask(fake.Tree{"a": fake.Text("shown\n"), "b": fake.Text("new\n")}), "+shown", "+new")
}

// A hidden file is unread when a partial fetch left it out, or when it is too large.
func TestAHiddenFileThatCannotBeReadStaysHidden(t *testing.T) {
	large := fake.Text(secret.Data + strings.Repeat(" ", 2<<20))
	for _, hidden := range []fake.File{secret, large} {
		r := newRig(t, func(r *gate.Rules) {
			r.Show, r.Hide, r.Scope = gate.ShowPatch, pattern.Globs{"secrets"}, pattern.List{"web/**"}
		})
		ask := func(files fake.Tree) shown {
			r.Repo.Push(files)
			w := r.World()
			w.Repo = lacking{w.Repo, secret.ID()}
			if err := drive.Run(w); err != nil {
				t.Fatal(err)
			}
			return r.last()
		}
		old := fake.Tree{"secrets/db": hidden, "web/a": fake.Text("1\n")}
		r.tap(ask(old))
		r.shows(ask(old.With("web/b", fake.Text("open\n"))), "+open")

		q := ask(fake.Tree{"web/a": fake.Text("2\n"), "web/db": fake.Text(secret.Data + "more\n")})
		r.says(q, "1 withheld", "The added files are not shown")
		r.shows(q, "+2")
		r.omits(q, "horse")
	}
}

// lacking is a store from which a partial fetch left one blob out.
type lacking struct {
	turn.Repo
	id repo.SHA
}

func (l lacking) Size(id repo.SHA) (int64, error) {
	if id == l.id {
		return 0, repo.ErrNotFetched
	}
	return l.Repo.Size(id)
}

func TestAFileThatWasMerelyEditedIsShownHoweverLikeAHiddenOneItIs(t *testing.T) {
	old := fake.Tree{"secrets/db": fake.Text("version: 3.9.0\nkey: x\n"), "compose.yaml": fake.Text("version: 3.9.0\nport: 1\n")}
	for _, text := range []string{"version: 3.9.0\nport: 2\n", "version:  3.9.0\nport: 2\n"} {
		r := newRig(t, hiding("secrets"))
		q := r.change(old, old.With("compose.yaml", fake.Text(text)))
		r.shows(q, "+port: 2")
		r.omits(q, "idden")
	}
}
