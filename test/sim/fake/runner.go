package fake

import (
	"maps"
	"slices"
	"strings"

	"pullgate/internal/command"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/repo"
)

// Runner keeps the exported trees, and a record of the commands.
type Runner struct {
	// Script plays a command. If it is nil, every command passes.
	Script func(Ran) command.Result
	Ran    []Ran
	// Exported is what lies in the trees directory; Exports counts the writes.
	Exported *Export
	Exports  int
	// NoView is why the host cannot rehearse, if it cannot.
	NoView string
}

// Export is the trees of one process.
type Export struct {
	Tree, Old       *repo.Tree
	Changed, Synced []string
}

// Ran is a command that was started, with the trees that it found.
type Ran struct {
	command.Spec
	Export
	// View is the host's files as validate finds them.
	View map[string]File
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
func Pass() command.Result { return command.Result{Outcome: command.Passed, Detail: "exit status 0"} }

func Fail(output string) command.Result {
	return command.Result{Outcome: command.Failed, Detail: "exit status 1", Output: []byte(output)}
}

type runner struct {
	p    *Process
	disk *Runner
}

func (r runner) Export(tree, old *repo.Tree, changed []string) (ws command.Workspace, err error) {
	err = r.p.Do("Runner.Export", true, func() error {
		r.disk.Exported = nil
		for _, t := range []*repo.Tree{tree, old} {
			if err := r.p.host.Repo.whole(t); err != nil {
				return err
			}
		}
		r.disk.Exported = &Export{Tree: tree, Old: old, Changed: slices.Clone(changed)}
		r.disk.Exports++
		return nil
	})
	if err != nil {
		return ws, err
	}
	dir := "/var/lib/pullgate/" + string(r.p.host.Name) + "/trees/"
	ws = command.Workspace{Empty: dir + "empty", ChangedFiles: dir + "changed"}
	if tree != nil {
		ws.Tree = dir + "new"
	}
	if old != nil {
		ws.OldTree = dir + "old"
	}
	return ws, nil
}

func (r runner) List(ws command.Workspace, changed, synced []string) (command.Workspace, error) {
	ws.SyncedFiles = ws.ChangedFiles + "-synced"
	return ws, r.p.write("Runner.List", func() { r.disk.Exported.Changed, r.disk.Exported.Synced = changed, synced })
}

// whole reads every blob of a tree.
func (r *Repo) whole(t *repo.Tree) error {
	for _, e := range t.Under("") {
		if _, err := r.text(&e); err != nil {
			return err
		}
	}
	return nil
}

// text is the content of an entry, which a template may give.
func (r *Repo) text(e *repo.Entry) (string, error) {
	if e.Made == nil {
		return object(r, r.blobs, e.ID)
	}
	text, err := e.Made.Text()
	return string(text), err
}

func (r runner) Clear() error { return r.p.write("Runner.Clear", func() { r.disk.Exported = nil }) }

func (r runner) Run(c command.Spec) command.Result { return r.run(c, nil) }

func (r runner) Rehearse(plan syncplan.Plan, commands []command.Spec) (results []command.Result, err error) {
	view := maps.Clone(r.p.host.Files.At)
	err = r.p.Do("Runner.Rehearse", false, func() error {
		if r.disk.NoView != "" {
			return &syncplan.Obstacle{Cause: "this host cannot rehearse: " + r.disk.NoView, Fix: "allow it"}
		}
		for _, s := range plan.Remove {
			delete(view, s.Path)
		}
		for _, s := range plan.Put {
			if s.Entry != nil && commands != nil {
				text, err := r.p.host.Repo.text(s.Entry)
				if view[s.Path] = (File{s.Entry.Mode, text}); err != nil {
					return err
				}
			}
		}
		return nil
	})
	for i := 0; err == nil && i < len(commands) && (i == 0 || results[i-1].Outcome == command.Passed); i++ {
		results = append(results, r.run(commands[i], view))
	}
	return results, err
}

// run takes an error without effect as a program that cannot start, and one
// with its effect kept as a program that was killed at its very end.
func (r runner) run(c command.Spec, view map[string]File) command.Result {
	res := command.Result{Outcome: command.NotStarted, Detail: "it cannot be started"}
	err := r.p.write("Runner.Run", func() {
		if r.disk.Exported == nil {
			return // it has no directory to start in
		}
		ran := Ran{c, *r.disk.Exported, view}
		r.disk.Ran = append(r.disk.Ran, ran)
		if res = Pass(); r.disk.Script != nil {
			res = r.disk.Script(ran)
		}
	})
	if err != nil && res.Outcome != command.NotStarted {
		return command.Result{Outcome: command.Killed, Detail: "killed by a signal"}
	}
	return res
}
