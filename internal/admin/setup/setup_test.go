package setup

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"pullgate/internal/config"
	"pullgate/internal/instance"
	"pullgate/internal/safefs"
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
	for text, want := range map[string][]instance.Name{
		`instances = []`:                               nil,
		`instances = ["a"]`:                            {"a"},
		`instances=['a',"b",]  # "web"`:                {"a", "b"},
		"\ufeffinstances = [\"a\"]\r\nchat_id = 1\r\n": {"a"},
		"# instances = [\"web\"]\n\"instances\" = [\n  \"a\", # not \"web\"]\n  \"b\" # last\n]\n": {"a", "b"},
	} {
		list, err := listIn(t, text)
		must(t, err)
		for _, names := range [][]instance.Name{append(slices.Clone(want), "web"), want, {}} {
			got := string(list.with(names))
			var file struct{ Instances []instance.Name }
			if err := toml.Unmarshal([]byte(got), &file); err != nil || !slices.Equal(file.Instances, names) || !slices.Equal(list.Instances, want) {
				t.Errorf("%q became %q (%v), want the names %q", text, got, err, names)
			}
			for _, kept := range regexp.MustCompile(`#.*|chat_id.*\n|\x{FEFF}`).FindAllString(text, -1) {
				if !strings.Contains(got, kept) {
					t.Errorf("%q became %q, which lacks %q", text, got, kept)
				}
			}
		}
	}
	for _, text := range []string{"", `instances = "a"`, `instances = ["a"`, `instances = [1]`} {
		if _, err := listIn(t, text); err == nil {
			t.Errorf("%q is taken for a plain list", text)
		}
	}
}

func listIn(t *testing.T, text string) (instanceList, error) {
	path := filepath.Join(tools.Dir(t), "listener.toml")
	must(t, os.WriteFile(path, []byte(text), 0o644))
	return readInstanceList(path)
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
		o := NewOptions(flag.NewFlagSet("", flag.PanicOnError))
		o.apply = argv
		text := o.instanceFile.text()
		must(t, toml.Unmarshal(text, &file))
		if strings.Contains(string(text), `\u`) {
			t.Errorf("%q is written with escapes that it does not need:\n%s", line, text)
		}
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

func TestRemoveLeavesAKeyThatAnotherInstanceNames(t *testing.T) {
	for name, c := range map[string]struct{ more, policy string }{
		"a good config":   {},
		"a typo in it":    {more: "[repo"},
		"a broken policy": {policy: "version ="},
	} {
		dir := tools.Dir(t)
		dirs := config.Dirs{Config: dir, State: dir + "/state"}
		key, pin, _ := besideConfig(dirs, "web")
		must(t, os.WriteFile(key, nil, 0o600))
		must(t, os.WriteFile(pin, nil, 0o644))
		must(t, os.WriteFile(dirs.ConfigOf("db"), []byte("repo.deploy_key = '"+key+"'\n"+c.more), 0o644))
		if c.policy != "" {
			must(t, create(dir+"/managed/managed.toml", []byte(c.policy), 0o644, safefs.Self()))
		}
		if got := ownFiles(dirs, "web"); !slices.Equal(got, []string{pin}) {
			t.Errorf("with %s, remove takes %q, want only %s", name, got, pin)
		}
	}
}

func TestAnEmptyFileReplacesNoToken(t *testing.T) {
	empty := filepath.Join(t.TempDir(), "empty")
	must(t, os.WriteFile(empty, []byte("\n"), 0o600))
	for flag, plan := range map[string]func(*setUp, secret) error{
		"--https-token-file": (*setUp).planHTTPSToken,
		"--board-token-file": (*setUp).planBoardToken,
	} {
		s := &setUp{Options: &Options{HTTPSTokenFile: empty, Fleet: FleetOptions{BoardTokenFile: empty}}}
		if err := plan(s, secret{}); err == nil || !strings.Contains(err.Error(), flag) || len(s.steps) > 0 {
			t.Errorf("%s gives %v, and %d steps", flag, err, len(s.steps))
		}
	}
}
