package host_test

import (
	"context"
	"errors"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"pullgate/internal/config"
	"pullgate/internal/host"
	"pullgate/internal/safefs"
	"pullgate/test/tools"
)

func TestPaceNudgesOnceTheTimeHasComeAndTheInstanceIsFree(t *testing.T) {
	dirs := config.Dirs{State: tools.Dir(t)}
	synctest.Test(t, func(t *testing.T) {
		h, ended := host.Open(context.Background(), dirs, "web"), make(chan error, 1)
		after := func(d time.Duration, want bool, errs ...error) {
			t.Helper()
			time.Sleep(d)
			synctest.Wait()
			nudged, err := h.TakeNudge()
			if err := errors.Join(append(errs, err)...); nudged != want || err != nil {
				t.Fatalf("nudged: %v, want %v; %v", nudged, want, err)
			}
		}
		after(0, false, os.Mkdir(dirs.StateOf("web"), 0o711), h.RunAt(time.Now().Add(time.Hour)))
		go func() { ended <- h.Pace() }()
		after(time.Minute, false)
		after(time.Second, false, h.RunAt(time.Now().Add(2*time.Second)))
		after(2*time.Second, true)
		after(time.Second, false)

		lock, err := safefs.Acquire(t.Context(), dirs.StateOf("web")+"/lock", 0)
		after(time.Minute, false, err, h.RunAt(time.Now()))
		after(time.Second, true, lock.Close())

		after(time.Minute, false, h.RunAt(time.Now().Add(time.Second)), h.RunAt(time.Time{}))
		after(0, false, <-ended)
	})
}
