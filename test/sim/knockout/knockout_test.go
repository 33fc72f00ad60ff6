// Package knockout shows that the tests bite where the simulator's World cannot
// reach. It switches off a function or raises a limit in a copy of the source,
// builds that with "go test -overlay", and wants the named test to fail. Both
// are found by name, wherever they stand. The product has no switch for any of this.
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
	"slices"
	"strings"
	"testing"

	"pullgate/test/tools"
)

var knockouts = flag.Bool("knockouts", false, "build and test every knock-out")

// knockout edits one declaration below internal, which a test must notice.
type knockout struct {
	name string
	edit edit
	test string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// overlay writes the edited file, and returns what tells the go command to use it.
func (k knockout) overlay(t *testing.T, product index) (path string) {
	t.Helper()
	d, dir := product.find(t, k.name), t.TempDir()
	edited := k.edit(d)
	if edited == nil {
		t.Fatalf("%s is no longer what its edit needs: correct it in table_test.go", k.name)
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {d.path: dir + "/edited.go"}})
	must(t, err)
	must(t, os.WriteFile(dir+"/edited.go", edited, 0o600))
	must(t, os.WriteFile(dir+"/overlay.json", overlay, 0o600))
	return dir + "/overlay.json"
}

func TestEveryKnockoutFitsTheSource(t *testing.T) {
	product, tests := readIndex(t)
	for _, k := range table() {
		t.Run(k.name, func(t *testing.T) {
			k.overlay(t, product)
			tests.find(t, k.test)
		})
	}
}

// run gives the verbose output of the test, whether that passed or not.
func (k knockout) run(t *testing.T, tests index, flags ...string) string {
	t.Helper()
	args := slices.Concat([]string{"test", "-v", "-vet=off", "-failfast", "-timeout=5m", "-run", "^" + k.test + "$"}, flags)
	cmd := exec.CommandContext(t.Context(), tools.Need(t, "go"), append(args, ".")...)
	cmd.Dir = filepath.Dir(tests.find(t, k.test).path)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return string(out)
}

func (k knockout) ended(how, output string) bool {
	return strings.Contains(output, "--- "+how+": "+k.test+" (")
}

func TestEveryKnockoutFailsItsTest(t *testing.T) {
	if !*knockouts {
		t.Skip("it takes minutes: run it with -knockouts")
	}
	product, tests := readIndex(t)
	for _, k := range table() {
		t.Run(k.name, func(t *testing.T) {
			t.Parallel()
			if out := k.run(t, tests); k.ended("SKIP", out) {
				t.Skip(out)
			} else if !k.ended("PASS", out) {
				t.Fatalf("%s does not pass with the rule in place:\n%s", k.test, out)
			}
			out := k.run(t, tests, "-count=1", "-overlay", k.overlay(t, product))
			if !k.ended("FAIL", out) || strings.Contains(out, "panic: ") {
				t.Fatalf("%s does not notice:\n%s", k.test, out[max(0, len(out)-3000):])
			}
		})
	}
}
