package setup

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"pullgate/systemd"
	"pullgate/test/tools"
)

// What needs a host is tested in test/hosttest.

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestANameComesAndGoesAndAllElseStays(t *testing.T) {
	for text, want := range map[string][]string{
		`instances = []`:                               nil,
		`instances = ["a"]`:                            {"a"},
		`instances=['a',"b",]  # "web"`:                {"a", "b"},
		"\ufeffinstances = [\"a\"]\r\nchat_id = 1\r\n": {"a"},
		"# instances = [\"web\"]\n\"instances\" = [\n  \"a\", # not \"web\"]\n  \"b\" # last\n]\n": {"a", "b"},
	} {
		list, err := parseInstanceList(text)
		must(t, err)
		holds := func(want []string) {
			t.Helper()
			var file struct{ Instances []string }
			if err := toml.Unmarshal(list.text(), &file); err != nil || !slices.Equal(file.Instances, want) {
				t.Errorf("%q became %q (%v), want the names %q", text, list.text(), err, want)
			}
		}
		list.add("web")
		list.add("web")
		holds(append(slices.Clone(want), "web"))
		if list.drop("web"); string(list.text()) != text {
			t.Errorf("%q became %q", text, list.text())
		}
		for ; len(want) > 0; want = want[1:] {
			list.drop(nameIn(quote(want[0])))
			holds(want[1:])
		}
	}
	for _, text := range []string{"", `instances = "a"`, `instances = ["a"`, `instances = [1]`, `instances = ["\u0061"]`} {
		if _, err := parseInstanceList(text); err == nil {
			t.Errorf("%q is taken for a plain list", text)
		}
	}
}

func TestACommandIsWordsOrAList(t *testing.T) {
	for line, want := range map[string][]string{
		" ":                           nil,
		" /bin/make  install\r":       {"/bin/make", "install"},
		`["/bin/sh", "-c", "a && b"]`: {"/bin/sh", "-c", "a && b"},
		`["/bin/echo", "", "é\"\\"]`:  {"/bin/echo", "", `é"\`},
	} {
		argv, err := splitCommand(line)
		var file struct{ Commands struct{ Apply []string } }
		must(t, toml.Unmarshal(instanceFile{apply: argv}.text(), &file))
		if err != nil || !slices.Equal(file.Commands.Apply, want) {
			t.Errorf("%q is written as %q (%v), want %q", line, file.Commands.Apply, err, want)
		}
	}
	for _, line := range []string{"/bin/a && /bin/b", "/bin/a 'b c'", "/bin/a $HOME", "/bin/a *", "['/bin/a']"} {
		if argv, err := splitCommand(line); err == nil {
			t.Errorf("%q is taken for %q", line, argv)
		}
	}
}

func TestAnUpgradeRenewsUnitsButForEditedOnes(t *testing.T) {
	dir := tools.Dir(t)
	sums, old, edited := filepath.Join(dir, "sums"), filepath.Join(dir, systemd.Listener), filepath.Join(dir, "pullgate-run@.timer")
	// The sum is that of "old\n".
	must(t, os.WriteFile(sums, []byte("01d09d19c2139a46aebfb577780d123d7396e97201bc7ead210a2ebff8239dee  "+systemd.Listener+"\n"), 0o644))
	must(t, os.WriteFile(old, []byte("old\n"), 0o644))
	must(t, os.WriteFile(edited, []byte("mine\n"), 0o644))
	for range 2 {
		kept, err := installUnits(dir, sums)
		must(t, err)
		renewed, _ := os.ReadFile(old)
		mine, _ := os.ReadFile(edited)
		if !slices.Equal(kept, []string{edited}) || string(mine) != "mine\n" || !strings.Contains(string(renewed), "pullgate listen") {
			t.Fatalf("kept %q; the old unit is now %q, and the edited one %q", kept, renewed, mine)
		}
	}
}
