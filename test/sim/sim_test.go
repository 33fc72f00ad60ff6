package sim

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"

	"pullgate/test/sim/fake"
)

var (
	schedules = flag.Int("schedules", 10_000/share, "how many seeded schedules to run")
	sweeps    = flag.Int("sweeps", 2/share, "how many seeded stories to sweep")
	length    = flag.Int("length", 8, "how many more moves than 3 a seeded story may have")
	firstSeed = flag.Uint64("seed", 1, "the first seed")
)

// traced makes a story keep its trace.
func traced(story func(*world)) func(*world) {
	return func(w *world) {
		w.tracing = true
		story(w)
	}
}

// perform runs a story in a new world, and lets that settle.
func perform(story func(*world)) (w *world) {
	w = newWorld()
	defer func() {
		if cause := recover(); cause != nil {
			w.broke("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	story(w)
	if w.broken == "" {
		w.settle()
	}
	return w
}

// performAll runs n stories on every core. Of those that fail, it runs the
// first again, to show its trace.
func performAll(t *testing.T, n int, story func(i int) func(*world), name func(i int) string, each func(*world)) {
	t.Helper()
	defer debug.SetGCPercent(debug.SetGCPercent(1600)) // the live heap is tiny
	var next, failed atomic.Int64
	var workers sync.WaitGroup
	var mu sync.Mutex
	failed.Store(int64(n))
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < failed.Load(); i = next.Add(1) - 1 {
				w := perform(story(int(i)))
				mu.Lock()
				each(w)
				if w.broken != "" {
					failed.Store(min(failed.Load(), i))
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	if i := int(failed.Load()); i < n {
		w := perform(traced(story(i)))
		t.Fatalf("%s\n\n%s: %s", w.report(), name(i), w.broken)
	}
}

func TestSeededSchedulesKeepEveryInvariant(t *testing.T) {
	seed := func(i int) uint64 { return *firstSeed + uint64(i) }
	reached, calls := map[string]int{}, 0
	performAll(t, *schedules,
		func(i int) func(*world) { return seededSchedule(seed(i)) },
		func(i int) string { return fmt.Sprintf("-run Schedules -schedules 1 -seed %d", seed(i)) },
		func(w *world) {
			calls += w.calls
			for _, e := range w.Store.History {
				reached[string(e.Event)]++
			}
			for state := range w.model.reached {
				reached[state]++
			}
		})
	t.Logf("%d schedules, %d calls, reaching: %v", *schedules, calls, reached)
	if *schedules < 10_000 {
		return
	}
	// A simulator that never gets to a state proves nothing about it.
	for _, f := range features() {
		for _, state := range f.states {
			if reached[state] < 10 {
				t.Errorf("the schedules reached %q %d times, want at least 10", state, reached[state])
			}
		}
	}
}

func TestASeedAlwaysGivesTheSameSchedule(t *testing.T) {
	for seed := range uint64(10) {
		if a, b := perform(traced(seededSchedule(seed))), perform(traced(seededSchedule(seed))); a.report() != b.report() {
			t.Fatalf("seed %d ran in two ways:\n%s\n\n%s", seed, a.report(), b.report())
		}
	}
}

// fault is one call that goes wrong. If recovery is set, the write that comes
// so many writes later is a crash too.
type mishap struct {
	call     int
	way      fake.Way
	recovery int
}

// sweep runs a story once to number its calls, and then once for each way in
// which each can go wrong. A call that only reads has no effect to keep, so two
// of its four ways are the other two.
func sweep(t *testing.T, story func(*world)) (runs int) {
	t.Helper()
	var faults []mishap
	w := perform(traced(func(w *world) {
		w.way = func(c fake.Call) fake.Way {
			for _, way := range ways {
				if c.Writes || way == fake.CrashBefore || way == fake.ErrorLost {
					faults = append(faults, mishap{w.calls, way, 0})
				}
			}
			if c.Writes {
				faults = append(faults, mishap{w.calls, fake.CrashAfter, 1 + len(faults)%8})
			}
			return fake.Works
		}
		story(w)
	}))
	if w.broken != "" {
		t.Fatalf("%s\n\nwithout a fault: %s", w.report(), w.broken)
	}
	for i := range len(faults) / share {
		faults[i] = faults[i*share]
	}
	faults = faults[:len(faults)/share]
	performAll(t, len(faults), func(i int) func(*world) {
		f := faults[i]
		return func(w *world) {
			w.way = func(c fake.Call) fake.Way {
				if w.calls == f.call {
					return f.way
				}
				if w.calls > f.call && c.Writes {
					f.recovery--
					if f.recovery == 0 {
						return fake.CrashAfter
					}
				}
				return fake.Works
			}
			defer func(recovery int) { f.recovery = recovery }(f.recovery)
			story(w)
		}
	}, func(i int) string { return fmt.Sprintf("call %d, %s", faults[i].call, faults[i].way) }, func(*world) {})
	return len(faults)
}

func TestEveryCallOfASeededStoryCanGoWrong(t *testing.T) {
	runs := 0
	for seed := *firstSeed; seed < *firstSeed+uint64(*sweeps); seed++ {
		if !t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { runs += sweep(t, seededStory(seed)) }) {
			return
		}
	}
	t.Logf("%d runs", runs)
}
