package fleetsim

import (
	"fmt"
	"maps"
	"slices"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/pattern"
	"pullgate/internal/problem"
	"pullgate/test/sim/fake"
)

// What people change beside the repo: files on a member, configs, and the list of members.

// A file's path on a host ends with its path in the repo, so one word names both.
var (
	mainPlace  = syncplan.Place{To: "/srv/app"}
	extraPlace = syncplan.Place{From: "common", To: "/etc/common"}
)

func syncs(r *gate.Rules) { r.Sync = syncplan.Places{mainPlace} }

func addsPlace(r *gate.Rules) { r.Sync = syncplan.Places{extraPlace, mainPlace} }

func widens(dir string) func(*gate.Rules) {
	return func(r *gate.Rules) { r.Scope = append(slices.Clone(r.Scope), pattern.Pattern(dir+"/**")) }
}

func (n *node) file(path string) string { return n.Files.At[mainPlace.To+"/"+path].Data }

// editByHand gives a synced file a text that no commit has.
func (w *world) editByHand(n *node, path string) string {
	w.edits++
	text := fmt.Sprintln("by hand", w.edits)
	w.note("%s is edited by hand on %s", path, n.name)
	n.Files.At[mainPlace.To+"/"+path] = fake.Text(text)
	w.model.edited(n, path)
	return text
}

// refuse gives a node's config a typo.
func (w *world) refuse(n *node) {
	w.note("the config of %s is refused", n.name)
	n.Refusal = &problem.Refusal{Problems: []*problem.Problem{{Place: "web.toml", Cause: "unknown key soke",
		Fix: "write soak"}}}
}

// unlist is "fleet remove". The host itself runs on.
func (w *world) unlist(n *node) {
	w.note("%s is taken off the list", n.name)
	delete(w.lead.keys.Members, n.name)
	w.lead.Edit(func(r *gate.Rules) {
		r.Fleet.Members = slices.DeleteFunc(slices.Clone(r.Fleet.Members), func(h fleet.Host) bool {
			return h == n.name
		})
	})
	w.model.unlisted(n)
}

// list is "fleet add".
func (w *world) list(n *node) {
	w.note("%s is put on the list", n.name)
	w.lead.keys.Members[n.name] = n.keys.Own
	w.lead.Edit(func(r *gate.Rules) {
		r.Fleet.Members = slices.Compact(slices.Sorted(slices.Values(append(slices.Clone(r.Fleet.Members), n.name))))
	})
}

func (w *world) listed(n *node) bool { return w.lead.keys.Members[n.name] == n.keys.Own }

// twin is another machine with a node's config and keys, and an empty disk.
func (w *world) twin(of *node) *node {
	w.note("a second %s is set up", of.name)
	n := &node{name: of.name, keys: of.keys, Host: of.Host}
	w.install(n)
	return n
}

// approvers makes ops the owner, and lists dba too. A watched path takes so many of them.
func approvers(watched int) func(*gate.Rules) {
	team := quorum.NewTeam(ops, []quorum.Person{{Name: "ops", ID: ops}, {Name: "dba", ID: dba}})
	return func(r *gate.Rules) {
		r.Quorum = quorum.Rule{Panel: quorum.Panel{Team: team}, Need: 1, NeedWatched: watched}
	}
}

// backup is a copy of a machine.
type backup struct {
	store   fake.Store
	witness uint64
	files   fake.Files
	host    machine
}

func (w *world) backUp(n *node) backup {
	b := backup{n.Store, n.Spool.Witness, copyOf(n.Files), w.model.host(n).machine}
	b.store.History = slices.Clone(b.store.History)
	return b
}

func copyOf(f fake.Files) fake.Files {
	f.At, f.Access, f.Saves = maps.Clone(f.At), maps.Clone(f.Access), maps.Clone(f.Saves)
	return f
}

// restoreState brings back state.json alone, which the gate's witness shows.
func (w *world) restoreState(n *node, b backup) {
	w.note("the state of %s is restored", n.name)
	n.Store.Data, b.host.has = b.store.Data, w.model.host(n).has
	w.model.restored(n, b.host)
}

// restoreMachine brings back all of it, which only the board can show.
func (w *world) restoreMachine(n *node, b backup) {
	w.note("all of %s is restored", n.name)
	n.Store, n.Spool.Witness, n.Spool.Inbox = b.store, b.witness, nil
	n.Store.History, n.Files = slices.Clone(b.store.History), copyOf(b.files)
	if b.store.Data == nil {
		w.install(n)
	}
	w.reboot(n)
	w.model.takeDisk(n)
	w.model.restored(n, b.host)
}

func (w *world) reinstall(n *node) {
	w.note("%s is installed afresh", n.name)
	w.install(n)
	w.model.takeDisk(n)
	w.model.restored(n, machine{})
}

// reboot gives a machine a new identity, as each boot does.
func (w *world) reboot(n *node) {
	w.boots++
	n.Machine, n.booted = fmt.Sprint("boot ", w.boots), w.now
}
