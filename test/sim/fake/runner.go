package fake

import (
	"slices"
	"strings"

	"pullgate/internal/gate"
)

// Runner keeps the exported trees, and a record of the commands.
type Runner struct {
	// Script plays a command. If it is nil, every command passes.
	Script func(Ran) gate.Result
	Ran    []Ran
	// Exported is what lies in the trees directory; Exports counts the writes.
	Exported *Export
	Exports  int
}

// Export is the trees of one process.
type Export struct {
	Tree, Old *gate.Tree
	Changed   []string
}

// Ran is a command that was started, with the trees that it found.
type Ran struct {
	gate.Command
	Export
}

// Var is the value of a variable in the command's environment.
func (r Ran) Var(name string) string {
	for _, v := range r.Env {
		if key, value, _ := strings.Cut(v, "="); key == name {
			return value
		}
	}
	return ""
}

// Pass and Fail are the two usual results.
func Pass() gate.Result { return gate.Result{Outcome: gate.Passed, Detail: "exit status 0"} }

func Fail(output string) gate.Result {
	return gate.Result{Outcome: gate.Failed, Detail: "exit status 1", Output: []byte(output)}
}

type runner struct {
	p    *Process
	disk *Runner
}

func (r runner) Export(tree, old *gate.Tree, changed []string) (ws gate.Workspace, err error) {
	err = r.p.Do("Runner.Export", true, func() error {
		r.disk.Exported = nil
		for _, t := range []*gate.Tree{tree, old} {
			if err := r.p.host.Repo.whole(t); err != nil {
				return err
			}
		}
		r.disk.Exported = &Export{tree, old, slices.Clone(changed)}
		r.disk.Exports++
		return nil
	})
	if err != nil {
		return ws, err
	}
	dir := "/var/lib/pullgate/" + string(r.p.host.Name) + "/trees/"
	if ws = (gate.Workspace{Tree: dir + "new", ChangedFiles: dir + "changed"}); old != nil {
		ws.OldTree = dir + "old"
	}
	return ws, nil
}

// whole reads every blob of a tree.
func (r *Repo) whole(t *gate.Tree) error {
	for i := 0; t != nil && i < len(t.Entries); i++ {
		if _, err := object(r, r.blobs, t.Entries[i].ID); err != nil {
			return err
		}
	}
	return nil
}

func (r runner) Clear() error { return r.p.write("Runner.Clear", func() { r.disk.Exported = nil }) }

// Run takes an error without effect as a program that cannot start, and one
// with its effect kept as a program that was killed at its very end.
func (r runner) Run(c gate.Command) gate.Result {
	res := gate.Result{Outcome: gate.NotStarted, Detail: "it cannot be started"}
	err := r.p.write("Runner.Run", func() {
		if r.disk.Exported == nil {
			return // it has no directory to start in
		}
		ran := Ran{c, *r.disk.Exported}
		r.disk.Ran = append(r.disk.Ran, ran)
		if res = Pass(); r.disk.Script != nil {
			res = r.disk.Script(ran)
		}
	})
	if err != nil && res.Outcome != gate.NotStarted {
		return gate.Result{Outcome: gate.Killed, Detail: "killed by a signal"}
	}
	return res
}
