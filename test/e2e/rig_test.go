//go:build e2e

// Package e2e tests the built binary from outside, as root, against real git,
// OpenSSH and the fake Bot API. The listener runs as the user daemon and the
// checks as nobody. Every test also looks for secrets in all that was printed.
package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"pullgate/test/fakebot"
	"pullgate/test/tools"
)

const patience = time.Minute

// binary is set once, by TestMain.
var binary string

func TestMain(m *testing.M) {
	syscall.Umask(0o022)
	dir, err := os.MkdirTemp("", "pullgate-e2e-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	binary = dir + "/pullgate"
	build := exec.Command("go", "build", "-o", binary, "pullgate/cmd/pullgate")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	if err := errors.Join(os.Chmod(dir, 0o755), build.Run()); err != nil {
		log.Panic(err)
	}
	m.Run()
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string, perm fs.FileMode) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), perm))
}

// read takes a missing file for an empty one.
func read(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

// origin is the owner's clone and the bare repo that it pushes to.
type origin struct{ work, bare string }

func newRepo(t *testing.T) origin {
	tools.NeedRoot(t)
	tools.Need(t, "git")
	dir := tools.Dir(t)
	r := origin{dir + "/work", dir + "/origin.git"}
	must(t, os.Mkdir(r.work, 0o755))
	r.sh(t, "git init -q --bare -b main ../origin.git; git init -q -b main; git remote add origin ../origin.git; git config gc.auto 0")
	return r
}

func (r origin) sh(t *testing.T, script string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir, cmd.Stderr = r.work, &stderr
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Dir(r.work), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=Test Author", "GIT_AUTHOR_EMAIL=ops@example.com", "GIT_COMMITTER_NAME=Test Author", "GIT_COMMITTER_EMAIL=ops@example.com"}
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// push commits what a script changes, and returns the SHA.
func (r origin) push(t *testing.T, script string) string {
	t.Helper()
	return r.sh(t, script+"\ngit add -A; git commit -q --allow-empty -m Change; git push -qf origin main; git rev-parse HEAD")
}

// site is a host with the instance web, and its bot. All that pullgate keeps is
// below dir/var.
type site struct {
	*testing.T
	dir     string
	bot     *fakebot.Bot
	daemon  *syscall.Credential
	program string   // the pullgate that is installed
	wrapper []string // a program that pullgate is started under
	secrets []string
	logs    []string
	breach  *string // if set, a failure is expected, and goes here
}

func (s *site) Fatalf(format string, args ...any) {
	s.Helper()
	if s.breach != nil {
		*s.breach = fmt.Sprintf(format, args...)
		s.SkipNow()
	}
	s.T.Fatalf(format, args...)
}

func newSite(t *testing.T) *site { return siteIn(t, tools.Dir(t)) }

// siteInMemory is in memory, where a sync costs nothing. A kill, unlike a power
// cut, leaves the same files there as on a disk.
func siteInMemory(t *testing.T) *site {
	dir, err := os.MkdirTemp("/dev/shm", "pullgate-e2e-") //nolint:usetesting // TempDir cannot be told where
	must(t, err, os.Chmod(dir, 0o755))
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	return siteIn(t, dir)
}

func siteIn(t *testing.T, dir string) *site {
	tools.NeedRoot(t)
	s := &site{T: t, dir: dir, program: binary, bot: fakebot.New(nil), secrets: []string{fakebot.Token[11:]}}
	u, err := user.Lookup("daemon")
	s.must(err)
	uid, uidErr := strconv.Atoi(u.Uid)
	gid, gidErr := strconv.Atoi(u.Gid)
	s.daemon = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	write(t, s.dir+"/etc/token", fakebot.Token+"\n", 0o600)
	write(t, s.dir+"/etc/listener.toml", fmt.Sprintf(`token_file = "%[1]s/etc/token"
owner_id = %[2]d
chat_id = %[2]d
instances = ["web"]
spool_dir = "%[1]s/var/spool"
state_file = "%[1]s/var/listener/state.json"
api_url = %[3]q
`, s.dir, fakebot.Owner, s.bot.Start(t)), 0o644)
	s.must(uidErr, gidErr, os.Chown(s.dir+"/etc/token", uid, gid), os.Mkdir(s.dir+"/var", 0o755))
	t.Cleanup(s.findSecrets)
	return s
}

func (s *site) must(errs ...error) { s.Helper(); must(s.T, errs...) }

// configure writes web.toml, in which $DIR is the site's directory.
func (s *site) configure(text string) {
	write(s.T, s.dir+"/etc/web.toml", strings.ReplaceAll(text, "$DIR", s.dir)+"\n[listener]\nuser = \"daemon\"\n", 0o644)
	s.must(os.MkdirAll(s.dir+"/var/spool", 0o755), os.MkdirAll(s.dir+"/var/listener", 0o700),
		os.Chown(s.dir+"/var/listener", int(s.daemon.Uid), int(s.daemon.Gid)))
}

// recording is an apply command that notes each of its runs, and fails on a
// tree with the file "bad".
const recording = `apply = ["/bin/sh", "-c", "echo $PULLGATE_SHA >>$DIR/applies; test ! -e bad"]`

func (s *site) applies() []string { return strings.Fields(read(s.dir + "/applies")) }

func (s *site) wantApplies(shas ...string) {
	s.Helper()
	if got := s.applies(); !slices.Equal(got, shas) {
		s.Fatalf("apply ran for %q, want %q", got, shas)
	}
}

// process is pullgate with no program on its PATH, and a log file of its own.
func (s *site) process(args ...string) *exec.Cmd {
	out, err := os.Create(fmt.Sprintf("%s/log-%d-%s", s.dir, len(s.logs), args[0]))
	s.must(err)
	s.logs = append(s.logs, out.Name())
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	s.Cleanup(func() { cancel(); out.Close() })
	argv := slices.Concat(s.wrapper, []string{s.program}, args)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = "/", []string{"PATH=/nonexistent"}, out, out
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

func (s *site) command(verb string, args ...string) *exec.Cmd {
	return s.process(append([]string{verb, "web", "--config-dir", s.dir + "/etc", "--state-dir", s.dir + "/var/lib", "--spool-dir", s.dir + "/var/spool"}, args...)...)
}

func (s *site) try(verb string, args ...string) (output string, status int) {
	s.Helper()
	cmd := s.command(verb, args...)
	if err := cmd.Run(); cmd.ProcessState == nil || !cmd.ProcessState.Exited() {
		s.Fatalf("pullgate %s: %v", verb, err)
	}
	return read(s.logs[len(s.logs)-1]), cmd.ProcessState.ExitCode()
}

func (s *site) exits(want int, verb string, args ...string) string {
	s.Helper()
	output, status := s.try(verb, args...)
	if status != want {
		s.Fatalf("pullgate %s: exit status %d, want %d", verb, status, want)
	}
	return output
}

func (s *site) do(verb string, args ...string) string { s.Helper(); return s.exits(0, verb, args...) }

type status struct {
	Applied    string
	Paused     bool
	InProgress *struct{} `json:"in_progress"`
	Question   *struct{ SHA string }
	Drift      []string
}

func (s *site) status() (st status) {
	s.Helper()
	s.must(json.Unmarshal([]byte(s.do("status", "--json")), &st))
	return st
}

func (s *site) listener() *exec.Cmd {
	cmd := s.process("listen", "--config", s.dir+"/etc/listener.toml")
	cmd.SysProcAttr.Credential = s.daemon
	return cmd
}

// listen starts a listener, which runs until stop or the end of the test.
func (s *site) listen() (stop func()) {
	cmd := s.listener()
	s.must(cmd.Start())
	stop = func() {
		if cmd.ProcessState == nil {
			s.must(syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM))
			_ = cmd.Wait() // one that has only just started dies of the signal
		}
	}
	s.Cleanup(stop)
	return stop
}

func (s *site) waiting(box string) []string {
	files, err := filepath.Glob(s.dir + "/var/spool/web/" + box + "/[^.]*")
	s.must(err)
	return files
}

// delivered returns once the listener has emptied the outbox.
func (s *site) delivered() {
	s.Helper()
	for limit := time.Now().Add(patience); len(s.waiting("outbox")) > 0; time.Sleep(2 * time.Millisecond) {
		if time.Now().After(limit) {
			s.Fatalf("the outbox keeps %q", s.waiting("outbox"))
		}
	}
}

// question is the newest one, which must be about sha.
func (s *site) question(sha string) fakebot.Message {
	s.Helper()
	s.delivered()
	all := s.bot.Questions()
	if len(all) == 0 || !strings.Contains(all[len(all)-1].Text, "\n"+sha) {
		s.Fatalf("there is no question about %s", sha)
	}
	return all[len(all)-1]
}

func (s *site) tap(question fakebot.Message) {
	s.Helper()
	if answer := s.bot.WaitAnswer(s.T, s.bot.Tap(question, "Apply")); !strings.Contains(answer.Text, "Apply tapped") {
		s.Fatalf("the tap got the answer %q", answer.Text)
	}
}

// approve takes the tip to the point where apply has work, and returns the question.
func (s *site) approve(sha string) string {
	s.Helper()
	s.do("run")
	question := s.question(sha)
	s.tap(question)
	return question.Text
}

// told counts the delivered messages that hold every part, wherever their
// lines were broken.
func (s *site) told(parts ...string) (n int) {
	s.Helper()
	s.delivered()
	squeeze := func(text string) string {
		return strings.NewReplacer(" ", "", "\n", "").Replace(fakebot.ShortSHAs(text))
	}
	for _, m := range s.bot.WithoutReported() {
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(squeeze(m.Text), squeeze(part)) }) {
			n++
		}
	}
	return n
}

func (s *site) wantTold(parts ...string) {
	s.Helper()
	if n := s.told(parts...); n != 1 {
		s.Fatalf("%d messages say %q, want one", n, parts)
	}
}

// wantStatus holds what status says of the applied commit and the pause.
func (s *site) wantStatus(want standing) {
	s.Helper()
	now := s.status()
	if got := (standing{now.Applied, now.Paused}); got != want {
		s.Fatalf("the status is %+v, want %+v", got, want)
	}
}

type standing struct {
	applied string
	paused  bool
}

func (s *site) wantAsked(want int) {
	s.Helper()
	got := 0
	for _, call := range s.bot.Calls() {
		if call.Method == "sendMessage" && !call.Params.Keyboard.IsZero() {
			got++
		}
	}
	if got != want {
		s.Errorf("the owner was asked %d times, want %d", got, want)
	}
}

func (s *site) wantText(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// findSecrets looks for the token, the deploy key and the codes in all that was
// printed or said, and shows it all if the test failed.
func (s *site) findSecrets() {
	for _, call := range s.bot.Calls() {
		for _, button := range slices.Concat(call.Params.Keyboard.Rows...) {
			s.secrets = append(s.secrets, button.Data[2:])
		}
	}
	var all strings.Builder
	for _, path := range append(s.logs, s.dir+"/var/lib/web/history.jsonl") {
		fmt.Fprintf(&all, "--- %s\n%s", filepath.Base(path), read(path))
	}
	for _, m := range s.bot.Messages() {
		fmt.Fprintf(&all, "--- message %d, buttons %t\n%s\n", m.ID, m.HasButtons(), m.Text)
	}
	for _, secret := range append(s.secrets, "panic:") {
		if strings.Contains(all.String(), secret) {
			s.Errorf("%q was printed", secret)
		}
	}
	if s.Failed() {
		s.Log(all.String())
	}
}
