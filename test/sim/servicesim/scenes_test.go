package servicesim

import (
	"slices"
	"strings"
	"testing"

	"pullgate/internal/command"
	"pullgate/internal/export/install"
	"pullgate/internal/gate"
	"pullgate/internal/pattern"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

func rollsBack(r *gate.Rules) { r.Recipe.OnFailure = install.FailureRollback }

func (w *world) wantRan(commands ...string) {
	w.t.Helper()
	w.require(slices.Equal(w.ran, commands), "it ran %q, want %q", w.ran, commands)
	w.ran = nil
}

func (w *world) wantSaid(parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		w.require(strings.Contains(w.said, part), "nothing says %q", part)
	}
}

func failing(line string) func(fake.Ran) bool {
	return func(ran fake.Ran) bool { return strings.Join(ran.Argv, " ") != line }
}

func TestOnlyTheEntriesThatChangeRunTheirCommands(t *testing.T) {
	w := newWorld(t, func(r *gate.Rules) { r.Recipe.Apply = []string{"/bin/apply"} })
	w.wantRan("test web", "test mail", "reload web", "reload mail", "apply")
	for _, step := range []struct{ path, daemon string }{
		{"mail/conf", "mail"}, {"auth", "web"}, {"common.toml", "web"}, {"web1.toml", "web"}, {"common.toml", ""}, {"readme", ""},
	} {
		w.push(step.path, "good")
		w.require(w.deploy() == nil, "the apply failed")
		if step.daemon == "" {
			w.wantRan("apply")
			w.require(!strings.Contains(w.said, "reload"), "the question names a command that does not run")
			continue
		}
		w.wantRan("test "+step.daemon, "reload "+step.daemon, "apply")
		w.wantSaid("unless it passes: test "+step.daemon+".", "After the sync it runs: reload "+step.daemon+".")
	}
}

func TestAFailedValidateLeavesNothingToUndo(t *testing.T) {
	for _, onFailure := range []install.OnFailure{install.FailurePause, install.FailureRollback} {
		w := newWorld(t, func(r *gate.Rules) { r.Recipe.OnFailure = onFailure })
		good := w.Repo.Tip
		w.edit("/etc/web/auth", "by hand")
		w.push("auth", "good", "mail/conf", invalid)
		w.require(w.deploy() != nil, "apply ends well")
		w.wantRan("test web", "test mail")
		w.wantSaid("the apply failed", "validate, test mail: exit status 1", "Nothing on the host was changed")
		w.require(!strings.Contains(w.said, "<bad>") && !strings.Contains(w.said, "copied"), "the report has the output, or tells of a sync")
		w.require(w.settled() == good && !w.status().Paused && len(w.Files.Saves) == 0, "the failure has left a trace")

		_ = w.deploy()
		w.wantRan()
		w.push("mail/conf", "good")
		w.require(w.deploy() == nil && w.settled() == w.Repo.Tip, "the fix is not applied")
	}
}

func TestGoingBackNeverWaitsForValidate(t *testing.T) {
	w := newWorld(t, rollsBack)
	first := w.Repo.Tip
	w.push("auth", "good")
	_ = w.deploy()
	w.push("mail/conf", unloadable)
	_ = w.deploy()
	w.wantRan("test mail", "reload mail", "reload mail")
	w.wantSaid("on_change, reload mail: exit status 1", "rolled back")

	w.Runner.NoView = "no overlay"
	w.rollback()
	w.wantRan("reload web")
	w.require(w.settled() == first, "it did not go back")
}

func TestOnChangeIsOwedUntilItHasSucceeded(t *testing.T) {
	for name, hinder := range map[string]func(*world){
		"a failure": func(w *world) { w.script = failing("/bin/reload mail") },
		"a crash": func(w *world) {
			w.way = func(c fake.Call) fake.Way {
				if c.Name == "Runner.Run" && slices.Contains(w.ran, "test mail") {
					return fake.CrashBefore
				}
				return fake.Works
			}
		},
	} {
		w := newWorld(t)
		w.push("mail/conf", "good")
		hinder(w)
		_ = w.deploy()
		w.script, w.way = nil, nil
		_ = w.run()
		w.resume()
		w.push("readme", "good")
		w.require(w.deploy() == nil, "after %s, the next apply fails", name)
		w.wantSaid("After the sync it runs: reload mail.")
		w.wantRan("test mail", "reload mail")
	}
}

func TestAnOnChangeThatSucceededIsNotRepeated(t *testing.T) {
	w := newWorld(t)
	w.script = failing("/bin/reload mail")
	w.push("auth", "good", "mail/conf", "good")
	_ = w.deploy()
	w.Edit(func(r *gate.Rules) { r.Recipe.Hooks[1].OnChange = []string{"/bin/mended", "mail"} })
	w.push("readme", "good")
	_ = w.deploy()
	w.wantRan("test mail", "mended mail")
}

func TestAStopPutsTheNextCommandOff(t *testing.T) {
	w := newWorld(t)
	w.script = func(ran fake.Ran) bool { w.process.Stopping = ran.Role == command.OnChange; return true } // as a reboot does
	w.push("auth", "good", "mail/conf", "good")
	_ = w.deploy()
	w.wantRan("test web", "test mail", "reload web")
	_ = w.apply()
	w.wantRan("reload mail")
	w.require(w.settled() == w.Repo.Tip && !w.status().Paused, "it is not applied")
}

func TestAHotFixThatIsCommittedIsReloaded(t *testing.T) {
	w := newWorld(t)
	w.edit("/etc/mail/conf", w.wanted(w.push("mail/conf", "good"))["/etc/mail/conf"].Data)
	_ = w.deploy()
	w.wantRan("test mail", "reload mail")

	w.edit("/etc/web/conf", "by hand")
	w.reapply()
	w.wantRan("test web", "reload web")
}

func TestAPauseDuringValidateKeepsTheFilesOut(t *testing.T) {
	w := newWorld(t)
	good := w.Repo.Tip
	w.script = func(fake.Ran) bool { w.Store.Pause = gate.PausedByHand; return true }
	w.push("auth", "good")
	_ = w.deploy()
	w.wantRan("test web")
	w.require(w.settled() == good, "it was applied while paused")
}

func TestAHostThatCannotRehearseAsksNothing(t *testing.T) {
	w := newWorld(t)
	w.Runner.NoView = "no overlay"
	w.push("auth", "good")
	err := w.run()
	w.require(err != nil && strings.Contains(err.Error(), "no overlay") && w.status().Question == nil, "run gives %v", err)
	w.Runner.NoView = ""
	w.require(w.deploy() == nil && w.settled() == w.Repo.Tip, "the fault has marked the commit")
}

func TestALinkMayLeadToATemplatesResult(t *testing.T) {
	w := newWorld(t, func(r *gate.Rules) { r.RefuseSymlinks = true })
	for target, asked := range map[string]bool{"conf": true, "conf.tmpl": false} {
		sha := w.Repo.Push(w.Repo.Files(w.Repo.Tip).With("web/link", fake.Symlink(target)))
		_ = w.run()
		q := w.status().Question
		w.require((q != nil && q.SHA == sha) == asked, "a link to %s: the question is %v", target, q)
	}
}

func TestAChangedValueCountsForTheWatchAndForAnEarlierNo(t *testing.T) {
	w := newWorld(t, func(r *gate.Rules) { r.Watch = pattern.Globs{"*.tmpl"} })
	w.push("web1.toml", "refused")
	_ = w.run()
	w.wantSaid("Watched path changed (1): web/conf")
	w.Tap(w.asked.Code, spool.ActionSkip)
	_ = w.apply()

	w.Edit(func(r *gate.Rules) { r.Mode = gate.ModeAuto })
	files := w.Repo.Files(w.Repo.Tip)
	w.Repo.Push(files.With("common.toml", files["web1.toml"]).With("web1.toml", fake.Text("# none")))
	_ = w.run()
	w.require(w.status().Question != nil, "the refused value came back by another file, unasked")
}
