package ask

import (
	"errors"
	"slices"

	"pullgate/internal/command"
	"pullgate/internal/export/install"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/gate"
	"pullgate/internal/gate/marks"
	"pullgate/internal/gate/tell"
	"pullgate/internal/message"
	"pullgate/internal/pattern"
	"pullgate/internal/review"
	"pullgate/internal/review/change"
	"pullgate/internal/review/verdict"
)

// Candidate is a change that has passed the judge, and what its question adds.
type Candidate struct {
	*change.Change
	Effect gate.Effect
	// Of a lead: the fleet's part of the question, and what its members have refused or hide.
	Fleet *message.Fleet
	Noes  []message.No
	Hide  pattern.Globs

	hooks   install.Hooks // those that would run
	summary command.Result
}

// Forward judges a new commit. Beside the judge's verdicts it has two quiet ones,
// which need no signature: nothing changes here, or the owner has turned down just
// these files.
func (d *Driver) Forward(r change.Release) (*Candidate, error) {
	judge := d.Judge()
	c, err := judge.Forward(r)
	if c != nil {
		d.Lose(c.Lost)
	}
	switch {
	case err != nil:
		return nil, err
	case c.Nothing() && d.State().Leads == "":
		return nil, &verdict.Verdict{Kind: verdict.Unchanged}
	case len(r.Scope) > 0 && slices.ContainsFunc(d.Marks.Marks, func(m marks.Mark) bool {
		return m.Why.ByOwner() && m.Content == c.Content && !d.Rules().Tags.Higher(m.Tag, r.Tag.Name)
	}):
		return nil, &verdict.Verdict{Kind: verdict.Alike, Content: c.Content}
	}
	candidate, err := d.candidate(c)
	if err != nil {
		return nil, err
	}
	candidate.Effect.Dormant = d.Source.Dormant(c)
	return candidate, judge.Verify(c)
}

// Back is Forward for a release that was applied before.
func (d *Driver) Back(r change.Release) (*Candidate, error) {
	c, err := d.Judge().Back(r)
	if err != nil {
		return nil, err
	}
	d.Lose(c.Lost)
	return d.candidate(c)
}

func (d *Driver) candidate(c *change.Change) (*Candidate, error) {
	candidate := &Candidate{Change: c, Effect: d.Effect(c), summary: command.Result{Outcome: command.Passed}}
	switch {
	case d.State().Leads != "":
		return candidate, d.Lead.Survey(candidate)
	case candidate.Effect.Routine: // an edit on the host decides whether it is asked
		_, err := d.noteDrift(candidate)
		return candidate, err
	}
	return candidate, nil
}

// noteDrift plans the sync, and notes in the effect which edits it would overwrite.
func (d *Driver) noteDrift(c *Candidate) (syncplan.Survey, error) {
	sync, hooks, err := d.Trial.Sync(c.Change, d.Rules().Recipe.Hooks)
	c.Effect.Drift, c.hooks = sync.Drift, hooks
	if len(sync.Plan.Unchecked) > 0 && d.Drift.Count > 0 {
		c.Effect.Drift = d.Drift // apply saw more than run can
	}
	return sync, err
}

// Check runs the host's own check and summary.
func (d *Driver) Check(c *Candidate) (err error) {
	r := d.Rules()
	checks := install.Checks{Check: r.Check, Summary: r.Summary, Timeout: r.CheckTimeout, Hooks: r.Recipe.Hooks}
	c.summary, err = d.Trial.Check(c.Change, checks)
	return err
}

// discreet keeps the output of a check on the host if it may quote a hidden file.
func (d *Driver) discreet(c *Candidate, err error) error {
	r := d.Rules()
	if v, ok := errors.AsType[*verdict.Verdict](err); ok && len(r.Hide)+len(c.Hide) > 0 && !r.Recipe.ReportOutput {
		v.OutputHeld, v.Check.Output = len(v.Check.Output) > 0, nil
	}
	return err
}

// ForChat is how closely a question looks.
func (d *Driver) ForChat(c *Candidate) review.Settings {
	r, judge := d.Rules(), d.Judge()
	how := review.Settings{Watch: r.Watched(), Own: r.Own, Hide: slices.Concat(r.Hide, c.Hide), Listed: review.MaxListed,
		CountLines: r.Show != gate.ShowNames, Lost: judge.Lost}
	if r.Show == gate.ShowPatch && r.Chat && d.needsPerson(c) {
		how.PatchRoom = review.MaxChatPatch
	}
	if r.Signed != "" && !judge.AllSigned() {
		how.Signatures = judge.Signatures
	}
	return how
}

// Describe gathers what the owner is shown of a candidate, and notes the drift in
// its effect. how says how closely to look.
func (d *Driver) Describe(c *Candidate, how review.Settings) (shown message.Question, err error) {
	st, r := d.State(), d.Rules()
	sync, err := d.noteDrift(c)
	if err != nil {
		return shown, err
	}
	subject := c.Subject()
	subject.OnlyCopied = r.TreeLimits().OnlyCopied
	for _, m := range d.Marks.Marks {
		if m.Why.ByOwner() {
			declined := review.Declined{SHA: m.SHA, Skipped: m.Why == verdict.Skipped, SameFiles: m.Content == c.Content}
			subject.Declined = append(subject.Declined, declined)
		}
	}
	facts, err := review.Describe(d.Repo, subject, how)
	if err != nil {
		return shown, err
	}
	tag, err := d.Source.Describe(c.Change)
	if err != nil {
		return shown, err
	}
	o := gate.Offer{Release: c.Release, Intent: gate.IntentOf(c.Change), Ballot: r.Quorum.Ballot(c.Effect.Watched)}
	shown = message.Question{
		About: tell.About(o), Tag: tag, Facts: facts, Scope: c.Scope, Signer: c.Signer, Fleet: c.Fleet,
		Noes: append(d.noes(c), c.Noes...), Unsure: c.Host.Unsure, Older: c.Older, ScopeChanged: c.Rescoped(),
		SyncChanged: !st.Applied.SHA.IsZero() && !c.Sync.Equal(st.Applied.Sync),
		Drift:       c.Effect.Drift, Unchecked: len(sync.Plan.Unchecked), Restores: sync.Restored, Notices: sync.Notices,
		Validates: c.hooks.Validates(), OnChanges: c.hooks.OnChanges(),
		KeepWithin: r.Recipe.KeepWithin, NoWindow: r.Recipe.KeepWithin > 0 && !st.CanRevert(o),
		NamesOnly: r.Show == gate.ShowNames, Terminal: !r.Chat, Tally: d.Tell.Tally(o), DiffURL: r.DiffURL,
	}
	if r.Recipe.Apply == nil && st.Leads == "" {
		shown.Nowhere = c.Nowhere()
	}
	if c.summary.Outcome == command.Passed {
		shown.Summary = c.summary.Output
	} else {
		shown.NoSummary = c.summary.Detail
	}
	return shown, nil
}

// noes are those that the core wants the question to name.
func (d *Driver) noes(c *Candidate) (noes []message.No) {
	paths := c.Paths()
	for _, n := range d.State().Noes {
		if slices.Contains(c.Effect.Noes, n.ID) {
			noes = append(noes, message.No{Kind: n.Kind, SHA: n.SHA, Paths: n.Paths.Among(paths)})
		}
	}
	return noes
}

// InWords makes a verdict an error that a person can read.
func (d *Driver) InWords(err error) error {
	if v, ok := errors.AsType[*verdict.Verdict](err); ok {
		return errors.New(d.Say().VerdictText(v))
	}
	return err
}
