package config

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"pullgate/test/tools"
)

func withDropIns(main string, policy *Policy, texts ...string) (*Instance, error) {
	var files []File
	for i, text := range texts {
		files = append(files, File{fmt.Sprintf("web.d/%c.toml", 'a'+i), []byte(text)})
	}
	return ParseInstance("web", "web.toml", []byte(main), policy, files...)
}

func TestAConfigMeansTheSameHoweverItIsSplit(t *testing.T) {
	lines := []string{"mode = 'auto'", "repo.url = '/srv/repo'", "repo.branch = 'prod'", "repo.paths = ['a', 'b']",
		"commands.apply = ['/bin/true']", "commands.health = ['/bin/true']", "limits.max_files = 7", "watch.paths = ['a']"}
	entries := []string{"to = '/srv/a'\nfrom = 'a'", "to = '/srv/b'\nmode = '0600'", "to = '/srv/c'"}
	want := accept(t, strings.Join(lines, "\n")+"\n[[sync]]\n"+strings.Join(entries, "\n[[sync]]\n"), nil).Rules
	rapid.Check(t, func(t *rapid.T) {
		texts, file := make([]string, 4), 0
		for _, line := range lines {
			texts[rapid.IntRange(0, 3).Draw(t, "file")] += line + "\n"
		}
		for _, entry := range entries {
			file = rapid.IntRange(file, 3).Draw(t, "file")
			texts[file] += "[[sync]]\n" + entry + "\n"
		}
		for i, text := range texts {
			if strings.Count(text, "[[sync]]") == 1 && rapid.Bool().Draw(t, "single") {
				text = strings.Replace(text, "[[sync]]", "[sync]", 1)
			}
			texts[i] = savedAs(text)[rapid.SampledFrom([]string{"CRLF", "byte order mark", "no last newline", "comments"}).Draw(t, "saved")]
		}
		if c, err := withDropIns(texts[0], nil, texts[1:]...); err != nil || !reflect.DeepEqual(c.Rules, want) {
			t.Fatalf("%q: %v", texts, err)
		}
	})
}

func TestAProblemNamesTheDropInThatHasIt(t *testing.T) {
	const entry = "[[sync]]\nto = '/srv/a'\n"
	for _, c := range [][4]string{
		{"repo.url = '/srv/repo'", "", "a.toml: repo.url", "set in web.toml too"},
		{"mode = 'ask'", "mode = 'ask'", "b.toml: mode", "set in web.d/a.toml too"},
		{"watch.paths = ['a']", "[watch]\npaths = ['b']", "b.toml: watch.paths", "set in web.d/a.toml too"},
		{"repo = 1", "", "a.toml: repo", "set in web.toml too"},
		{"", "repo.brnch = 'x'", "b.toml: repo.brnch", "did you mean repo.branch?"},
		{"", "\n[limits", "b.toml: line 2", "not valid TOML"},
		{"sync = 1", "", "a.toml: sync", "is a section"},
		{"'sync[2]'.to = '/srv/b'", entry, "a.toml: sync[2].to", "unknown key"},
		{entry, entry, "b.toml: sync.to", "same as in an earlier entry"},
		{entry, "[[sync]]\nto = '/srv/b'\n[[sync]]\nfrom = 'x'", "b.toml: sync[2].to", "is missing"},
		{"commands.health = ['/no/such']", "", "a.toml: commands.health", "does not exist"},
	} {
		_, err := withDropIns(minimal, nil, c[0], c[1])
		refusal(t, err, c[2], c[3])
	}
}

func TestThePolicyBoundsADropIn(t *testing.T) {
	p := policyOf(t, "instance.bounds = {mode = 'ask', sync.to = ['/srv/*']}\ninstance.profiles.p.limits.max_files = 5")
	for text, place := range map[string]string{
		"mode = 'auto'": "mode", "sync.to = '/etc/a'": "sync.to", "profile = 'p'\nlimits.max_files = 6": "limits.max_files",
	} {
		if _, err := withDropIns(minimal+"sync.to = '/srv/a'", p, text); !refusal(t, err, "a.toml: "+place) {
			t.Errorf("%s: not blamed on the policy", text)
		}
	}
}

func TestDropInsMustBeRootsAndFew(t *testing.T) {
	dirs := Dirs{Config: tools.Dir(t)}
	dir := DropInDir(put(t, dirs.Config, "web.toml", minimal))
	must(t, os.Mkdir(dir, 0o755))
	for _, other := range []string{".a.toml", "a.toml~", "a.toml.bak", "README"} {
		put(t, dir, other, "not TOML")
	}
	for i := range MaxDropIns {
		put(t, dir, fmt.Sprintf("%03d.toml", i), fmt.Sprintf("sync.to = '/srv/%d'", i))
	}
	read := func() error { _, err := ReadInstance(dirs, "web", nil); return err }
	if c, err := ReadInstance(dirs, "web", nil); err != nil || len(c.Rules.Sync) != MaxDropIns || c.Rules.Sync[10].To != "/srv/10" {
		t.Fatalf("at the limit: %v", err)
	}
	more := put(t, dir, "more.toml", "")
	refusal(t, read(), "web.d", "limit is 100")
	must(t, os.Remove(dir+"/000.toml"))
	must(t, os.Chmod(more, 0o664))
	refusal(t, read(), "more.toml", "chmod go-w")
	put(t, dir, "more.toml", "#"+strings.Repeat("x", MaxSize))
	refusal(t, read(), "more.toml", "larger than the limit")
	must(t, os.Remove(more))
	must(t, os.Symlink("001.toml", more))
	refusal(t, read(), "more.toml", "symlink")
	must(t, os.Chmod(dir, 0o775))
	refusal(t, read(), "web.d", "chmod go-w")
}

func TestAProgramThatACommitCanBringMayBeMissing(t *testing.T) {
	dir := tools.Dir(t)
	with := func(key, program string) error {
		_, err := parse(fmt.Sprintf("repo.url = '/r'\nsync.to = '%s/bin'\ncommands.%s = ['%[1]s/%[3]s']", dir, key, program), nil)
		return err
	}
	must(t, with("apply", "bin/deploy"))
	must(t, with("health", "bin/sub/probe"))
	refusal(t, with("apply", "bin2/deploy"), "commands.apply", "does not exist")
	refusal(t, with("check", "bin/lint"), "commands.check", "ship the program first")
	must(t, os.Mkdir(dir+"/bin", 0o755))
	put(t, dir, "bin/deploy", "")
	refusal(t, with("apply", "bin/deploy"), "commands.apply", "not executable")
	must(t, os.Chmod(dir+"/bin", 0o777))
	refusal(t, with("apply", "bin/other"), "commands.apply", "chmod go-w")
}
