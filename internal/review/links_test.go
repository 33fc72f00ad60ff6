package review_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/gate"
	"pullgate/internal/pattern"
	"pullgate/test/sim/fake"
)

func TestALinkThatStaysInsideIsNoWarning(t *testing.T) {
	r := newRig(t, func(r *gate.Rules) { r.Scope, r.RefuseSymlinks = pattern.Scope("bin", "www/*.html"), true })
	files := fake.Tree{"www/index.html": fake.Text("1"), "bin/up": fake.Symlink("../www/index.html"),
		"bin/www": fake.Symlink("../www"), "bin/chain": fake.Symlink("www/../bin/up")}
	q := r.ask(files)
	r.omits(q, "⚠")
	r.tap(q)
	r.omits(r.ask(files.With("www/index.html", fake.Text("2"))), "⚠")
}

func TestAnOldLinkThatANewOneSendsOutIsListed(t *testing.T) {
	r := newRig(t, nil)
	r.says(r.change(fake.Tree{"l": fake.Symlink("d/.."), "d/f": fake.Text("")}, fake.Tree{"l": fake.Symlink("d/.."), "d": fake.Symlink(".")}),
		"Symlink out of the tree (1): l → d/..")
}

func TestALinkOutOfASyncedDirectoryLeavesTheTree(t *testing.T) {
	r := newRig(t, syncing("etc"))
	r.says(r.ask(fake.Tree{"top": fake.Text(""), "etc/f": fake.Text(""), "etc/d/in": fake.Symlink("../f"),
		"etc/out": fake.Symlink("../top"), "etc/round": fake.Symlink("../etc/f")}), "Symlink out of the tree (2): etc/out → ../top, etc/round")
}

func TestLinksResolveAsOnDisk(t *testing.T) {
	top := filepath.Join(t.TempDir(), "x/x/x/x/x/x/x/x/x/x/x/x/top")
	if err := os.MkdirAll(top+"/a/b", 0o700); err != nil {
		t.Fatal(err)
	}
	top, _ = filepath.EvalSymlinks(top)
	for seed := range uint64(300) {
		rnd, files := rand.New(rand.NewPCG(seed, 1)), fake.Tree{"a/f": fake.Text(""), "a/b/f": fake.Text("")}
		links := []string{"l", "m", "a/l", "a/b/m"}
		for _, link := range links {
			parts := make([]string, 1+rnd.IntN(3))
			for i := range parts {
				parts[i] = pick(rnd, "a", "a", "b", "l", "m", ".", "..", "..")
			}
			files[link] = fake.Symlink(strings.Join(parts, "/"))
			_ = os.Remove(filepath.Join(top, link)) // of the last seed
			if err := os.Symlink(files[link].Data, filepath.Join(top, link)); err != nil {
				t.Fatal(err)
			}
		}
		text := newRig(t, nil).ask(files).text
		for _, link := range links {
			end, err := filepath.EvalSymlinks(top + "/" + link)
			warned := strings.Contains(text, " "+link+" → ")
			if err == nil && warned == strings.HasPrefix(end+"/", top+"/") {
				t.Fatalf("seed %d: %s leads to %s in %v:\n%s", seed, link, end, files, text)
			}
		}
	}
}

var pointer = fake.Text("version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("4d", 32) + "\nsize 12345\n")

func TestAnLFSPointerWarnsAsASubmoduleDoes(t *testing.T) {
	for _, mode := range []gate.Show{gate.ShowNames, gate.ShowPatch} {
		r := newRig(t, func(r *gate.Rules) { r.Show = mode })
		files := fake.Tree{"logo.png": pointer, "lib": fake.Submodule("m"), "notes": fake.Text("It starts:\n" + pointer.Data)}
		q := r.change(fake.Tree{"logo.png": fake.Text("\x00")}, files)
		for _, s := range []shown{q, r.tap(q)} {
			r.says(s, "LFS pointer in place of the real file (1): logo.png", "Submodule skipped (1): lib")
		}
		r.says(r.ask(files.With("notes", fake.Text(""))), "Unchanged: 2 more submodules or LFS pointers")
	}
}

func TestRefuseIncompleteRefusesPointersAndSubmodules(t *testing.T) {
	for why, file := range map[string]fake.File{"is an LFS pointer": pointer, "is a submodule": fake.Submodule("m")} {
		r := newRig(t, func(r *gate.Rules) { r.RefuseIncomplete, r.Scope = true, pattern.Scope("web") })
		r.Repo.Push(fake.Tree{"web/x": file})
		r.refused("web/x "+why, "limits.refuse_incomplete")
		r.ask(fake.Tree{"web/a": fake.Text(""), "db/x": file})
	}
}

func syncing(from string) func(*gate.Rules) {
	return func(r *gate.Rules) { r.Sync = syncplan.Places{{To: "/srv/www", From: from}} }
}

func TestALinkThatEndsAtNothingInTheTreeLeadsOut(t *testing.T) {
	for target, scope := range map[string]pattern.List{"../.env": nil, "env.txt": nil, "../lib": nil, "../db/conf": {"web/**"}} {
		files := fake.Tree{"web/env.txt": fake.Symlink(target), "db/conf": fake.Text(""), "lib": fake.Submodule("m")}
		r := newRig(t, func(r *gate.Rules) { r.Scope = scope })
		r.says(r.ask(files), "Symlink out of the", "(1): web/env.txt → "+target)
		r = newRig(t, func(r *gate.Rules) { r.Scope, r.RefuseSymlinks = scope, true })
		r.Repo.Push(files)
		r.refused("web/env.txt")
	}
}

func TestEveryNewOrChangedLinkIsListedWithItsTarget(t *testing.T) {
	r := newRig(t, func(r *gate.Rules) { r.Show = gate.ShowNames })
	old := fake.Tree{"a": fake.Text(""), "b": fake.Text(""), "same": fake.Symlink("a"), "turned": fake.Symlink("a")}
	next := old.With("turned", fake.Symlink("b")).With("z", fake.Symlink("a"))
	for i := range 300 {
		next[strings.Repeat("f", 1+i%200)+string(rune('a'+i/200))] = fake.Text("")
	}
	r.says(r.change(old, next), "New or changed symlinks (2):\n• turned -> b\n• z -> a")
}

func TestASyncedPlaceCannotBecomeALink(t *testing.T) {
	r := newRig(t, syncing("hosts/web1"))
	r.Repo.Push(fake.Tree{"hosts/web1": fake.Symlink("../roles/web"), "roles/web/conf": fake.Text("1")})
	r.refused("hosts/web1 is a symlink", "sync.from")
}

func TestAPointerThatASyncWouldWriteIsRefusedUnlessAllowed(t *testing.T) {
	files := fake.Tree{"www/logo.png": pointer, "www/page": fake.Text("1")}
	r := newRig(t, syncing("www"))
	r.Repo.Push(files)
	r.refused("www/logo.png is an LFS pointer", "limits.allow_lfs_pointers")

	r.Edit(func(r *gate.Rules) { r.AllowPointers = true })
	r.says(r.tap(r.run()), "LFS pointer in place of the real file")
	r.Edit(func(r *gate.Rules) { r.AllowPointers = false })
	r.ask(files.With("www/page", fake.Text("2")).With("other/logo.png", pointer)) // neither pointer is written
}

func TestWithNoCommandTheGuardsJudgeOnlyWhatTheSyncUses(t *testing.T) {
	files := fake.Tree{"www/page": fake.Text("1"), "other/lib": fake.Submodule("m"), "other/big": pointer, "other/l": fake.Symlink("/etc")}
	strict := func(r *gate.Rules) { syncing("www")(r); r.RefuseIncomplete, r.RefuseSymlinks = true, true }
	r := newRig(t, strict)
	r.Repo.Push(files)
	r.refused("other/")
	r = newRig(t, func(r *gate.Rules) { strict(r); r.Recipe.Apply = nil })
	r.omits(r.ask(files), "Submodule", "LFS pointer in", "out of the tree")
	r.Repo.Push(files.With("www/lib", fake.Submodule("m")))
	r.refused("www/lib is a submodule")
}
