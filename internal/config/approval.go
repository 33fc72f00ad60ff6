package config

import (
	"fmt"
	"slices"
	"strings"

	"pullgate/internal/gate"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/problem"
)

func (c *Instance) approvalSection() section {
	q := &c.Rules.Quorum
	const everybody = quorum.MaxApprovers + 1
	return section{check: c.checkApproval, keys: []key{
		{"watch.quorum", floor, number(&q.NeedWatched, 1, 1, everybody), "How many people must tap Apply when a watched path changes, if that is more."},
		{"approval.quorum", floor, number(&q.Need, 1, 1, everybody), "How many different people must tap Apply."},
		{"approval.approvers", entries, list(&q.Only, personName).offAtZero(),
			"Whose taps count here: names of the listener's `approvers`, or `owner`. Unset: all of them."},
	}}
}

func (c *Instance) checkApproval() {
	r := &c.Rules
	if r.Quorum.Need > 1 && r.Mode == gate.ModeAuto {
		c.refuse("approval.quorum", fmt.Sprintf("is %d, but auto mode asks nobody", r.Quorum.Need),
			`set mode = "ask"; or ask only about watched paths, with quorum = 2 under [watch]`)
	}
	// A lead also watches the own files of its members, and counts the taps for them.
	r.Own = c.ownPaths()
	if len(r.Watch) > 0 || c.leads() || len(r.Own) > 0 && c.Fleet.Lead.Path == "" {
		return
	}
	if c.get("watch.quorum").origin == FromFile && r.Quorum.NeedWatched > 1 {
		c.missing("watch.paths", "is missing, so watch.quorum would never count", `name what needs more people, such as paths = ["sudoers.d/**"]`)
	}
	r.Quorum.NeedWatched = 1
}

// TakeTeam gives the instance its approvers, from the result of reading the
// listener's config, and returns all problems that are known by then.
//
// An instance that sets no key about approvers can do without that file, which
// may lie elsewhere. Whoever the listener takes a tap from then counts.
func (c *Instance) TakeTeam(listener *Listener, unread error) error {
	q := &c.Rules.Quorum
	switch key := c.approvalKey(); {
	case key == "":
		if c.Rules.Chat && unread == nil && slices.Contains(listener.Instances, c.Name) {
			q.Team = listener.Team()
		}
	case !c.Rules.Chat:
		c.refuse(key, "needs people who can tap, but listener.enabled is false", "take one of the two keys out")
	case unread != nil:
		p := problem.All(unread)[0]
		c.refuse(key, fmt.Sprintf("needs the listener's approvers, and cannot read them: %s: %s", p.Place, p.Cause), p.Fix)
	default:
		q.Team = listener.Team()
		c.checkReach(listener.Path)
	}
	c.Rules.Digest = c.digest()
	return c.err()
}

// approvalKey names a key that asks for more than anybody's one tap, if any does.
func (c *Instance) approvalKey() string {
	switch q := c.Rules.Quorum; {
	case q.Need > 1:
		return "approval.quorum"
	case q.NeedWatched > 1:
		return "watch.quorum"
	case len(q.Only) > 0:
		return "approval.approvers"
	}
	return ""
}

func (c *Instance) checkReach(listenerPath string) {
	q := c.Rules.Quorum
	for _, name := range q.Only {
		if _, listed := q.Team.Named(name); !listed {
			c.refuse("approval.approvers", fmt.Sprintf("names %s, whom %s does not list", name, listenerPath),
				fmt.Sprintf("choose from %s; or add the person: pullgate init %s --approver %s", literal(quorum.Names(q.Team)), c.Name, name))
			return
		}
	}
	voters := quorum.Names(q.Voters())
	fix := fmt.Sprintf("write quorum = %d; or add a person: pullgate init %s --approver oncall", len(voters), c.Name)
	if len(q.Only) > 0 {
		fix = fmt.Sprintf("write quorum = %d; or name more people in approval.approvers", len(voters))
	}
	check := func(key string, need int) {
		if need > len(voters) {
			c.refuse(key, fmt.Sprintf("is %d, but only %d can approve: %s", need, len(voters), strings.Join(voters, ", ")), fix)
		}
	}
	check("approval.quorum", q.Need)
	check("watch.quorum", q.NeedWatched)
}

// teamLine is the team's part in the digest, so that no vote outlives a change
// of who may vote. An owner alone has none, as before there were teams.
func (c *Instance) teamLine() string {
	if q := c.Rules.Quorum; len(q.Team) > 1 || len(q.Only) > 0 {
		return fmt.Sprintf("team %v\n", q.Team)
	}
	return ""
}
