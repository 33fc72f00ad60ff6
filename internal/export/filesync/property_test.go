package filesync_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"pullgate/internal/export/syncplan"
	"pullgate/test/tools"
)

var histories = flag.Int("histories", 120, "how many random histories of a host to play")

// history is a host that takes random commits, fails some and rolls back others.
type history struct {
	*stack
	*rand.Rand
	texts   int
	commit  things
	past    []moment
	left    snapshot          // each file as a kept commit last took it away
	renames map[string]string // of the commit at hand
	reached map[string]int
}

// moment is a commit, and the host as it was when it left that commit.
type moment struct {
	syncplan.Release
	commit  things
	host    snapshot
	touched bool // by hand, since
	back    bool // it left by a rollback
}

var (
	dirNames  = []string{"a", "a/a", "b"}
	fileNames = []string{"f", "g", "a", "b", "a/f", "a/g", "a/a", "a/a/f", "b/f", "c/d/f"}
)

func oneOf[T any](h *history, choices ...T) T { return choices[h.IntN(len(choices))] }

// text is new each time, so that it tells whose content a user has read.
func (h *history) text() string { h.texts++; return fmt.Sprint("text ", h.texts, ".") }

func (h *history) at(path string) string { return filepath.Join(h.dir, path) }

func (h *history) served() bool { return h.places[0].Owner == service }

// dress gives a file or a directory a random owner, mode and attributes.
func (h *history) dress(path string, isDir bool) {
	uid, gid := oneOf(h, 0, 0, 5001, stranger), oneOf(h, 0, 6001, 6002)
	mode := oneOf[uint32](h, 0o644, 0o640, 0o600, 0o660, 0o604, 0o755, 0o4750)
	if isDir {
		uid, mode = 0, oneOf[uint32](h, 0o755, 0o755, 0o750, 0o700, 0o2750, 0o2755)
	}
	if h.served() && isDir {
		uid = stranger
	} else if h.served() && uid != stranger { // the service must be able to read it
		mode |= 0o004
	}
	_, _ = unix.Removexattr(h.at(path), accessACL), unix.Removexattr(h.at(path), capability)
	h.must(os.Chown(h.at(path), uid, gid), unix.Chmod(h.at(path), mode))
	if may := map[bool]int{false: 4, true: 5}[isDir]; h.IntN(3) == 0 {
		h.setAttr(path, accessACL, aclOf(fmt.Sprintf("u::%d u:%d:%d g::%d g:%d:%d m::%d o::%d",
			mode>>6&7, oneOf(h, 5001, 5004), oneOf(h, may, 0), oneOf(h, may, 0), map[int]int{0: 6002, 6001: 6002, 6002: 6001}[gid], oneOf(h, may, 0), may, mode&7)))
	}
	if isDir && h.IntN(3) == 0 {
		h.setAttr(path, defaultACL, aclOf(fmt.Sprintf("u::7 u:5004:7 g::5 m::7 o::%d", oneOf(h, 0, 5))))
	}
	for _, attr := range [][2]string{{"user.note", "\xff\n"}, {"trusted.empty", ""}, {"security.selinux", "etc_t"}, {capability, bindsPorts}} {
		if h.IntN(5) == 0 && (!isDir || attr[0] != capability) {
			h.setAttr(path, attr[0], attr[1])
		}
	}
}

func (h *history) build() {
	if h.IntN(8) == 0 {
		return // not even the place is there
	}
	for _, dir := range append([]string{"."}, dirNames...) {
		if (dir == "." || h.IntN(3) > 0) && os.Mkdir(h.at(dir), 0o700) == nil {
			h.dress(dir, true)
		}
	}
	for range 5 {
		h.byHand(oneOf(h, fileNames...))
	}
}

// byHand makes, edits, deletes or only dresses a file.
func (h *history) byHand(path string) {
	host := h.snapshot()
	if !host[filepath.Dir(path)].is(unix.S_IFDIR) || host[path].is(unix.S_IFDIR) {
		return
	}
	for i := range h.past {
		h.past[i].touched = true
	}
	how := h.IntN(8)
	h.Logf("by hand: %s, way %d", path, how)
	if how < 4 && host[path].is(unix.S_IFREG) {
		h.dress(path, false)
		return
	}
	_ = os.Remove(h.at(path))
	if how == 4 {
		h.must(os.Symlink("/etc/passwd", h.at(path)), os.Lchown(h.at(path), oneOf(h, 0, 5001), 6001))
	} else if how != 5 {
		h.must(os.WriteFile(h.at(path), []byte(h.text()), 0o600))
		h.dress(path, false)
	}
}

// next is the applied commit with a few changes.
func (h *history) next() things {
	commit, host := things{}, h.snapshot()
	maps.Copy(commit, h.commit)
	put := func(path, thing string) {
		maps.DeleteFunc(commit, func(other, _ string) bool {
			return strings.HasPrefix(other, path+"/") || strings.HasPrefix(path, other+"/")
		})
		commit[path] = thing
	}
	for range 1 + h.IntN(4) {
		switch path, other := oneOf(h, fileNames...), oneOf(h, fileNames...); h.IntN(9) {
		case 0:
			put(path, "-> "+oneOf(h, "f", "nowhere"))
		case 1, 2:
			delete(commit, path)
		case 3, 4:
			if all := slices.Sorted(maps.Keys(commit)); len(all) > 0 && h.commit[other] == "" {
				path = oneOf(h, all...)
				thing := commit[path]
				delete(commit, path)
				put(other, thing)
			}
		case 5:
			if host[path].is(unix.S_IFREG) && commit[path] == "" { // the host's file, as it is
				put(path, "644 "+host[path].data)
			}
		case 6:
			if all := slices.Sorted(maps.Keys(commit)); len(all) > 0 {
				put(oneOf(h, all...), "644 "+h.text())
			}
		default:
			put(path, oneOf(h, "644 ", "644 ", "755 ")+h.text())
		}
	}
	return commit
}

// job is what the gate would plan for a commit.
func (h *history) job(commit things) syncplan.Job {
	h.renames = map[string]string{}
	for _, to := range slices.Sorted(maps.Keys(commit)) {
		for _, from := range slices.Sorted(maps.Keys(h.commit)) {
			if commit[to] == h.commit[from] && commit[from] == "" && h.commit[to] == "" && commit[to][0] != '-' {
				h.renames[to] = from
			}
		}
	}
	return syncplan.Job{Want: h.release(commit), Renames: h.renames}
}

// run carries a job out, unless there is an obstacle. With cut, the store fails
// during the sync. All the while, the users try every file.
func (h *history) run(job syncplan.Job, cut bool) bool {
	h.Helper()
	survey, err := syncplan.Make(h.complete(job), h.Inspect)
	if h.must(err); survey.Obstacle != nil {
		return false
	}
	if err := h.Prepare(survey.Plan); err != nil {
		if _, isObstacle := errors.AsType[*syncplan.Obstacle](err); !isObstacle || job.Undo {
			h.Fatal(err)
		}
		return false
	}
	if puts := survey.Plan.Put; cut && len(puts) > 0 && puts[len(puts)-1].Entry != nil {
		id := puts[len(puts)-1].Entry.ID
		defer func(text string) { h.blobs[id] = text }(h.blobs[id])
		delete(h.blobs, id)
	}
	before := h.rights(unix.O_RDONLY)
	seen := h.spyOn(func() { _, err = h.Sync(survey.Plan) })
	if err != nil && !cut {
		h.Fatal(err)
	}
	maps.Copy(before, h.rights(unix.O_RDONLY))
	for r := range seen {
		allowed := func(may right) bool { return may.uid == r.uid && strings.HasPrefix(may.data, r.data) }
		if err == nil && r.data != "" && !slices.ContainsFunc(slices.Collect(maps.Keys(before)), allowed) {
			h.Errorf("during the sync, %d could read %q at %s", r.uid, r.data, r.path)
		}
	}
	return true
}

// spyOn collects what the users can read, at the end of each blob and as often
// as they can in between.
func (h *history) spyOn(work func()) map[right]bool {
	var mu sync.Mutex
	seen, done := map[right]bool{}, make(chan bool)
	h.reading = func(string) {
		now := h.rights(unix.O_RDONLY)
		mu.Lock()
		defer mu.Unlock()
		maps.Copy(seen, now)
	}
	go func() {
		for {
			select {
			case <-done:
				return
			default:
				h.reading("")
			}
		}
	}()
	work()
	done <- true
	h.reading = nil
	return seen
}

// fail applies one or two commits, and undoes them.
func (h *history) fail() {
	before, undo := h.snapshot(), syncplan.Job{Want: h.applied, Restore: true, Undo: true}
	for range 1 + h.IntN(2) {
		commit := h.next()
		job := h.job(commit)
		job.Failed, job.Saved = undo.Failed, undo.Saved
		h.Logf("fails: %q", commit)
		if h.run(job, h.IntN(4) == 0) {
			saved, err := h.Saved(h.sets, "")
			h.must(err)
			undo.Failed, undo.Saved = append(undo.Failed, job.Want), saved
		}
	}
	if undo.Failed != nil && !h.run(undo, false) {
		h.Error("the undo met an obstacle")
	}
	h.isAsIn(before)
	h.reached["an undo"] += len(undo.Failed)
}

// move takes the host to a commit, and checks what holds in either direction.
func (h *history) move(job syncplan.Job, commit things) (before, after snapshot, ok bool) {
	before, readers := h.snapshot(), h.rights(unix.O_RDONLY)
	if !h.run(job, false) {
		return nil, nil, false
	}
	after, nowReaders, nowWriters := h.snapshot(), h.rights(unix.O_RDONLY), h.rights(unix.O_WRONLY)
	for path, thing := range commit {
		_, text, _ := strings.Cut(thing, " ")
		now, was := after[path], before[path]
		if now.data != text || now.is(unix.S_IFLNK) != (thing[0] == '-') {
			h.Errorf("%s is %v, want %s", path, now, thing)
		}
		if now.data != was.data && now != now.unprivileged() {
			h.Errorf("new content has a privilege: %s is %v", path, now)
		}
		if from := h.renames[path]; from != "" && before[from].is(unix.S_IFREG) && !job.Back && !h.served() && now != was {
			h.reached["a rename"]++
			h.gainsNothing(path, who(nowReaders, path), who(readers, from), before[from])
			if !was.is(unix.S_IFREG) && h.left[path] == (node{}) && who(nowWriters, path) != nil {
				h.Errorf("%v can write %s, which was %s", who(nowWriters, path), path, from)
			}
		}
	}
	for path, was := range before {
		if was.is(unix.S_IFREG) && after[path].is(unix.S_IFREG) && !h.served() {
			h.gainsNothing(path, who(nowReaders, path), who(readers, path), was)
		}
	}
	if h.applied.Tree != nil {
		h.past = append(h.past, moment{Release: h.applied, commit: h.commit, host: before, back: job.Back})
	}
	h.applied, h.commit = job.Want, commit
	return before, after, true
}

func (h *history) gainsNothing(path string, now, before []int, was node) {
	h.Helper()
	for _, uid := range now {
		if !slices.Contains(before, uid) && uint32(uid) != was.uid {
			h.Errorf("%d can now read %s: it is %v, and was %v", uid, path, h.snapshot()[path], was)
		}
	}
}

func (n node) unprivileged() node {
	n.mode, n.attrs = n.mode&^0o6000, strings.Replace(n.attrs, fmt.Sprintf("%s=%x ", capability, bindsPorts), "", 1)
	return n
}

// sameAccess leaves out the x bits, which follow git. With them goes an ACL's text.
func (h *history) sameAccess(why, path string, got, want node) {
	h.Helper()
	h.reached[why]++
	if want = want.unprivileged(); got.mode&0o111 != want.mode&0o111 && strings.Contains(got.attrs, accessACL) == strings.Contains(want.attrs, accessACL) {
		got.attrs = want.attrs
	}
	if h.served() { // the config sets them
		got.uid, got.gid = want.uid, want.gid
	}
	if got.mode&^0o111 != want.mode&^0o111 || got.uid != want.uid || got.gid != want.gid || got.attrs != want.attrs {
		h.Errorf("after %s, %s is %v, want the access of %v", why, path, got, want)
	}
}

func (h *history) noteLeft(before, after snapshot) {
	for path, was := range before {
		if was.is(unix.S_IFREG) && !after[path].is(unix.S_IFREG) {
			h.left[path] = was
		} else if was.is(unix.S_IFREG) {
			delete(h.left, path)
		}
	}
}

func (h *history) forward() {
	commit, old := h.next(), h.commit
	h.Logf("applies: %q", commit)
	before, after, ok := h.move(h.job(commit), commit)
	for path, now := range after {
		switch was := before[path]; {
		case commit[path] == "" && was != (node{}) && !now.is(unix.S_IFDIR) && now != was:
			h.Errorf("the host's own %s is %v, and was %v", path, now, was)
		case !now.is(unix.S_IFREG) || now == was || h.renames[path] != "":
		case was.is(unix.S_IFREG):
			h.sameAccess("an edit", path, now, was)
		case h.left[path] != node{} && old[path] == "":
			h.sameAccess("a return", path, now, h.left[path])
		}
	}
	if ok {
		h.noteLeft(before, after)
	}
}

func (h *history) rollBack() {
	if len(h.past) == 0 {
		return
	}
	i := max(len(h.past)-1-h.IntN(2), 0)
	for _, path := range slices.Sorted(maps.Keys(h.commit)) { // so that today's access differs from the record's
		if old := h.past[i].commit[path]; old != "" && old != h.commit[path] && h.IntN(2) == 0 {
			h.byHand(path)
		}
	}
	to, last := h.past[i], i == len(h.past)-1
	if slices.ContainsFunc(h.past[i+1:], func(m moment) bool { return m.Tree.SHA == to.Tree.SHA }) || to.Tree.SHA == h.applied.Tree.SHA {
		return
	}
	h.Logf("rolls back: %q", to.commit)
	job, err := h.job(to.commit), error(nil)
	job.Back = true
	job.Then, err = h.Since(to.Tree.SHA)
	h.must(err)
	today := h.commit
	before, after, ok := h.move(job, to.commit)
	if !ok {
		return
	}
	h.noteLeft(before, after)
	for path, was := range to.host {
		if to.touched || was.is(unix.S_IFDIR) {
			continue
		}
		if to.commit[path] == "" && !to.mayBeCommits(path, h.past[:i]) && after[path].data != was.data {
			h.Errorf("the host's own %s is %v, want %v", path, after[path], was)
		} else if to.commit[path] == "" && today[path] != "" {
			h.reached["a takeover rolled back"]++
		}
		// A rollback widens nothing: not what a rename onto a file narrowed, nor what another rollback did.
		narrowed := to.back || before[path].is(unix.S_IFREG) && to.commit[path] == ""
		if last && !narrowed && was.is(unix.S_IFREG) && after[path].is(unix.S_IFREG) && after[path] != before[path] {
			h.sameAccess("a rollback", path, after[path], was)
		}
	}
}

// mayBeCommits reports a file that the first commit had as it stood on the host.
func (m moment) mayBeCommits(path string, earlier []moment) bool {
	return len(earlier) > 0 && strings.HasSuffix(earlier[0].commit[path], " "+m.host[path].data)
}

func TestAfterAnyHistoryAFailureLeavesNoTraceAndNobodyGainsAccess(t *testing.T) {
	tools.NeedRoot(t)
	reached := map[string]int{}
	for seed := range uint64(*histories) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Setenv("TMPDIR", "/dev/shm") // where an fsync costs nothing
			h := &history{stack: newStack(t, nil), Rand: rand.New(rand.NewPCG(seed, 1)), left: snapshot{}, reached: reached}
			h.places[0].Owner = oneOf(h, syncplan.Owner{}, syncplan.Owner{}, service)
			h.build()
			for i := 0; i < 16 && !t.Failed(); i++ {
				oneOf(h, h.forward, h.forward, h.forward, h.fail, h.fail, h.rollBack, func() { h.byHand(oneOf(h, fileNames...)) })()
			}
		})
	}
	for _, what := range []string{"an undo", "an edit", "a return", "a rename", "a rollback", "a takeover rolled back"} {
		if t.Log(what, reached[what]); reached[what] == 0 {
			t.Errorf("no history had %s", what)
		}
	}
}
