package sim

import (
	"strings"
	"testing"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/digest"
	"pullgate/internal/gate"
	"pullgate/internal/message"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/review/change"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
	"pullgate/test/fakebot"
	"pullgate/test/sim/fake"
)

func TestMessagesKeepTheirOrderWhenTheClockStepsBack(t *testing.T) {
	s := newScene(t)
	b := s.push(good)
	s.must(s.run())
	s.setClock(-time.Hour)
	c := s.push(good)
	s.must(s.run())
	var kinds []spool.Kind
	for _, l := range s.Spool.Outbox {
		kinds = append(kinds, l.Message.Kind)
	}
	wantList(s, "the outbox", kinds, spool.Ask, spool.Edit, spool.Ask)
	s.listen()
	s.question(c)
	s.wantMark(b)
}

func TestAQuestionFromTheFutureIsAskedAfresh(t *testing.T) {
	s := newScene(t, func(r *gate.Rules) { r.QuestionsPerDay = 3 })
	const years = 10 * 365 * 24 * time.Hour
	s.setClock(years)
	b := s.offer(good)
	s.setClock(-years)
	s.tick()
	s.wantTold(1, "Withdrawn", "clock was set back")
	s.question(b, "by Mar 2 21:00")
	s.yes(b)
	s.wait(25 * time.Hour)
	for range 3 {
		s.wantApplied(s.ship(good)) // nor does it fill the daily limit for years
	}
}

func TestATapThatIsReadLateLeavesNoMark(t *testing.T) {
	s := newScene(t)
	b := s.offer(good)
	s.wait(s.Rules.ApprovalTTL - 30*time.Second)
	s.tapOnly(b, yes)
	s.wait(5 * time.Minute)
	s.tick()
	s.wantRan()
	s.wantTold(1, "expired before the host read the tap")
	s.tick()
	s.question(b)
}

func TestAnApplyVoidsEveryOlderQuestion(t *testing.T) {
	for _, first := range []trait{good, failsApply} {
		t.Run(first.String(), func(t *testing.T) {
			s := newScene(t)
			b := s.offer(first, "policy/sudoers")
			s.tapOnly(b, yes)
			c := s.commit(b, s.Repo.Files(s.base), good) // undoes the watched change
			s.must(s.run())
			s.listen()
			stale := s.code(c)
			s.units()
			s.forge(stale, spool.ActionApply)
			s.units()
			s.wantRan(apply(b))
			s.wantTold(1, "not applied, as the question had been withdrawn")
			s.tick()
			s.question(c, "Watched path changed (1)")
		})
	}
}

func TestOfTwoTapsInTheInboxOnlyTheFirstApplies(t *testing.T) {
	s := newScene(t, older)
	b := s.offer(good)
	s.tapOnly(b, yes)
	c := s.push(good)
	s.must(s.run())
	s.listen()
	s.yes(c)
	s.wantRan(apply(b))
	s.wantTold(1, "another approval came first", c.Short())
}

func TestAnOlderQuestionIsNoWayBackEvenWithAllowOlder(t *testing.T) {
	s := newScene(t, older)
	b := s.offer(good)
	c := s.ship(good)
	s.forge(s.code(b), spool.ActionApply)
	s.units()
	s.wantRan(apply(c))
	s.wantTold(1, "not applied", b.Short())
}

func TestASecondCodeForACommitGetsPastNeitherAHoldNorASkip(t *testing.T) {
	for action, want := range map[spool.Action]int{spool.ActionApply: 1, spool.ActionSkip: 0} {
		t.Run(string(action), func(t *testing.T) {
			s := newScene(t)
			b := s.offer(failsApply)
			first := s.code(b)
			s.offer(good)
			s.reset(b)
			s.tick()
			s.forge(s.code(b), action)
			s.units()
			s.forge(first, spool.ActionApply)
			s.units()
			wantLen(s, "applies", s.Runner.Ran, want)
		})
	}
}

func TestAChangeOfModeCarriesNoApprovalOver(t *testing.T) {
	s := newScene(t, auto)
	b := s.push(good)
	s.must(s.run())
	s.configure("ask", func(r *gate.Rules) { r.Mode = gate.ModeAsk })
	s.units()
	s.wantRan()
	s.tick()
	s.question(b)
	s.configure("auto", auto)
	s.tick()
	s.wantNoQuestion()
	s.wantApplied(b)
}

func TestANewConfigOrPolicyVoidsTheQuestion(t *testing.T) {
	for name, change := range map[string]func(*gate.Rules){
		"a command": renamed,
		"a policy":  func(r *gate.Rules) { r.Policy = digest.Of([]byte("new")) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			b := s.offer(good)
			s.configure(name, change)
			wantNil(s, "the question in status", s.wantStatus("the next run").Question)
			s.yes(b)
			s.wantRan()
			s.wantTold(1, "not applied", "the config changed")
			s.deploy()
			s.wantApplied(b)
		})
	}
}

func TestAnotherSourceVoidsTheQuestionAndResetsNothing(t *testing.T) {
	s := newScene(t)
	b := s.offer(good)
	s.configure("url", func(r *gate.Rules) { r.URL = "ssh://git@git.example.com/ops/other.git" })
	other := s.pushOn(repo.SHA{}, good)
	s.yes(b)
	s.tick()
	s.tick()
	s.wantRan()
	s.wantTold(1, "now following another repo or branch", "other.git")
	s.wantTold(1, "not a descendant", other.Short(), "allow_older")
}

func TestAQuestionIsVoidOnceItsCommitLeavesTheBranch(t *testing.T) {
	for name, move := range map[string]func(*scene){
		"for one that is refused": func(s *scene) { s.pushOn(s.base, badPath) },
		"for the applied one":     func(s *scene) { s.reset(s.base) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			b := s.offer(good)
			s.tapOnly(b, yes)
			move(s)
			s.tick()
			s.wantRan()
			s.wantMark(b)
			s.wantTold(1, "not applied, as the question had been withdrawn")
		})
	}
}

func TestATapWhilePausedIsAskedForAgain(t *testing.T) {
	s := newScene(t)
	b := s.offer(good)
	s.pause()
	s.yes(b)
	s.wantRan()
	s.wantTold(1, "not applied, as the instance is paused", "a fresh question follows")
	s.must(s.resume())
	s.deploy()
	s.wantApplied(b)
}

func TestATapWhileOffIsAskedForAgain(t *testing.T) {
	s := newScene(t)
	b := s.offer(good)
	s.configure("off", off)
	s.yes(b)
	s.wantRan()
	s.wantTold(1, "not applied, as the instance is off", "a fresh question follows")
	s.configure("ask", func(r *gate.Rules) { r.Mode = gate.ModeAsk })
	s.deploy()
	s.wantApplied(b)
}

func TestARetryNeverPostsButtonsForAClosedQuestion(t *testing.T) {
	s := newScene(t)
	s.bot.Fail(fakebot.Fault{Method: "sendMessage", Err: fakebot.TooManyRequests(30)})
	s.offer(good)
	c := s.offer(good)
	s.wantNoQuestion()
	s.wait(30 * time.Second)
	s.listen()
	s.question(c)
}

func TestAMessageThatTelegramRefusesBlocksNothing(t *testing.T) {
	s := newScene(t)
	s.bot.Fail(fakebot.Fault{Method: "sendMessage", Err: fakebot.BadRequest(refusedForGood)})
	b := s.offer(good)
	s.wantTold(1, "a question could not be sent", b.Short())
	s.wait(s.Rules.ApprovalTTL)
	s.tick()
	s.question(b) // nobody saw it, so it has no mark
	wantLen(s, "the outbox", s.Spool.Outbox, 0)
}

func TestASkipIsKeptAndNamedInLaterQuestions(t *testing.T) {
	s := newScene(t, older)
	b := s.offer(good)
	s.no(b)
	s.tick()
	s.wantNoQuestion()
	c := s.offer(good)
	s.question(c, "Contains a commit that you skipped (1): "+b.Short())
	s.yes(c)
	s.reset(b)
	s.configure("a command", renamed)
	s.tick()
	s.wantNoQuestion()
	s.wantStatus("was skipped")
}

func TestASkipThatIsReadLateIsNamedInTheNewerQuestion(t *testing.T) {
	s := newScene(t)
	s.tapOnly(s.offer(good), no)
	c := s.offer(good)
	s.tick()
	s.question(c, "you skipped")
}

func TestAQuestionIsAskedWithoutItsSummary(t *testing.T) {
	s := newScene(t, func(r *gate.Rules) { r.Summary = []string{"/bin/summary"} })
	s.results(command.Summary, command.Failed)
	s.question(s.offer(good), "⚠ The summary is missing")
}

func TestAFailedCheckIsAVerdict(t *testing.T) {
	s := newScene(t, checked)
	b := s.offer(failsCheck)
	s.must(s.run())
	s.wantRan(check(b))
	s.wantTold(1, "the check failed", b.Short(), "line 3: <bad> & worse", "pullgate ask-again")
	s.configure("a command", renamed)
	s.tick()
	s.wantRan(check(b))
}

func TestAFaultMarksNoCommit(t *testing.T) {
	for name, fault := range map[string]func(*scene){
		"a full disk":               func(s *scene) { s.failAll("Runner.Export") },
		"a check that cannot start": func(s *scene) { s.failAll("Runner.Run") },
		"an unreadable object":      func(s *scene) { s.failAll("Repo.Dir") },
		"unreadable keys":           func(s *scene) { s.failAll("Signatures.Verify") },
		"a shutdown": func(s *scene) {
			s.way = func(c fake.Call) fake.Way { c.Process.Stopping = true; return fake.Works }
			s.results(command.Check, command.Interrupted, command.Failed, command.Killed, command.Killed)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, checked, signed)
			b := s.push(good)
			fault(s)
			for range 4 {
				s.want(s.run() != nil, "the run ended well, want its fault")
			}
			s.wantMark(b)
			s.way = nil
			s.wantStatus("Runs are failing")
			s.tick()
			s.question(b)
		})
	}
}

func TestACheckThatDoesNotFinishGetsThreeTries(t *testing.T) {
	s := newScene(t, checked)
	b := s.push(hangsCheck)
	for range 5 {
		s.tick()
	}
	s.wantRan(check(b), check(b), check(b))
	s.wantTold(1, "the check did not finish", "pullgate ask-again")
}

func TestTightenedLimitsDoNotBlockTheirOwnRepair(t *testing.T) {
	s := newScene(t, rollsBack)
	linked := s.commit(s.base, s.Repo.Files(s.base).With("app/link", fake.Symlink("/etc")), good)
	s.deploy()
	s.configure("limits", func(r *gate.Rules) { r.RefuseSymlinks, r.MaxFiles = true, 4 })
	fix := s.commit(linked, s.Repo.Files(s.base), failsApply)
	s.deploy()
	s.wantRan(apply(linked), apply(fix), apply(linked))
}

func TestAFloodOfBadCommitsIsBounded(t *testing.T) {
	skipUnderRace(t)
	s := newScene(t)
	s.tracing = false
	skipped := s.offer(good)
	s.no(skipped)
	for range 270 {
		s.pushOn(skipped, badPath)
		s.must(s.run())
	}
	s.wantMark(s.Repo.Tip, verdict.BadTree)
	s.wantMark(skipped, verdict.Skipped)
	wantLen(s, "marks", s.Store.State().Marks, 256)
	s.wantTold(20, "bad path")
	s.wantTold(1, "Further ones show only in")
}

func TestAnAutoApprovalThatExpiresLeavesNoMark(t *testing.T) {
	s := newScene(t, auto)
	b := s.push(good)
	s.must(s.run())
	s.wait(s.Rules.ApprovalTTL)
	s.tick()
	s.wantApplied(b)
}

func TestAChangeOutsideTheScopeAsksNothing(t *testing.T) {
	s := newScene(t, scoped, checked, signed, func(r *gate.Rules) { r.QuestionsPerDay = 2 })
	for range 3 {
		s.offer(unsigned, "docs/readme")
	}
	s.wantRan()
	s.wantApplied(s.base)
	wantEqual(s, "behind", s.wantStatus("changes no file of this host").Behind, false)
	wantLen(s, "messages in the chat", s.bot.Messages(), 2)
	c := s.ship(good, "app/conf", "docs/readme")
	r := s.wantRan(check(c), apply(c))[1]
	wantLen(s, "the tree", r.Tree.Under(""), 1)
	wantLen(s, "the old tree", r.Old.Under(""), 1)
	wantList(s, "the changed files", r.Changed, "app/conf")
}

func TestTheSameFilesInScopeAreAskedAboutOnce(t *testing.T) {
	for name, runFirst := range map[string]bool{"ask again after a run": true, "ask again at once": false} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, scoped)
			b := s.offer(good)
			tip := s.offer(good, "docs/readme")
			s.no(b)
			if runFirst {
				tip = s.offer(good, "docs/readme")
				s.wantNoQuestion()
			}
			s.must(s.askAgain())
			s.tick()
			s.yes(tip)
			s.wantApplied(tip)
		})
	}
}

func TestAQuestionIsVoidOnceTheScopeIsBackAsApplied(t *testing.T) {
	s := newScene(t, scoped)
	s.commit(s.offer(good), s.Repo.Files(s.base), good)
	s.tick()
	s.wantNoQuestion()
}

func TestAScopeThatMatchesNothingIsReported(t *testing.T) {
	s := newScene(t, auto)
	s.configure("scope", func(r *gate.Rules) { r.Scope = pattern.List{"hosts/web9/**"} })
	s.tick()
	s.wantRan()
	s.wantTold(1, "no file for this host", "repo.paths")
}

func TestANewScopeIsAskedAboutAndARollbackUsesTheOld(t *testing.T) {
	s := newScene(t, scoped, healthy, rollsBack)
	s.configure("scope", func(r *gate.Rules) { r.Scope = pattern.List{"docs/**"} })
	s.tick()
	s.question(s.base, "The scope changed", "docs/readme (added", "app/conf (removed from the scope")
	s.results(command.Health, command.Failed)
	s.yes(s.base)
	all := s.wantRan(apply(s.base), health(s.base), apply(s.base), health(s.base))
	firstPaths := func(r fake.Ran) []string { return []string{r.Tree.Under("")[0].Path, r.Old.Under("")[0].Path} }
	wantList(s, "the trees of the apply", firstPaths(all[0]), "docs/readme", "app/conf")
	wantList(s, "the trees of the rollback", firstPaths(all[2]), "app/conf", "docs/readme")
}

func TestTheDecisionsComeInTheirOrder(t *testing.T) {
	s := newScene(t, scoped, signed, checked)
	s.results(command.Check, command.Failed)
	for _, c := range []struct {
		parent repo.SHA
		trait  trait
		path   string
		want   verdict.Kind
	}{
		{repo.SHA{}, unsigned, "docs/readme", verdict.NotForward},
		{s.base, unsigned, "docs/readme", verdict.Unchanged},
		{s.base, unsigned, "app/conf", verdict.Unsigned},
		{s.base, good, "app/conf", verdict.CheckFailed},
	} {
		sha := s.pushOn(c.parent, c.trait, c.path)
		s.tick()
		s.wantMark(sha, c.want)
	}
	s.wantRan(check(s.Repo.Tip))
}

func TestAnUnsignedCommitIsRefusedInEveryMode(t *testing.T) {
	for _, mode := range []gate.Mode{gate.ModeAsk, gate.ModeAuto} {
		s := newScene(t, signed, func(r *gate.Rules) { r.Mode = mode })
		b := s.ship(unsigned)
		s.deploy()
		s.wantRan()
		s.wantTold(1, "no good signature", b.Short(), "is not signed")
		s.wantApplied(s.ship(good))
		s.wantTold(0, "Unsigned commits beneath it (2)")
	}
}

func TestRequireAllCoversEveryCommitSinceTheAppliedOne(t *testing.T) {
	s := newScene(t, scoped, signed)
	b := s.push(unsigned, "docs/readme")
	c := s.offer(good)
	s.question(c, "Signed by ops@example.com", "Unsigned commits beneath it (1)")
	s.configure("all", func(r *gate.Rules) { r.Signed = change.RequireAll })
	s.tick()
	s.wantNoQuestion()
	s.wantTold(1, c.Short(), b.Short(), "is not signed", "Every commit since")
}

func TestSignaturesAreVerifiedAgainAtApplyButNotForARollback(t *testing.T) {
	s := newScene(t, signed)
	b := s.ship(good)
	c := s.offer(good)
	clear(s.Signed) // the key has expired
	s.yes(c)
	s.wantTold(1, "refused when the host looked again")
	s.must(s.rollback(repo.SHA{}))
	s.listen()
	s.yes(s.base)
	s.wantRan(apply(b), apply(s.base))
}

func TestAPlanAsksAndMarksNothing(t *testing.T) {
	s := newScene(t, checked)
	for _, c := range []struct {
		trait trait
		want  string
	}{{failsCheck, "the check failed"}, {good, "Apply this commit?"}} {
		before := string(s.Store.Data)
		sha := s.push(c.trait)
		preview, err := s.plan()
		s.must(err)
		s.wantRan(check(sha))
		s.want(strings.Contains(message.Plain(preview.Text), c.want), "the plan is %q, want %q in it", preview.Text, c.want)
		wantEqual(s, "the state", string(s.Store.Data), before)
		wantLen(s, "the outbox", s.Spool.Outbox, 0)
	}
}
