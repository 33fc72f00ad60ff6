package main

import (
	"flag"
	"io/fs"
	"os"
	"path"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"pullgate/internal/gate/history"
	"pullgate/internal/gate/status"
)

var project = os.DirFS("../..")

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := fs.ReadFile(project, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func submatches(pattern, text string) (found []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, m[1])
	}
	return found
}

// eachFile visits the project's files whose names end so.
func eachFile(t *testing.T, suffix string, visit func(name, text string)) {
	err := fs.WalkDir(project, ".", func(name string, e fs.DirEntry, err error) error {
		if name == ".git" && e.IsDir() {
			return fs.SkipDir
		} else if strings.HasSuffix(name, suffix) {
			visit(name, read(t, name))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheDocsListEveryCommandAndFlag(t *testing.T) {
	page := read(t, "docs/commands.md")
	if rows := submatches("(?m)^\\| `pullgate (\\w+)", page); len(rows) != len(commands()) {
		t.Errorf("the table has %v", rows)
	}
	for _, cmd := range commands() {
		row := strings.Join(submatches("(?m)^(\\| `pullgate "+cmd.name+"\\b.*)", page), "")
		if row == "" || !strings.Contains(overview(), cmd.what) || cmd.what == "" {
			t.Errorf("%s is missing from the table or the help", cmd.name)
		}
		flags, _ := cmd.flags()
		for _, name := range submatches("`--([a-z-]+)`", strings.Split(row+"||", "|")[2]) {
			if flags.Lookup(name) == nil {
				t.Errorf("%s has no flag --%s", cmd.name, name)
			}
		}
		for _, other := range submatches(`\]\((\w+\.md)\)`, row) {
			row += read(t, "docs/"+other)
		}
		flags.VisitAll(func(f *flag.Flag) {
			if !strings.Contains(row, "--"+f.Name) && !strings.HasSuffix(f.Name, "-dir") {
				t.Errorf("%s --%s is not in the docs", cmd.name, f.Name)
			}
		})
	}
}

func TestTheDocsListEveryKeyMetricEventAndVariable(t *testing.T) {
	names := submatches(`# TYPE (\w+)`, metrics(nil))
	names = append(names, submatches(`Kind = "(\w+)"`, read(t, "internal/gate/history/history.go"))...)
	names = append(names, submatches(`"(PULLGATE_\w+)=`, read(t, "internal/export/install/commands.go"))...)
	for _, typ := range []reflect.Type{reflect.TypeFor[status.Status](), reflect.TypeFor[history.Event]()} {
		for _, field := range reflect.VisibleFields(typ) {
			names = append(names, submatches(`^(\w+)`, field.Tag.Get("json"))...)
		}
	}
	if len(names) < 70 {
		t.Fatalf("found only %v", names)
	}
	page := read(t, "docs/commands.md")
	for _, name := range names {
		if !strings.Contains(page, "`"+name+"`") {
			t.Errorf("%s is not in docs/commands.md", name)
		}
	}
}

func TestTheDocsNameOnlyTestsAndPagesThatExist(t *testing.T) {
	tests := map[string]bool{}
	eachFile(t, "_test.go", func(_, text string) {
		for _, name := range submatches(`(?m)^func ((?:Test|Fuzz)\w+)`, text) {
			tests[name] = true
		}
	})
	eachFile(t, ".md", func(page, text string) {
		for _, name := range submatches(`\b((?:Test|Fuzz)[A-Z]\w+)`, text) {
			if !tests[name] {
				t.Errorf("%s names %s, which is no test", page, name)
			}
		}
		for _, link := range submatches(`\]\(([^):#]+)[)#]`, text) {
			if _, err := fs.Stat(project, path.Join(path.Dir(page), link)); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	})
}
