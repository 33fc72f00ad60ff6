package fleetsim

import (
	"maps"
	"slices"
	"strings"

	"pullgate/internal/gate"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/test/sim/fake"
)

// Which files may change on a member.

// spots are a member's files by where they are: on its disk, or in the tree that its apply command gets.
type spots map[string]repo.SHA

const treeSpot = "tree/"

func spotsOf(n *node, tree *repo.Tree) spots {
	found := spots{}
	for _, e := range tree.Under("") {
		found[treeSpot+e.Path] = e.ID
	}
	for at, file := range n.Files.At {
		if !byHand(file) {
			found[at] = file.ID()
		}
	}
	return found
}

func byHand(f fake.File) bool { return strings.HasPrefix(f.Data, "by hand") }

// pathOf is a spot's path in the repo. No two places of a host are inside each other.
func (m *model) pathOf(n *node, spot string) string {
	for _, r := range m.host(n).configs {
		for _, place := range r.Sync {
			if rest, inside := strings.CutPrefix(spot, place.To+"/"); inside {
				return strings.TrimPrefix(place.From+"/"+rest, "/")
			}
		}
	}
	return strings.TrimPrefix(spot, treeSpot)
}

func inScope(r gate.Rules, path string) bool {
	dir, _, _ := strings.Cut(path, "/")
	return len(r.Scope) == 0 || slices.Contains(r.Scope, pattern.Pattern(dir+"/**"))
}

func watches(r gate.Rules, path string) bool {
	dir, _, _ := strings.Cut(path, "/")
	return slices.ContainsFunc(slices.Concat(r.Watch, r.Own), func(g pattern.Glob) bool {
		return string(g) == path || string(g) == dir+"/**"
	})
}

// fills reports whether a config puts a file at a spot.
func (m *model) fills(n *node, r gate.Rules, spot string) bool {
	placed := strings.HasPrefix(spot, treeSpot)
	for _, place := range r.Sync {
		placed = placed || strings.HasPrefix(spot, place.To+"/")
	}
	return placed && inScope(r, m.pathOf(n, spot))
}

func sameLayout(a, b gate.Rules) bool { return slices.Equal(a.Scope, b.Scope) && a.Sync.Equal(b.Sync) }

// differ lists the paths in which two commits do.
func (m *model) differ(a, b repo.SHA) []string {
	return differing(m.w.server.Files(a), m.w.server.Files(b))
}

func differing[M ~map[string]V, V comparable](a, b M) (keys []string) {
	for key := range a {
		if _, both := b[key]; !both {
			keys = append(keys, key)
		}
	}
	for key := range b {
		if a[key] != b[key] {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// sameFor reports whether two commits hold the same files for a member, under any config that it has had.
func (m *model) sameFor(n *node, a, b repo.SHA) bool {
	changed := m.differ(a, b)
	same := func(r gate.Rules) bool {
		return !slices.ContainsFunc(changed, func(path string) bool { return inScope(r, path) })
	}
	return same(n.Rules) || slices.ContainsFunc(m.host(n).configs, same)
}

// wasShown holds each file that an apply changes to the approvals, and lists their paths.
func (m *model) wasShown(n *node, sha repo.SHA, found spots) (paths []string) {
	w, h := m.w, m.host(n)
	for _, spot := range differing(h.has, found) {
		path, id := m.pathOf(n, spot), found[spot]
		_, had := h.has[spot]
		_, has := found[spot]
		if h.handled[spot] && (!had || !has) { // an edit stood there, or stands
			continue
		}
		paths = append(paths, path)
		_, wasInRepo := w.server.Files(h.on)[path]
		_, isInRepo := w.server.Files(sha)[path]
		if byConfig := !had && wasInRepo || !has && isInRepo; byConfig && !h.restored {
			w.require(m.layoutShown(n, sha, spot, has),
				"a new config changed %s on %s, and no question said so", spot, n.name)
			m.reach("a member's new config changed its files", true)
		}
		if has || !isInRepo {
			m.approved(n, path, id)
		}
	}
	return paths
}

// approved requires a yes, with its quorum, to a question that listed a path with this content.
func (m *model) approved(n *node, path string, id repo.SHA) {
	listed, ownWatch := false, watches(n.Rules, path) && !m.host(n).resumed
	for sha, c := range m.commits {
		if file, exists := m.w.server.Files(sha)[path]; exists != !id.IsZero() || exists && file.ID() != id {
			continue
		}
		for _, y := range c.yeses {
			if y.routine && !isRoutine(path) {
				continue
			}
			lists := slices.ContainsFunc(y.asks, func(a *ask) bool { return strings.Contains(a.text, path) })
			// After a Stop, Go on stands for what auto mode had begun.
			told := slices.ContainsFunc(c.yeses, byAuto) || isRoutine(path) && slices.ContainsFunc(c.yeses, unasked)
			if !lists && !told {
				continue
			}
			listed = true
			holds := func(r gate.Rules) bool { return inScope(r, path) && y.holds(r, ownWatch || watches(r, path)) }
			if slices.ContainsFunc(m.configs[y.config:], holds) {
				m.reach("a path that a member watches had its quorum", ownWatch && len(y.votes) > 1)
				return
			}
		}
	}
	m.w.require(listed, "%s changed on %s, and was in no question that was approved", path, n.name)
	m.w.require(!listed, "%s changed on %s without its quorum, or outside the lead's scope", path, n.name)
}

// layoutShown looks for a yes to a question that can have known of a spot, and named it.
// A host that the lead had not heard of needs none.
func (m *model) layoutShown(n *node, sha repo.SHA, spot string, filled bool) bool {
	showed := func(a *ask) bool {
		known, heard := a.configs[n]
		could := slices.ContainsFunc(m.host(n).configs[:known], func(r gate.Rules) bool {
			return m.fills(n, r, spot) == filled
		})
		return !heard || could && changes(a.text, n.name) && strings.Contains(a.text, m.pathOf(n, spot))
	}
	return slices.ContainsFunc(m.commit(sha).yeses, func(y *yes) bool {
		return byAuto(y) || slices.ContainsFunc(y.asks, showed)
	})
}

// nothingNew holds an ordered rollback to the spots that the host has had, or that were named.
func (m *model) nothingNew(n *node, found spots) {
	h := m.host(n)
	for _, spot := range slices.Sorted(maps.Keys(found)) {
		had := slices.ContainsFunc(h.configs[:len(h.configs)-1], func(r gate.Rules) bool { return m.fills(n, r, spot) })
		if _, has := h.has[spot]; !has && !had && len(h.configs) > 1 && !h.restored {
			named := func(text string) bool { return hasAll(text, string(n.name), m.pathOf(n, spot)) }
			m.w.require(m.answered(0, named), "a rollback put %s on %s, and no message said so", spot, n.name)
		}
	}
}

// disk is what the model knows of a member's synced files.
type disk struct {
	// files are as last seen, and ever has every content that a spot has had.
	files map[string]fake.File
	ever  map[[2]string]bool
	// handled are the spots that were ever edited. released are the edits that may go:
	// they were seen, or made while an apply was under way.
	handled  map[string]bool
	released map[fake.File]bool
	// spent is when a spot's last edit was overwritten. What named it before covers no later one.
	spent map[string]moment
	// untold are the paths whose edits auto mode overwrote, until the chat says so.
	untold []string
}

func newDisk() disk {
	return disk{
		files: map[string]fake.File{}, ever: map[[2]string]bool{}, handled: map[string]bool{},
		released: map[fake.File]bool{}, spent: map[string]moment{},
	}
}

// takeDisk follows a change that pullgate did not make.
func (m *model) takeDisk(n *node) { m.host(n).files = maps.Clone(n.Files.At) }

func (m *model) edited(n *node, path string) {
	h, spot := m.host(n), mainPlace.To+"/"+path
	file := n.Files.At[spot]
	_, synced := h.has[spot]
	h.released[file] = h.open || !synced && !h.handled[spot] || h.released[h.files[spot]]
	h.handled[spot] = true
	m.takeDisk(n)
}

// seenAtTerminal is root's yes on the member itself, whose question names the edits.
func (m *model) seenAtTerminal(n *node) {
	for _, file := range n.Files.At {
		m.host(n).released[file] = true
	}
}

// lookAtDisk holds what pullgate has written since the last look, even if no command followed.
func (m *model) lookAtDisk(n *node) {
	h := m.host(n)
	changed := differing(h.files, n.Files.At)
	for _, spot := range changed {
		was, is := h.files[spot], n.Files.At[spot]
		h.ever[[2]string{spot, was.Data}] = true
		if byHand(was) {
			m.overwritten(n, spot, was)
		}
		if is != (fake.File{}) && !h.ever[[2]string{spot, is.Data}] && !byHand(is) && !h.restored &&
			h.on.IsZero() == (h.has == nil) {
			m.approved(n, m.pathOf(n, spot), is.ID())
		}
	}
	if len(changed) > 0 {
		m.takeDisk(n)
	}
}

func (m *model) overwritten(n *node, spot string, edit fake.File) {
	h, path := m.host(n), m.pathOf(n, spot)
	switch {
	case h.released[edit]:
	case m.answered(h.spent[spot], func(text string) bool { return names(text, n.name, path) }):
		m.reach("a hand edit was approved away", true)
	case m.underAuto(n):
		h.untold = append(h.untold, path)
		m.reach("auto mode overwrote a hand edit", true)
	default:
		m.w.require(false, "the hand edit of %s on %s was overwritten, and nobody had seen it", path, n.name)
	}
	h.released[edit], h.spent[spot] = true, m.now()
}

// answered looks for a yes to such a message, from after a moment.
func (m *model) answered(after moment, such func(text string) bool) bool {
	for _, a := range m.asks {
		if a.at > after && len(a.yeses) > 0 && such(a.text) {
			return true
		}
	}
	return false
}

// underAuto reports a host that may be acting on auto mode's order.
func (m *model) underAuto(n *node) bool {
	return slices.ContainsFunc(m.orders, func(o order) bool {
		to := o.hosts[n.name]
		auto := slices.ContainsFunc(m.commit(to.Commit).yeses, byAuto)
		return auto && !to.Rollback && (o.Serial >= m.host(n).seen || m.host(n).resumed)
	})
}

func (m *model) toldOfEdits(text string) {
	for n, h := range m.hosts {
		h.untold = slices.DeleteFunc(h.untold, func(path string) bool { return hasLine(text, string(n.name), path) })
	}
}

// allReported holds at a story's end: auto mode has told of all that it did.
func (m *model) allReported() {
	for _, n := range m.w.members {
		h := m.host(n)
		m.w.require(len(h.untold) == 0 || h.restored || m.leadRestored,
			"auto mode overwrote %v on %s, and never said so", h.untold, n.name)
		for _, sha := range h.tried {
			m.w.require(m.commit(sha).told || m.leadRestored,
				"%s applied %s, which the chat never named", n.name, sha.Short())
		}
	}
}
