package gate

import (
	"errors"
	"path"
	"slices"

	"pullgate/internal/pattern"
	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/internal/verdict"
)

// How much a question reads for its lists.
const (
	maxSubjects = 50
	maxListed   = 100  // files; more never fit
	maxBeneath  = 1000 // commits whose signatures are counted
	maxExamples = 10   // of one kind of warning
)

// warning is one kind of line in the head: a count, and a few examples.
type warning struct {
	count    int
	examples []spool.HTML
}

func (w *warning) add(example func() spool.HTML) {
	if w.count++; len(w.examples) < maxExamples {
		w.examples = append(w.examples, example())
	}
}

// details is what only the question needs to know of a candidate.
type details struct {
	commits   []repo.Commit
	allCount  int  // of commits
	partCount bool // there are more than allCount
	stats     []fileStat
	omitted   map[omission]int
	leftOut   []leftOut
	patch     []byte

	watched, edited, invisible, escaping, outside, submodules, skipped, alike, withheld, unsigned warning
	// unchangedLinks counts the old links and submodules that would warn.
	unchangedLinks int
	partUnsigned   bool
	unsearched     bool // diff.hide could not be searched in full

	drift               Drift
	unchecked, restored int
}

// leftOut is a changed file that the patch lacks.
type leftOut struct{ path, why string }

// describe gathers what the question shows. room is the most bytes of patch.
func (p *process) describe(c *candidate, room int) error {
	c.sortOut(p.rules.Watch)
	if err := p.describeCommits(c); err != nil {
		return err
	}
	if err := p.describeFiles(c, room); err != nil {
		return err
	}
	s, err := p.planSync(c, c.Sync.To)
	c.drift, c.unchecked, c.restored = s.drift, s.unchecked, len(s.plan.Restore)
	if s.unchecked > 0 && p.st.Drift.Count > 0 {
		c.drift = p.st.Drift // apply saw more than run can
	}
	for _, at := range c.drift.Paths {
		c.edited.add(func() spool.HTML { return Mono(at) })
	}
	c.edited.count = c.drift.Count
	return err
}

// patchRoom is how much patch a question may carry.
func (r *Rules) patchRoom() int {
	if r.Show == ShowPatch && r.Mode == ModeAsk && r.Chat {
		return maxPatchBytes
	}
	return 0
}

// sortOut matches the complete list of raw paths, before anything is cleaned
// or cut, and moves the watched ones to the front.
func (c *candidate) sortOut(patterns pattern.List) {
	trees := []*repo.Tree{c.tree}
	for _, b := range c.bases {
		trees = append(trees, b.tree)
	}
	list := newWatchlist(patterns, trees)
	for i := range c.tree.Entries {
		c.warnOf(&c.tree.Entries[i])
	}
	var watched []change
	c.changes = slices.DeleteFunc(c.changes, func(ch change) bool {
		if !list.watches(ch) {
			return false
		}
		watched = append(watched, ch)
		c.watched.add(func() spool.HTML { return Mono(ch.path) })
		return true
	})
	c.changes = slices.Insert(c.changes, 0, watched...)
}

// warnOf needs the changes still sorted by path.
func (c *candidate) warnOf(e *repo.Entry) {
	var kinds []*warning
	example := func() spool.HTML {
		return Mono(plain.Shorten(e.Path, maxLine/2-2) + " → " + plain.Shorten(e.Target, maxLine/2-1))
	}
	switch e.Mode {
	case repo.ModeSubmodule:
		kinds, example = append(kinds, &c.submodules), func() spool.HTML { return Mono(e.Path) }
	case repo.ModeSymlink:
		if escapes(e) {
			kinds = append(kinds, &c.escaping)
		}
		if len(c.Scope) > 0 && (path.IsAbs(e.Target) || !c.Scope.Match(path.Join(path.Dir(e.Path), e.Target))) {
			kinds = append(kinds, &c.outside)
		}
	}
	if len(kinds) == 0 {
		return
	}
	if _, changed := slices.BinarySearchFunc(c.changes, e.Path, change.compare); !changed {
		c.unchangedLinks++
		return
	}
	for _, w := range kinds {
		w.add(example)
	}
}

func (p *process) describeCommits(c *candidate) error {
	st := p.st
	base, head, limit := st.Applied.SHA, c.SHA, 0
	if c.back {
		base, head = head, base // the commits that are undone
	}
	if base.IsZero() && !slices.ContainsFunc(st.Marks, func(m Mark) bool { return m.Why == verdict.Skipped }) {
		limit = maxBeneath + 1 // a whole history is not worth counting
	}
	shas, err := p.Repo.Range(base, head, limit)
	if err != nil {
		return err
	}
	if c.allCount = len(shas); limit > 0 && len(shas) == limit {
		c.allCount, c.partCount = maxBeneath, true
	}
	for _, sha := range shas[:min(len(shas), maxSubjects)] {
		commit, err := p.Repo.Commit(sha)
		if err != nil {
			return err
		}
		c.commits = append(c.commits, commit)
	}
	if c.back {
		return nil
	}
	for _, m := range st.Marks {
		example := func() spool.HTML { return Mono(m.SHA.Short()) }
		if m.Why == verdict.Skipped && slices.Contains(shas, m.SHA) {
			c.skipped.add(example)
		} else if m.Why.ByOwner() && m.Content == c.content { // anyone can copy a commit, even a signed one
			c.alike.add(example)
		}
	}
	if p.rules.Signed == "" || p.rules.Signed == RequireAll && !base.IsZero() || len(shas) == 0 {
		return nil
	}
	c.partUnsigned = len(shas) > maxBeneath
	for _, sha := range shas[1:min(len(shas), maxBeneath)] {
		s, err := p.Signatures.Verify(sha)
		if err != nil {
			return err
		}
		if s.Signer == "" {
			c.unsigned.add(func() spool.HTML { return Mono(sha.Short()) })
		}
	}
	return nil
}

func (p *process) describeFiles(c *candidate, room int) error {
	d := &differ{store: p.Repo, secrets: &secrets{patterns: p.rules.Hide}, steps: maxDiffSteps, room: room}
	if room > 0 {
		err := d.secrets.gather(p.Repo, p.st.Applied.SHA, c.SHA)
		if p.lost(err) || errors.Is(err, repo.ErrOversized) { // an oddity in history must not block the branch
			d.secrets.overflow = true
		} else if err != nil {
			return err
		}
	}
	c.omitted, c.unsearched = map[omission]int{}, d.secrets.overflow
	for i, ch := range c.changes {
		s, err := d.look(ch, i < maxListed && p.rules.Show != ShowNames)
		if err != nil {
			return err
		}
		if i < maxListed {
			c.stats = append(c.stats, s)
		}
		if s.omitted != "" {
			c.omitted[s.omitted]++
			c.leftOut = append(c.leftOut, leftOut{ch.path, string(s.omitted)})
		} else if sameEntry(ch.old, ch.new) {
			c.leftOut = append(c.leftOut, leftOut{ch.path, "as in the applied commit"})
		}
		// A pusher can bring this about, to keep a change out of the diff.
		if s.omitted == omitHidden && !c.unsearched && !p.rules.Hide.Match(ch.path) {
			c.withheld.add(func() spool.HTML { return Mono(ch.path) })
		}
		if s.invisible {
			c.invisible.add(func() spool.HTML { return Mono(ch.path) })
		}
	}
	c.patch = d.patch.Bytes()
	return nil
}
