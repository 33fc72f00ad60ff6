package review

import (
	"path"
	"slices"
	"strings"

	"pullgate/internal/repo"
)

const (
	maxHops = 40 // as in the kernel
	// maxLinkSteps bounds the work on all links of a tree. Past it, each one may lead out.
	maxLinkSteps = 5_000_000
)

// resolver follows symlinks as the kernel would.
type resolver struct {
	// copied are the directories that reach the host without what lies around
	// them. To leave one is to leave the tree.
	copied []string
	steps  int // that are left
}

// route is where a link leads.
type route struct {
	links []string // on the way
	end   string   // "." is the top; empty if it leaves the tree, or is a loop
	out   bool     // it leaves the tree, or may
}

func (r *resolver) follow(t *repo.Tree, link string) (way route) {
	roots := slices.DeleteFunc(slices.Clone(r.copied), func(dir string) bool { return !within(link, dir) })
	at, rest := link, []string(nil)
	for ; r.steps > 0; r.steps -= 1 + len(at)/64 {
		if e := t.Find(at); e != nil && e.Mode == repo.ModeSymlink {
			way.links, way.out = append(way.links, at), way.out || path.IsAbs(e.Target)
			if len(way.links) > maxHops || path.IsAbs(e.Target) {
				return way
			}
			at, rest = path.Dir(at), append(strings.Split(e.Target, "/"), rest...)
			r.steps -= len(rest)
		}
		if slices.ContainsFunc(roots, func(dir string) bool { return !within(at, dir) }) {
			way.out = true
		}
		if len(rest) == 0 {
			way.end = at
			return way
		}
		// What is no directory of the tree may be a link on the host.
		if rest[0] == ".." && !t.Holds(at) {
			way.out = true
		}
		at, rest = path.Join(at, rest[0]), rest[1:]
		if at == ".." {
			break
		}
	}
	way.out = true
	return way
}

// leadsOut also counts a link that ends at nothing in the tree: what it finds
// there is the host's own.
func (way route) leadsOut(t *repo.Tree) bool {
	if e := t.Find(way.end); e != nil {
		return way.out || !e.Regular()
	}
	return way.out || way.end == "" || way.end != "." && !t.Holds(way.end)
}

// within reports whether p is dir, or lies below it; "" is the top.
func within(p, dir string) bool { return dir == "" || strings.HasPrefix(p+"/", dir+"/") }

// noteLinks warns of the links that lead out of the tree or the scope. One that
// did so in the applied commit too is only counted.
func (f *Facts) noteLinks(s Subject) {
	links, scope := &resolver{copied: s.Copied, steps: maxLinkSteps}, s.Scope.Matcher()
	warningFor := func(t *repo.Tree, e repo.Entry) *Warning[repo.Entry] {
		switch way := links.follow(t, e.Path); {
		case !way.leadsOut(t):
			return nil
		case !way.out && way.end != "" && !scope.Match(way.end):
			return &f.OutOfScope
		}
		return &f.OutOfTree
	}
	for _, e := range s.Tree.Odd() {
		if e.Mode != repo.ModeSymlink || !s.uses(e) {
			continue
		}
		switch warning := warningFor(s.Tree, e); {
		case warning == nil:
		case !s.changed(e.Path) && warningFor(s.Bases[0], e) == warning:
			f.OldLinks++
		default:
			warning.add(e)
		}
	}
}
