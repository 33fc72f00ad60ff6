package contract

import (
	"errors"
	"slices"
	"testing"
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/history"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

var noon = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

func TestTheLockHasOneHolder(t *testing.T) {
	both(t, func(s side) {
		other := s.start().Store
		is(s, false)(other.Locked())
		unlock, err := s.Store.Lock(0)
		s.must(err)
		is(s, true)(other.Locked())
		s.want(errors.Is(failure(other.Lock(0)), gate.ErrBusy), "a second process is not told that it is busy")
		s.must(other.Pause(gate.PausedByHand), failure(other.Load()))
		unlock()
		is(s, false)(other.Locked())
		unlock, err = other.Lock(0)
		s.must(err)
		unlock()
	})
}

func TestAStateIsNilUntilSavedAndThenTheLastSaved(t *testing.T) {
	both(t, func(s side) {
		_, listener := s.listener()
		_, restarted := s.listener()
		type file interface {
			Load() ([]byte, error)
			Save([]byte) error
		}
		for _, f := range [][2]file{{s.Store, s.start().Store}, {listener, restarted}} {
			is(s, []byte(nil))(f[0].Load())
			data := []byte("two")
			s.must(f[0].Save([]byte("a longer one")), f[0].Save(data))
			clear(data)
			is(s, []byte("two"))(f[1].Load())
		}
	})
}

func TestTheChatNeitherReplacesNorLiftsAnotherPause(t *testing.T) {
	both(t, func(s side) {
		kinds := []gate.Pause{gate.PausedByChat, gate.PausedByHand, gate.PausedByFailure}
		for _, first := range kinds {
			for _, second := range kinds {
				is(s, gate.Pause(""))(s.Store.Paused())
				s.must(s.Store.Pause(first), s.Store.Pause(second))
				want := second
				if second == gate.PausedByChat || first == gate.PausedByHand {
					want = first
				}
				is(s, want)(s.Store.Paused())
				if s.must(s.Store.Unpause(gate.PausedByChat)); want == gate.PausedByChat {
					want = ""
				}
				is(s, want)(s.Store.Paused())
				s.must(s.Store.Unpause(""))
			}
		}
	})
}

func TestTheTriggersCanBeSetTwice(t *testing.T) {
	both(t, func(s side) {
		for _, on := range []bool{false, true, true, false, false} {
			s.must(s.Store.Wake(on))
			woken, nudged := s.triggers()
			s.want(woken == on && !nudged, "after Wake(%v): woken %v, nudged %v", on, woken, nudged)
		}
		s.must(s.Store.Nudge(), s.Store.Nudge())
		woken, nudged := s.triggers()
		s.want(!woken && nudged, "after Nudge: woken %v, nudged %v", woken, nudged)
	})
}

func TestTheHistoryTakesEachEventOnce(t *testing.T) {
	both(t, func(s side) {
		var events []history.Event
		for n := range uint64(4) {
			events = append(events, history.Event{N: n + 1, Time: noon, Event: history.Asked, SHA: repo.SHA{1}})
		}
		is(s, uint64(0))(s.Store.Recorded())
		s.must(s.Store.Record(events[:2]), s.Store.Record(events[1:]), s.Store.Record(events[:1]))
		is(s, uint64(4))(s.start().Store.Recorded())
		is(s, events)(s.history(), nil)
	})
}

func TestTheServedTimesAndTheWitnessAreKept(t *testing.T) {
	both(t, func(s side) {
		s.must(none(s.Store.Served()))
		is(s, uint64(0))(s.Spool.Witness())
		times := []time.Time{noon, noon.Add(time.Nanosecond)}
		s.must(s.Store.SetServed(times), s.Spool.SetWitness(1<<63), s.Spool.SetWitness(7))
		is(s, times)(s.start().Store.Served())
		is(s, uint64(7))(s.start().Spool.Witness())
	})
}

func TestTheClockSleepsAndMakesFreshCodes(t *testing.T) {
	both(t, func(s side) {
		before := s.Clock.Now()
		s.Clock.Sleep(20 * time.Millisecond)
		s.want(s.Clock.Now().After(before) && !s.Clock.Stopping() && s.Clock.Uptime() > 0, "the clock stands still, or says to stop")
		a, b := s.Clock.NewCode(), s.start().Clock.NewCode()
		s.want(!a.IsZero() && !a.Equal(b), "two processes made the same code")
	})
}

func TestTheGateTellsTheSameStoryOnBoth(t *testing.T) {
	both(t, func(s side) {
		far, _ := s.listener()
		answer := func(action spool.Action) {
			s.must(drive.Run(s.start()))
			seqs, err := far.Outbox(name)
			s.must(err)
			for _, seq := range seqs {
				if m := s.read(seq); m.Kind == spool.Ask {
					s.must(far.Approve(name, seq, spool.Approval{Code: m.Code, Action: action}))
				}
				s.must(far.Remove(name, seq))
			}
			s.must(drive.Apply(s.start()))
		}
		a := s.commit(repo.SHA{}, fake.Tree{"conf": fake.Text("one")})
		answer(spool.ActionApply)
		b := s.commit(a, fake.Tree{"conf": fake.Text("two")})
		answer(spool.ActionSkip)
		s.edit("conf", "by hand")
		s.commit(b, fake.Tree{"conf": fake.Text("three")})
		answer(spool.ActionApply)
		s.has(fake.Tree{"conf": fake.Text("three")})
		s.commit(a, fake.Tree{"conf": fake.Text("force-pushed")})
		answer(spool.ActionApply)
		is(s, a)(drive.Rollback(s.start(), ""))
		answer(spool.ActionApply)
		s.has(fake.Tree{"conf": fake.Text("one")})

		var story []history.Kind
		for _, e := range s.history() {
			story = append(story, e.Event)
		}
		applied := []history.Kind{"asked", "approved", "started", "applied"}
		is(s, slices.Concat(applied, []history.Kind{"asked", "skipped"}, applied, []history.Kind{"refused"}, applied))(story, nil)
		is(s, a)(s.start().Repo.Pinned())
	})
}
