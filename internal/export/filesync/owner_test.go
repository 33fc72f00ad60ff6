package filesync_test

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"pullgate/internal/export/syncplan"
	"pullgate/test/tools"
)

var service = syncplan.Owner{Name: "db", UID: stranger, GID: stranger + 1}

// newService has a directory that a service owns, with one commit applied.
func newService(t *testing.T) *stack {
	tools.NeedRoot(t)
	s := newStack(t, things{".": "dir"})
	s.must(os.Chown(s.dir, service.UID, service.GID), os.Chmod(s.dir, 0o700))
	s.places[0].Owner = service
	s.apply(things{"conf": "644 one", "conf.d/a": "644 one"})
	return s
}

func TestEachPlaceHasItsOwnOwnerAndModes(t *testing.T) {
	tools.NeedRoot(t)
	s := newStack(t, things{".": "dir"})
	s.places = syncplan.Places{
		{To: s.dir + "/srv/app/key", From: "secrets/key", Owner: service, Mode: 0o400},
		{To: s.dir + "/srv/app", From: "app", Owner: syncplan.Owner{Name: "root:db", GID: service.GID}, Mode: 0o640, DirMode: 0o710},
		{To: s.dir + "/var/db", From: "db", Owner: service},
	}
	s.apply(things{"app/conf/a": "644 a", "app/run": "755 b", "app/key": "644 hidden by the inner place", "secrets/key": "644 c", "db/d/e": "644 d", "db/link": "-> d"})
	s.access(things{"srv": "755 0:0", "srv/app": "710 0:4243", "srv/app/conf": "710 0:4243", "srv/app/conf/a": "640 0:4243", "srv/app/run": "750 0:4243",
		"srv/app/key": "400 4242:4243", "var": "755 0:0", "var/db": "750 4242:4243", "var/db/d": "755 4242:4243", "var/db/d/e": "644 4242:4243", "var/db/link": "777 4242:4243"})
	s.drifts()

	s.must(os.Chmod(s.dir+"/srv/app/conf", 0o755), os.Chmod(s.dir+"/srv/app/run", 0o755), os.Chown(s.dir+"/srv/app/key", 0, 0), os.Chmod(s.dir+"/var/db/d/e", 0o600))
	s.drifts(s.dir+"/srv/app/conf (mode or owner)", s.dir+"/srv/app/key (mode or owner)", s.dir+"/srv/app/run (mode or owner)")
	s.carryOut(s.survey(syncplan.Job{Want: s.applied}).Plan)
	s.access(things{"srv/app/conf": "710 0:4243", "srv/app/run": "750 0:4243", "srv/app/key": "400 4242:4243", "var/db/d/e": "600 4242:4243"})
}

func TestAPrivateFileOfAServiceStaysSoThroughAChangeAndAnUndo(t *testing.T) {
	tools.NeedRoot(t)
	s := newStack(t, nil)
	s.apply(things{"key": "644 one"})
	s.must(os.Chown(s.dir+"/key", service.UID, service.GID), os.Chmod(s.dir+"/key", 0o600))
	s.drifts()
	s.apply(things{"key": "644 two"})
	s.access(things{"key": "600 4242:4243"})

	deleted := things{"other": "644 x"}
	s.carryOut(s.plan(deleted))
	if named := s.undo(deleted).Restored; named != nil {
		t.Errorf("%q is named as an edit", named)
	}
	s.access(things{"key": "600 4242:4243"})
}

func TestInAServicesDirectoryRootHasOnlyTheServicesRights(t *testing.T) {
	s := newService(t)
	s.make(things{"../shadow": "640 root's secret", "roots": "dir"})
	s.must(os.Remove(s.dir+"/conf"), os.Link(s.dir+"/../shadow", s.dir+"/conf"))
	s.presences(map[string]syncplan.Presence{"conf": syncplan.Unchecked})
	if data, err := s.Read(syncplan.Spot{Path: s.dir + "/conf", Place: &s.places[0]}, 100); err == nil {
		t.Errorf("read %q through a hard link", data)
	}
	s.stops(s.plan(things{"conf": "644 two"}), "cannot be read by db")

	// A link to a file that it may read is replaced, and the file is not given away.
	s.must(os.Chmod(s.dir+"/../shadow", 0o644))
	s.apply(things{"conf": "644 root's secret"})
	s.access(things{"../shadow": "644 0:0", "conf": "644 4242:4243"})

	s.refuses(s.plan(things{"conf": "644 root's secret", "roots/f": "644 x"}), "cannot be written by db")
	if uid, _ := unix.SetfsuidRetUid(0); uid != 0 {
		t.Errorf("the thread still acts as %d", uid)
	}
}

func TestADirectoryThatIsSwappedDuringTheSyncLeadsNowhere(t *testing.T) {
	for name, swap := range map[string]func(s *stack, at string) error{
		"for a link":           func(s *stack, at string) error { return os.Symlink(s.dir+"/../etc", at) },
		"for root's directory": func(s *stack, at string) error { return os.Rename(s.dir+"/../etc", at) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newService(t)
			s.make(things{"../etc/a": "644 root's"})
			plan := s.plan(things{"conf": "644 two", "conf.d/a": "644 three"})
			s.must(s.Prepare(plan))
			s.reading = func(string) {
				s.reading = nil
				s.must(os.Rename(s.dir+"/conf.d", s.dir+"/moved"), swap(s, s.dir+"/conf.d"))
			}
			_, err := s.Sync(plan) // it holds the directory open by then
			s.must(err)
			s.holds(s.dir+"/moved", things{"a": "644 three"})
			if _, err := s.Sync(plan); err == nil {
				t.Error("a sync after the swap worked")
			}
			s.holds(s.dir+"/conf.d/", things{"a": "644 root's"})
		})
	}
}

func TestAnOwnerOpensOnlyItsOwnDirectories(t *testing.T) {
	s := newService(t)
	next := things{"conf": "644 one", "conf.d/a": "644 two"}
	s.must(os.Chown(s.dir+"/conf.d", stranger+7, 0))
	s.refuses(s.plan(next), "owned by another user (uid 4249)")
	s.must(os.Chown(s.dir+"/conf.d", service.UID, 0), os.Chmod(s.dir+"/conf.d", 0o777))
	s.refuses(s.plan(next), "written by group or others")
	s.must(os.Chown(s.dir+"/conf.d", 0, service.GID), os.Chmod(s.dir+"/conf.d", 0o770))
	s.apply(next)
	s.access(things{"conf.d": "770 0:4243", "conf.d/a": "644 4242:4243"})
}

func TestAnEditByRootComesBackAsRoots(t *testing.T) {
	s := newService(t)
	s.must(os.Remove(s.dir + "/conf"))
	s.make(things{"conf": "4644 by hand"})
	failed := things{"conf": "644 two", "conf.d/a": "644 one"}
	s.carryOut(s.plan(failed))
	s.undo(failed)
	s.holds(s.dir, things{"conf": "4644 by hand", "conf.d/a": "644 one"})
	s.access(things{"conf": "4644 0:0"})
}
