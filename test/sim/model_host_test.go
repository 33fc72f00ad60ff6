package sim

import (
	"maps"
	"slices"

	"pullgate/internal/command"
	"pullgate/internal/export/install"
	"pullgate/internal/gate"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/review/change"
	"pullgate/internal/review/verdict"
	"pullgate/test/sim/fake"
)

// attempt is an apply, from its first command to its report.
type attempt struct {
	*offer
	// rules are those that it began with, and hold to its end.
	rules  *gate.Rules
	window *offer

	needsKeep   bool
	rollingBack bool
	// Of the phase that runs.
	target             repo.SHA
	installed, healthy bool
	commandRan         bool
	filesBack          bool // of a first apply, which has no more to undo
	failed             bool
	lockout            bool // it may have cut the gate off
	itsOwnFault        bool // and not the host's
	syncCuts           int
	forgotten          bool // with the state that knew of it
}

func (a *attempt) passed() bool { return a.installed && (a.healthy || a.rules.Recipe.Health == nil) }

// starting sees a command about to start.
func (m *model) starting(p *process, c command.Spec) {
	w := m.w
	if !w.require(w.Runner.Exported != nil, "%s ran without its tree", c.Role) {
		return
	}
	sha := w.Runner.Exported.Tree.SHA
	w.require(slices.Contains(c.Env, "PULLGATE_SHA="+sha.String()), "%s was told another commit than that of its tree", c.Role)
	if c.Role.Confined() {
		w.require(slices.Equal(c.Argv, p.rules.Check) || slices.Equal(c.Argv, p.rules.Summary), "%s ran another command than the config's", c.Role)
		m.requireAllowed(sha, p.rules)
		return
	}
	want := func(r install.Recipe) []string { return r.Apply }
	if c.Role == command.Apply {
		m.touching(p)
	} else {
		want = func(r install.Recipe) []string { return r.Health }
		m.requireRunning(p)
		w.require(!p.Stopping, "health started after SIGTERM")
		w.require(m.attempt != nil && m.attempt.installed && m.attempt.target == sha, "health ran for a commit that was not installed")
	}
	if a := m.attempt; a != nil {
		a.commandRan = true
		w.require(m.state.InProgress == nil || !m.state.InProgress.Syncing, "%s started while the disk said that no command had", c.Role)
		w.require(slices.Equal(c.Argv, want(a.rules.Recipe)), "%s is not the command that the apply began with", c.Role)
		w.require(slices.Contains(c.Env, "PULLGATE_ROLLBACK=1") == (a.rollingBack || a.isRollback && !a.isReapply), "PULLGATE_ROLLBACK is wrong")
	}
}

func (m *model) requireRunning(p *process) bool {
	return m.w.require(p.command == "apply" && m.state != nil && m.state.InProgress != nil && m.state.InProgress.Running,
		"root touched the host while the disk showed no running apply")
}

// touching sees a sync or an apply command. The first of a phase needs a reason.
func (m *model) touching(p *process) {
	if !m.requireRunning(p) || p.inPhase {
		return
	}
	p.inPhase = true
	w := m.w
	w.require(!p.stopping, "a phase began after SIGTERM")
	w.require(w.Spool.Witness == m.state.Serial, "a phase began that a restored backup could begin again unnoticed")
	m.beginPhase(p)
}

func (m *model) beginPhase(p *process) {
	switch sha, _ := m.phaseRelease(); {
	case m.syncBegunAgain():
	case m.state.InProgress.Phase == gate.PhaseRollback:
		m.beginRollback(sha)
	default:
		m.beginApply(p, sha)
	}
}

// phaseRelease is what the running phase puts on the host: by its tree, if it has one.
func (m *model) phaseRelease() (repo.SHA, pattern.List) {
	r := m.state.InProgress.Release
	if m.state.InProgress.Phase == gate.PhaseRollback {
		r = m.state.Applied
	}
	if export := m.w.Runner.Exported; export != nil && !r.SHA.IsZero() { // the undo of a first apply has no tree
		r.SHA = export.Tree.SHA
	}
	return r.SHA, r.Scope
}

func (m *model) beginApply(p *process, sha repo.SHA) {
	w, at := m.w, p.exported.time
	o := m.offer(func(o *offer) bool { return o.id == m.state.InProgress.ID })
	if !w.require(o != nil && !o.isWindow && o.yes, "%s was applied without an approval", sha.Short()) ||
		!w.require(p.rules != nil, "an apply began under a refused config") {
		return
	}
	w.require(o.sha == sha, "%s was applied on an approval of %s", sha.Short(), o.sha.Short())
	w.require(o.void == "", "%s was applied on a void approval: %s", sha.Short(), o.void)
	w.require(o.rules.Digest == p.rules.Digest, "%s was applied on an approval given under another config", sha.Short())
	w.require(at.Before(o.expires) && !w.Now.Before(o.made), "%s was applied outside the time of its question", sha.Short())
	w.require(m.lastUnpaused > p.exported.call && p.rules.Mode != gate.ModeOff, "an apply began while the instance was paused or off")
	w.require(!m.needsResume, "an apply began before the owner had resumed a stranded instance")
	w.require(m.attempt == nil, "an apply began before the last had ended")
	if !o.isRollback {
		m.requireAllowed(sha, p.rules)
	}
	for _, f := range w.features {
		if f.applying != nil {
			f.applying(p, o)
		}
	}
	m.void("an apply has begun since", all)
	m.attempt = &attempt{offer: o, rules: p.rules, target: sha,
		needsKeep: p.rules.Recipe.KeepWithin > 0 && !o.isRollback && !m.applied.IsZero() && !sameRelease(m.state.Applied, m.state.InProgress.Release)}
	m.attempts = append(m.attempts, m.attempt)
}

func sameRelease(a, b change.Release) bool {
	return a.SHA == b.SHA && a.Tag == b.Tag && a.Sync.Equal(b.Sync) && slices.Equal(a.Scope, b.Scope)
}

func (m *model) beginRollback(sha repo.SHA) {
	a := m.attempt
	if !m.w.require(a != nil && !a.rollingBack, "a rollback began with no apply to undo") {
		return
	}
	m.w.require(sha == m.applied, "the rollback goes to %s, not to the applied commit", sha.Short())
	m.w.require(a.failed && (a.needsKeep || a.lockout || a.rules.Recipe.OnFailure == install.FailureRollback) || m.mayRevert(), "a rollback began without a failure, a Revert or a deadline")
	a.rollingBack, a.target, a.installed, a.healthy, a.commandRan = true, sha, false, false, false
}

func (m *model) noteTried() {
	if a := m.attempt; a != nil && !slices.Contains(m.tried, a.sha) {
		m.tried = append(m.tried, a.sha)
	}
}

// install is what an apply command does: it copies the files that it is told
// have changed, and if it fails, only the first half of them.
func (m *model) install(how command.Outcome) {
	whole := how == command.Passed
	m.noteTried()
	export := m.w.Runner.Exported
	want, changed := fake.Tree{}, export.Changed
	for _, e := range export.Tree.Under("") {
		want[e.Path] = m.w.Repo.Files(export.Tree.SHA)[e.Path]
	}
	if !whole {
		changed = changed[:(len(changed)+1)/2]
	}
	m.files = maps.Collect(maps.All(m.files))
	for _, path := range changed {
		m.files[path] = want[path]
		if want[path] == (fake.File{}) {
			delete(m.files, path)
		}
	}
	if !whole {
		return
	}
	if m.hostUnknown {
		maps.DeleteFunc(m.files, func(path string, _ fake.File) bool { return want[path] == fake.File{} })
	}
	m.w.require(maps.Equal(m.files, want), "the changed files %q do not bring the host to %s", changed, export.Tree.SHA.Short())
}

func (m *model) ended(p *process, c command.Spec, res command.Result) {
	if m.w.Runner.Exported == nil {
		return
	}
	sha, a, passed := m.w.Runner.Exported.Tree.SHA, m.attempt, res.Outcome == command.Passed
	switch {
	case c.Role == command.Check && passed:
		p.checked = sha
	case c.Role == command.Check && res.Outcome == command.Failed && !p.Stopping:
		m.grounds[finding{sha, verdict.CheckFailed}]++
	case c.Role == command.Check && (res.Outcome == command.TimedOut || res.Outcome == command.Killed) && !p.Stopping:
		m.grounds[finding{sha, verdict.Unfinished}]++
	case c.Role.Confined() || a == nil:
	case c.Role == command.Apply:
		a.installed = passed
	default:
		a.healthy = passed
	}
	if !c.Role.Confined() && !passed {
		m.phaseFailed(res.Outcome)
	}
}

// phaseFailed holds it against the commit, unless nothing of that could start.
func (m *model) phaseFailed(how command.Outcome) {
	a := m.attempt
	if a == nil {
		return
	}
	a.failed, a.itsOwnFault = true, how != command.NotStarted
	if how != command.NotStarted || a.rollingBack {
		m.grounds[finding{a.sha, verdict.Held}]++
		m.grounds[finding{a.sha, verdict.Failed}]++
	}
}
