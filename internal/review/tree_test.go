package review_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

const (
	fileMode = uint32(repo.ModeFile)
	dirMode  = uint32(repo.ModeDir)
)

func (r *rig) file(name string) repo.DirEntry {
	return repo.DirEntry{Name: name, Mode: fileMode, ID: r.Repo.AddBlob("x")}
}

func (r *rig) dir(name string, entries ...repo.DirEntry) repo.DirEntry {
	return repo.DirEntry{Name: name, Mode: dirMode, ID: r.Repo.AddDir(entries...)}
}

func (r *rig) link(name, target string) repo.DirEntry {
	return repo.DirEntry{Name: name, Mode: uint32(repo.ModeSymlink), ID: r.Repo.AddBlob(target)}
}

func (r *rig) nest(name string, depth int) repo.DirEntry {
	e := r.file("f")
	for range depth {
		e = r.dir(name, e)
	}
	return e
}

func (r *rig) pushRaw(entries ...repo.DirEntry) {
	r.Repo.PushCommit(fake.Commit{Root: r.Repo.AddDir(entries...)})
}

// refused expects one notice, no question, and no tree on disk.
func (r *rig) refused(parts ...string) {
	r.t.Helper()
	s := r.run()
	if s.Kind != spool.Notice || r.Runner.Exports > 0 {
		r.t.Fatalf("want a refusal; got a %s after %d exports:\n%s", s.Kind, r.Runner.Exports, s.text)
	}
	r.says(s, append(parts, r.Repo.Tip.Short())...)
	if again := r.run(); again.text != "" {
		r.t.Fatalf("the next run said: %s", again.text)
	}
}

func TestABadTreeIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	type entries = []repo.DirEntry
	for name, c := range map[string]struct {
		tree func(*rig) entries
		why  string
	}{
		"dot":             {func(r *rig) entries { return entries{r.file(".")} }, "no file may have"},
		"dot dot":         {func(r *rig) entries { return entries{r.dir("..", r.file("x"))} }, "no file may have"},
		"empty name":      {func(r *rig) entries { return entries{r.file("")} }, "no file may have"},
		"slash":           {func(r *rig) entries { return entries{r.file("a/b")} }, "no file may have"},
		"NUL":             {func(r *rig) entries { return entries{r.file("a\x00b")} }, "no file may have"},
		".git, deep":      {func(r *rig) entries { return entries{r.dir("a", r.dir(".GiT", r.file("config")))} }, "no file may have"},
		"unsorted":        {func(r *rig) entries { return entries{r.file("b"), r.file("a")} }, "out of order"},
		"repeated":        {func(r *rig) entries { return entries{r.file("a"), r.file("a")} }, "repeated"},
		"below a link":    {func(r *rig) entries { return entries{r.link("a", "/etc"), r.file("a.b"), r.dir("a", r.file("x"))} }, "repeated"},
		"long name":       {func(r *rig) entries { return entries{r.file(strings.Repeat("n", 256))} }, "past a limit"},
		"long path":       {func(r *rig) entries { return entries{r.nest(strings.Repeat("n", 255), 16)} }, "past a limit"},
		"deep":            {func(r *rig) entries { return entries{r.nest("d", 256)} }, "past a limit"},
		"device":          {func(r *rig) entries { return entries{{Name: "a", Mode: 0o060644, ID: r.Repo.AddBlob("")}} }, "neither a file"},
		"empty target":    {func(r *rig) entries { return entries{r.link("a", "")} }, "empty or too long"},
		"long target":     {func(r *rig) entries { return entries{r.link("a", strings.Repeat("t", 4096))} }, "empty or too long"},
		"NUL in a target": {func(r *rig) entries { return entries{r.link("a", "b\x00c")} }, "NUL"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, func(r *gate.Rules) { r.Check = []string{"/bin/check"} })
			r.pushRaw(c.tree(r)...)
			r.refused(c.why, "Push a commit without it")
			// An oddity that has become history blocks nothing.
			r.ask(fake.Tree{"a": fake.Text("x")})
		})
	}
}

func TestATreeAtEachFixedLimitPasses(t *testing.T) {
	r := newRig(t, nil)
	r.pushRaw(r.file(".gitignore"), r.nest("d", 255), r.link("l", strings.Repeat("t", 4095)), r.file(strings.Repeat("n", 255)))
	r.says(r.run(), "Apply this commit?", "Changed files (4)")
}

func TestDirectoriesCountTowardMaxFiles(t *testing.T) {
	r := newRig(t, func(r *gate.Rules) { r.MaxFiles = 3 })
	r.ask(fake.Tree{"a/b/c": fake.Text("")})
	r.Repo.Push(fake.Tree{"a/b/c/d": fake.Text("")})
	r.refused("more than 3 files", "limits.max_files")
}

func TestMaxTreeBytesCountsEveryCopy(t *testing.T) {
	r := newRig(t, func(r *gate.Rules) { r.MaxTreeBytes = 8 })
	r.ask(fake.Tree{"a": fake.Text("1234"), "b": fake.Text("1234")})
	r.Repo.Push(fake.Tree{"a": fake.Text("123"), "b": fake.Text("123"), "c": fake.Text("123")})
	r.refused("more than 8 bytes", "limits.max_tree_bytes")
}

// Ten small objects make a tree of ten thousand million files.
func TestATreeBombEndsInAVerdict(t *testing.T) {
	for _, scope := range []pattern.List{nil, {"**/wanted"}} {
		r := newRig(t, func(r *gate.Rules) { r.Scope = scope })
		level := make([]repo.DirEntry, 10)
		for i := range level {
			level[i] = r.file(fmt.Sprint(i))
		}
		for range 9 {
			id := r.Repo.AddDir(level...)
			level = make([]repo.DirEntry, 10)
			for i := range level {
				level[i] = repo.DirEntry{Name: fmt.Sprint(i), Mode: dirMode, ID: id}
			}
		}
		r.Edit(func(r *gate.Rules) { r.MaxFiles = 5000 })
		r.pushRaw(level...)
		r.refused("too large")
	}
}

func TestHugeNamesOutsideTheScopeCountAsWork(t *testing.T) {
	r := newRig(t, func(r *gate.Rules) { r.Scope = pattern.List{"*/web.conf"} })
	id, hosts := r.Repo.AddDir(r.file(strings.Repeat("n", 8<<20))), make([]repo.DirEntry, 50)
	for i := range hosts {
		hosts[i] = repo.DirEntry{Name: fmt.Sprint(100 + i), Mode: dirMode, ID: id}
	}
	r.pushRaw(hosts...)
	r.refused("too many entries outside the scope")
}

func TestAMissingObjectIsAFaultNeverAShorterTree(t *testing.T) {
	r := newRig(t, nil)
	r.pushRaw(r.file("a"), repo.DirEntry{Name: "m", Mode: dirMode, ID: repo.SHA{1}}, r.file("z"))
	if err := drive.Run(r.World()); !errors.Is(err, repo.ErrDamaged) {
		t.Fatalf("run gave %v", err)
	}
	if s := r.last(); s.text != "" || len(r.Store.State().Marks) > 0 {
		t.Fatalf("it said %q, and marked %v", s.text, r.Store.State().Marks)
	}
}

func TestOldFileModesReadAsGitReadsThem(t *testing.T) {
	r := newRig(t, nil)
	blob := r.Repo.AddBlob("x")
	r.pushRaw(repo.DirEntry{Name: "a", Mode: 0o100664, ID: blob}, repo.DirEntry{Name: "b", Mode: 0o104775, ID: blob})
	r.tap(r.run())
	if got := r.Runner.Ran[0].Tree.Under(""); got[0].Mode != repo.ModeFile || got[1].Mode != repo.ModeExec {
		t.Fatalf("modes %o and %o", got[0].Mode, got[1].Mode)
	}
}

func TestRefuseSymlinksRefusesEveryLinkThatMayLeave(t *testing.T) {
	// The last cleans to a path inside the tree, and still leaves it by d/up.
	for _, target := range []string{"/etc/shadow", "../x", "d/up/.."} {
		files := fake.Tree{"l": fake.Symlink(target), "ok": fake.Symlink("..a/b"), "..a/b": fake.Text("")}
		r := newRig(t, nil)
		r.says(r.ask(files), "Symlink out of the tree (1): l → "+target)

		r = newRig(t, func(r *gate.Rules) { r.RefuseSymlinks = true })
		r.Repo.Push(files)
		r.refused("refuse_symlinks")
	}
}

func TestTighterLimitsDoNotBlockTheirOwnRepair(t *testing.T) {
	r := newRig(t, nil)
	r.tap(r.ask(fake.Tree{"a": fake.Text("long text"), "b": fake.Text(""), "l": fake.Symlink("/etc")}))
	r.Edit(func(r *gate.Rules) { r.MaxFiles, r.MaxTreeBytes, r.RefuseSymlinks = 1, 1, true })
	r.says(r.tap(r.ask(fake.Tree{"a": fake.Text("1")})), "applied")
	if old := r.Runner.Ran[1].Old; len(old.Under("")) != 3 {
		t.Fatalf("the old tree is %v", old)
	}
}

func TestNothingOutsideTheScopeIsReadShownOrExported(t *testing.T) {
	r := newRig(t, func(r *gate.Rules) {
		r.Scope, r.Show, r.MaxFiles, r.MaxTreeBytes = pattern.List{"web/**"}, gate.ShowPatch, 3, 20
	})
	r.pushRaw(r.dir("db", r.file(".."), r.file("unseen")), r.file("elsewhere"), r.dir("web", r.file("a"), r.link("l", "../db/unseen")))
	q := r.run()
	r.says(q, "Changed files (2)", "Symlink out of the scope (1): web/l")
	r.omits(q, "elsewhere")
	r.tap(q)
	if ran := r.Runner.Ran[0]; len(ran.Tree.Under("")) != 2 || fmt.Sprint(ran.Changed) != "[web/a web/l]" {
		t.Fatalf("apply saw %v, changed %v", ran.Tree.Under(""), ran.Changed)
	}
}
