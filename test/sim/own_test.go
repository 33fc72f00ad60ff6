package sim

import (
	"testing"
	"time"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/gate"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
	"pullgate/test/sim/fake"
)

func ownFiles(r *gate.Rules) { r.Own = pattern.Globs{gateFile + "/**"} }

// awaitingRun has applied a new key, and no run has followed.
func (s *scene) awaitingRun(word string) repo.SHA {
	s.t.Helper()
	sha := s.pushGate(word)
	s.tick()
	s.tapOnly(sha, yes)
	s.must(s.apply())
	s.wantStatus("Waiting for a run")
	s.wantApplied(s.base)
	s.want(s.Store.Nudged, "no run was started")
	return sha
}

func TestAnApplyThatLeavesTheConfigRefusedGoesBackWhateverOnFailureSays(t *testing.T) {
	for _, t2 := range []trait{good, failsApply} {
		s := newScene(t)
		b := s.pushGate(breaksConfig)
		s.traits[b] = t2
		s.deploy()
		s.wantRan(apply(b), apply(s.base))
		s.wantTold(1, "failed, and was rolled back", "own config was refused", "mdoe")
		s.wantMark(b, verdict.Failed)
		s.wantApplied(s.ship(good, gateFile))
	}
}

func TestANewKeyIsKeptOnlyOnceARunHasWorkedWithIt(t *testing.T) {
	t.Run("it works", func(t *testing.T) {
		s := newScene(t)
		b := s.awaitingRun(goodKey)
		s.units()
		s.wantApplied(b)
		s.wantRan(apply(b))
	})
	t.Run("it works, and Keep is still wanted", func(t *testing.T) {
		s := newScene(t, windowed)
		b := s.awaitingRun(goodKey)
		s.units()
		s.wantStatus("Waiting for Keep")
		s.yes(b)
		s.wantApplied(b)
	})
	for name, then := range map[string]func(*scene){
		"the run fails":         func(s *scene) { s.wantError(s.run(), "deploy key") },
		"no run comes":          func(s *scene) { s.wait(15 * time.Minute) },
		"the clock is set back": func(s *scene) { s.setClock(-time.Hour) },
		"it is paused":          func(s *scene) { s.Store.Pause = gate.PausedByHand; s.tick(); s.wait(15 * time.Minute) },
		"it is switched off":    func(s *scene) { s.Edit(off); s.tick(); s.wait(15 * time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			b := s.awaitingRun(wrongKey)
			then(s)
			s.want(s.Store.Woken, "apply is not woken")
			_ = s.apply()
			s.wantRan(apply(b), apply(s.base))
			s.wantTold(1, "failed, and was rolled back", "cut off from new commits")
		})
	}
	t.Run("the unit waits no longer than keep_within", func(t *testing.T) {
		s := newScene(t, windowed)
		b, began := s.awaitingRun(wrongKey), s.Now
		_ = s.applyAndWait()
		s.wantRan(apply(b), apply(s.base))
		s.want(s.Now.Sub(began) < window+2*time.Second, "it went back after %v", s.Now.Sub(began))
	})
}

func TestOnlyRoutineChangesGoUnasked(t *testing.T) {
	start := func(t *testing.T) *scene {
		s := newScene(t, synced, routine, ownFiles, func(r *gate.Rules) { r.Auto = append(r.Auto, gateFile+"/**") })
		s.wantApplied(s.offer(good, blocklist))
		s.wantTold(1, "1 file changed.", "Nobody was asked", "auto.paths", blocklist)
		return s
	}
	for name, push := range map[string]func(*scene) repo.SHA{
		"another path":   func(s *scene) repo.SHA { return s.push(good, blocklist, "docs/readme") },
		"one beneath it": func(s *scene) repo.SHA { s.push(good); return s.push(good, blocklist) },
		"a watched path": func(s *scene) repo.SHA { return s.push(good, "policy/sudoers") },
		"the gate's own": func(s *scene) repo.SHA { return s.pushGate(goodKey) },
		"a hand edit":    func(s *scene) repo.SHA { s.handEdit("conf"); return s.push(good, blocklist) },
		"a link": func(s *scene) repo.SHA {
			return s.commit(s.Repo.Tip, s.Repo.Files(s.Repo.Tip).With(blocklist, fake.File{Mode: repo.ModeSymlink, Data: "conf"}), good)
		},
		"an edit that only apply sees": func(s *scene) repo.SHA {
			s.onlyApplyReads = true
			s.handEdit("conf")
			return s.offer(good, blocklist)
		},
		"an earlier no": func(s *scene) repo.SHA {
			base := s.Repo.Tip
			s.no(s.offer(good, blocklist, "app/conf"))
			return s.pushOn(base, good, blocklist)
		},
		"a new place": func(s *scene) repo.SHA {
			s.Edit(func(r *gate.Rules) { r.Sync = append(r.Sync, syncplan.Place{To: "/etc/list", From: blocklist}) })
			return s.push(good, blocklist)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			applied := s.Repo.Tip
			sha := push(s)
			s.tick()
			s.question(sha)
			s.wantApplied(applied)
		})
	}
	t.Run("they take none of the day's questions", func(t *testing.T) {
		s := start(t)
		for range s.Rules.QuestionsPerDay + 1 {
			s.wantApplied(s.offer(good, blocklist))
		}
		s.question(s.offer(good))
	})
}
