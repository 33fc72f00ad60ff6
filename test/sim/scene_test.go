package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pullgate/internal/command"
	"pullgate/internal/export/install"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/gate"
	"pullgate/internal/gate/status"
	"pullgate/internal/repo"
	"pullgate/internal/review/change"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
	"pullgate/test/fakebot"
	"pullgate/test/sim/fake"
)

// scene is a world for a test that tells its own story. The model watches it
// too, and every message must pass Telegram's parser.
type scene struct {
	*world
	t    *testing.T
	base repo.SHA // the commit that it started with
}

// emptyScene has one commit on the branch, and none applied.
func emptyScene(t *testing.T, configs ...func(*gate.Rules)) *scene {
	s := &scene{world: newWorld(), t: t}
	s.tracing = true
	for _, config := range configs {
		s.Edit(config)
	}
	s.base = s.push(good)
	t.Cleanup(func() {
		s.checkTexts()
		if s.broken != "" {
			t.Error(s.broken)
		}
		if t.Failed() {
			t.Log("\n" + s.report())
		}
	})
	return s
}

// newScene has its first commit applied.
func newScene(t *testing.T, configs ...func(*gate.Rules)) *scene {
	t.Helper()
	s := emptyScene(t, configs...)
	s.deploy()
	s.wantApplied(s.base)
	s.Runner.Ran = nil
	return s
}

// The configs that many scenes need.
func auto(r *gate.Rules)      { r.Mode = gate.ModeAuto }
func off(r *gate.Rules)       { r.Mode = gate.ModeOff }
func checked(r *gate.Rules)   { r.Check = []string{"/bin/check"} }
func healthy(r *gate.Rules)   { r.Recipe.Health = []string{"/bin/health"} }
func rollsBack(r *gate.Rules) { r.Recipe.OnFailure = install.FailureRollback }
func older(r *gate.Rules)     { r.AllowOlder = true }
func scoped(r *gate.Rules)    { r.Scope = narrow }
func synced(r *gate.Rules)    { r.Sync = syncplan.Places{{To: syncDir, From: "app"}} }
func windowed(r *gate.Rules)  { r.Recipe.KeepWithin = window }
func signed(r *gate.Rules)    { r.Signed = change.RequireTip }
func allWords(r *gate.Rules)  { r.Words = spool.Words() }
func renamed(r *gate.Rules)   { r.Recipe.Apply = []string{"/bin/other"} }

func (s *scene) checkTexts() {
	for _, m := range s.model.sent {
		parsed, err := fakebot.ParseHTML(string(m.Text))
		if !s.require(err == nil, "Telegram refuses a message: %v\n%s", err, m.Text) {
			return
		}
		links := slices.DeleteFunc(parsed.AutoLinks(), func(link string) bool { return link == "/resume" })
		s.require(len(parsed.Dropped) == 0 && len(links) == 0, "a message loses formatting, or gets the links %q:\n%s", links, m.Text)
		s.require(strings.HasPrefix(parsed.Text, "pullgate on web1, instance web"), "a message does not begin with the host and the instance:\n%s", m.Text)
	}
	public := strings.Join(s.Log, "\n") + s.bot.Transcript() + fmt.Sprintf("%+v", s.Store.History)
	for _, o := range s.model.offers {
		s.require(!strings.Contains(public, o.code.Reveal()), "a code is in the log, the history or the text of a message")
	}
}

// want is for what no equality says. Its message shows what was found.
func (s *scene) want(ok bool, format string, args ...any) {
	s.t.Helper()
	if !ok {
		s.t.Fatalf(format, args...)
	}
}

func wantEqual[T comparable](s *scene, what string, got, want T) {
	s.t.Helper()
	s.want(got == want, "%s: got %v, want %v", what, got, want)
}

// wantList wants just these elements; without any, an empty list.
func wantList[T comparable](s *scene, what string, got []T, want ...T) {
	s.t.Helper()
	s.want(slices.Equal(got, want), "%s: got %v, want %v", what, got, want)
}

func wantLen[T any](s *scene, what string, got []T, want int) {
	s.t.Helper()
	s.want(len(got) == want, "%s: got %d, want %d: %.200v", what, len(got), want, got[:min(len(got), 5)])
}

func wantNil[T any](s *scene, what string, got *T) {
	s.t.Helper()
	if got != nil {
		s.t.Fatalf("%s: got %+v, want none", what, *got)
	}
}

func wantSet[T any](s *scene, what string, got *T) {
	s.t.Helper()
	s.want(got != nil, "%s: got none, want one", what)
}

func (s *scene) wantCrash(err error) {
	s.t.Helper()
	s.want(errors.Is(err, errCrashed), "the process ended with %v, want it killed", err)
}

func (s *scene) must(err error) {
	s.t.Helper()
	s.want(err == nil, "unexpected error: %v", err)
}

func (s *scene) wantError(err error, part string) {
	s.t.Helper()
	s.want(err != nil && strings.Contains(err.Error(), part), "the error is %v, want one with %q", err, part)
}

// offer pushes a commit, and lets the timer tick.
func (w *world) offer(t trait, paths ...string) repo.SHA {
	sha := w.push(t, paths...)
	w.tick()
	return sha
}

// deploy takes the tip through a run and, unless that needs none, a tap.
func (w *world) deploy() {
	w.tick()
	if w.Rules.Mode == gate.ModeAsk && w.tapNewest(yes) {
		w.units()
	}
}

// ship pushes a commit and deploys it.
func (w *world) ship(t trait, paths ...string) repo.SHA {
	sha := w.push(t, paths...)
	w.deploy()
	return sha
}

// question is the one message with buttons. It must hold all the parts.
func (s *scene) question(sha repo.SHA, parts ...string) fakebot.Message {
	s.t.Helper()
	open := s.bot.Questions()
	s.want(len(open) == 1, "%d messages have buttons, want 1", len(open))
	s.want(strings.HasPrefix(strings.Split(open[0].Text, "\n")[1], sha.String()), "the question is not about %s:\n%s", sha, open[0].Text)
	for _, part := range parts {
		s.want(strings.Contains(open[0].Text, part), "the question lacks %q:\n%s", part, open[0].Text)
	}
	return open[0]
}

func (s *scene) wantNoQuestion() {
	s.t.Helper()
	wantLen(s, "messages with buttons", s.bot.Questions(), 0)
}

// yes and no tap the question about sha, and let all follow.
func (s *scene) yes(sha repo.SHA) {
	s.t.Helper()
	s.tap(s.question(sha), yes)
	s.units()
}

func (s *scene) no(sha repo.SHA) {
	s.t.Helper()
	s.tap(s.question(sha), no)
	s.units()
}

// tapOnly leaves the tap in the inbox.
func (s *scene) tapOnly(sha repo.SHA, with reply) {
	s.t.Helper()
	s.tap(s.question(sha), with)
	s.listen()
	s.want(len(s.Spool.Inbox) > 0, "the inbox is empty, want the tap in it")
}

func (s *scene) code(sha repo.SHA) spool.Code {
	return s.model.offer(func(o *offer) bool { return o.sha == sha && o.text != "" }).code
}

func (s *scene) wantApplied(sha repo.SHA) {
	s.t.Helper()
	got := s.Store.State().Applied.SHA
	s.want(got == sha, "%s is applied, want %s", got.Short(), sha.Short())
}

// wantTold counts the messages in the chat that hold all the parts, but for a
// question that only repeats the report under it.
func (s *scene) wantTold(times int, parts ...string) {
	s.t.Helper()
	s.listen()
	got := 0
	all := s.bot.Messages()
	for _, m := range all {
		text := m.Text
		if slices.ContainsFunc(all, func(r fakebot.Message) bool { return r.ReplyTo != nil && r.ReplyTo.ID == m.ID && r.Text != "" }) {
			text = ""
		}
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) }) {
			got++
		}
	}
	s.want(got == times, "%d messages hold %q, want %d", got, parts, times)
}

// wantMark wants just these marks on sha.
func (s *scene) wantMark(sha repo.SHA, want ...verdict.Kind) {
	s.t.Helper()
	var got []verdict.Kind
	for _, m := range s.Store.State().Marks {
		if m.SHA == sha {
			got = append(got, m.Why)
		}
	}
	s.want(slices.Equal(got, want), "%s is marked %v, want %v", sha.Short(), got, want)
}

// commandRun is a role and the commit of its tree.
type commandRun string

func ran(role command.Role, sha repo.SHA) commandRun {
	return commandRun(string(role) + " " + sha.Short())
}
func check(sha repo.SHA) commandRun  { return ran(command.Check, sha) }
func apply(sha repo.SHA) commandRun  { return ran(command.Apply, sha) }
func health(sha repo.SHA) commandRun { return ran(command.Health, sha) }

// wantRan wants just these commands since the last look, and returns them.
func (s *scene) wantRan(want ...commandRun) []fake.Ran {
	s.t.Helper()
	all := s.Runner.Ran
	var got []commandRun
	for _, r := range all {
		got = append(got, ran(r.Role, r.Tree.SHA))
	}
	s.Runner.Ran = nil
	s.want(slices.Equal(got, want), "these ran: %v, want %v", got, want)
	return all
}

func (s *scene) wantStatus(part string) status.Status {
	s.t.Helper()
	status, err := s.status()
	s.must(err)
	s.want(strings.Contains(status.WaitingFor, part), "status says %q, want %q in it", status.WaitingFor, part)
	return status
}

// at runs act before the nth call of that name from now, once.
func (w *world) at(name string, nth int, act func(fake.Call) fake.Way) {
	w.way = func(c fake.Call) fake.Way {
		if c.Name == name {
			nth--
			if nth == 0 {
				return act(c)
			}
		}
		return fake.Works
	}
}

func (w *world) failAt(name string, nth int, way fake.Way) {
	w.at(name, nth, func(fake.Call) fake.Way { return way })
}

// during runs act before the first call of that name.
func (w *world) during(name string, act func()) {
	w.at(name, 1, func(fake.Call) fake.Way { act(); return fake.Works })
}

// stopAt sends SIGTERM as the nth call of that name begins.
func (w *world) stopAt(name string, nth int) {
	w.at(name, nth, func(c fake.Call) fake.Way { c.Process.Stopping = true; return fake.Works })
}

// failAll makes every call of that name fail, until way is set again.
func (w *world) failAll(name string) {
	w.way = func(c fake.Call) fake.Way {
		if c.Name == name {
			return fake.ErrorLost
		}
		return fake.Works
	}
}

// results makes a role end as given, in turn; then the traits decide again.
func (w *world) results(role command.Role, outcomes ...command.Outcome) {
	w.script = func(r fake.Ran) (res command.Result) {
		if r.Role == role && len(outcomes) > 0 {
			res, outcomes = command.Result{Outcome: outcomes[0], Detail: "as scripted"}, outcomes[1:]
		}
		return res
	}
}
