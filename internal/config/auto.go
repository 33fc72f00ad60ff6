package config

import (
	"pullgate/internal/fleet"
	"pullgate/internal/pattern"
)

func (c *Instance) autoSection() section {
	r := &c.Rules
	paths := list(&r.Auto, scopeEntry).perHost().
		offUnder("mode", "approval.quorum", "approval.approvers", "owner_id", "approvers")
	paths.set = func(v value) { r.Auto = pattern.Scope(v.list...) }
	return section{check: c.checkAuto, keys: []key{
		{"auto.paths", entries, paths,
			"In ask mode, a commit that changes only these paths is [applied unasked](auto.md)."},
	}}
}

func (c *Instance) checkAuto() {
	if c.Rules.Fleet.Role == fleet.RoleMember {
		c.refuseSet("belongs in the lead's config", "auto.paths")
		c.Rules.Auto = nil // a policy's default is for the lead
	}
}
