package fleetsim

import (
	"testing"

	"pullgate/internal/fleet"
	"pullgate/test/sim/frozen"
)

func TestEveryStoredKeyHasAFrozenSample(t *testing.T) {
	watcher := frozen.Watch(t)
	for seed := range uint64(*schedules / 10) {
		s := seeded(seed)
		for _, n := range s.nodes() {
			watcher.Host(n.Host)
		}
		s.board.Published = func(ref fleet.Ref, files fleet.Files) {
			watcher.See(frozen.Order, files[fleet.OrderFile])
			watcher.See(frozen.Report, files[fleet.ReportFile])
			s.model.published(ref, files)
		}
		s.perform()
	}
}
