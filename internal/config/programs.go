package config

import (
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

// checkPrograms holds each command's program to the ownership check. One that
// a commit can bring may be missing until then; it is checked again before it runs.
func (c *Instance) checkPrograms() {
	for _, e := range c.all {
		if e.typ != typeCommand || e.value.list == nil || !c.site.here {
			continue
		}
		program := e.value.list[0]
		for _, p := range problem.All(safefs.CheckProgram(program)) {
			switch {
			case p.Kind != problem.Missing || c.Rules.Sync.At(program) == nil:
			case e.early:
				p.Fix = "it runs before the sync, so ship the program first, or in the same commit as this key"
			default:
				p.Fix = "correct the path, unless a commit is yet to bring that program"
				c.Awaited = append(c.Awaited, c.Placed(p.Under(e.name)))
				continue
			}
			c.refuseWith(p.Under(e.name))
		}
	}
}

// beforeSync marks a command that is needed before a commit's files arrive.
func (f field) beforeSync() field { f.early = true; return f }
