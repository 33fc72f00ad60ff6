package fleetsim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/message"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

// An order covers only what was shown.

// driftLook is longer than a member takes to notice a hand edit.
const driftLook = 16 * time.Minute

// syncedScene has members that sync a first commit, with no soak. prepare comes before that.
func syncedScene(t *testing.T, prepare func(*scene), hosts ...fleet.Host) *scene {
	s := emptyScene(t, hosts...)
	s.lead.Edit(func(r *gate.Rules) { r.Fleet.Soak = 0 })
	for _, n := range s.members {
		n.Edit(syncs)
	}
	if prepare != nil {
		prepare(s)
	}
	files := fake.Tree{}
	for _, path := range repoPaths {
		files[path] = fake.Text("the first of " + path + "\n")
	}
	s.tickMembers()
	s.first = s.commit(repo.SHA{}, files, good)
	s.tick(s.lead)
	s.approveAll()
	s.minutes(8)
	s.wantSaid("rolled out")
	s.trace, s.chat = nil, nil
	return s
}

// approveAll has as many people tap Apply as it takes.
func (s *scene) approveAll() {
	s.t.Helper()
	s.press(spool.ActionApply)
	if s.status(s.lead).Question != nil && s.tapAs(dba, spool.ActionApply) {
		s.units(s.lead)
	}
}

// pushFile sets one file.
func (s *scene) pushFile(path string, f fake.File) {
	s.commit(s.server.Tip, s.server.Files(s.server.Tip).With(path, f), good)
}

// asked is the text of the open question, after the lead's next run.
func (s *scene) asked(words ...string) string {
	s.t.Helper()
	s.tick(s.lead)
	for _, m := range slices.Backward(s.buttons) {
		if offers(m, spool.ActionApply) {
			text := message.Plain(m.Text)
			if !hasAll(text, words...) {
				s.t.Fatalf("the question lacks one of %q:\n%s", words, text)
			}
			return text
		}
	}
	s.t.Fatal("no question is open")
	return ""
}

func (s *scene) wantLine(text string, words ...string) {
	s.t.Helper()
	if !hasLine(text, words...) {
		s.t.Fatalf("no line has %q in:\n%s", words, text)
	}
}

func (s *scene) wantNoLine(text string, words ...string) {
	s.t.Helper()
	if hasLine(text, words...) {
		s.t.Fatalf("a line has %q in:\n%s", words, text)
	}
}

// said is all of the chat that the scene has not forgotten, with edits and attachments.
func (s *scene) said() string {
	var all strings.Builder
	for _, m := range s.chat {
		all.WriteString(wholeText(m) + "\n")
	}
	return all.String()
}

func (s *scene) wantFile(host fleet.Host, path, want string) {
	s.t.Helper()
	if got := s.member(host).file(path); got != want {
		s.t.Fatalf("%s has %q in %s, want %q", host, got, path, want)
	}
}

func (s *scene) wantFileOf(host fleet.Host, path string, sha repo.SHA) {
	s.t.Helper()
	s.wantFile(host, path, s.server.Files(sha)[path].Data)
}

// wantTwoTaps shows that the open question gives the host nothing for one tap, and the file for two.
func (s *scene) wantTwoTaps(host fleet.Host, path string) {
	s.t.Helper()
	before := s.member(host).file(path)
	s.asked(path, "2 approvals")
	s.press(spool.ActionApply)
	s.minutes(5)
	s.wantFile(host, path, before)
	s.tapAs(dba, spool.ActionApply)
	s.minutes(6)
	s.wantFileOf(host, path, s.server.Tip)
}

func TestTheQuestionNamesAHandEditAndTheReportSaysWhereItsCopyIs(t *testing.T) {
	s := syncedScene(t, nil, "web1", "db1")
	s.editByHand(s.member("db1"), "db/conf")
	s.rounds(2, driftLook)
	sha := s.push(good, "common")
	s.asked("Edited by hand", "db1: db/conf")
	s.press(spool.ActionApply)
	s.rounds(8, 5*time.Minute)
	s.wantOn(sha, "web1", "db1")
	s.wantFileOf("db1", "db/conf", sha)
	s.wantNoLine(s.said(), "in order again")
	s.wantSaid("Overwrote your edit of db/conf on db1", "A copy is in /")
}

func TestAMemberStopsForAHandEditThatNoQuestionNamed(t *testing.T) {
	for when, before := range map[string]int{"before the question": 0, "before the tap": 1, "before its run": 2,
		"before its apply": 3} {
		t.Run(when, func(t *testing.T) {
			s := syncedScene(t, nil, "db1")
			db1, edit := s.member("db1"), ""
			sha := s.push(good, "common")
			for i, step := range []func(){
				func() { s.tick(s.lead) }, func() { s.press(spool.ActionApply) },
				func() { s.must(s.run(db1)) }, func() { s.units(db1) },
			} {
				if i == before {
					edit = s.editByHand(db1, "db/conf")
				}
				step()
			}
			s.minutes(4)
			s.wantFile("db1", "db/conf", edit)
			s.wantFileOf("db1", "common/conf", s.first)
			s.wantLine(s.asked(), "db1", "db/conf")
			s.press(spool.ActionApply)
			s.minutes(4)
			s.wantFileOf("db1", "db/conf", sha)
			s.wantSaid("rolled out")
		})
	}
}

func TestAnApprovalOfOneHandEditCoversNoOther(t *testing.T) {
	for name, other := range map[string]struct {
		host fleet.Host
		path string
	}{"in another file": {"db1", "common/secret"}, "on another host": {"db2", "db/conf"}} {
		t.Run(name, func(t *testing.T) {
			s := syncedScene(t, nil, "db1", "db2")
			s.editByHand(s.member("db1"), "db/conf")
			s.rounds(2, driftLook)
			s.approve(good, "common")
			edit := s.editByHand(s.member(other.host), other.path)
			s.minutes(6)
			s.wantLine(s.asked(), string(other.host), other.path)
			s.press(spool.ActionSkip)
			s.rounds(6, ttl/2)
			s.wantFile(other.host, other.path, edit)
		})
	}
}

func TestAnEditOfAHostThatCatchesUpIsAskedAbout(t *testing.T) {
	s := syncedScene(t, nil, "web1", "pi1")
	pi := s.member("pi1")
	pi.offline = true
	sha := s.approve(good, "common")
	s.minutes(8)
	s.wantSaid("rolled out")
	edit := s.editByHand(pi, "pi/conf")
	pi.offline = false
	s.minutes(4)
	s.wantFile("pi1", "pi/conf", edit)
	s.wantLine(s.asked(), "pi1", "pi/conf")
	s.press(spool.ActionApply)
	s.minutes(4)
	s.wantOn(sha, "web1", "pi1")
}

func TestARollbackStopsForAHandEditAndTryAgainCoversIt(t *testing.T) {
	s := syncedScene(t, nil, "web1", "db1")
	s.approve(good, "common")
	s.minutes(1)
	s.press(spool.ActionStop)
	edit := s.editByHand(s.member("web1"), "web/conf")
	s.press(spool.ActionRollBack)
	s.minutes(4)
	s.wantFile("web1", "web/conf", edit)
	s.wantSaid("the rollback has stopped", "web1", "web/conf")
	s.press(spool.ActionTryAgain)
	s.minutes(4)
	s.wantOn(s.first, "web1", "db1")
	s.wantFileOf("web1", "web/conf", s.first)
}

func TestUnderAnAutoLeadAMemberOverwritesAHandEditAndThatIsReported(t *testing.T) {
	s := syncedScene(t, nil, "db1")
	s.autoLead()
	s.minutes(1)
	sha := s.push(good, "common")
	s.tick(s.lead)
	s.editByHand(s.member("db1"), "db/conf")
	s.minutes(5)
	s.wantFileOf("db1", "db/conf", sha)
	s.wantSaid("Overwrote your edit of db/conf on db1", "A copy is in /")
}

func TestTheFilesThatANewHostHadAreTakenOverKeptAndReported(t *testing.T) {
	s := syncedScene(t, nil, "web1")
	db1 := s.join("db1")
	db1.Edit(syncs)
	own := s.editByHand(db1, "db/conf")
	s.minutes(4)
	s.wantFileOf("db1", "db/conf", s.first)
	if !strings.Contains(fmt.Sprint(db1.Files.Saves), own) {
		t.Error("db1 kept no copy")
	}
	s.wantLine(s.said(), "db1", "db/conf")
}

func TestAHostWhoseFirstApplyFailedIsNoLongerNew(t *testing.T) {
	s := syncedScene(t, nil, "web1")
	db1 := s.join("db1")
	db1.Edit(syncs)
	db1.sick = true
	s.minutes(3)
	db1.sick = false
	s.must(s.resume(db1))
	edit := s.editByHand(db1, "db/conf")
	s.approve(good, "common")
	s.minutes(5)
	s.wantFile("db1", "db/conf", edit)
	s.asked("db1: db/conf")
	s.press(spool.ActionApply)
	s.minutes(5)
	s.wantFileOf("db1", "db/conf", s.first)
}

func watchesDB(s *scene) {
	s.lead.Edit(approvers(2))
	s.lead.Edit(func(r *gate.Rules) { r.Watch = pattern.Globs{"db/**"} })
}

func TestTheLeadsScopeGrowsOnlyThroughAQuestionThatShowsWhatItAdds(t *testing.T) {
	for name, push := range map[string]bool{"with a push elsewhere": true, "with no push": false} {
		t.Run(name, func(t *testing.T) {
			s := syncedScene(t, func(s *scene) {
				watchesDB(s)
				s.lead.Edit(func(r *gate.Rules) { r.Scope = pattern.List{"common/**", "web/**"} })
			}, "web1")
			s.lead.Edit(widens("db"))
			s.join("db1").Edit(syncs)
			if push {
				s.push(good, "web")
			}
			s.minutes(4)
			s.wantFile("db1", "db/conf", "")
			s.wantTwoTaps("db1", "db/conf")
		})
	}
}

func TestAWiderScopeOfTheLeadIsNotApprovedByAQuestionThatLeftItOut(t *testing.T) {
	s := syncedScene(t, func(s *scene) {
		watchesDB(s)
		s.lead.Edit(func(r *gate.Rules) { r.Scope = pattern.List{"common/**", "web/**"} })
	}, "web1")
	s.lead.Edit(widens("db"))
	s.push(good, "web")
	s.asked("db/conf", "2 approvals") // a member for it may come later
}

func TestTheQuorumCountsAWatchedChangeThatOnlyAMemberWhichIsBehindGets(t *testing.T) {
	s := syncedScene(t, watchesDB, "web1", "db1")
	s.member("db1").offline = true
	s.push(good, "db")
	s.tick(s.lead)
	s.approveAll()
	s.rounds(4, timeout/2)
	s.press(spool.ActionGoOn)
	s.tapAs(dba, spool.ActionGoOn)
	s.minutes(3)
	s.wantSaid("rolled out", "db1")
	s.push(good, "web")
	s.asked("db/conf", "2 approvals")
}

func TestWhatAMemberWatchesIsWarnedOfAndTakesTheQuorum(t *testing.T) {
	watch := func(r *gate.Rules) { r.Watch = pattern.Globs{"web/conf"} }
	team := func(s *scene) { s.lead.Edit(approvers(2)) }
	t.Run("before the question", func(t *testing.T) {
		s := syncedScene(t, team, "web1", "db1")
		s.edit("web1", watch)
		s.minutes(2)
		s.push(good, "web")
		s.wantLine(s.asked(), "⚠", "atche", "web/conf")
		s.wantLine(s.asked(), "atche", "web1")
		s.wantTwoTaps("web1", "web/conf")
	})
	t.Run("after the tap", func(t *testing.T) {
		s := syncedScene(t, team, "web1")
		s.approve(good, "web")
		s.edit("web1", watch)
		s.minutes(4)
		s.wantFileOf("web1", "web/conf", s.first)
		s.wantTwoTaps("web1", "web/conf")
	})
	t.Run("on a new host", func(t *testing.T) {
		s := syncedScene(t, team, "db1")
		s.join("web1").Edit(func(r *gate.Rules) { syncs(r); watch(r) })
		s.minutes(4)
		s.wantFile("web1", "web/conf", "")
		s.wantTwoTaps("web1", "web/conf")
	})
	t.Run("under auto.paths, whatever the quorum", func(t *testing.T) {
		s := syncedScene(t, nil, "web1")
		s.lead.Edit(func(r *gate.Rules) { r.Auto = pattern.Scope("common") })
		s.push(good, "common")
		s.tick(s.lead)
		s.edit("web1", func(r *gate.Rules) { r.Watch = pattern.Globs{"common/conf"} })
		s.minutes(4)
		s.wantFileOf("web1", "common/conf", s.first)
		s.wantLine(s.asked(), "atche", "web1", "common/conf")
	})
	t.Run("under an auto lead", func(t *testing.T) {
		s := syncedScene(t, team, "web1")
		s.autoLead()
		s.edit("web1", watch)
		s.push(good, "web")
		s.minutes(4)
		s.wantTwoTaps("web1", "web/conf")
	})
}

func TestAMemberWithMoreToGetIsListedAsChangingAndWaitsForThatQuestion(t *testing.T) {
	for name, more := range map[string]struct {
		edit     func(*gate.Rules)
		path, at string
	}{
		"a wider scope": {widens("db"), "db/conf", "/srv/app/db/conf"},
		"a new place":   {addsPlace, "common/secret", "/etc/common/secret"},
	} {
		for when, before := range map[string]func(*scene, func()){
			"with no push":        func(_ *scene, edit func()) { edit() },
			"before the question": func(s *scene, edit func()) { edit(); s.tickMembers(); s.push(good, "pi") },
			"after the tap":       func(s *scene, edit func()) { s.approve(good, "web"); edit() },
		} {
			t.Run(name+" "+when, func(t *testing.T) {
				s := syncedScene(t, nil, "web1", "pi1")
				before(s, func() { s.edit("web1", more.edit) })
				s.minutes(4)
				s.wantApplies("web1", s.first, 1)
				if _, has := s.member("web1").Files.At[more.at]; has {
					t.Fatalf("web1 got %s unasked", more.at)
				}
				if text := s.asked("New repo.paths or [[sync]]: web1", more.path); !changes(text, "web1") {
					t.Fatalf("web1 is not listed as changing:\n%s", text)
				}
				s.press(spool.ActionApply)
				s.minutes(5)
				if _, has := s.member("web1").Files.At[more.at]; !has {
					t.Fatalf("web1 lacks %s", more.at)
				}
			})
		}
	}
}

func TestAQuestionThatLeftAMemberOutCoversNothingOfItsOwn(t *testing.T) {
	for name, c := range map[string]struct {
		own  func(*scene)
		path string
	}{
		"a watched path": {func(s *scene) {
			s.edit("db1", func(r *gate.Rules) { r.Watch = pattern.Globs{"common/conf"} })
		}, "common/conf"},
		"a hand edit":   {func(s *scene) { s.editByHand(s.member("db1"), "db/conf") }, "db1: db/conf"},
		"a wider scope": {func(s *scene) { s.edit("db1", widens("pi")) }, "pi/conf"},
	} {
		t.Run(name, func(t *testing.T) {
			s := syncedScene(t, func(s *scene) { s.lead.Edit(approvers(2)) }, "web1", "db1")
			s.must(s.steerMember(spool.WordPause, "db1", root))
			c.own(s)
			s.rounds(2, driftLook)
			sha := s.approve(good, "common")
			s.minutes(4)
			s.wantSaid("rolled out")
			s.must(s.steerMember(spool.WordResume, "db1", root))
			s.minutes(4)
			s.wantOn(sha, "web1")
			s.asked("db1", c.path)
			s.approveAll()
			s.minutes(4)
			s.wantOn(sha, "web1", "db1")
		})
	}
}

func TestAWiderScopeThatAddsNoFileIsAskedAboutAtMostOnce(t *testing.T) {
	s := syncedScene(t, nil, "web1")
	s.edit("web1", widens("empty"))
	s.minutes(3)
	s.tap(spool.ActionApply)
	s.minutes(5)
	s.chat = nil
	s.rounds(6, ttl/2)
	s.wantQuiet()
}

func TestALinkThatLeavesAMembersPlaceIsWarnedOfOrRefused(t *testing.T) {
	start := func(t *testing.T, refusing func(*scene) *node) *scene {
		s := syncedScene(t, func(s *scene) {
			s.edit("web1", func(r *gate.Rules) { r.Sync = syncplan.Places{{From: "web", To: "/srv/app/web"}} })
			if refusing != nil {
				refusing(s).Edit(func(r *gate.Rules) { r.RefuseSymlinks = true })
			}
		}, "web1")
		s.pushFile("web/link", fake.Symlink("../common/secret"))
		return s
	}
	t.Run("by default", func(t *testing.T) {
		s := start(t, nil)
		s.wantLine(s.asked(), "⚠ Symlink out", "web/link")
	})
	for who, refusing := range map[string]func(*scene) *node{
		"the lead": func(s *scene) *node { return s.lead }, "the member": func(s *scene) *node { return s.members[0] },
	} {
		t.Run("under refuse_symlinks on "+who, func(t *testing.T) {
			s := start(t, refusing)
			s.minutes(1)
			s.tap(spool.ActionApply)
			s.minutes(4)
			s.wantFile("web1", "web/link", "")
			s.wantLine(s.said(), "web/link")
		})
	}
}

func TestWhatAnyMemberHidesStaysOutOfTheChat(t *testing.T) {
	for name, hide := range map[string]func(*gate.Rules){
		"by its pattern": func(r *gate.Rules) { r.Hide = pattern.Globs{"common/secret"} },
		"in a list that is too long for a report": func(r *gate.Rules) {
			for i := range 3000 {
				r.Hide = append(r.Hide, pattern.Glob(fmt.Sprintf("vault/of/many/secrets/%d", i)))
			}
			r.Hide = append(r.Hide, "common/secret")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := syncedScene(t, func(s *scene) { s.edit("db1", hide) }, "web1", "db1")
			s.lead.Edit(func(r *gate.Rules) { r.Show = gate.ShowPatch })
			s.pushFile("common/secret", fake.Text("password = swordfish\n"))
			s.pushFile("web/conf", fake.Text("port = 8080\n"))
			s.wantLine(s.asked("common/secret"), "leaves out", "db1")
			s.wantNoLine(s.said(), "swordfish")
			if len(s.member("db1").Rules.Hide) == 1 {
				s.wantLine(s.said(), "port = 8080")
			}
		})
	}
}

func TestACommitThatReplacesAMembersOwnCommandIsWarnedOfAndTakesTheQuorum(t *testing.T) {
	s := syncedScene(t, func(s *scene) {
		s.lead.Edit(approvers(2))
		s.edit("web1", func(r *gate.Rules) { r.Own = pattern.Globs{"web/apply.sh"} })
	}, "web1")
	s.pushFile("web/apply.sh", fake.Script("#!/bin/sh\n"))
	s.wantLine(s.asked(), "⚠", "own", "web/apply.sh")
	s.wantTwoTaps("web1", "web/apply.sh")
}

func TestAHostWithAMembersNameAndAnotherKeyAppliesNothing(t *testing.T) {
	s := syncedScene(t, nil, "web1")
	stranger := s.twin(s.member("web1"))
	stranger.keys.Own = "a key that nobody added"
	s.members = append(s.members, stranger)
	sha := s.approve(good, "web")
	s.minutes(6)
	s.wantFileOf("web1", "web/conf", sha)
	if len(stranger.Runner.Ran)+len(stranger.Files.At) > 0 {
		t.Errorf("it ran %d commands, and has %v", len(stranger.Runner.Ran), stranger.Files.At)
	}
	s.wantWaiting(stranger, "key")
}
