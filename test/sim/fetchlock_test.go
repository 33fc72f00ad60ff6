package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/gate/fault"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

func TestAnAnswerAndItsApplyDoNotWaitForAFetch(t *testing.T) {
	for name, answer := range map[string]func(*scene, repo.SHA){
		"a tap": func(s *scene, sha repo.SHA) { s.yes(sha) },
		"approve": func(s *scene, sha repo.SHA) {
			s.must(s.answer(spool.ActionApply, sha))
			s.must(s.apply())
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			first := s.offer(good)
			second := s.push(good)
			s.during("Repo.Fetch", func() {
				answer(s, first)
				s.wantApplied(first)
			})
			s.tick()
			s.wantApplied(first)
			s.question(second, first.Short())
		})
	}
}

func TestARunLooksAgainAfterItsFetch(t *testing.T) {
	for name, meanwhile := range map[string]func(*scene){
		"a pause":          func(s *scene) { s.pause() },
		"another branch":   func(s *scene) { s.configure("branch", func(r *gate.Rules) { r.Branch = "next" }) },
		"a refused config": func(s *scene) { s.Refusal = configRefusal() },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.push(good)
			s.during("Repo.Fetch", func() { meanwhile(s) })
			s.tick()
			s.wantNoQuestion()
		})
	}
}

func TestOnlyOneProcessFetches(t *testing.T) {
	s := newScene(t)
	var second error
	s.during("Repo.Fetch", func() { _, second = s.plan() })
	s.tick()
	s.want(errors.Is(second, gate.ErrBusy), "a plan during a fetch gives %v, want busy", second)
}

// durable lists the calls of work that sync the disk.
func (s *scene) durable(work func()) (calls []string) {
	s.way = func(c fake.Call) fake.Way {
		if slices.Contains([]string{"Store.Save", "Store.Record", "Spool.Put", "Spool.SetWitness"}, c.Name) {
			calls = append(calls, c.Name)
		}
		return fake.Works
	}
	work()
	s.way = nil
	return calls
}

func TestAnIdlePollLeavesTheStateAlone(t *testing.T) {
	s := newScene(t)
	for _, state := range []func(){func() {}, func() { s.offer(good) }, func() { s.Repo.Down = errors.New("connection refused") }} {
		state()
		s.tick()
		s.wait(time.Minute)
		wantList(s, "the durable writes of an idle poll", s.durable(s.tick))
		status, err := s.status()
		s.must(err)
		s.want(s.Now.Sub(*status.LastRun) < 2*time.Second, "the last run was %v ago", s.Now.Sub(*status.LastRun))
	}
}

// fetchMinutes lets the timer tick each minute, and lists those with a fetch.
func (s *scene) fetchMinutes(n int) (minutes []int) {
	for minute := range n {
		s.during("Repo.Fetch", func() { minutes = append(minutes, minute) })
		s.tick()
		s.wait(time.Minute)
	}
	s.way = nil
	return minutes
}

func TestFetchesOverABreakingLinkBackOff(t *testing.T) {
	s := newScene(t)
	s.Repo.Down = fmt.Errorf("after 40 MB: %w", repo.ErrLinkBroke)
	wantList(s, "the minutes with a fetch", s.fetchMinutes(70), 0, 1, 3, 7, 15, 31, 63)
	s.wantTold(1, "after 40 MB")
	s.wantError(s.run(), "the link broke")
	s.want(strings.Contains(s.Log[len(s.Log)-1], "pullgate resume web"), "the log ends with %q, want the way to try now", s.Log[len(s.Log)-1])

	s.must(s.resume())
	s.Repo.Down = errors.Join(s.Repo.Down, repo.ErrPartKept)
	wantList(s, "the minutes with a fetch that keeps what arrived", s.fetchMinutes(4), 0, 1, 2, 3)
}

func TestTheChatCanFetchDuringABackOff(t *testing.T) {
	s := newScene(t)
	s.Repo.Down = repo.ErrLinkBroke
	s.fetchMinutes(5)
	s.Repo.Down = nil
	sha := s.push(good)
	s.say(spool.WordFetch)
	s.units()
	s.question(sha)
}

func TestAFullDiskShowsInStatusThoughNothingIsNew(t *testing.T) {
	s := newScene(t)
	s.diskFull = true
	s.tick()
	s.tick()
	status := s.wantStatus("input/output error")
	wantSet(s, "the fault", status.Fault)
	wantEqual(s, "its kind", status.Fault.Kind, fault.Disk)

	s.diskFull = false
	s.tick()
	wantNil(s, "the fault", s.wantStatus("up to date").Fault)
}
