package servicesim

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pullgate/internal/export/install"
	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/turn"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
	"pullgate/test/sim/frozen"
)

var schedules = flag.Int("schedules", 100, "how many seeded stories to play")

func pick[T any](dice *rand.Rand, all ...T) T { return all[dice.IntN(len(all))] }

// story plays a dozen moves under crashes, errors and stops, and then wants a
// good commit to go through.
func story(t *testing.T, seed uint64, watch func(*fake.Host)) {
	dice := rand.New(rand.NewPCG(seed, 1))
	w := newWorld(t, func(r *gate.Rules) {
		r.Recipe.OnFailure = pick(dice, install.FailurePause, install.FailureRollback)
		r.Recipe.Apply, r.Recipe.Health = pick(dice, nil, []string{"/bin/apply"}), pick(dice, nil, []string{"/bin/health"})
		r.Recipe.NoTrees, r.Recipe.KeepWithin = pick(dice, false, true), pick(dice, 0, 0, 0, time.Minute)
	})
	watch(w.Host)
	w.script = func(fake.Ran) bool { return dice.IntN(10) > 0 }
	w.way = func(c fake.Call) fake.Way {
		odds := 60
		if slices.Contains([]string{"Runner.Run", "Runner.Rehearse", "Files.Sync"}, c.Name) {
			odds = 8
		}
		if dice.IntN(odds) > 0 {
			return fake.Works
		}
		way := pick(dice, fake.Works, fake.CrashBefore, fake.CrashAfter, fake.ErrorLost, fake.ErrorKept)
		c.Process.Stopping = c.Process.Stopping || way == fake.Works
		return way
	}
	push := func() {
		for range 1 + dice.IntN(2) {
			path := pick(dice, "web/conf.tmpl", "common.toml", "web1.toml", "auth", "mail/conf", "readme")
			text := pick(dice, "good", "good", "good", "good", invalid, unloadable)
			if path == "web/conf.tmpl" {
				text += " {{ port }} "
			}
			w.push(path, text)
		}
		_ = w.deploy()
	}
	answer := func(action spool.Action) {
		_ = w.exec(string(action), func(tw turn.World) error { return drive.AnswerWindow(tw, action, "root") })
		_ = w.apply()
	}
	edit := func() { w.edit(pick(dice, "/etc/web/conf", "/etc/mail/conf"), "by hand") }
	for range 12 {
		pick(dice, push, push, push, push, edit, w.rollback, w.reapply, w.resume, w.resume, func() { _ = w.deploy() },
			func() { answer(pick(dice, spool.ActionKeep, spool.ActionRevert)) })()
		w.Advance(pick(dice, time.Second, 2*time.Hour))
	}

	w.way, w.script = nil, nil
	w.push("web/conf.tmpl", "good", "auth", "good", "mail/conf", "good")
	for range 4 {
		w.Advance(2 * time.Hour)
		w.resume()
		_ = w.deploy()
		answer(spool.ActionKeep)
	}
	w.require(w.settled() == w.Repo.Tip, "a good commit does not go through: %s", w.status().WaitingFor)
}

func TestSeededSchedules(t *testing.T) {
	for seed := range uint64(*schedules) {
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) { story(t, seed, func(*fake.Host) {}) }) {
			break
		}
	}
}

func TestEveryStoredKeyHasAFrozenSample(t *testing.T) {
	watcher := frozen.Watch(t)
	for seed := range uint64(20) {
		story(t, seed, watcher.Host)
	}
}
