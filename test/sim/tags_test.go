package sim

import (
	"slices"
	"testing"

	"pullgate/internal/gate"
	"pullgate/internal/gate/status"
	"pullgate/internal/repo"
	"pullgate/test/sim/fake"
)

func tagged(r *gate.Rules) { r.Tags.Pattern = "v*" }

// tagScene has v1.9.1 applied.
func tagScene(t *testing.T, configs ...func(*gate.Rules)) *scene {
	s := emptyScene(t, append(configs, tagged)...)
	s.tag("v1.9.1", s.base)
	s.deploy()
	s.wantRelease("v1.9.1")
	s.Runner.Ran = nil
	return s
}

func (w *world) tag(name string, sha repo.SHA) repo.SHA {
	w.note("tag %s on %s", name, sha.Short())
	w.Repo.SetTag(name, fake.Tag{Commit: sha, Message: "Notes of " + name})
	return sha
}

func (s *scene) wantRelease(name string) {
	s.t.Helper()
	wantEqual(s, "the applied release", s.Store.State().Applied.Tag.Name, name)
}

func TestTheHighestVersionIsAskedAboutWithWhatItLacks(t *testing.T) {
	s := tagScene(t)
	hotfix := s.tag("v1.9.2", s.pushOn(s.base, good))
	s.deploy()
	next := s.tag("v1.10.0", s.pushOn(s.base, good))
	s.tag("v1.9.3", s.pushOn(hotfix, good))
	s.tag("v2.0.0-rc.1", s.pushOn(next, good))
	s.Runner.Ran = nil
	s.tick()
	s.question(next, "v1.9.2 → v1.10.0", "Notes of v1.10.0", "lacks (1)", hotfix.Short())
	s.yes(next)
	wantEqual(s, "PULLGATE_TAG", s.wantRan(apply(next))[0].Var("PULLGATE_TAG"), "v1.10.0")
	wantEqual(s, "the history's tag", s.Store.History[len(s.Store.History)-1].Tag, "v1.10.0")
	s.tick()
	wantEqual(s, "status", *s.wantStatus("new release; the host is up to date").Tags.Applied, "v1.10.0")

	s.configure("prereleases", func(r *gate.Rules) { r.Tags.Prereleases = true })
	s.deploy()
	s.wantRelease("v2.0.0-rc.1")
	s.Repo.SetTag("v2.0.0", fake.Tag{Commit: s.Store.State().Applied.SHA})
	s.deploy()
	s.wantRelease("v2.0.0")
}

func TestATagOnAnAncestorNeedsAllowOlder(t *testing.T) {
	s := tagScene(t)
	s.tag("v2.0.0", s.push(good))
	s.deploy()
	s.tag("v2.1.0", s.base)
	s.tick()
	s.wantNoQuestion()
	s.wantTold(1, "v2.1.0", "allow_older")
	s.configure("allow_older", older)
	s.deploy()
	s.wantRelease("v2.1.0")
}

func TestAMovedTagIsRefusedAndReportedOnce(t *testing.T) {
	s := tagScene(t)
	s.tapOnly(func() repo.SHA { defer s.tick(); return s.tag("v2.0.0", s.push(good)) }(), yes)
	moved := s.tag("v2.0.0", s.push(good))
	s.tag("v1.9.1", moved)
	s.tick()
	s.tick()
	s.wantRan()
	s.wantNoQuestion()
	s.wantTold(1, "tag that moved", "The tag v2.0.0")
	s.wantTold(1, "tag that moved", "The tag v1.9.1")
	s.must(s.askAgain())
	s.tick()
	s.question(moved, "v1.9.1 → v2.0.0")
}

func TestADeletedTagNeverTakesTheHostBack(t *testing.T) {
	s := tagScene(t, older)
	s.tag("v2.0.0", s.push(good))
	s.deploy()
	s.tag("v1.9.2", s.pushOn(s.base, good))
	s.tag("v3.0.0", s.push(good))
	s.tick()
	delete(s.Repo.Tags, "v3.0.0")
	delete(s.Repo.Tags, "v2.0.0")
	s.tick()
	s.wantNoQuestion()
	s.wantRelease("v2.0.0")
	s.wantStatus("up to date")
}

func TestAMistakenVersionBlocksNoLaterRelease(t *testing.T) {
	for name, getRidOf := range map[string]func(*scene, repo.SHA){
		"skipped": func(s *scene, sha repo.SHA) { s.tick(); s.no(sha) },
		"expired": func(s *scene, _ repo.SHA) { s.tick(); s.wait(s.Rules.ApprovalTTL); s.tick() },
		"refused": func(s *scene, sha repo.SHA) {
			s.Repo.SetTag("v999", fake.Tag{Commit: sha, Message: "Notes", Inside: "v1.0.0"})
			s.tick()
			s.wantTold(1, "v999", "another name")
		},
		"rolled back": func(s *scene, _ repo.SHA) {
			s.deploy()
			s.wantRelease("v999")
			s.must(s.rollback(repo.SHA{}))
			s.deploy()
			s.wantRelease("v1.9.1")
		},
	} {
		for _, config := range []func(*gate.Rules){signed, scoped} {
			t.Run(name, func(t *testing.T) {
				s := tagScene(t, signed, config)
				mistaken := s.tag("v999", s.push(good))
				getRidOf(s, mistaken)
				s.tag("v1.10.0", mistaken)
				s.deploy()
				s.wantRelease("v1.10.0")
				s.tick()
				s.wantNoQuestion()
				s.tag("v1.11.0", s.push(good))
				s.deploy()
				s.wantRelease("v1.11.0")
			})
		}
	}
}

func TestAMistakenVersionOnTheAppliedCommitCanBeRolledBack(t *testing.T) {
	s := tagScene(t)
	s.tag("v999", s.base)
	s.deploy()
	s.wantRelease("v999")
	s.must(s.rollback(repo.SHA{}))
	s.deploy()
	s.wantRelease("v1.9.1")
	s.tag("v1.10.0", s.push(good))
	s.deploy()
	s.wantRelease("v1.10.0")
	passed := s.wantStatus("up to date").Tags.Passed
	s.want(slices.Equal(passed, []status.PassedTag{{Tag: "v999", Why: "left"}}), "status passes over %v", passed)
}

func TestAReleaseThatChangesNothingInScopeStandsForEarlierOnesAlone(t *testing.T) {
	s := tagScene(t, scoped)
	s.tag("v1.9.2", s.push(good))
	s.tag("v999", s.commit(s.Repo.Tip, s.Repo.Files(s.base), good))
	s.tick()
	s.tick()
	s.wantNoQuestion()
	s.tag("v998", s.base)
	s.tag("v1.10.0", s.push(good))
	s.tick()
	s.deploy()
	s.wantRelease("v1.10.0")
}

func TestOnlyAFewReleasesInARowAreRefused(t *testing.T) {
	s := tagScene(t, signed)
	for _, minor := range "abcdefghi" {
		s.Repo.SetTag("v2."+string('1'+minor-'a'), fake.Tag{Commit: s.push(good)})
	}
	for range 10 {
		s.tick()
	}
	s.wantTold(6, "lightweight")
	s.wantStatus("Blocked")
}

func TestATagOnNoCommitIsPassedOver(t *testing.T) {
	s := tagScene(t)
	s.Repo.SetTag("v999", fake.Tag{Message: "A key"})
	s.wantError(s.run(), "leads to no commit")
	s.tag("v2.0.0", s.push(good))
	s.deploy()
	s.wantRelease("v2.0.0")
}

func TestARefusedReleaseDoesNotHideASkippedOneFromAskAgain(t *testing.T) {
	for trait, askedAgain := range map[trait]bool{badPath: true, unsigned: true, failsCheck: false} {
		s := tagScene(t, checked, signed)
		s.tag("v1.9.2", s.pushOn(s.base, trait))
		if trait == unsigned {
			s.Repo.SetTag("v1.9.2", fake.Tag{Commit: s.Repo.Tip})
		}
		skipped := s.tag("v2.0.0", s.pushOn(s.base, good))
		s.tick()
		s.no(skipped)
		s.tick()
		s.wantNoQuestion()
		s.must(s.askAgain())
		s.tick()
		if askedAgain {
			s.question(skipped)
		} else { // the owner meant another try of the check
			s.wantNoQuestion()
		}
	}
}
