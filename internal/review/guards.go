package review

import (
	"slices"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
)

// Guard gives the verdict on what a valid tree may not bring to this host.
func (l Limits) Guard(t *repo.Tree) error {
	for _, from := range l.Copied {
		if e := t.Find(from); e != nil && e.Mode == repo.ModeSymlink {
			return badPath(from, verdict.SyncsLink)
		}
	}
	if !l.RefuseSymlinks && !l.RefuseIncomplete {
		return nil
	}
	links := &resolver{copied: l.Copied, steps: maxLinkSteps}
	for _, e := range t.Odd() {
		if l.OnlyCopied && !copied(l.Copied, e.Path) {
			continue
		}
		if l.RefuseSymlinks && e.Mode == repo.ModeSymlink && links.follow(t, e.Path).leadsOut(t) {
			return badPath(e.Path, verdict.LinkOut)
		}
		if !l.RefuseIncomplete {
			continue
		}
		switch {
		case e.Pointer:
			return badPath(e.Path, verdict.Pointer)
		case e.Mode == repo.ModeSubmodule:
			return badPath(e.Path, verdict.Submodule)
		}
	}
	return nil
}

func copied(sources []string, path string) bool {
	return slices.ContainsFunc(sources, func(from string) bool { return within(path, from) })
}

// uses reports an entry that reaches the host or a command.
func (s Subject) uses(e repo.Entry) bool { return !s.OnlyCopied || copied(s.Copied, e.Path) }

// GuardSync gives the verdict on a sync that would write an LFS pointer.
func (l Limits) GuardSync(plan syncplan.Plan) error {
	for _, step := range plan.Put {
		if e := step.Entry; l.RefusePointers && e != nil && e.Pointer && e.ID != step.Was.ID {
			return badPath(e.Source(), verdict.SyncsPointer)
		}
	}
	return nil
}
