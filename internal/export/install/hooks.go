package install

import (
	"slices"
	"strings"

	"pullgate/internal/command"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/review"
	"pullgate/internal/review/change"
)

// Hook is the commands of the entry of [[sync]] that has this To.
type Hook struct {
	To       string   `json:"to"`
	Validate []string `json:"validate,omitempty"`
	OnChange []string `json:"on_change,omitempty"`
}

// Hooks are in the order of their entries.
type Hooks []Hook

// Validates lists the validate commands, an identical one once.
func (hs Hooks) Validates() [][]string {
	return hs.distinct(func(h Hook) []string { return h.Validate })
}

// OnChanges lists the on_change commands, an identical one once.
func (hs Hooks) OnChanges() [][]string {
	return hs.distinct(func(h Hook) []string { return h.OnChange })
}

func (hs Hooks) distinct(command func(Hook) []string) (all [][]string) {
	for _, h := range hs {
		argv := command(h)
		if argv != nil && !slices.ContainsFunc(all, func(other []string) bool { return slices.Equal(other, argv) }) {
			all = append(all, argv)
		}
	}
	return all
}

// due are the hooks of the entries that change, and of those that are still owed.
// A change in an inner entry is one in the outer too, whose program reads both.
func (w Work) due(plan syncplan.Plan) (due Hooks) {
	if len(w.Recipe.Hooks) == 0 || len(w.Places) == 0 {
		return nil
	}
	var changed []string
	if !w.Resumed { // or the state has them as owed, unless they have run
		changed = sinceLastSync(w.Change)
	}
	for _, step := range slices.Concat(plan.Remove, plan.Put) {
		changed = append(changed, step.Path)
	}
	for _, h := range w.Recipe.Hooks {
		inside := func(at string) bool { return at == h.To || strings.HasPrefix(at, h.To+"/") }
		if slices.Contains(w.Host.Owed, h.To) || slices.ContainsFunc(changed, inside) {
			if w.Rollback { // going back never waits
				h.Validate = nil
			}
			due = append(due, h)
		}
	}
	return due
}

// sinceLastSync lists the paths on the host for which the release differs from the
// one before. A hot-fix may have put the new content there, and reloaded nothing.
func sinceLastSync(c *change.Change) (targets []string) {
	if len(c.Bases) == 0 {
		return nil
	}
	last := c.Bases[len(c.Bases)-1].Tree
	for _, file := range c.Files {
		if (review.Change{Path: file.Path, Old: last.Find(file.Path), New: file.New}).Kind() != review.Restored {
			targets = append(targets, c.Sync.Targets(file.Path)...)
		}
	}
	return targets
}

// Validate rehearses the sync, if a validate command is due, and sets Rejected
// if one does not pass. An error is a fault of the host.
func (j *Job) Validate() error {
	var specs []command.Spec
	for _, argv := range j.due.Validates() {
		specs = append(specs, j.spec(command.Validate, argv))
	}
	if specs == nil || j.Survey.Obstacle != nil {
		return j.Survey.Obstacle
	}
	if err := j.host.Files.Try(j.Survey.Plan); err != nil { // in the rehearsal, it would be told less well
		return err
	}
	results, err := j.host.Runner.Rehearse(j.Survey.Plan, specs)
	if err != nil {
		return err
	}
	last := len(results) - 1
	f := j.judge(specs[last], results[last])
	if f != nil && f.Fault != nil {
		return f.Fault
	}
	j.Rejected = f
	return nil
}

// Owed lists, by their To, the entries whose on_change has yet to succeed.
func (j *Job) Owed() (owed []string) {
	for _, h := range j.due {
		if h.OnChange != nil {
			owed = append(owed, h.To)
		}
	}
	return owed
}

// settle notes that an on_change has succeeded, for each entry that has it.
func (j *Job) settle(argv []string) {
	j.due = slices.DeleteFunc(j.due, func(h Hook) bool { return slices.Equal(h.OnChange, argv) })
}
