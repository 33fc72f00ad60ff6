//go:build e2e

package e2e

import (
	"crypto/sha1"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pullgate/test/fakebot"
	"pullgate/test/sshd"
	"pullgate/test/tools"
)

// overSSH is the [repo] section for a real OpenSSH server.
func (s *site) overSSH(r origin) (section string, server *sshd.Server) {
	server = sshd.New(s.T, sshd.Options{})
	lines := strings.Split(strings.TrimSpace(read(server.Key)), "\n")
	s.secrets = append(s.secrets, lines[1:len(lines)-1]...)
	return fmt.Sprintf("[repo]\nurl = %q\ndeploy_key = %q\nknown_hosts = %q\n", server.URL(r.bare), server.Key, server.KnownHosts), server
}

// asGitSeesIt lists the files below dir as git ls-tree would.
func asGitSeesIt(t *testing.T, dir string) (lines []string) {
	modes := map[fs.FileMode]string{0o444: "100644", 0o555: "100755", fs.ModeSymlink | 0o777: "120000"}
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() {
			return err
		}
		data, err := os.Readlink(path)
		if err != nil {
			data = read(path)
		}
		lines = append(lines, fmt.Sprintf("%s blob %x\t%s", modes[info.Mode()], sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(data), data)), path[len(dir)+1:]))
		return nil
	}))
	return lines
}

func TestE2EARealTreeArrivesExactlyAndNothingElseRuns(t *testing.T) {
	t.Parallel()
	r, s := newRepo(t), newSite(t)
	section, _ := s.overSSH(r)
	// No command starts another, so every program in the trace is pullgate's doing.
	s.configure(section + `[commands]
check = ["/usr/bin/test", "-r", "net/http/server.go", "-a", "!", "-w", "."]
summary = ["/usr/bin/id"]
apply = ["/bin/cp", "-a", "--no-target-directory", "..", "$DIR/seen"]
health = ["/bin/true"]
check_user = "nobody"
[watch]
paths = ["net/http/**"]`)
	traces := s.dir + "/traces"
	s.must(os.Mkdir(traces, 0o755), os.Chown(traces, int(s.daemon.Uid), -1))
	s.wrapper = []string{tools.Need(t, "strace"), "-ff", "--seccomp-bpf", "-e", "trace=execve,execveat", "-o", traces + "/of"}
	stop := s.listen()

	deploy := func(sha string) (question string) {
		s.must(os.RemoveAll(s.dir + "/seen"))
		s.do("run")
		s.do("apply")
		if _, err := os.Lstat(s.dir + "/seen"); err == nil {
			t.Fatal("applied without a tap")
		}
		question = s.approve(sha)
		s.do("apply")
		s.wantTold(": applied\n" + sha)
		want := strings.Split(strings.TrimSuffix(r.sh(t, "git ls-tree -r -z "+sha), "\x00"), "\x00")
		got := asGitSeesIt(t, s.dir+"/seen/new")
		slices.Sort(want)
		slices.Sort(got)
		if len(want) < 1000 || !slices.Equal(got, want) {
			t.Fatalf("apply saw %d files and the commit has %d; these differ: %q", len(got), len(want),
				slices.DeleteFunc(got, func(line string) bool { return slices.Contains(want, line) }))
		}
		return question
	}
	first := r.push(t, `src=$(go env GOROOT)/src; cp -R "$src/net" "$src/go" "$src/encoding" "$src/os" "$src/archive" .; chmod -R u+w .
		printf '%s\n' '*.go text eol=crlf' 'os/** export-ignore' 'version export-subst ident' '*.txt filter=lfs' >.gitattributes
		echo '$Format:%H$ $Id$' >version; echo '#!/bin/sh' >run; chmod +x run; : >"$(printf 'two\nlines \377')"
		ln -s net/http http; ln -s /etc/passwd out; ln -s nowhere os/dangling`)
	s.wantText(deploy(first), "First apply", "(nobody)", "/etc/passwd")
	second := r.push(t, "echo // >>net/http/server.go; rm http go/ast/ast.go; mkdir http; echo x >http/x; chmod -x run")
	s.wantText(deploy(second), first, "Watched", "net/http/server.go")
	const changed = "go/ast/ast.go\x00http\x00http/x\x00net/http/server.go\x00run\x00"
	if got := read(s.dir + "/seen/changed-files"); got != changed {
		t.Errorf("the changed files are %q, want %q", got, changed)
	}
	if _, err := os.Lstat(s.dir + "/seen/old/go/ast/ast.go"); err != nil {
		t.Error("the old tree is not the applied commit's:", err)
	}
	stop()

	started := map[string]bool{}
	files, err := filepath.Glob(traces + "/*")
	s.must(err)
	for _, file := range files {
		for _, call := range regexp.MustCompile(`(?m)^execve(?:at)?\(([^,]*)`).FindAllStringSubmatch(read(file), -1) {
			started[strings.Trim(call[1], `"`)] = true
		}
	}
	want := []string{binary, "/proc/self/exe", "/usr/bin/test", "/usr/bin/id", "/bin/cp", "/bin/true"}
	if got := slices.Sorted(maps.Keys(started)); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("the programs started were %q, want %q", got, want)
	}
	if left, _ := os.ReadDir(s.dir + "/var/lib/web/trees"); len(left) > 0 {
		t.Errorf("trees were left: %v", left)
	}
	if got := r.sh(t, "cd "+s.dir+"/var/lib/web/repo.git; git fsck --strict >&2; git rev-parse refs/pullgate/applied"); got != second {
		t.Errorf("git finds %s applied, want %s", got, second)
	}
}

// The site's findSecrets does the looking; this test makes all go wrong that handles a secret.
func TestE2ENoErrorOrStatusShowsASecret(t *testing.T) {
	t.Parallel()
	r, s := newRepo(t), newSite(t)
	section, server := s.overSSH(r)
	s.secrets = append(s.secrets, "from-the-env-file")
	write(t, s.dir+"/etc/env", "SECRET=from-the-env-file", 0o644)
	s.configure(section + "[commands]\n" + recording + `
env_file = "$DIR/etc/env"
summary = ["/bin/sh", "-c", "env; cat $DIR/etc/env ` + server.Key + ` $DIR/etc/token $DIR/var/*/state.json $DIR/var/lib/web/state.json $DIR/var/spool/web/*/*; echo looked"]
check_user = "nobody"`)
	showAll := func() {
		for _, args := range [][]string{{"status"}, {"status", "--json"}, {"status", "--metrics"}, {"history"}, {"history", "--json"}, {"plan"}} {
			s.try(args[0], args[1:]...)
		}
	}
	s.bot.Fail(fakebot.Fault{Method: "sendMessage", Err: fakebot.Reset()})
	s.bot.Fail(fakebot.Fault{Method: "answerCallbackQuery", Err: fakebot.Reset(), Kept: true})
	s.bot.Fail(fakebot.Fault{Method: "editMessageText", Err: fakebot.BadRequest("of /bot" + fakebot.Token)})
	s.listen()
	sha := r.push(t, "echo 1 >a")
	s.do("run")
	question := s.question(sha)
	s.wantText(question.Text, "looked")
	showAll()
	s.tap(question)
	tap := s.waiting("inbox")[0]
	write(t, s.dir+"/var/spool/web/inbox/1.json", strings.Replace(read(tap), "}", `, "more": 1}`, 1), 0o600)
	s.must(os.Chown(s.dir+"/var/spool/web/inbox/1.json", int(s.daemon.Uid), -1))
	s.wantText(s.do("apply"), "removing 1.json")
	s.wantApplies(sha)

	second := r.push(t, "echo 2 >a")
	s.do("run")
	s.wantText(s.question(second).Text, "looked")

	key := read(server.Key)
	write(t, server.Key, key[:len(key)-80], 0o600)
	s.wantText(s.exits(2, "run"), "deploy_key")
	showAll()
	write(t, server.Key, key, 0o600)
	write(t, server.KnownHosts, key, 0o644)
	s.wantText(s.exits(2, "run"), "known_hosts")
	showAll()

	state := s.dir + "/var/lib/web/state.json"
	write(t, state, strings.ReplaceAll(read(state), `"code":"`, `"code":"!`), 0o600)
	s.wantText(s.exits(1, "run"), "state cannot be read")
	showAll()
	s.delivered()

	config := read(s.dir + "/etc/listener.toml")
	for _, line := range []string{`token = "` + fakebot.Token + `"`, "token_file = " + fakebot.Token, `token_file = "` + fakebot.Token + `"`} {
		write(t, s.dir+"/etc/listener.toml", line+config[strings.Index(config, "\n"):], 0o644)
		if s.listener().Run() == nil {
			t.Errorf("the listener took %s", line)
		}
	}
}
