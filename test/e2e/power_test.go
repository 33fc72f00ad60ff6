//go:build e2e

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pullgate/internal/gitstore"
	"pullgate/internal/repo"
)

var (
	cuts = flag.Int("cuts", 0, "how often to cut the power at each sync; 0 takes a sample of the syncs")
	seed = flag.Uint64("seed", 1, "chooses the sample, and what each power cut keeps")
)

const byHand = "by hand\n"

// plot is what a host goes through.
type plot struct {
	name    string
	adopted bool // else it starts with no state, store or spool
	crowded bool // its store is partial, and one fetch short of a merge
	fails   bool // the apply does, until the next boot, and is rolled back
}

var plots = []plot{{name: "first"}, {name: "update", adopted: true, crowded: true}, {name: "rollback", adopted: true, fails: true}}

// scene is a plot on film.
type scene struct {
	*film
	story
	config        string
	before, after map[string]string // the synced files
}

func (p plot) play(t *testing.T, kill killer) *scene {
	r, s := newRepo(t), siteInMemory(t)
	sc := &scene{story: story{origin: r}}
	sc.old = r.push(t, "mkdir -p app/swap app/sub; cd app; for f in conf gone same swap/x sub/y ../other; do echo old $f >$f; done")
	sc.config = fmt.Sprintf(`on_failure = "rollback"
repo.url = %q
sync = {from = "app", to = "$DIR/var/app"}
commands.apply = ["/bin/sh", "-c", "echo $PULLGATE_SHA >>$DIR/applies; test ! -e $DIR/fails-$PULLGATE_SHA"]
`, r.bare)
	if p.crowded {
		sc.config += `repo.paths = ["app/**"]`
	}
	s.configure(sc.config)
	if p.adopted {
		r.sh(t, "cp -r app "+s.dir+"/var")
		s.do("adopt", sc.old)
	}
	for p.crowded && len(s.packs()) < 15 {
		r.push(t, "echo more >>other")
		s.do("plan")
	}
	write(t, s.dir+"/var/app/conf", byHand, 0o644)
	if p.adopted { // which only the record can bring back
		s.must(os.Chmod(s.dir+"/var/app/gone", 0o600), os.Chmod(s.dir+"/var/app/swap", 0o700))
		write(t, s.dir+"/var/app/own", "the host's own", 0o644)
	}
	sc.tip = r.push(t, `cd app; rm -r gone swap; mkdir -p new/deep; ln -s conf link
		for f in conf own swap sub/y new/deep/z ../other; do echo new $f >$f; done; chmod +x swap`)
	if p.fails {
		write(t, s.dir+"/fails-"+sc.tip, "", 0o644)
	}
	sc.before, sc.after = s.files(s.dir+"/var/app"), s.files(r.work+"/app")
	packs := len(s.packs())
	sc.film = record(s, sc.tip, kill)
	if kill == nil && (s.told(map[bool]string{false: applied, true: rolledBack}[p.fails]) != 1 || p.crowded && len(s.packs()) >= packs) {
		t.Fatalf("the scene went otherwise than its plot; the store had %d packs and has %d", packs, len(s.packs()))
	}
	return sc
}

// What the chat says of an ending.
const (
	applied    = ": applied"
	rolledBack = "failed, and was rolled back"
	cutOff     = "was cut off; the instance is paused"
)

func (s *site) packs() []string {
	packs, _ := filepath.Glob(s.dir + "/var/lib/web/repo.git/objects/pack/*.pack")
	return packs
}

// files has the mode and content of each file and link below dir.
func (s *site) files(dir string) map[string]string {
	im, err := photograph(dir)
	s.must(err)
	files := map[string]string{}
	for _, n := range im.nodes {
		if !n.mode.IsDir() {
			files[strings.TrimPrefix(n.path, dir)] = fmt.Sprint(n.mode, " ", n.data)
		}
	}
	return files
}

// said is told for a chat that no listener serves yet.
func (s *site) said(text string) bool { return strings.Contains(s.bot.Transcript(), text) }

// holds checks what must be true at any time, before any repair.
func (sc *scene) holds(s *site, taps int) status {
	s.Helper()
	var now status
	if output, code := s.try("status", "--json"); code != 0 || json.Unmarshal([]byte(output), &now) != nil {
		s.Fatalf("the state does not open: %s", output)
	}
	if s.said(applied) && now.Applied != sc.tip {
		s.Fatalf("the state forgot an apply: it is at %q", now.Applied)
	}
	if n := strings.Count(read(s.dir+"/applies"), sc.tip); n > taps {
		s.Fatalf("%d taps started %d applies", taps, n)
	}
	for _, sha := range []string{sc.old, sc.tip} {
		if strings.Contains(read(s.dir+"/var/lib/web/state.json"), sha) {
			if err := s.readBack(sha); err != nil {
				s.Fatalf("the store lacks what the state names: %s: %v", sha, err)
			}
		}
	}
	files := s.files(s.dir + "/var/app")
	copies, _ := filepath.Glob(s.dir + "/var/lib/web/edited/[^.]*" + s.dir + "/var/app/conf")
	if !slices.ContainsFunc(append(copies, s.dir+"/var/app/conf"), func(path string) bool { return read(path) == byHand }) {
		s.Fatalf("the edit on the host is lost; its copies are %q", copies)
	}
	switch {
	case now.Applied == sc.tip && !maps.Equal(files, sc.after):
		s.Fatalf("the synced files are not the commit's: %q, want %q", files, sc.after)
	case now.Applied != sc.tip && (taps == 0 || s.said(rolledBack)) && !maps.Equal(files, sc.before):
		s.Fatalf("the synced files are not as they were: %q, want %q", files, sc.before)
	}
	if now.Applied != sc.tip && s.said(rolledBack) {
		swap, _ := os.Stat(s.dir + "/var/app/swap")
		if _, err := os.Stat(s.dir + "/var/app/new"); err == nil || swap.Mode().Perm() != 0o700 {
			s.Fatalf("the directories are not as they were: swap has %v, and new gives %v", swap.Mode(), err)
		}
	}
	originals, _ := filepath.Glob(s.dir + "/var/lib/web/originals/*" + s.dir + "/var/app/own")
	if sc.before["/own"] != "" && !slices.ContainsFunc(append(originals, s.dir+"/var/app/own"),
		func(path string) bool { return read(path) == "the host's own" }) {
		s.Fatalf("the host's own file is lost; its copies are %q", originals)
	}
	return now
}

// readBack reads a commit and its files in app from the store.
func (s *site) readBack(sha string) error {
	store, err := gitstore.Open(s.Context(), s.dir+"/var/lib/web/repo.git")
	if err != nil {
		return err
	}
	defer store.Close()
	var walk func(repo.SHA) error
	walk = func(tree repo.SHA) error {
		entries, err := store.Dir(tree)
		for _, e := range entries {
			var blob io.ReadCloser
			if err != nil || e.Name == "other" {
				continue
			} else if repo.FileMode(e.Mode) == repo.ModeDir {
				err = walk(e.ID)
			} else if blob, err = store.Blob(e.ID); err == nil {
				_, err = io.Copy(io.Discard, blob)
				blob.Close()
			}
		}
		return err
	}
	id, _ := repo.ParseSHA(sha)
	commit, err := store.Commit(id)
	if err != nil {
		return err
	}
	return walk(commit.Tree)
}

// events counts the history's events by their kind.
func (s *site) events() map[string]int {
	s.Helper()
	count, n := map[string]int{}, 0
	for line := range strings.Lines(read(s.dir + "/var/lib/web/history.jsonl")) {
		var e struct {
			N     int
			Event string
		}
		if n++; json.Unmarshal([]byte(line), &e) != nil || e.N != n {
			s.Fatalf("the history has a gap or a repeat: line %d is %q", n, line)
		}
		count[e.Event]++
	}
	return count
}

// survive boots after a cut, and has the owner do as told until the tip is applied.
func (sc *scene) survive(t *testing.T, c *cut, breach *string) {
	s, then := sc.boot(t, c)
	s.breach = breach
	s.configure(sc.config)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the cut came before a sync of %q, and lost:\n%s", c.frames[len(c.frames)-1].synced(), strings.Join(c.lost, "\n"))
		}
	})
	taps := 0
	if then.tapped {
		taps++
	}
	sc.holds(s, taps)

	stop := s.listen()
	s.confirmed()
	if len(c.frames)%2 == 0 { // either may be the first to find what is left
		s.do("run")
	}
	s.do("apply")
	s.delivered()
	now := sc.holds(s, taps)
	if s.events()["started"] != taps {
		s.Fatalf("a tap is lost, or counted twice: %d taps, and the history has %v", taps, s.events())
	}

	if now.Applied != sc.tip {
		if taps > 0 && !s.said(cutOff) && !s.said(rolledBack) {
			s.Fatalf("the apply has no report")
		}
		for _, verb := range []string{"resume", "ask-again"} {
			if s.said("pullgate " + verb + " web") {
				s.do(verb)
			}
		}
		s.approve(sc.tip)
		s.do("apply")
		taps++
	}
	s.do("run")
	s.delivered()
	now, events := sc.holds(s, taps), s.events()
	if now.Applied != sc.tip || now.Paused || !s.said(applied) || len(s.waiting("inbox")) > 0 {
		s.Fatalf("it ended at %+v, with %q in the inbox; want the tip applied and reported", now, s.waiting("inbox"))
	}
	if events["approved"] != taps || events["started"] != taps || events["applied"] != 1 || events["restored"] > 0 {
		s.Fatalf("after %d taps the history has %v", taps, events)
	}
	stop()
	im, err := photograph(s.dir + "/var")
	s.must(err)
	for _, n := range im.nodes {
		// A half-made set of copies stays as it is, until it is pruned.
		if strings.Contains(n.path, "/.") && !strings.Contains(n.path, ".host/") && !strings.Contains(n.path, "/originals/") {
			s.Fatalf("the temporary file %s is left", n.path)
		}
	}
}

// syncs lists the frames in which a cut can lose most: those before a sync, and
// the last.
func (f *film) syncs() (frames []int) {
	for i := range f.frames {
		if f.frames[i].syncs != 0 || i == len(f.frames)-1 {
			frames = append(frames, i)
		}
	}
	return frames
}

// cutAt cuts the power in a frame. Try 0 loses all that can be lost, try 1 all
// but each node's first change, and the others what the seed chooses. Cuts are
// not parallel, or every film would wait in memory for its own.
func (sc *scene) cutAt(t *testing.T, frame, try int) {
	t.Run(fmt.Sprintf("frame %d try %d", frame, try), func(t *testing.T) {
		c := &cut{frames: sc.frames[:frame+1], keeps: try}
		if try > 1 {
			c.luck = rand.New(rand.NewPCG(*seed, uint64(frame<<16|try)))
		}
		sc.survive(t, c, nil)
	})
}

func TestE2EAPowerCutBreaksNoPromise(t *testing.T) {
	t.Parallel()
	for _, p := range plots {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			sc := p.play(t, nil)
			syncs := sc.syncs()
			t.Logf("%d frames, %d syncs", len(sc.frames), len(syncs))
			// Always the first sync of the directories that are new, and then filled.
			always := map[string]bool{sc.dir + "/var/spool/web/inbox": true, sc.dir + "/var/lib/web/edited": true,
				sc.dir + "/var/lib/web/records": true}
			for i, frame := range syncs {
				tries, path := *cuts, sc.frames[frame].synced()
				if always[path] {
					tries, always[path] = max(tries, 2), false
				}
				for try := range tries {
					sc.cutAt(t, frame, try)
				}
				if n := i + int(*seed); tries == 0 && n%7 == 0 {
					sc.cutAt(t, frame, n%5)
				}
			}
		})
	}
}

// What a killed process did not sync, the next one sees, and must not count on.
func TestE2EAPowerCutAfterAKillBreaksNoPromise(t *testing.T) {
	t.Parallel()
	killAndCut := func(name string, p plot, kill killer) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sc := p.play(t, kill)
			if sc.killed == 0 {
				t.Fatal("nothing was killed")
			}
			// The cut comes at the last moment at which the directory is not synced.
			last := sc.killed
			for last < len(sc.frames)-1 && sc.frames[last].syncs != sc.unsynced {
				last++
			}
			for try := range max(*cuts, 1) {
				sc.cutAt(t, last, try)
			}
		})
	}
	for _, made := range []string{"web/state.json", "pack/pack-*.idx", "sub/y"} {
		killAndCut(filepath.Dir(made), plots[0], func(_ int, dir string) bool {
			found, _ := filepath.Glob(dir + "/" + filepath.Base(made))
			return found != nil && filepath.Base(dir) == filepath.Dir(made)
		})
	}
	if *cuts == 0 {
		return
	}
	for _, p := range plots {
		for i := range p.play(t, nil).dirSyncs {
			killAndCut(fmt.Sprint(p.name, " ", i+1), p, func(n int, _ string) bool { return n == i+1 })
		}
	}
}

func TestE2EAPowerCutShowsEachSyncThatIsIgnored(t *testing.T) {
	t.Parallel()
	sc := plots[0].play(t, nil)
	end := len(sc.frames) - 1
	for _, area := range []struct {
		name, path string // below var, as a pattern
		frame      int
		breach     string
	}{
		{"the state", "lib/web/.tmp-*", end, "the state does not open"},
		{"the state's name", "lib/web", end, "the state does not open"},
		{"the history", "lib/web/history.jsonl", end, "the history has"},
		{"a pack", "lib/web/repo.git/objects/pack/*", end, "the store lacks"},
		{"a pack's name", "lib/web/repo.git/objects/pack", end, "the store lacks"},
		{"a tap", "spool/web/inbox/*", sc.answered, "a tap is lost"},
		{"a tap's name", "spool/web/inbox", sc.answered, "a tap is lost"},
		{"a synced file", "app/sub/*", end, "the synced files are not the commit's"},
		{"a synced file's name", "app/sub", end, "the synced files are not the commit's"},
		{"an edit's copy", "lib/web/edited/*" + sc.dir + "/var/app/*", end, "the edit on the host is lost"},
		{"the name of an edit's copy", "lib/web/edited", end, "the edit on the host is lost"},
	} {
		var breach string
		t.Run(area.name, func(t *testing.T) {
			sc.survive(t, &cut{frames: sc.frames[:area.frame+1], deaf: func(n node) bool {
				match, _ := filepath.Match(sc.dir+"/var/"+area.path, n.path)
				return match
			}}, &breach)
		})
		if !strings.Contains(breach, area.breach) {
			t.Errorf("with no sync of %s the finding is %q, want %q", area.name, breach, area.breach)
		}
	}
}

func TestE2EAPowerCutShowsARecordThatIsNotOnDisk(t *testing.T) {
	t.Parallel()
	sc := plots[2].play(t, nil)
	during := 0 // the undo, which has yet to put anything on disk
	for sc.outside[during].applies == "" || !strings.Contains(sc.frames[during].synced(), "/var/app") {
		during++
	}
	for _, path := range []string{"records", "records/*", "originals"} {
		var breach string
		t.Run(path, func(t *testing.T) {
			sc.survive(t, &cut{frames: sc.frames[:during+1], deaf: func(n node) bool {
				match, _ := filepath.Match(sc.dir+"/var/lib/web/"+path, n.path)
				return match
			}}, &breach)
		})
		if breach == "" {
			t.Errorf("with no sync of %s, no promise is found broken", path)
		}
	}
}
