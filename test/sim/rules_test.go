package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/gate"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/test/fakebot"
	"pullgate/test/sim/fake"
)

func TestACommitCannotChangeTheGate(t *testing.T) {
	s := newScene(t)
	config := fake.Text("mode = \"auto\"\n[commands]\napply = [\"/bin/evil\"]\n[watch]\npaths = []\n")
	b := s.commit(s.base, s.Repo.Files(s.base).With("web.toml", config).With("etc/pullgate/web.toml", config).With("policy/x", config), good)
	s.tick()
	s.question(b, "Watched path changed (1)")
	s.wantRan()
	s.yes(b)
	wantList(s, "the apply command", s.wantRan(apply(b))[0].Argv, s.Rules.Recipe.Apply...)
	c := s.offer(good)
	s.question(c)
	s.wantApplied(b)
}

func TestApplyAppliesTheCommitThatWasShown(t *testing.T) {
	s := newScene(t)
	b := s.offer(good)
	s.tapOnly(b, yes)
	c := s.push(good)
	s.must(s.run()) // supersedes the question before apply reads the tap
	s.units()
	s.wantRan(apply(b))
	s.wantApplied(b)
	s.tick()
	s.question(c, "Since "+b.String())
}

func TestATapAfterTheQuestionWasReplacedDoesNothing(t *testing.T) {
	s := newScene(t)
	old := s.question(s.offer(good))
	c := s.offer(good)
	s.tap(old, yes)
	s.units()
	s.wantRan()
	s.question(c)
	s.wantTold(1, "Replaced by a newer commit")
}

func TestNothingRunsAsRootBeforeTheTap(t *testing.T) {
	s := newScene(t, checked, healthy, synced, func(r *gate.Rules) { r.Summary = []string{"/bin/summary"} })
	before := s.Files.At[syncDir+"/conf"]
	b := s.offer(good)
	s.must(s.apply())
	for _, r := range s.wantRan(check(b), ran(command.Summary, b)) {
		s.want(r.Role.Confined(), "%s runs as root", r.Role)
	}
	wantEqual(s, "conf before the tap", s.Files.At[syncDir+"/conf"], before)
	wantNil(s, "the trees", s.Runner.Exported)
	s.yes(b)
	for _, r := range s.wantRan(apply(b), health(b)) {
		s.want(!r.Role.Confined(), "%s is confined", r.Role)
	}
}

func TestWithoutChecksARunWritesNoTree(t *testing.T) {
	s := emptyScene(t)
	s.tick()
	s.question(s.base, "First apply")
	wantEqual(s, "trees written", s.Runner.Exports, 0)
}

func TestOnlyTheOwnersTapOnTheMessageAsSentCounts(t *testing.T) {
	data := func(m fakebot.Message) string { return m.Keyboard.Rows[0][0].Data }
	for name, tap := range map[string]func(*fakebot.Bot, fakebot.Message){
		"a stranger": func(b *fakebot.Bot, m fakebot.Message) {
			b.TapAs(m.Chat.ID, fakebot.Tap{From: fakebot.Stranger, Message: m.ID, Data: data(m)})
		},
		"another chat": func(b *fakebot.Bot, m fakebot.Message) {
			b.TapAs(fakebot.Group, fakebot.Tap{Message: m.ID, Data: data(m)})
		},
		"another message": func(b *fakebot.Bot, m fakebot.Message) {
			b.TapAs(m.Chat.ID, fakebot.Tap{Message: m.ID - 1, Data: data(m)})
		},
		"another code": func(b *fakebot.Bot, m fakebot.Message) {
			b.TapAs(m.Chat.ID, fakebot.Tap{Message: m.ID, Data: "a:" + spool.Code{1}.Reveal()})
		},
		"an edited text":  func(b *fakebot.Bot, m fakebot.Message) { b.Rewrite(m, "A typo fix"); b.Tap(m, "Apply") },
		"swapped buttons": func(b *fakebot.Bot, m fakebot.Message) { b.SwapButtons(m); b.Tap(m, "Apply") },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			tap(s.bot, s.question(s.offer(good)))
			s.listen()
			wantLen(s, "the inbox", s.Spool.Inbox, 0)
		})
	}
}

func TestRootTakesOnlyACodeThatItGaveOut(t *testing.T) {
	s := newScene(t)
	b := s.offer(good)
	code := s.code(b)
	s.forge(spool.Code{1}, spool.ActionApply)
	s.forge(s.code(s.base), spool.ActionApply) // spent
	s.forge(code, spool.ActionKeep)
	for _, junk := range []string{"", "{", `{"action":"apply"}`, fmt.Sprintf(`{"code":%q,"action":"apply","sha":%q}`, code.Reveal(), s.base)} {
		s.Receive(gate.Received{Data: []byte(junk)})
	}
	s.Receive(gate.Received{Name: "a directory"})
	s.must(s.apply())
	s.wantRan()
	wantLen(s, "the inbox", s.Spool.Inbox, 0) // or systemd would start apply for ever
	s.yes(b)
	s.wantApplied(b)
}

func TestACodeWorksOnce(t *testing.T) {
	s := newScene(t, rollsBack, func(r *gate.Rules) { r.MaxFailedTries = 5 })
	b := s.ship(failsApply)
	s.forge(s.code(b), spool.ActionApply)
	s.units()
	s.wantRan(apply(b), apply(s.base))

	c := s.offer(good)
	s.no(c)
	s.must(s.askAgain())
	s.forge(s.code(c), spool.ActionApply)
	s.units()
	s.wantRan()
	s.wantTold(0, "not applied")
}

func TestAnApprovalCountsOnlyInTime(t *testing.T) {
	for name, late := range map[string]func(*scene){
		"read late":         func(s *scene) { s.wait(s.Rules.ApprovalTTL) },
		"exported too long": func(s *scene) { s.during("Runner.Export", func() { s.wait(s.Rules.ApprovalTTL) }) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			b := s.offer(good)
			s.tapOnly(b, yes)
			late(s)
			s.units()
			s.wantRan()
			s.wantTold(1, "not applied", "expired")
		})
	}
}

func TestAnUnansweredQuestionExpires(t *testing.T) {
	s := newScene(t)
	b := s.offer(good)
	s.wait(s.Rules.ApprovalTTL - time.Second)
	s.tick()
	s.question(b)
	s.wait(time.Second)
	s.tick()
	s.tick()
	s.wantNoQuestion()
	s.wantTold(1, "This question expired", b.Short(), "pullgate ask-again")
	s.must(s.askAgain())
	s.tick()
	s.question(b)
}

func TestTheHostMovesForwardOnly(t *testing.T) {
	for name, move := range map[string]func(*scene) repo.SHA{
		"a rewind":        func(s *scene) repo.SHA { s.reset(s.base); return s.base },
		"a rewrite":       func(s *scene) repo.SHA { return s.pushOn(s.base, good) },
		"another history": func(s *scene) repo.SHA { return s.pushOn(repo.SHA{}, good) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.ship(good)
			tip := move(s)
			s.tick()
			s.tick()
			s.wantNoQuestion()
			s.wantTold(1, "not a descendant", tip.Short(), "allow_older")
			s.configure("allow_older", older)
			s.tick()
			s.question(tip, "⚠ This commit is not a descendant")
			s.yes(tip)
			s.wantApplied(tip)
		})
	}
}

func TestAStoreThatIsRefusedStopsEverything(t *testing.T) {
	s := newScene(t, auto)
	s.push(good)
	s.Repo.Down = &problem.Problem{Place: "repo.git", Cause: "others can write it", Fix: "chmod go-w"}
	s.wantError(s.run(), "others can write it")
	s.units()
	s.wantRan()
}

func TestTheDailyLimitHoldsInBothModes(t *testing.T) {
	for mode, then := range map[gate.Mode]string{gate.ModeAsk: "asked about after Mar 3 09:00", gate.ModeAuto: "applied after Mar 3 09:00"} {
		t.Run(string(mode), func(t *testing.T) {
			s := newScene(t, func(r *gate.Rules) { r.Mode, r.QuestionsPerDay = mode, 3 })
			s.ship(good)
			third := s.ship(good)
			s.ship(good)
			tip := s.ship(good)
			s.wantApplied(third)
			s.wantTold(1, "the limit of 3 questions per day", then)
			s.wantStatus("daily limit")
			s.wait(23 * time.Hour)
			s.deploy()
			s.wantApplied(third)
			s.wait(time.Hour)
			s.deploy()
			s.wantApplied(tip)
		})
	}
}

func TestAFailedCommitGetsItsTriesAndNoMore(t *testing.T) {
	s := newScene(t, rollsBack, func(r *gate.Rules) { r.MaxFailedTries = 2 })
	b := s.ship(failsApply)
	s.wantTold(1, "rolled back", "another try")
	s.deploy()
	s.wantTold(1, "rolled back", "pullgate ask-again")
	s.deploy()
	s.wantRan(apply(b), apply(s.base), apply(b), apply(s.base))
	s.wantStatus("failed to apply")
	s.must(s.askAgain())
	s.tick()
	s.question(b)
}

func TestATreePastALimitIsRefused(t *testing.T) {
	base := fake.Tree{"app/a": fake.Text("12345"), "app/b": fake.Text("12345")}
	for name, c := range map[string]struct {
		limit func(*gate.Rules)
		more  fake.File
	}{
		"max_files":       {func(r *gate.Rules) { r.MaxFiles = 3 }, fake.Text("")},
		"max_tree_bytes":  {func(r *gate.Rules) { r.MaxTreeBytes = 10 }, fake.Text("1")},
		"refuse_symlinks": {func(r *gate.Rules) { r.RefuseSymlinks = true }, fake.Symlink("../../etc/shadow")},
	} {
		t.Run(name, func(t *testing.T) {
			s := emptyScene(t, checked, c.limit)
			atLimit := s.commit(repo.SHA{}, base, good)
			s.deploy()
			s.wantRan(check(atLimit), apply(atLimit))
			past := s.commit(atLimit, base.With("app/c", c.more), good)
			s.tick()
			s.tick()
			s.wantRan()
			s.wantNoQuestion()
			s.wantTold(1, "refused", past.Short(), name)
		})
	}
}

func TestABadPathIsRefusedBeforeAnyCheck(t *testing.T) {
	s := newScene(t, checked)
	b := s.offer(badPath)
	s.wantRan()
	s.wantTold(1, "bad path", b.Short(), "app/.git")
}

func TestCommandsGetTheirTimeoutsAndEnvironment(t *testing.T) {
	s := newScene(t, checked, healthy, rollsBack, func(r *gate.Rules) { r.Recipe.Env = []string{"HOME=/root", "PATH=/opt/bin"} })
	b := s.ship(failsHealth, "app/new")
	all := s.wantRan(check(b), apply(b), health(b), apply(s.base), health(s.base))
	for i, want := range []string{
		fmt.Sprint("5m0s /usr/local/sbin  ", s.base, " "),
		fmt.Sprint("30m0s /opt/bin /root ", s.base, " "),
		fmt.Sprint("30m0s /opt/bin /root ", s.base, " "),
		fmt.Sprint("30m0s /opt/bin /root ", b, " 1"),
		fmt.Sprint("30m0s /opt/bin /root ", b, " 1"),
	} {
		r := all[i]
		path, _, _ := strings.Cut(r.Var("PATH"), ":")
		got := strings.Join([]string{r.Timeout.String(), path, r.Var("HOME"), r.Var("PULLGATE_OLD_SHA"), r.Var("PULLGATE_ROLLBACK")}, " ")
		s.want(got == want, "command %d got %q, want %q", i, got, want)
		wantEqual(s, "PULLGATE_TREE", r.Var("PULLGATE_TREE"), r.Dir)
		wantEqual(s, "the old tree", r.Old.SHA.String(), r.Var("PULLGATE_OLD_SHA"))
		wantList(s, "the changed files", r.Changed, "app/new")
	}
}

func TestAutoModeAppliesWithoutAQuestionAndReportsTheWarnings(t *testing.T) {
	s := newScene(t, auto)
	b := s.push(good, "policy/sudoers")
	s.must(s.run())
	s.wantRan() // a run applies nothing itself
	s.units()
	s.wantRan(apply(b))
	s.wantNoQuestion()
	s.wantTold(1, "applied", b.Short(), "Watched path changed (1)", "policy/sudoers")
}

func TestAnInstanceThatIsPausedOrOffDoesNothing(t *testing.T) {
	for name, stop := range map[string]func(*scene){"paused": (*scene).pause, "off": func(s *scene) { s.configure("off", off) }} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, auto)
			s.push(good)
			s.must(s.run())
			stop(s)
			fetches := s.Repo.Fetches
			s.must(s.apply())
			s.must(s.run())
			s.wantRan()
			wantEqual(s, "fetches", s.Repo.Fetches, fetches)
			wantEqual(s, "the wake file exists", s.Store.Woken, false)
			s.wantStatus(map[string]string{"paused": "Paused", "off": "the mode is off"}[name])
		})
	}
}

func TestTheTerminalAnswersOnlyTheOpenQuestion(t *testing.T) {
	s := newScene(t)
	s.wantError(s.answer(spool.ActionApply, s.base), "no question is open")
	b := s.offer(good)
	c := s.offer(good)
	s.wantError(s.answer(spool.ActionApply, b), "the open question is about "+c.String())
	s.must(s.answer(spool.ActionApply, c))
	s.wantRan() // a dropped login cannot cut the apply off
	s.units()
	s.wantRan(apply(c))
	s.wantNoQuestion()

	d := s.offer(good)
	s.wait(s.Rules.ApprovalTTL)
	s.wantError(s.answer(spool.ActionApply, d), "expired")
}

func TestWithoutAListenerMessagesGoToTheLog(t *testing.T) {
	s := emptyScene(t, func(r *gate.Rules) { r.Chat = false })
	s.tick()
	s.want(s.told("pullgate approve web "+s.base.Short()), "the log is %q, want the question in it", s.Log)
	s.must(s.answer(spool.ActionApply, s.base))
	s.units()
	s.wantApplied(s.base)
	wantLen(s, "the outbox", s.Spool.Outbox, 0)
	s.want(s.told("instance web: applied"), "the log is %q, want the report in it", s.Log)
}
