package filesync_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"pullgate/internal/export/syncplan"
	"pullgate/test/tools"
)

// newOpenStack is a place that every user can enter, with one commit applied.
func newOpenStack(t *testing.T, commit things) *stack {
	tools.NeedRoot(t)
	s := newStack(t, things{".": "dir"})
	s.apply(commit)
	return s
}

func (s *stack) rename(commit things, renames map[string]string) syncplan.Survey {
	s.Helper()
	survey := s.survey(syncplan.Job{Want: s.release(commit), Renames: renames})
	s.carryOut(survey.Plan)
	s.applied = s.release(commit)
	return survey
}

func (s *stack) names(what string, got []string, want ...string) {
	s.Helper()
	if !slices.Equal(got, want) {
		s.Errorf("%s: %q, want %q", what, got, want)
	}
}

func TestAPrivateFileStaysSoThroughARenameAndADeletion(t *testing.T) {
	first := things{"key": "644 1", "web": "644 2", "db": "644 3", "priv/note": "644 4"}
	s := newOpenStack(t, first)
	s.must(os.Chmod(s.dir+"/key", 0o600), os.Chown(s.dir+"/web", 0, 6001), os.Chmod(s.dir+"/web", 0o660),
		os.Chown(s.dir+"/db", 5002, 6002), os.Chmod(s.dir+"/db", 0o600), os.Chmod(s.dir+"/priv", 0o700))
	before := s.snapshot()
	survey := s.rename(things{"key2": "644 1", "web2": "644 2", "db2": "644 3", "note": "644 4"},
		map[string]string{"key2": "key", "web2": "web", "db2": "db", "note": "priv/note"})
	s.access(things{"key2": "600 0:0", "web2": "640 0:6001", "db2": "600 0:0", "note": "600 0:0"})
	s.names("disowned", survey.Disowned, "db2")

	s.rollBack(first, map[string]string{"key": "key2", "web": "web2", "db": "db2", "priv/note": "note"})
	s.isAsIn(before)
	s.apply(things{})
	s.names("unrecorded", s.rollBack(first, nil).Unrecorded)
	s.isAsIn(before)

	s.apply(things{})
	s.must(os.RemoveAll(s.State + "/records"))
	s.apply(first)
	s.isAsIn(before)
}

func TestARollbackWidensNothing(t *testing.T) {
	first := things{"narrowed": "644 1", "widened": "644 1", "old": "644 2"}
	s := newOpenStack(t, first)
	s.must(os.Chmod(s.dir+"/widened", 0o600))
	s.rename(things{"narrowed": "644 3", "widened": "644 3", "new": "644 2"}, map[string]string{"new": "old"})
	s.must(os.Chmod(s.dir+"/widened", 0o644), os.Chmod(s.dir+"/narrowed", 0o600), os.Chmod(s.dir+"/new", 0o600))
	s.rollBack(first, map[string]string{"old": "new"})
	s.holds(s.dir, things{"narrowed": "600 1", "widened": "600 1", "old": "600 2"})
}

func TestWithoutARecordARollbackNamesWhatGetsDefaultAccess(t *testing.T) {
	s := newStack(t, things{"stays": "600 2"})
	s.applied = s.release(things{"stays": "644 2"})
	s.names("unrecorded", s.rollBack(things{"stays": "644 1", "key": "644 1", "link": "-> key"}, nil).Unrecorded, "key")
	s.must(os.Remove(s.dir + "/stays"))
	s.names("unrecorded", s.survey(syncplan.Job{Want: s.applied}).Unrecorded, "stays")
}

func TestAnEditKeepsTheACLThatAFileHasOrLacks(t *testing.T) {
	s := newOpenStack(t, things{"named": "644 1", "d/plain": "644 1"})
	s.must(os.Chown(s.dir+"/named", 0, 6001), os.Chmod(s.dir+"/d/plain", 0o640))
	s.setAttr("named", accessACL, aclOf("u::6 u:5002:4 g::0 m::4 o::0"))
	s.setAttr("d", defaultACL, aclOf("u::7 u:5004:7 g::0 m::7 o::0"))
	s.apply(things{"named": "755 2", "d/plain": "644 2", "d/sub/new": "644 2"})
	s.readBy("named", 5002)
	s.readBy("d/plain")
	s.readBy("d/sub/new", 5004)
}

func TestNewContentLosesItsPrivilegesAndAnUndoGivesThemBack(t *testing.T) {
	s := newOpenStack(t, things{"ping": "755 1", "su": "755 1", "plain": "755 1"})
	s.setAttr("ping", capability, bindsPorts)
	s.setAttr("ping", "security.selinux", "ping_exec_t")
	s.must(unix.Chmod(s.dir+"/su", 0o4755))
	before, next := s.snapshot(), things{"ping": "755 2", "su": "755 2", "plain": "755 2"}
	s.names("unprivileged", s.survey(syncplan.Job{Want: s.release(next)}).Unprivileged, "ping", "su")
	s.carryOut(s.plan(next))
	if now := s.snapshot(); strings.Contains(now["ping"].attrs, capability) || !strings.Contains(now["ping"].attrs, "selinux") {
		t.Errorf("ping is %v", now["ping"])
	}
	s.holds(s.dir, next)
	s.undo(next)
	s.isAsIn(before)
}

func TestADirectoryThatWasAFileComesBackAsItWas(t *testing.T) {
	first, next := things{"priv/key": "644 1"}, things{"priv": "644 2", "new/deep/f": "644 2"}
	s := newOpenStack(t, first)
	s.must(os.Chmod(s.dir+"/priv", 0o700), os.Mkdir(s.dir+"/priv/empty", 0o710))
	before := s.snapshot()
	s.carryOut(s.plan(next))
	s.undo(next)
	s.isAsIn(before)
	s.apply(next)
	s.apply(first)
	s.access(things{"priv": "700 0:0"})
}

func TestAnUndoOfTheFirstApplyLeavesTheHostsFilesAndNoDirectory(t *testing.T) {
	s := newStack(t, things{"conf": "600 own", "same": "644 x"})
	s.places = append(s.places, syncplan.Place{To: s.dir + ".d/a/b"})
	before, failed := s.snapshot(), things{"conf": "644 new", "same": "644 x", "d/new": "644 new"}
	s.carryOut(s.plan(failed))
	s.undo(failed)
	s.isAsIn(before)
	if _, err := os.Lstat(s.dir + ".d"); err == nil {
		t.Error("the directories above a place are left")
	}
}

func TestAnUndoTakesDirModeBack(t *testing.T) {
	commit := things{"d/f": "644 1"}
	s := newOpenStack(t, commit)
	before := s.snapshot()
	s.places[0].DirMode, s.places[0].Mode = 0o710, 0o600
	s.carryOut(s.plan(commit))
	s.access(things{"d": "710 0:0", "d/f": "600 0:0"})
	s.undo(commit)
	s.isAsIn(before)
}

func TestWhatIsNewInASetGroupIDDirectoryHasItsGroup(t *testing.T) {
	s := newOpenStack(t, things{})
	s.must(os.Chown(s.dir, 0, 6001), unix.Chmod(s.dir, 0o2750))
	s.places[0].Mode = 0o640
	s.apply(things{"a/b/conf": "644 1"})
	s.access(things{"a": "2755 0:6001", "a/b": "2755 0:6001", "a/b/conf": "640 0:6001"})
}

func TestTheHostsOwnFileOutlivesATakeover(t *testing.T) {
	for _, text := range []string{"package", "ours"} {
		first := things{"motd": "644 1"}
		s := newStack(t, things{"sshd_config": "600 package"})
		s.apply(first)
		taken := things{"motd": "644 1", "sshd_config": "644 " + text}
		s.apply(taken)
		for range syncplan.KeptSets + 2 {
			s.make(things{"motd": "644 by hand"})
			s.must(s.Prepare(s.plan(taken)), s.Prune(nil))
		}
		originals := s.survey(syncplan.Job{Want: s.release(first)}).Originals
		if len(originals) != 1 {
			t.Fatalf("a deletion names the originals %v", originals)
		} else if data, err := os.ReadFile(originals[0]); string(data) != "package" {
			t.Errorf("the original holds %q, %v", data, err)
		}
		s.rollBack(first, nil)
		s.holds(s.dir, things{"motd": "644 1", "sshd_config": "600 package"})

		// A commit that drops what a failed one took over gives it back too.
		s.carryOut(s.plan(taken))
		saved, err := s.Saved(s.sets, "")
		s.must(err)
		s.carryOut(s.survey(syncplan.Job{Want: s.applied, Failed: []syncplan.Release{s.release(taken)}, Saved: saved}).Plan)
		s.holds(s.dir, things{"motd": "644 1", "sshd_config": "600 package"})
		if sets, _ := os.ReadDir(s.State + "/originals"); len(sets) != 1 {
			t.Errorf("one original is kept %d times", len(sets))
		}
	}
}

func TestAPlanWithoutAnIDRecordsNothing(t *testing.T) {
	s := newStack(t, things{"conf": "644 own"})
	plan := s.plan(things{"conf": "644 new"})
	plan.SaveAs = 0
	s.carryOut(plan)
	s.holds(s.dir, things{"conf": "644 new"})
	s.holds(s.State, things{})
}

func TestARecordHoldsAnyNameAndItsDamageIsNotPassedOver(t *testing.T) {
	s := newStack(t, things{"odd \"\n\xff": "600 own"})
	before, failed := s.snapshot(), things{"odd \"\n\xff": "644 new"}
	s.carryOut(s.plan(failed))
	path := s.State + "/records/" + s.sets.String()
	text, err := os.ReadFile(path)
	s.must(err)
	for _, damaged := range []string{"", strings.Replace(string(text), "file 0600", "file 0900", 1), strings.Replace(string(text), "record 1", "record 2", 1)} {
		s.must(os.WriteFile(path, []byte(damaged), 0o600))
		if _, err := s.Saved(s.sets, ""); err == nil || !strings.Contains(err.Error(), "damaged in line") {
			t.Errorf("%q reads with %v", damaged, err)
		}
	}
	s.must(os.WriteFile(path, append(text, "file 06"...), 0o600)) // as a crash leaves it
	s.undo(failed)
	s.isAsIn(before)
}
