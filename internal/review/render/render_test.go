package render_test

import (
	"crypto/sha1"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/repo"
	"pullgate/internal/review/render"
	"pullgate/internal/review/verdict"
)

type files map[string]string

// store holds blobs, and counts how often one is read.
type store struct {
	repo.Reader
	blobs map[repo.SHA]string
	reads int
}

func (s *store) Blob(id repo.SHA) (io.ReadCloser, error) {
	text, ok := s.blobs[id]
	if !ok {
		return nil, repo.ErrDamaged
	}
	s.reads++
	return io.NopCloser(strings.NewReader(text)), nil
}

func (s *store) Size(id repo.SHA) (int64, error) { return int64(len(s.blobs[id])), nil }

func idOf(text string) repo.SHA { return sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(text), text)) }

// tree makes a link of a text that starts with "-> ", and a program of one with "#!".
func (s *store) tree(all files) *repo.Tree {
	if s.blobs == nil {
		s.blobs = map[repo.SHA]string{}
	}
	var entries []repo.Entry
	for _, path := range slices.Sorted(maps.Keys(all)) {
		text := all[path]
		e := repo.Entry{Path: path, Mode: repo.ModeFile, ID: idOf(text), Size: int64(len(text))}
		if strings.HasPrefix(text, "-> ") {
			e.Mode = repo.ModeSymlink
		} else if strings.HasPrefix(text, "#!") {
			e.Mode = repo.ModeExec
		}
		s.blobs[e.ID], entries = text, append(entries, e)
	}
	return repo.NewTree(repo.SHA{}, entries)
}

func place(from, to string, vars ...string) syncplan.Place {
	return syncplan.Place{From: from, To: to, Vars: syncplan.Vars{Host: "web1", Files: syncplan.JoinPaths(vars...)}}
}

// rendered also holds each entry to its ID and size, and the tree to its order.
func rendered(t testing.TB, all files, places ...syncplan.Place) (files, error) {
	t.Helper()
	s := &store{}
	raw := s.tree(all)
	if err := render.Complete(raw, places); err != nil {
		return nil, err
	}
	tree, err := render.New(s).Tree(raw, places)
	if err != nil {
		return nil, err
	}
	if !slices.Equal(raw.Under(""), s.tree(all).Under("")) {
		t.Error("the commit's own tree was changed")
	}
	got := files{}
	for _, e := range tree.Under("") {
		text, err := repo.ReadBlob(s, &e)
		if err != nil || idOf(string(text)) != e.ID || tree.Find(e.Path) == nil || raw.Find(e.Source()).Mode != e.Mode {
			t.Errorf("%s is not what its entry says: %q, %v", e.Path, text, err)
		}
		got[e.Path] = string(text)
	}
	return got, nil
}

func fill(t testing.TB, vars, template string) (string, error) {
	t.Helper()
	got, err := rendered(t, files{"v.toml": vars, "r/a.tmpl": template}, place("r", "/r", "v.toml"))
	return got["r/a"], err
}

func TestOnlyNamesInBracesAreReplaced(t *testing.T) {
	const vars = "port = 80\nloop = '{{ port }}'\nopen = '{{'\nmy-name = 'x'\nempty = ''\n"
	const prometheus = `{{ $labels.job }} {{ .Value | humanize }} {{ if gt $v 1 }}a{{ else }}b{{end}} {{- port -}} {{ a.b }}`
	for template, want := range map[string]string{
		"{{ port }}{{port}}{{\tport  }}{{\u00a0port }}": "80808080",
		"{{ host }}:{{ my-name }}{{ empty }}\r\n":       "web1:x\r\n",
		"{{ loop }} {{ open }} port }}":                 "{{ port }} {{ port }}",
		`{{ "{{" }} port }} {{"{{"}}job}}`:              "{{ port }} {{job}}",
		"${{{ port }}} { port } {{ port":                "${80} { port } {{ port",
		"{{\nport }} {{}} {{ 1 }} caf\xe9":              "{{\nport }} {{}} {{ 1 }} caf\xe9",
		"#!/bin/sh\necho {{ port }}":                    "#!/bin/sh\necho 80",
		prometheus:                                      prometheus,
		"":                                              "",
	} {
		if got, err := fill(t, vars, template); err != nil || got != want {
			t.Errorf("%q gives %q, %v; want %q", template, got, err, want)
		}
	}
}

func TestValuesArriveAsTheyAreWritten(t *testing.T) {
	for vars, want := range map[string]string{
		`v = "a\tb \"#\" \u00e9" # why`:              "a\tb \"#\" é",
		`  "v"='C:\dir'`:                             `C:\dir`,
		"\ufeff# top\r\n\r\nv = '''\r\na\r\nb'''":    "a\nb",
		"v = \"\"\"\n[t]\nx = \"y\"\"\"\"\nw = 1":    "[t]\nx = \"y\"",
		"v = \"\"\"a\\\n  b\"\"\"\nw = \"\"\"\"\"\"": "ab",
		"v = 1.10 ":               "1.10",
		"v = 10_000#c":            "10000",
		"v = -1":                  "-1",
		"v = true":                "true",
		"v = 2026-01-02 03:04:05": "2026-01-02 03:04:05",
	} {
		if got, err := fill(t, vars, "{{ v }}"); err != nil || got != want {
			t.Errorf("%q gives %q, %v; want %q", vars, got, err, want)
		}
	}
}

func TestWhichFilesAreTemplates(t *testing.T) {
	all := files{"a.toml": "x = 1\ny = 1", "b.toml": "y = 2", "motd.tmpl": "{{ host }}", "other/c.tmpl": "{{ z }}",
		"r/a.tmpl": "{{ x }}{{ y }}", "r/a-b": "{{ x }}", "r/a.tmpl.tmpl": "{{ y }}", "r/d.tmpl/e": "{{ x }}",
		"r/raw/f.tmpl": "{{ z }}", "r/own/g.tmpl": "{{ y }}", "r/shadowed.tmpl": "{{ x }}"}
	got, err := rendered(t, all, place("r", "/r", "a.toml", "b.toml"), place("motd", "/etc/motd"),
		syncplan.Place{From: "other", To: "/other"}, syncplan.Place{From: "r/raw", To: "/r/raw"},
		place("r/own", "/r/own", "a.toml"), syncplan.Place{From: "a.toml", To: "/r/shadowed"})
	want := files{"a.toml": all["a.toml"], "b.toml": all["b.toml"], "motd": "web1", "other/c.tmpl": "{{ z }}",
		"r/a": "12", "r/a-b": "{{ x }}", "r/a.tmpl": "2", "r/d.tmpl/e": "{{ x }}",
		"r/raw/f.tmpl": "{{ z }}", "r/own/g": "1", "r/shadowed": "1"}
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("got %q, %v\nwant %q", got, err, want)
	}
}

func TestAFlawIsNamedWithItsFileAndLine(t *testing.T) {
	big := strings.Repeat("x", render.MaxVars/2)
	many := files{"v.toml": "x = '" + big + "'"}
	for i := range render.MaxResults/render.MaxText + 1 {
		many[fmt.Sprintf("r/%02d.tmpl", i)] = strings.Repeat("{{x}}", 8)
	}
	for _, c := range []struct {
		files files
		flaw  verdict.Flaw
		where string
	}{
		{files{"r/a.tmpl": "{{ host }}\n\n{{ prot }}"}, verdict.UnknownName, "r/a.tmpl:3 prot"},
		{files{"r/a.tmpl": "", "r/a": ""}, verdict.NameClash, "r/a.tmpl:0 "},
		{files{"r/a.tmpl": "", "r/a/b": ""}, verdict.NameClash, "r/a.tmpl:0 "},
		{files{"r/.tmpl": ""}, verdict.BadName, "r/.tmpl:0 "},
		{files{"r/...tmpl": ""}, verdict.BadName, "r/...tmpl:0 "},
		{files{"r/.GIT.tmpl": ""}, verdict.BadName, "r/.GIT.tmpl:0 "},
		{files{"r/a.tmpl": "-> b"}, verdict.NotText, "r/a.tmpl:0 "},
		{files{"r/a.tmpl": "\xff\xfe{\x00{\x00"}, verdict.NotText, "r/a.tmpl:0 "},
		{files{"r/a.tmpl": strings.Repeat(big, 8) + "x"}, verdict.LargeText, "r/a.tmpl:0 "},
		{files{"r/a.tmpl": strings.Repeat("{{x}}", 100_000), "v.toml": many["v.toml"]}, verdict.LargeText, "r/a.tmpl:0 "},
		{many, verdict.ManyResults, "r/16.tmpl:0 "},
		{files{"v.toml": "#" + big + big}, verdict.LargeText, "v.toml:0 "},
		{files{"v.toml": "-> other.toml"}, verdict.NotText, "v.toml:0 "},
		{files{"v.toml": "a = '''\n\n'''\n[table]"}, verdict.BadVars, "v.toml:4 "},
		{files{"v.toml": "# only CR ends a line\ra = 1\r"}, verdict.BadVars, "v.toml:1 "},
		{files{"v.toml": "a = [1]"}, verdict.BadVars, "v.toml:1 "},
		{files{"v.toml": "a.b = 1"}, verdict.BadVars, "v.toml:1 "},
		{files{"v.toml": "\na = hunter2"}, verdict.BadVars, "v.toml:2 "},
		{files{"v.toml": "a = “b”"}, verdict.BadVars, "v.toml:1 "},
		{files{"v.toml": "a = 0644"}, verdict.BadVars, "v.toml:1 "},
		{files{"v.toml": "a = " + strings.Repeat("{a=", 200_000)}, verdict.BadVars, "v.toml:1 "},
		{files{"v.toml": "a = '''x''' y\nb = " + strings.Repeat("{a=", 200_000) + "'''"}, verdict.BadVars, "v.toml:1 "},
		{files{"v.toml": "a = 1\n'a' = 2"}, verdict.NameTwice, "v.toml:2 a"},
		{files{"v.toml": "host = 'x'"}, verdict.BadVarName, "v.toml:1 host"},
		{files{"v.toml": "start = 1\nend = 2"}, verdict.BadVarName, "v.toml:2 end"},
		{files{"v.toml": "'a b' = 1"}, verdict.BadVarName, "v.toml:1 a b"},
	} {
		all := files{"v.toml": ""}
		maps.Copy(all, c.files)
		_, err := rendered(t, all, place("r", "/r", "v.toml"))
		refused(t, err, c.flaw, c.where)
	}
}

func refused(t *testing.T, err error, flaw verdict.Flaw, where string) {
	t.Helper()
	v, ok := errors.AsType[*verdict.Verdict](err)
	if !ok || v.Kind != verdict.BadTree || v.Flaw != flaw || fmt.Sprintf("%s:%d %s", v.Path, v.Line, v.Name) != where {
		t.Errorf("got %#v, want flaw %d at %s", err, flaw, where)
	}
}

func TestAMissingFileOfValuesRefusesOnlyANewCommit(t *testing.T) {
	s, places := &store{}, syncplan.Places{place("r", "/r", "v.toml", "new.toml")}
	old := s.tree(files{"v.toml": "x = 1", "r/a.tmpl": "{{ x }}"})
	refused(t, render.Complete(old, places), verdict.NoVars, "new.toml:0 ")
	if tree, err := render.New(s).Tree(old, places); err != nil || tree.Find("r/a").ID != idOf("1") {
		t.Errorf("got %v, %v", tree, err)
	}
}

func TestEntriesThatShareATemplateMustAgree(t *testing.T) {
	all := files{"a.toml": "x = 1", "b.toml": "x = 2", "c.toml": "x = 1", "r/a.tmpl": "{{ x }}"}
	for _, other := range []syncplan.Place{place("r", "/b", "b.toml"), {From: "r", To: "/b"}, {To: "/b"}} {
		_, err := rendered(t, all, place("r", "/a", "a.toml"), other)
		refused(t, err, verdict.TwoResults, "r/a.tmpl:0 ")
	}
	s := &store{}
	tree, err := render.New(s).Tree(s.tree(all), syncplan.Places{place("r", "/a", "b.toml", "a.toml"), place("r", "/c", "c.toml")})
	if err != nil || !slices.Equal(tree.Find("r/a").Made.Vars, []string{"a.toml", "c.toml"}) {
		t.Errorf("got %v, %v; want it made from the two files that gave a value", tree, err)
	}
}

func TestATemplateThatTreesShareIsReadOnce(t *testing.T) {
	s, places := &store{}, syncplan.Places{place("r", "/r", "v.toml")}
	r, all := render.New(s), files{"v.toml": "x = 1", "r/a.tmpl": "a{{ x }}", "r/b.tmpl": "b"}
	for _, step := range []struct {
		path, text string
		reads      int
		a          string
	}{{"r/c", "", 3, "a1"}, {"r/b.tmpl", "new", 1, "a1"}, {"v.toml", "x = 2", 3, "a2"}} {
		all[step.path], s.reads = step.text, 0
		tree, err := r.Tree(s.tree(all), places)
		if err != nil || s.reads != step.reads || tree.Find("r/a").ID != idOf(step.a) {
			t.Errorf("after %s changed: %d reads, %v", step.path, s.reads, err)
		}
	}
}

func TestADamagedStoreIsNoVerdict(t *testing.T) {
	s := &store{}
	tree := s.tree(files{"r/a.tmpl": "x"})
	clear(s.blobs)
	if _, err := render.New(s).Tree(tree, syncplan.Places{place("r", "/r")}); !errors.Is(err, repo.ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

// The file is cut into statements by hand, so the decoder's own view of the
// whole is the reference.
func TestStatementsAreCutAsTOMLCutsThem(t *testing.T) {
	pieces := []string{`"`, `"`, `'`, `"""`, `'''`, `\`, `\"`, "\n", "#", " ", "x", "\nw = ", "\nw = 'y'\n"}
	random, accepted := rand.New(rand.NewPCG(1, 2)), 0
	for range 20_000 {
		quote := pieces[random.IntN(5)]
		vars := "v = " + quote
		for range random.IntN(6) {
			vars += pieces[random.IntN(len(pieces))]
		}
		vars += quote
		var want map[string]string
		_, invalid := toml.Decode(vars, &want)
		got, err := fill(t, vars, "{{ v }}")
		if err == nil {
			accepted++
		}
		// The decoder lets six quotes in a row pass after a backslash, and TOML does not.
		if (err == nil) != (invalid == nil) && !strings.Contains(vars, `""""""`) || err == nil && got != want["v"] {
			t.Fatalf("%q gives %q, %v; want %q, %v", vars, got, err, want["v"], invalid)
		}
	}
	if accepted < 1000 {
		t.Errorf("only %d files were valid", accepted)
	}
}
