package sim

import (
	"fmt"

	"pullgate/internal/command"
	"pullgate/internal/repo"
	"pullgate/test/sim/fake"
)

// trait is what is wrong with a commit.
type trait uint8

const (
	good       trait = 0
	failsCheck trait = 1 << iota
	hangsCheck
	failsApply
	failsHealth
	badPath
	unsigned
)

func (t trait) String() string {
	return map[trait]string{good: "good", failsCheck: "fails its check", hangsCheck: "hangs its check", failsApply: "fails to apply",
		failsHealth: "fails health", badPath: "has a bad path", unsigned: "is unsigned"}[t]
}

// play is what a command does.
func (w *world) play(ran fake.Ran) (res command.Result) {
	if w.script != nil {
		res = w.script(ran)
	}
	switch t := w.traits[ran.Tree.SHA]; {
	case res.Outcome != command.NotStarted:
	case t == failsCheck && ran.Role == command.Check, t == failsApply && ran.Role == command.Apply, t == failsHealth && ran.Role == command.Health:
		res = fake.Fail("line 3: <bad> & worse\n")
	case t == hangsCheck && ran.Role == command.Check:
		res = command.Result{Outcome: command.TimedOut, Detail: "timed out after 5m"}
	default:
		res = fake.Pass()
	}
	if ran.Role == command.Apply {
		w.model.install(res.Outcome)
	}
	w.note("%s of %s: %s", ran.Role, ran.Tree.SHA.Short(), res.Detail)
	return res
}

// fresh is a file that no commit has had.
func (w *world) fresh() fake.File {
	w.edits++
	return fake.Text(fmt.Sprintln("version", w.edits))
}

// commit makes a commit of files on top of parent, and moves the branch to it.
func (w *world) commit(parent repo.SHA, files fake.Tree, t trait) repo.SHA {
	files = files.With("app/.git", fake.File{})
	if t == badPath {
		files["app/.git"] = w.fresh()
	}
	w.Repo.Tip = parent
	sha := w.Repo.Push(files)
	w.traits[sha] = t
	if t != unsigned {
		w.Signed[sha] = "ops@example.com"
	}
	w.note("push %s on %s: %v", sha.Short(), parent.Short(), t)
	return sha
}

// pushOn changes the given paths, or else app/conf.
func (w *world) pushOn(parent repo.SHA, t trait, paths ...string) repo.SHA {
	files := w.Repo.Files(parent)
	if files == nil {
		files = fake.Tree{"app/conf": w.fresh(), "docs/readme": w.fresh()}
	}
	if len(paths) == 0 {
		paths = []string{"app/conf"}
	}
	for _, path := range paths {
		files = files.With(path, w.fresh())
	}
	return w.commit(parent, files, t)
}

func (w *world) push(t trait, paths ...string) repo.SHA { return w.pushOn(w.Repo.Tip, t, paths...) }

func (w *world) reset(sha repo.SHA) {
	w.note("the branch is reset to %s", sha.Short())
	w.Repo.Tip = sha
}

// amend gives the tip's files another commit, in its place.
func (w *world) amend() repo.SHA {
	tip, parent := w.Repo.Tip, repo.SHA{}
	if history := w.Repo.History(tip); len(history) > 1 {
		parent = history[1]
	}
	return w.commit(parent, w.Repo.Files(tip), w.traits[tip])
}
