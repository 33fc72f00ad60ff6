package sim

import (
	"testing"

	"pullgate/test/sim/frozen"
)

func TestEveryStoredKeyHasAFrozenSample(t *testing.T) {
	watcher := frozen.Watch(t)
	for seed := range uint64(*schedules / 100) {
		perform(func(w *world) {
			watcher.Host(w.Host)
			seededSchedule(seed)(w)
		})
	}
}
