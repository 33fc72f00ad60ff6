package gate

import (
	"fmt"
	"path"

	"pullgate/internal/message"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/internal/syncplan"
)

// planSync plans how to bring dir to the candidate.
func (p *process) planSync(c *candidate, dir string) (syncplan.Result, error) {
	st := p.st
	r := syncplan.Request{Dir: dir, Want: c.synced(c.tree), SaveAs: syncplan.SaveID(st.LastSeq.Next(p.now())),
		First: st.Applied.SHA.IsZero(), Back: c.back, Begun: st.InProgress != nil}
	for _, b := range c.bases {
		r.Bases = append(r.Bases, b.synced(b.tree))
	}
	if c.back {
		r.Restore = c.Edits
	}
	if st.InProgress == nil && st.unclean() && st.Applied.Sync.To == dir {
		r.Carry = st.Applied.Edits
	}
	return syncplan.Make(p.Files, r)
}

func (r Release) synced(tree *repo.Tree) syncplan.Release {
	return syncplan.Release{Tree: tree, Scope: r.Scope, Target: r.Sync}
}

// syncNotes is the report's lines on a sync.
func (p *process) syncNotes(s syncplan.Result) spool.HTML {
	return message.SyncNotes(s, path.Join(path.Dir(p.Store.Path()), syncplan.SavesDir, s.Plan.SaveAs.String()))
}

// saveEdits keeps copies of what the sync will replace, if it can be done.
func (p *process) saveEdits(j *job) error {
	if j.sync.Plan.Dir == "" {
		return nil
	}
	if j.sync.Unchecked > 0 {
		return problem.New("sync.to", fmt.Sprintf("%d paths in %s cannot be read", j.sync.Unchecked, j.sync.Plan.Dir), "let the apply unit read that directory")
	}
	var keep []syncplan.SaveID
	for _, r := range p.st.releases() {
		keep = append(keep, r.Edits)
	}
	if err := p.Files.Prune(keep); err != nil {
		return err
	}
	return p.Files.Prepare(j.sync.Plan)
}
