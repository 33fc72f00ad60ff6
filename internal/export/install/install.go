// Package install puts a release on the host: it exports the trees, syncs the
// files and runs the commands. It decides nothing, and reaches outside only
// through a [Host]. Package gate says when a [Job] may run.
package install

import (
	"path"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/digest"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/instance"
	"pullgate/internal/repo"
	"pullgate/internal/review/change"
)

// OnFailure says what follows a failed apply.
type OnFailure string

const (
	FailurePause    OnFailure = "pause"
	FailureRollback OnFailure = "rollback"
)

// Recipe is how a commit is applied. An apply saves it in the state, so that
// its health check, rollback or revert is done as it was begun, even if the
// commit changed or broke the config.
type Recipe struct {
	Apply        []string      `json:"apply,omitempty"`
	Health       []string      `json:"health,omitempty"`
	Hooks        Hooks         `json:"hooks,omitempty"`
	NoTrees      bool          `json:"no_trees,omitempty"` // apply and health read none
	Env          []string      `json:"env,omitempty"`      // KEY=value
	Timeout      time.Duration `json:"timeout"`
	HealthWait   time.Duration `json:"health_wait,omitempty"`
	HealthSoak   time.Duration `json:"health_soak,omitempty"`
	KeepWithin   time.Duration `json:"keep_within,omitempty"`
	OnFailure    OnFailure     `json:"on_failure"`
	ReportOutput bool          `json:"report_output,omitempty"`
	// Reach is the digest of how the host gets to its repo, its board and its lead.
	Reach digest.Sum `json:"reach,omitzero"`
}

// HasCommand reports a command that runs whatever the sync changes.
func (r Recipe) HasCommand() bool { return r.Apply != nil || r.Health != nil }

// Host is all that an install can touch.
type Host struct {
	Name instance.Name
	// StateDir holds the copies of edited files.
	StateDir string
	Clock    Clock
	Runner   Runner
	Files    syncplan.Files
	Config   OwnConfig
}

// Clock is the host's time.
type Clock interface {
	Now() time.Time
	// Sleep returns early once the process is stopping.
	Sleep(time.Duration)
	// Stopping reports whether the process was told to end.
	Stopping() bool
	// Uptime is how long ago the host booted.
	Uptime() time.Duration
}

// Runner writes trees and runs commands.
type Runner interface {
	// Export replaces this process's trees with fresh ones. old may be nil, or both.
	Export(tree, old *repo.Tree, changed []string) (command.Workspace, error)
	// List rewrites the list of changed files, and adds that of their paths on the host.
	List(ws command.Workspace, changed, synced []string) (command.Workspace, error)
	// Clear removes all trees, also those that a crash left.
	Clear() error
	// Run runs one command to its end.
	Run(command.Spec) command.Result
	// Rehearse carries a plan out in a private view of the host, and runs commands
	// there until one does not pass. Without any it only tries to make the view. A
	// host that cannot gives a *syncplan.Obstacle.
	Rehearse(syncplan.Plan, []command.Spec) ([]command.Result, error)
}

// Work is one phase of an apply: to the new release, or back from it.
type Work struct {
	*change.Change
	// From is the release that the commands get as the old one.
	From   change.Base
	Recipe Recipe
	// Places are where the sync works; none if the step has no sync.
	Places syncplan.Places
	// Rollback and Reapply say how the commands are told of it.
	Rollback, Reapply bool
	// Undo is the going back that ends an apply, and Resumed a sync that was cut off.
	Undo, Resumed bool
	// SaveAs names the record that it makes, and Keep those that are still needed.
	SaveAs syncplan.SaveID
	Keep   []syncplan.SaveID
}

// Job is work that is ready to run.
type Job struct {
	Notes
	// Rejected is the failure of validate. Such a job must not run.
	Rejected *Failure
	// PutOff says that SIGTERM came between two commands of Apply.
	PutOff bool

	due  Hooks
	host Host
	work Work
	ws   command.Workspace
}

// Notes is what a report tells of a job.
type Notes struct {
	Survey syncplan.Survey
	// Changed counts the paths, and Copies is where the edited files are kept.
	Changed int
	Copies  string
	// Late names the files that were edited during the sync.
	Late []string
}

// Prepare leaves the host's own files untouched. It exports the trees, if a
// command will read them, and then plans the sync: the export can take long, and
// the question must have shown an edit made meanwhile.
func (h Host) Prepare(w Work) (j *Job, err error) {
	if w.Undo && w.Host.Applied.SHA.IsZero() {
		w = w.toNothing()
	}
	j = &Job{host: h, work: w}
	changed := w.Paths()
	j.Changed = len(changed)
	if w.Reapply {
		changed = unsynced(w.Change)
	}
	trees := w.Recipe.HasCommand() && !w.Recipe.NoTrees
	if trees {
		j.ws, err = h.Runner.Export(w.Tree, w.From.Tree, changed)
	}
	if err == nil {
		j.Survey, err = h.plan(w)
	}
	j.due = w.due(j.Survey.Plan)
	commands := w.Recipe.HasCommand() || j.due != nil
	if err == nil && commands && !trees {
		j.ws, err = h.Runner.Export(nil, nil, changed)
	}
	if err == nil && commands && len(w.Places) > 0 {
		changed, synced := j.Survey.Changed(changed)
		j.ws, err = h.Runner.List(j.ws, changed, synced)
	}
	if w.Reapply {
		j.Changed += j.Survey.Drift.Count
	}
	j.Copies = path.Join(h.StateDir, syncplan.SavesDir, j.Survey.Plan.SaveAs.Dir())
	return j, err
}

// unsynced lists the files of which pullgate cannot tell how they are on the host.
func unsynced(c *change.Change) (paths []string) {
	for _, e := range c.Tree.Under("") {
		paths = append(paths, e.Path)
	}
	return c.Sync.Nowhere(paths)
}

// Failure is why a phase did not pass.
type Failure struct {
	// Role ended with Result. Without a role, the sync failed.
	Role   command.Role
	Result command.Result
	Argv   []string // of a hook
	// Fault is set when the host, not the commit, is to blame.
	Fault error
	// Stale, if set, is the cause: mounts that still show what the sync replaced.
	Stale []syncplan.Mount
	// Untouched says that the job has run and written nothing.
	Untouched bool
	// Lockout is why the next commit might not reach the host as it is left. It may
	// be the only cause.
	Lockout error
}

// OfSync reports that the files themselves could not be put in place.
func (f *Failure) OfSync() bool { return f != nil && f.Role == "" && f.Fault != nil }

// OfValidate reports a failure in the rehearsal, which changes nothing.
func (f *Failure) OfValidate() bool { return f.Role == command.Validate }
