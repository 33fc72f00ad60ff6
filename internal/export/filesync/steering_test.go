package filesync_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/review"
)

func TestALinkOfTheOuterPlaceDoesNotLeadTheInnerOneAway(t *testing.T) {
	outside := newStack(t, things{"key": "644 same"})
	s := newStack(t, nil)
	s.places[0].From = "app"
	s.apply(things{"app/certs": "-> " + outside.dir})
	linked := s.applied

	s.places = append(s.places, syncplan.Place{To: s.dir + "/certs/key", From: "key"})
	next := things{"app/conf": "644 x", "key": "644 same"}
	s.carryOut(s.survey(syncplan.Job{Want: linked, Failed: []syncplan.Release{s.release(next)}, Undo: true}).Plan)
	s.holds(outside.dir, things{"key": "644 same"})
	s.apply(next)
	s.holds(s.dir, things{"conf": "644 x", "certs/key": "644 same"})
}

func TestAFileInAnotherUsersDirectoryIsNotShown(t *testing.T) {
	s := newStack(t, things{".env": "600 root's secret"})
	s.apply(things{"conf": "644 one"})
	s.must(os.Chmod(s.dir, 0o777), os.Rename(s.dir+"/.env", s.dir+"/conf"))
	plan := s.survey(syncplan.Job{Want: s.applied}).Plan
	if data, err := s.Read(plan.Put[0].Spot, 100); err == nil {
		t.Errorf("read %q", data)
	}
	shown, err := review.DiffHost(nil, s.Files, plan, nil)
	if err != nil || len(shown.Patch) > 0 || len(shown.Files) != 1 || shown.Files[0].Omitted == "" {
		t.Errorf("the diff is %+v, %v", shown, err)
	}
}

func TestTheLimitOnReadingHoldsForAllOfAServicesFilesTogether(t *testing.T) {
	s := newService(t)
	s.must(os.Truncate(s.dir+"/conf.d/a", 8<<30))
	if _, err := s.inspect("conf", "conf.d/a"); err == nil || !strings.Contains(err.Error(), "8 GiB") {
		t.Errorf("got %v", err)
	}
}

func TestDirectoriesNestedWithoutEndAreRefused(t *testing.T) {
	s := newStack(t, things{"f": "dir"})
	at, err := unix.Open(s.dir+"/f", unix.O_PATH, 0)
	s.must(err)
	name := strings.Repeat("d", 255)
	for range 60 {
		s.must(unix.Mkdirat(at, name, 0o755))
		below, err := unix.Openat(at, name, unix.O_PATH, 0)
		s.must(err, unix.Close(at))
		at = below
	}
	s.must(unix.Close(at))
	s.refuses(s.plan(things{"f": "644 x"}), "nested too deep")
}

func TestAnUndoGoesOnPastAFileThatTheServiceCannotRead(t *testing.T) {
	s := newService(t)
	failed := things{"conf": "644 two", "conf.d/a": "644 two"}
	s.carryOut(s.plan(failed))
	s.must(os.Chown(s.dir+"/conf", 0, 0), os.Chmod(s.dir+"/conf", 0o600))
	if left := s.undo(failed).Left; !slices.Equal(left, []string{"conf"}) {
		t.Errorf("%q is named as left", left)
	}
	s.holds(s.dir, things{"conf": "600 two", "conf.d/a": "644 one"})
}
