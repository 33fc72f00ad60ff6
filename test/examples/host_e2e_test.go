//go:build e2e

package examples

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pullgate/internal/gate/history"
	"pullgate/internal/gate/status"
	"pullgate/test/testhost/site"
)

var packages = []string{"nginx", "ansible-core", "nftables", "curl", "jq", "age", "sudo", "openssh-server"}

// TestExamplesE2E runs them all on one host, as instances of one listener.
func TestExamplesE2E(t *testing.T) {
	t.Parallel()
	s := site.New(t, packages...)
	s.Script(t, "docker", fakeDocker)
	web := install(t, s, "nginx", site.Files{"nginx.conf": nginxConf, "conf.d/site.conf": serving("one")})
	stack := install(t, s, "compose", stackFiles())
	play := install(t, s, "ansible", site.Files{"site.yml": playbook, "files/motd": "one"})
	secrets := install(t, s, "sops", sopsFiles(t, s))
	system := example{s.InitWith(t, "system", systemFiles(), systemConfig), s}
	firewall := install(t, s, "nftables", site.Files{"nftables.conf": openRules})

	t.Run("services", func(t *testing.T) {
		t.Run("nginx", func(t *testing.T) { t.Parallel(); testNginx(t, web) })
		t.Run("commit-status", func(t *testing.T) { t.Parallel(); testCommitStatus(t, s) })
		t.Run("system", func(t *testing.T) { t.Parallel(); testSystem(t, system) })
		t.Run("sops", func(t *testing.T) { t.Parallel(); testSops(t, secrets) })
		t.Run("others", func(t *testing.T) {
			t.Parallel()
			t.Run("compose", func(t *testing.T) { testCompose(t, stack) })
			t.Run("ansible", func(t *testing.T) { testAnsible(t, play) })
		})
	})
	// Alone, since it cuts every instance off.
	t.Run("nftables", func(t *testing.T) { testNftables(t, firewall) })
}

// example is an installed example.
type example struct {
	*site.Instance
	s *site.Site
}

// install does as the README says, with the README's own commands.
func install(t *testing.T, s *site.Site, name string, files site.Files) example {
	t.Helper()
	for _, path := range append(scripts(t, name), filepath.Join(source, name, name+".toml")) {
		s.Copy(t, path, "/root/examples/"+name+"/"+filepath.Base(path), 0o644)
	}
	block := regexp.MustCompile("(?s)```sh\nname=nginx\n(.*?)```").FindStringSubmatch(read(t, source+"/README.md"))
	if block == nil {
		t.Fatal("the README has no commands that install an example")
	}
	s.Run(t, "cd examples; name="+name+"\n"+block[1])

	e := example{s.Repo(t, name, files), s}
	e.set(t, "url", e.URL)
	e.set(t, "branch", "trunk")
	s.PlaceKey(t, "/etc/pullgate/"+name+".key")
	s.Run(t, "pullgate init "+name+" "+e.InitFlags())
	return e
}

// edit replaces the one line of the installed config that matches.
func (e example) edit(t *testing.T, line, with string) {
	t.Helper()
	path, pattern := "/etc/pullgate/"+e.Name+".toml", regexp.MustCompile("(?m)^"+line+"$")
	text := e.s.Run(t, "cat "+path)
	if n := len(pattern.FindAllString(text, -1)); n != 1 {
		t.Fatalf("%s has %d lines that match %s", path, n, line)
	}
	e.s.Write(t, path+".new", pattern.ReplaceAllLiteralString(text, with)+"\n", 0o644)
	e.s.Run(t, "mv "+path+".new "+path)
}

func (e example) set(t *testing.T, key, value string) {
	t.Helper()
	e.edit(t, key+" = .*", fmt.Sprintf("%s = %q", key, value))
}

// approve pushes a commit and taps Apply.
func (e example) approve(t *testing.T, files site.Files) (sha string) {
	t.Helper()
	sha = e.Push(t, files)
	e.s.Bot.Tap(e.Ask(t, sha), "Apply")
	return sha
}

// rollsBack approves a commit that must fail, with a report that has the words.
func (e example) rollsBack(t *testing.T, files site.Files, words ...string) {
	t.Helper()
	good := e.Status(t).Applied.String()
	report := e.s.Said(t, e.approve(t, files), "the apply failed").Text
	contains(t, report, append(words, "rolled back", "rolled back to "+good[:12])...)
	e.Applied(t, good)
}

// failsAsCheck makes a command the check, and has it judge a good commit.
func (e example) failsAsCheck(t *testing.T, command string, good site.Files, words ...string) {
	t.Helper()
	e.edit(t, `\[commands\]`, "[commands]\ncheck = "+command)
	sha := e.Push(t, good)
	e.Until(t, "a verdict on "+sha, func(s status.Status) bool {
		e.s.Run(t, "systemctl start pullgate-run@"+e.Name)
		return s.Tip != nil && s.Tip.String() == sha
	})
	contains(t, e.s.Said(t, sha).Text, words...)
	contains(t, e.Status(t).WaitingFor, "failed its check")
}

// events are those of one kind about a commit, as "pullgate history" gives them.
func (e example) events(t *testing.T, kind history.Kind, sha string) (found []history.Event) {
	t.Helper()
	for line := range strings.Lines(e.s.Run(t, "pullgate history --json "+e.Name)) {
		var event history.Event
		must(t, json.Unmarshal([]byte(line), &event))
		if event.Event == kind && event.SHA.String() == sha {
			found = append(found, event)
		}
	}
	return found
}

// prints holds a script in the host to its output.
func (e example) prints(t *testing.T, script, want string) {
	t.Helper()
	if got := e.s.Run(t, script); got != want {
		t.Errorf("%s\n got: %s\nwant: %s", script, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}
