package filesync_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pullgate/internal/export/syncplan"
	"pullgate/test/thread"
)

func TestEditsComeBackWithTheirModeAndOwner(t *testing.T) {
	s := newStack(t, nil)
	s.apply(things{"a/tool": "755 old", "deleted": "644 old"})
	edits := things{"a.b": "600 by hand", "a/tool": "2755 by hand", "link": "-> /by/hand"}
	s.make(edits)
	s.must(os.Remove(s.dir + "/deleted"))
	if os.Geteuid() == 0 {
		s.must(os.Lchown(s.dir+"/a.b", stranger, stranger+1), os.Lchown(s.dir+"/link", stranger, stranger+1))
	}
	file, link := s.stat("a.b"), s.stat("link")
	failed := things{"a.b": "644 new", "link": "644 new", "deleted": "644 old"}
	s.carryOut(s.plan(failed))
	s.holds(s.copies(), things{"a.b": edits["a.b"], "a/tool": edits["a/tool"], "link": edits["link"]})
	if mode := s.stat("../state/edited").Mode; mode&0o077 != 0 {
		t.Errorf("others can reach the copies: mode %o", mode)
	}
	set := s.sets
	if got, want := s.undo(failed).Restored, []string{"a.b", "a/tool", "deleted", "link"}; !slices.Equal(got, want) {
		t.Errorf("the undo names %q, want %q", got, want)
	}
	s.holds(s.dir, edits)
	if f, l := s.stat("a.b"), s.stat("link"); f.Uid != file.Uid || f.Gid != file.Gid || l.Uid != link.Uid {
		t.Errorf("the owners are now %d:%d and %d", f.Uid, f.Gid, l.Uid)
	}

	thread.Keep(t)
	if saved, err := s.Saved(set, ""); err != nil || len(saved) != 4 {
		t.Errorf("without privileges: %v, %v", saved, err)
	}
}

func TestASetOfTheFirstFormatIsRestoredAndCarriedOn(t *testing.T) {
	s := newStack(t, nil)
	s.apply(things{"conf/app": "644 old"})
	failed := things{"conf/app": "644 new"}
	s.make(things{"conf/app": "644 new", "../state/edited/00000000000000000099/conf/app": "600 by hand"})
	saved, err := s.Saved(99, s.dir)
	s.must(err)

	s.make(things{"more": "644 by hand too"})
	next := things{"conf/app": "644 new", "more": "644 new"}
	s.carryOut(s.survey(syncplan.Job{Want: s.release(next), Failed: []syncplan.Release{s.release(failed)}, Saved: saved}).Plan)
	s.undo(next)
	s.holds(s.dir, things{"conf/app": "600 by hand", "more": "644 by hand too"})
}

func TestLostCopiesAreNotPassedOver(t *testing.T) {
	s := newStack(t, things{"conf": "644 by hand"})
	if _, err := s.Saved(7, s.dir); err == nil || !strings.Contains(err.Error(), "mkdir") {
		t.Errorf("got %v", err)
	}
	s.apply(things{"conf": "644 new"})
	saved, err := s.Saved(s.sets, "")
	s.must(err, os.RemoveAll(s.State+"/originals"))
	s.refuses(s.survey(syncplan.Job{Want: s.applied, Saved: saved, Restore: true}).Plan, "saved copy")
}

func TestPruneKeepsTheNewestAndWhatARollbackNeeds(t *testing.T) {
	s := newStack(t, nil)
	s.must(s.Prune(nil))
	want := things{"notes": "644 the owner's"}
	s.make(things{"../state/edited/notes": want["notes"]})
	for id := syncplan.SaveID(1); id <= 25; id++ {
		name := id.Dir()
		if id < 4 {
			name = id.String()
		}
		s.make(things{"../state/edited/" + name + "/f": "644 x"})
		if id == 2 || id > 5 {
			want[name+"/f"] = "644 x"
		}
	}
	s.must(s.Prune([]syncplan.SaveID{0, 2}))
	s.holds(s.State+"/edited", want)
}

func TestTheFirstFormatOfARecordAndOfTheMemoryOpensWhole(t *testing.T) {
	s := newStack(t, nil)
	frozen, err := os.ReadFile("testdata/record-1")
	s.must(err)
	s.make(things{"../state/synced.memory": "600 " + string(frozen), "../state/records/00000000000000000007": "600 " + string(frozen)})
	record, err := s.Saved(7, "")
	s.must(err)
	memory, err := s.Remembered()
	s.must(err)
	var got []string
	for _, c := range record {
		got = append(got, fmt.Sprintf("%q %d %o %.4s %o %d:%d %q %v %q", c.Path, c.Presence, c.Mode, c.ID, c.Perm, c.UID, c.GID,
			strings.TrimSuffix(strings.TrimPrefix(c.At.Path, s.State), c.Path), c.Original, c.Attrs.Values()))
	}
	s.names("the entries", got,
		`"/etc/app/new" 0 0  0 0:0 "" false map[]`,
		`"/etc/app/odd \"\n\xff" 1 100755 e69d 4755 7:8 "/edited/00000000000000000007.host" false map["trusted.empty":"" "user.note":"\xff"]`,
		`"/etc/app/own" 1 120000 ce01 777 0:0 "/originals/00000000000000000005" true map[]`,
		`"/etc/app/priv" 2 0  2750 0:33 "" false map["system.posix_acl_default":"\x02\x00\x00\x00"]`)
	if len(memory) != len(record) {
		t.Errorf("as the memory it has %d entries", len(memory))
	}
}

func TestPastItsBoundTheMemoryForgetsOnlyPublicFiles(t *testing.T) {
	entry := func(path string, perm syncplan.Perm) syncplan.Copy {
		return syncplan.Copy{Path: path, Found: syncplan.Found{Presence: syncplan.Present, Access: syncplan.Access{Perm: perm}}}
	}
	memory := syncplan.Memory{entry("key", 0o640), entry("oldest", 0o644)}
	for i := range syncplan.MaxPublic {
		memory = append(memory, entry(fmt.Sprint(i), 0o644))
	}
	if all := memory.With(nil); len(all) != syncplan.MaxPublic+1 || all[0].Path != "key" || all[1].Path != "0" {
		t.Errorf("it keeps %d entries, from %v", len(all), all[:2])
	}
}
