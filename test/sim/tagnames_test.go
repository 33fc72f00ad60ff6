package sim

import (
	"testing"
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/repo"
	"pullgate/internal/review/tags"
	"pullgate/test/sim/frozen"
)

func (s *scene) wantIgnored(want ...tags.Ignored) {
	s.t.Helper()
	wantList(s, "the ignored tags", s.wantStatus("").Tags.Ignored, want...)
}

func TestATagThatMatchesAndDoesNotCountIsNamedOnce(t *testing.T) {
	s := emptyScene(t, tagged)
	for _, name := range []string{"v1.9.0", "v1.9.1-rc.1", "v1.9.1", "other"} {
		s.tag(name, s.base)
	}
	s.deploy()
	s.tick()
	s.wantTold(0, "ignores")
	s.wantIgnored()

	var want []tags.Ignored
	for _, ignored := range []tags.Ignored{
		{Tag: "vnext", Why: tags.NoVersion}, {Tag: "v2.0.0-rc.1", Why: tags.Prerelease},
		{Tag: "v1.8.7", Why: tags.NotHigher},
	} {
		s.tag(ignored.Tag, s.push(good))
		s.tick()
		s.tick()
		s.wantNoQuestion()
		s.wantTold(1, "ignores a tag", ignored.Tag+" "+ignored.Why.Words())
		want = append([]tags.Ignored{ignored}, want...)
		s.wantIgnored(want...)
	}
	s.tag("v2.0.0", s.push(good))
	s.deploy()
	s.tick()
	s.wantIgnored(want[2])
	s.must(s.rollback(repo.SHA{}))
	s.deploy()
	s.tick()
	s.wantRelease("v1.9.1")
	s.wantTold(3, "ignores")
}

func TestAnIgnoredTagsNameStaysText(t *testing.T) {
	s := tagScene(t)
	s.tag("v<b>\u202e\x1b", s.base)
	s.tick()
	s.wantTold(1, "v<b>?? has no version")
	s.wantIgnored(tags.Ignored{Tag: "v<b>??", Why: tags.NoVersion})
}

// upgrade leaves the state as the release that took only semantic versions wrote it.
func (s *scene) upgrade() {
	s.must(s.Store.AsSecondRelease())
	s.model.read()
}

const dormant = "was there before pullgate was upgraded"

func TestTheUpgradeDeploysNoTagByItself(t *testing.T) {
	for name, first := range map[string]func(*scene){
		"at once": func(*scene) {},
		"after a pause": func(s *scene) {
			s.pause()
			s.tick()
			s.must(s.resume())
		},
		"after an outage": func(s *scene) {
			s.Repo.Down = repo.ErrLinkBroke
			s.tick()
			s.Repo.Down = nil
			s.wait(s.Rules.ApprovalTTL)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := tagScene(t, auto)
			lower, higher := s.tag("v1.10.0.1", s.push(good)), s.tag("v2027.01.12", s.push(good))
			s.upgrade()
			first(s)
			s.tick()
			s.question(higher, "v1.9.1 → v2027.01.12", dormant)
			s.wait(s.Rules.ApprovalTTL)
			s.tick()
			s.tick()
			s.question(lower, dormant)
			s.must(s.askAgain())
			s.wantRan()
			s.tick()
			s.yes(lower)
			s.wantRelease("v1.10.0.1")

			s.tag("v2027.02.01", s.push(good))
			s.tick()
			s.wantRelease("v2027.02.01")
		})
	}
}

func TestATagThatCountedBeforeTheUpgradeNeedsNobody(t *testing.T) {
	s := tagScene(t, auto)
	s.tag("v1.10.0", s.push(good))
	s.upgrade()
	s.tick()
	s.wantRelease("v1.10.0")
}

func TestATagThatOnlyTheUpgradePutsAheadNeedsAPerson(t *testing.T) {
	s := tagScene(t, auto, func(r *gate.Rules) { r.Tags.Prereleases = true })
	s.tag("v2.0.0-rc9", s.push(good))
	s.tick()
	next := s.tag("v2.0.0-rc10", s.push(good))
	s.upgrade()
	s.tick()
	s.question(next, dormant)
}

func TestADormantTagIsHeldToEveryOtherRule(t *testing.T) {
	found := func(t *testing.T, configs ...func(*gate.Rules)) (*scene, repo.SHA) {
		s := tagScene(t)
		s.configure("the rule", func(r *gate.Rules) {
			for _, config := range configs {
				config(r)
			}
		})
		s.tick()
		sha := s.tag("v2027.01.12", s.push(good, blocklist))
		s.upgrade()
		return s, sha
	}
	t.Run("a quorum", func(t *testing.T) {
		s, sha := found(t, needs(2))
		s.tick()
		s.by(ops, sha, yes)
		s.wantRan()
		s.by(dba, sha, yes)
		s.wantRan(apply(sha))
	})
	t.Run("auto.paths", func(t *testing.T) {
		s, sha := found(t, routine)
		s.tick()
		s.question(sha, dormant)
		s.tag("v2027.01.13", s.push(good, blocklist))
		s.tick()
		s.wantRelease("v2027.01.13")
	})
	t.Run("a freeze", func(t *testing.T) {
		s, sha := found(t, auto)
		s.must(s.freeze(time.Hour))
		s.tick()
		s.wait(2 * time.Hour)
		s.tick()
		s.wantRan()
		s.question(sha, dormant)
	})
	t.Run("a skip", func(t *testing.T) {
		s, sha := found(t, auto)
		s.tick()
		s.no(sha)
		s.tick()
		s.wantNoQuestion()
		s.must(s.askAgain())
		s.tick()
		s.question(sha, dormant)
	})
	t.Run("a rollback, and the stored keys", func(t *testing.T) {
		s, sha := found(t, auto)
		frozen.Watch(t).Host(s.Host)
		s.tick()
		s.yes(sha)
		s.must(s.rollback(repo.SHA{}))
		s.tick()
		s.yes(s.base)
		s.tick()
		s.wantNoQuestion()
		s.wantRelease("v1.9.1")
	})
}
