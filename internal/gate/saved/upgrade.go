package saved

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/history"
	"pullgate/internal/gate/marks"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/gate/tell"
	"pullgate/internal/gate/turn"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/review"
	"pullgate/internal/review/change"
	"pullgate/internal/review/tags"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// Upgrade converts a file of an earlier version, and passes a current one through.
// What the old one does not say, it reads from the store and the history. Where that
// fails it assumes the worst, so that somebody is asked again.
func Upgrade(data []byte, w turn.World) ([]byte, error) {
	var head struct {
		Version int `json:"version"`
	}
	switch err := json.Unmarshal(data, &head); {
	case err != nil || head.Version < 1:
		return nil, errors.New("it is cut short or not a state file")
	case head.Version > gate.StateVersion:
		return nil, fmt.Errorf("a newer pullgate wrote it (format %d; this one reads up to %d)", head.Version, gate.StateVersion)
	case head.Version == gate.StateVersion:
		return data, nil
	}
	u := upgrade{w: w, trees: review.NewWalker(w.Repo)}
	if err := spool.DecodeStrict(data, &u.old); err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	u.convert()
	return json.Marshal(u.File)
}

// LastPoll falls back on the times that version 1 kept in its state.
func LastPoll(store turn.Store) (turn.Poll, error) {
	poll, err := store.LastPoll()
	if poll == (turn.Poll{}) && err == nil {
		var old oldPoll
		data, _ := store.Load() // a state that cannot be read has none
		_ = json.Unmarshal(data, &old)
		poll = turn.Poll{LastRun: old.LastRun, LastFetch: old.LastFetch, Running: old.Attempt}
	}
	return poll, err
}

type upgrade struct {
	File
	old   oldState
	w     turn.World
	trees *review.Walker
}

func (u *upgrade) convert() {
	old := &u.old
	u.State = gate.State{Version: gate.StateVersion, Serial: old.Serial, Instance: old.Instance, Config: old.Config,
		Approvers: old.Approvers, Host: old.Host, Paused: old.Paused, Freeze: old.Freeze, Retry: old.Retry,
		LastQuestion: old.LastQuestion, LastSave: syncplan.SaveID(old.LastSeq)}
	u.Sections = Sections{Common: old.Common, Verdicts: old.Verdicts, Trail: old.Trail, Asking: old.Asking,
		Known: old.Known, Membership: old.Membership}
	u.Obeys = old.Member != nil
	u.convertScope()
	u.convertNoes()
	u.inheritTags()
	for _, q := range old.Questions {
		u.Questions = append(u.Questions, gate.Question{Offer: u.offer(q), Open: q.Open, Void: q.Void, Replaced: q.Replaced})
	}
	// A member did not keep the order itself, and approves afresh at its next run.
	if a := cmp.Or(old.Approved, old.Scheduled); a != nil && a.Void == "" && a.Via != gate.ViaFleet {
		u.Approved = u.approval(a)
	}
	if old.InProgress != nil {
		u.InProgress = u.progress(old.InProgress)
	}
	if old.Lead != nil {
		u.convertLead()
	}
	u.Tidy(&u.State)
}

// inheritTags provides for the tags that count only from now on. A member sees no tag
// but that of its order, and its lead asks about the others.
func (u *upgrade) inheritTags() {
	if m := u.old.Member; m == nil {
		u.Upgraded = u.old.Version == 2 // version 1 followed no tags
	} else if m.Target.Tag != "" {
		u.Inherited = tags.NamesOf([]tags.Tag{{Name: m.Target.Tag}})
	}
}

// tree is nil if the store cannot give it.
func (u *upgrade) tree(r change.Release) *repo.Tree {
	if r.SHA.IsZero() {
		return nil
	}
	tree, err := u.trees.Read(r.SHA, r.Scope, review.Unsized())
	if err != nil {
		u.trees = review.NewWalker(u.w.Repo)
	}
	return tree
}

// between are the paths that differ from one release to another.
func (u *upgrade) between(from, to change.Release) pattern.Set {
	old, tree := u.tree(from), u.tree(to)
	if tree == nil || old == nil && !from.SHA.IsZero() {
		return pattern.Everything()
	}
	changes, err := review.Between(old, tree)
	if err != nil {
		return pattern.Everything()
	}
	return pattern.SetOf(review.Paths(changes))
}

// release gives r today's form of its scope, if that has the same files.
func (u *upgrade) release(r change.Release) change.Release {
	today := r
	today.Scope = pattern.Scope(r.Scope...)
	if today.Scope.Equal(r.Scope) || !u.between(r, today).IsZero() {
		return r
	}
	return today
}

// convertScope follows version 1, which took an entry of repo.paths for a file's
// name even where it named a directory. The files below it need a person, once.
func (u *upgrade) convertScope() {
	first := u.old.FirstScope
	if u.old.Version == 1 {
		first = u.Applied.Scope
		if r, err := u.w.Config(); err == nil {
			first = r.Paths
		} else if u.Applied.SHA.IsZero() { // nothing says what the scope is
			u.remember(gate.No{Kind: verdict.Forgotten, Paths: pattern.Everything()})
		}
	}
	var below pattern.List
	for _, entry := range first {
		if today := pattern.Scope(entry)[0]; today != entry && !today.Within(first) {
			below = append(below, pattern.Pattern(strings.TrimSuffix(strings.TrimSuffix(string(today), "/**"), "/*"))+"/*/**")
		}
	}
	u.Applied = u.release(u.Applied)
	for i, r := range u.Past {
		u.Past[i] = u.release(r)
	}
	var applied []string
	for _, e := range u.tree(u.Applied).Under("") {
		applied = append(applied, e.Path)
	}
	if no := (gate.No{Kind: verdict.Widened, Paths: pattern.Set{Patterns: below}}); below != nil && no.Paths.Among(applied) == nil {
		u.remember(no)
		u.Marks = slices.DeleteFunc(u.Marks, func(m marks.Mark) bool {
			return u.old.Version == 1 && (m.Why == verdict.Unchanged || m.Why == verdict.Empty)
		})
	}
}

// remember numbers the noes below every question.
func (u *upgrade) remember(n gate.No) {
	if n.ID = spool.QuestionID(len(u.Noes) + 1); len(u.Noes) == maxOldNoes {
		u.Noes[maxOldNoes-1] = gate.No{ID: n.ID, Kind: verdict.Forgotten, Paths: pattern.Everything()}
		return
	}
	u.Noes = append(u.Noes, n)
}

const maxOldNoes = 32

// convertNoes finds what was undone or skipped, and not approved since.
func (u *upgrade) convertNoes() {
	old := &u.old
	no := func(kind verdict.Kind, from, to change.Release) {
		u.remember(gate.No{Kind: kind, SHA: from.SHA, Tag: from.Tag.Name, Paths: u.between(to, from)})
	}
	for _, undone := range old.Undone {
		no(verdict.Left, undone.From, undone.To)
	}
	for _, r := range old.Past {
		if old.Version == 1 && r.Left && r.SHA == old.Newest {
			no(verdict.Left, r, old.Applied)
		}
	}
	for _, m := range old.Marks {
		reverted := old.Version == 1 && m.Why == verdict.Reverted && m.SHA == old.Tip
		if m.Why != verdict.Skipped && (m.Why != verdict.Stopped || !u.stoppedByHand(m.SHA)) && !reverted || !u.ahead(m.SHA) {
			continue
		}
		no(m.Why, change.Release{SHA: m.SHA, Tag: tags.Tag{Name: m.Tag}, Scope: old.Applied.Scope}, old.Applied)
	}
}

// stoppedByHand tells a Stop from a rollout that a host's failure has stopped.
func (u *upgrade) stoppedByHand(sha repo.SHA) bool {
	events, err := u.w.Store.History()
	return err != nil || slices.ContainsFunc(append(events, u.Events...), func(e history.Event) bool {
		return e.Event == history.Stopped && e.SHA == sha && e.Via != ""
	})
}

// ahead reports a commit that no apply has passed. The store keeps each commit that
// the branch still has, so one that it lacks cannot come back by the next push.
func (u *upgrade) ahead(sha repo.SHA) bool {
	if _, err := u.w.Repo.Commit(sha); err != nil {
		return sha == u.old.Tip
	}
	if u.Applied.SHA.IsZero() {
		return true
	}
	passed, err := u.w.Repo.IsAncestor(sha, u.Applied.SHA)
	return err != nil || !passed
}

func intent(back, again bool) gate.Intent {
	switch {
	case again:
		return gate.Reapply
	case back:
		return gate.Rollback
	}
	return gate.Forward
}

// offer takes a question to have shown what its commit changes, and every no.
func (u *upgrade) offer(q oldQuestion) gate.Offer {
	o := gate.Offer{ID: q.ID, Code: q.Code, Release: u.release(q.Release), Intent: intent(q.Return, q.Again),
		Config: u.old.Config, Asked: q.Asked, Expires: q.Expires, Ballot: q.Ballot, KeepsHours: q.KeepsHours}
	if q.Void != "" {
		return o
	}
	*u.Of(q.ID) = tell.Remark{File: q.File, Covers: q.Covers, Renames: q.Renames, Notes: q.Incomplete}
	o.Shown = gate.Effect{Content: q.Content, Paths: u.between(u.Applied, o.Release), Drift: q.Drift}
	if tree := u.tree(o.Release); tree != nil {
		o.Shown.Content = tree.Digest()
	}
	if u.Unclean() || !q.Return && !q.Sync.Equal(u.Applied.Sync) {
		o.Shown.Paths = pattern.Everything()
	}
	for _, n := range u.Noes {
		if !q.Return && n.Kind != verdict.Widened && n.Paths.Meets(o.Shown.Paths) {
			o.Shown.Noes = append(o.Shown.Noes, n.ID)
		}
	}
	return o
}

func (u *upgrade) approval(old *oldApproval) *gate.Approval {
	a := &gate.Approval{Offer: u.offer(old.oldQuestion), Answerer: old.Answerer, At: old.At, Urgent: old.Urgent,
		Repair: old.Repair, Stale: old.Stale}
	u.Of(a.ID).Notes = old.Warnings
	if !old.Hours.From.IsZero() {
		a.NotBefore, a.Expires = old.Hours.From, old.Hours.Until
	}
	if a.Via == gate.ViaTelegram && !a.Ballot.Shared() { // a lone vote was kept only as "user 123"
		id, _ := strconv.ParseInt(strings.TrimPrefix(a.By, "user "), 10, 64) // 0 is the owner
		a.Ballot.Votes = []quorum.Person{{Name: a.Name, ID: quorum.UserID(id)}}
	}
	return a
}

func (u *upgrade) progress(old *oldProgress) *gate.Progress {
	pr := &gate.Progress{Offer: u.offer(oldQuestion{ID: old.Question, Release: old.Release, Return: old.Return,
		Again: old.Again, Content: old.Content}), Phase: old.Phase, Step: old.Step, Running: old.Running,
		Syncing: old.Syncing, SyncCuts: old.SyncCuts, Recipe: old.Recipe, Started: old.Started, Stuck: old.Stuck,
		Damaged: old.Damaged, CutOff: old.CutOff}
	pr.Release = old.Release // its dirty twin has the old form of its scope
	if old.Return {
		pr.Leaves = old.Content
	}
	if old.Window != nil {
		pr.Window = buttons(old.Window)
	}
	*u.Of(pr.ID) = tell.Remark{Cause: old.Cause, Notes: old.Notes, Summary: old.Summary, Reverted: old.Reverted,
		LastTry: old.LastTry}
	return pr
}

func buttons(q *oldQuestion) *gate.Offer {
	return &gate.Offer{ID: q.ID, Code: q.Code, Release: q.Release, Asked: q.Asked, Expires: q.Expires, Ballot: q.Ballot}
}

// convertLead finds the approvals behind the orders, of which version 2 kept only
// the names. Each host keeps the order that it has.
func (u *upgrade) convertLead() {
	l, ro := u.old.Lead, u.old.Rollout
	u.Lead, u.Leads = l, l.Fleet
	events, _ := u.w.Store.History() // without it, a login counts as an approver who is gone
	events = append(events, u.Events...)
	mandate := func(r change.Release, t fleet.Target) *gate.Approval {
		a := &gate.Approval{Offer: gate.Offer{Release: r, Intent: intent(t.Rollback, false)}}
		a.Via, a.By = gate.ViaTelegram, strings.Join(t.By, ", ")
		for _, name := range t.By {
			if person, listed := u.Approvers.Team.Named(name); listed || name == "the owner" {
				a.Ballot.Votes = append(a.Ballot.Votes, person)
			}
		}
		if t.ByAuto() {
			a.Via = gate.ViaAuto
		} else if slices.ContainsFunc(events, func(e history.Event) bool {
			answer := e.Event == history.Approved && e.SHA == r.SHA || e.Event == history.Reverted && t.Rollback
			return answer && e.Via == gate.ViaTerminal && e.By == a.By
		}) {
			a.Via = gate.ViaTerminal
		}
		return a
	}
	if !l.Standing.IsZero() {
		u.Standing = mandate(u.Applied, l.Standing)
	}
	if l.Back.Rollback {
		u.Back = mandate(u.Applied, l.Back)
		u.Back.Intent = gate.Recall
	}
	if ro != nil && l.Rollout != nil {
		a := mandate(ro.Release, l.Rollout.Target)
		a.ID, a.Urgent, a.Ballot.Need, a.Shown.Paths = ro.Question, ro.Urgent, ro.Need, u.between(u.Applied, ro.Release)
		if r, err := u.w.Config(); err == nil && ro.Need > max(r.Quorum.Need, 1) {
			a.Shown.Watched = 1
		}
		for i, n := range u.Noes {
			if n.SHA == a.SHA && n.Kind == verdict.Skipped { // since the rollout began, or its mark would be gone
				u.LastQuestion++
				u.Noes[i].ID = u.LastQuestion
			} else if a.Via != gate.ViaAuto || !l.Rollout.Running() {
				a.Shown.Noes = append(a.Shown.Noes, n.ID)
			}
		}
		u.Rolling, u.Of(a.ID).Notes = &gate.Rolling{Approval: *a, Stopped: !l.Rollout.Running(), Chosen: ro.Chosen}, ro.Notes
		if ro.Buttons != nil {
			u.Rolling.Buttons, u.Posted, u.PostedAs = *buttons(ro.Buttons), ro.Buttons.ID, ro.Shown
		}
	}
	l.Give(nil)
	for _, seat := range l.Seats { // so that its report is read again, with the keys that version 2 dropped
		seat.Read = repo.SHA{}
		if seat.Counter > 1 {
			seat.Counter--
		}
	}
	u.StopOwed = l.Rollout.Stopped()
}
