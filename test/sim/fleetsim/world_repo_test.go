package fleetsim

import (
	"fmt"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/repo"
	"pullgate/test/sim/fake"
)

// trait is what is wrong with a commit.
type trait string

const (
	good        trait = "good"
	failsCheck  trait = "fails its check"
	failsApply  trait = "fails to apply"
	failsHealth trait = "fails health"
	failsLater  trait = "fails health after five minutes"
)

func (w *world) play(n *node, ran fake.Ran) command.Result {
	sha, passes := ran.Tree.SHA, true
	switch t := w.traits[sha]; ran.Role {
	case command.Check:
		passes = t != failsCheck
	case command.Apply:
		passes = t != failsApply
	case command.Health:
		passes = !n.sick && t != failsHealth && (t != failsLater || n.Now.Sub(w.model.host(n).since) < 5*time.Minute)
	}
	w.note("%s of %s passes: %v", ran.Role, sha.Short(), passes)
	w.model.ran(w.current(), ran, passes)
	if passes {
		return fake.Pass()
	}
	return fake.Fail("password=hunter2 <b>\n")
}

// push is a commit as each node's copy of the server gets it.
type push struct {
	parent repo.SHA
	files  fake.Tree
}

func (p push) to(r *fake.Repo) repo.SHA {
	r.Tip = p.parent
	return r.Push(p.files)
}

func (w *world) commit(parent repo.SHA, files fake.Tree, t trait) repo.SHA {
	p := push{parent, files}
	sha := p.to(w.server)
	for _, n := range w.nodes() {
		p.to(n.Repo)
	}
	w.pushes, w.traits[sha] = append(w.pushes, p), t
	w.note("push %s on %s: %s", sha.Short(), parent.Short(), t)
	return sha
}

// push changes the file in one directory.
func (w *world) push(t trait, dir string) repo.SHA { return w.pushPaths(t, dir+"/conf") }

// repoPaths are all the files of a story's repo.
var repoPaths = []string{"common/conf", "common/secret", "db/conf", "pi/conf", "web/conf"}

// pushPaths gives each file a text that no other has had, and that names it.
func (w *world) pushPaths(t trait, paths ...string) repo.SHA {
	files := w.server.Files(w.server.Tip)
	for _, path := range paths {
		files = files.With(path, fake.Text(fmt.Sprintln("version", len(w.pushes), "of", path)))
	}
	w.note("a change in %v", paths)
	return w.commit(w.server.Tip, files, t)
}

func (w *world) reset(sha repo.SHA) {
	w.note("the branch is reset to %s", sha.Short())
	w.server.Tip = sha
	for _, n := range w.nodes() {
		n.Repo.Tip = sha
	}
}
