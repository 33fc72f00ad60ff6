// Package knockout shows that the tests bite. It takes a rule or a limit out
// of a copy of the source, builds that with "go test -overlay", and wants the
// named test to fail. The product has no switch for any of this.
//
//	go test ./test/sim/knockout -timeout 0 -v -knockouts
//
// An ordinary run checks only that each knock-out still fits the source.
package knockout

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"pullgate/test/tools"
)

var knockouts = flag.Bool("knockouts", false, "build and test every knock-out")

const root = "../../.."

// knockout replaces one piece of a file below internal.
type knockout struct {
	name, file, old, new string
	test                 test
}

// test is a test function, or one of its subtests.
type test struct{ dir, name string }

// source is the file with the rule taken out. Any run of white space in old
// matches any other, so that gofmt may realign it.
func (k knockout) source(t *testing.T) (path string, mutated []byte) {
	t.Helper()
	path, err := filepath.Abs(filepath.Join(root, "internal", k.file))
	must(t, err)
	text, err := os.ReadFile(path)
	must(t, err)
	old := regexp.MustCompile(strings.Join(strings.Fields(regexp.QuoteMeta(k.old)), `\s+`))
	if n := len(old.FindAll(text, -1)); n != 1 {
		t.Fatalf("internal/%s has %q %d times, want once: correct this knock-out in table_test.go", k.file, k.old, n)
	}
	return path, old.ReplaceAllLiteral(text, []byte(k.new))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryKnockoutFitsTheSource(t *testing.T) {
	for _, k := range table {
		t.Run(k.name, func(t *testing.T) {
			k.source(t)
			files, err := filepath.Glob(filepath.Join(root, k.test.dir, "*_test.go"))
			must(t, err)
			function, _, _ := strings.Cut(k.test.name, "/")
			if !slices.ContainsFunc(files, func(file string) bool {
				text, err := os.ReadFile(file)
				must(t, err)
				return strings.Contains(string(text), "\nfunc "+function+"(")
			}) {
				t.Errorf("%s has no %s: correct this knock-out in table_test.go", k.test.dir, function)
			}
		})
	}
}

// run gives the verbose output of one test, whether that passed or not.
func (c test) run(t *testing.T, flags ...string) string {
	t.Helper()
	only := "^" + strings.ReplaceAll(c.name, "/", "$/^") + "$"
	cmd := exec.CommandContext(t.Context(), tools.Need(t, "go"),
		slices.Concat([]string{"test", "-v", "-vet=off", "-failfast", "-timeout=5m", "-run", only}, flags, []string{"./" + c.dir})...)
	cmd.Dir = root
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return string(out)
}

func (c test) ended(how, output string) bool {
	return strings.Contains(output, "--- "+how+": "+c.name+" (")
}

// broken finds the invariant that a schedule broke. A panic, or a state that
// was not reached, is not the model's doing.
var broken = regexp.MustCompile(`-seed \d+: .*`)

func TestEveryKnockoutFailsItsTest(t *testing.T) {
	if !*knockouts {
		t.Skip("it takes minutes: run it with -knockouts")
	}
	controls := map[test]func() string{}
	for _, k := range table {
		if controls[k.test] == nil {
			controls[k.test] = sync.OnceValue(func() string { return k.test.run(t) })
		}
		control := controls[k.test]
		t.Run(k.name, func(t *testing.T) {
			t.Parallel()
			if out := control(); k.test.ended("SKIP", out) {
				t.Skip(out)
			} else if !k.test.ended("PASS", out) {
				t.Fatalf("%s does not pass with the rule in place:\n%s", k.test.name, out)
			}
			path, mutated := k.source(t)
			dir := t.TempDir()
			overlay, err := json.Marshal(map[string]map[string]string{"Replace": {path: dir + "/mutated.go"}})
			must(t, err)
			must(t, os.WriteFile(dir+"/mutated.go", mutated, 0o600))
			must(t, os.WriteFile(dir+"/overlay.json", overlay, 0o600))

			out := k.test.run(t, "-count=1", "-overlay", dir+"/overlay.json")
			how := "fails"
			if k.test == schedules {
				how = broken.FindString(out)
			}
			if !k.test.ended("FAIL", out) || how == "" || strings.Contains(out, "panic: ") {
				t.Fatalf("%s does not notice:\n%s", k.test.name, out[max(0, len(out)-3000):])
			}
			t.Log(k.test.name, how)
		})
	}
}
