package sim

import (
	"slices"
	"strings"

	"pullgate/internal/command"
	"pullgate/internal/gate"
	"pullgate/internal/repo"
	"pullgate/internal/syncplan"
	"pullgate/test/sim/fake"
)

// syncFeature is [sync], and the files that are edited on the host.
func syncFeature() feature {
	return feature{
		choose: func(a *author, r *gate.Rules) {
			if a.chance(35) {
				r.Sync = syncplan.Target{To: syncDir, From: pick(a.dice, "", "app")}
				r.Recipe.Apply = pick(a.dice, r.Recipe.Apply, r.Recipe.Apply, nil)
			}
			a.onlyApplyReads = a.chance(25)
		},
		moves:  syncMoves,
		states: []string{"synced", "an edit overwritten", "an edit found after the tap", "an edit restored"},
		watch:  func(p *process, w *gate.World) { w.Files = watchedFiles{w.Files, p} },
		saved:  func(p *process, _ *gate.State) { p.m.reach("an edit found after the tap", p.m.state.Drift.Count > 0) },
	}
}

func syncMoves(a *author) []move {
	if a.Rules.Sync.To == "" {
		return nil
	}
	edit := func() {
		a.handEdit(strings.TrimPrefix(pick(a.dice, "app/conf", "app/extra", ".env"), a.Rules.Sync.From+"/"))
	}
	return []move{
		edit, edit,
		func() { a.newCommit(a.trait()); a.tick(); edit(); a.deploy(); a.deploy() },
		func() {
			edit()
			a.push(a.trait(), "app/conf", "app/extra")
			a.deploy()
			_ = a.rollback(repo.SHA{})
			a.deploy()
		},
	}
}

const syncDir = "/srv/app"

// handEdit changes a file in the synced directory.
func (w *world) handEdit(path string) fake.File {
	w.note("%s is edited on the host", path)
	w.Files.At[syncDir+"/"+path] = fake.Text(byHand + w.fresh().Data)
	return w.Files.At[syncDir+"/"+path]
}

const byHand = "by hand, "

func edited(f fake.File) bool { return strings.HasPrefix(f.Data, byHand) }

type watchedFiles struct {
	syncplan.Files
	p *process
}

func (f watchedFiles) Inspect(dir string, paths []string) ([]syncplan.Found, error) {
	found, err := f.Files.Inspect(dir, paths)
	if f.p.m.w.onlyApplyReads && f.p.command != "apply" {
		found = slices.Repeat([]syncplan.Found{{Presence: syncplan.Unchecked}}, len(found))
	}
	return found, err
}

func (f watchedFiles) Sync(plan syncplan.Plan) error {
	f.p.m.syncing(f.p, plan)
	err := f.Files.Sync(plan)
	f.p.m.synced(plan, err)
	return err
}

// syncing sees a sync about to start.
func (m *model) syncing(p *process, plan syncplan.Plan) {
	m.touching(p)
	w, a := m.w, m.attempt
	if a == nil {
		return
	}
	targets := slices.Concat(plan.Remove, plan.Restore)
	for _, e := range plan.Write {
		targets = append(targets, e.Path)
	}
	for _, path := range targets {
		m.noteTried()
		if f := w.Files.At[plan.Dir+"/"+path]; edited(f) {
			w.require(w.Files.Saves[plan.SaveAs][path] == f, "the edit of %s is overwritten with no copy", path)
			m.reached["an edit overwritten"] = true
			_, warning, _ := strings.Cut(a.text, "edited on the host")
			w.require(a.rollingBack || a.text == "" || strings.Contains(warning, ">"+path+"<"), "the question did not show the edit of %s", path)
		}
	}
	w.require(plan.SaveAs != plan.RestoreFrom, "the copies that a sync makes replace those that it restores")
}

func (m *model) synced(plan syncplan.Plan, err error) {
	w, a := m.w, m.attempt
	if err != nil || a == nil {
		m.phaseFailed(command.NotStarted)
		return
	}
	m.reached["synced"] = true
	m.reach("an edit restored", len(plan.Restore) > 0)
	have, from := w.Files.In(plan.Dir), a.rules.Sync.From
	for _, e := range w.Runner.Exported.Tree.Entries {
		if path, ok := strings.CutPrefix(e.Path, from); ok && e.Mode != repo.ModeSubmodule {
			f := have[strings.TrimPrefix(path, "/")]
			restored := plan.RestoreFrom != 0 && f == w.Files.Saves[plan.RestoreFrom][strings.TrimPrefix(path, "/")]
			w.require(f.ID() == e.ID || a.rollingBack && w.Files.Theirs != "" || restored, "after the sync, %s is not the commit's", e.Path)
		}
	}
	if a.rules.Recipe.Apply == nil {
		m.install(command.Passed)
		a.installed = true
	}
}
