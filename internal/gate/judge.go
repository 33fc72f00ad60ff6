package gate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/digest"
	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/internal/verdict"
)

// candidate is a release, and all that is known of it beside the host.
type candidate struct {
	Release
	back    bool // a return to a release that was applied before
	tree    *repo.Tree
	bases   []base // the applied release first, then the dirty ones
	changes []change
	content digest.Sum
	older   bool // it does not descend from the newest applied commit
	signer  string

	summary   []byte
	noSummary string
	details   // for the question only
}

// base is a release that the host may be at.
type base struct {
	Release
	tree *repo.Tree
}

// old is the applied commit's tree, if there is one.
func (c *candidate) old(st *State) *repo.Tree {
	if st.Applied.SHA.IsZero() {
		return nil
	}
	return c.bases[0].tree
}

// judge holds a commit from the branch to the rules, in their order: forward
// only, the tree and its scope, signatures. Both run and apply do.
func (p *process) judge(r Release) (*candidate, error) {
	st := p.st
	older, err := p.forward(r.SHA)
	if err != nil {
		return nil, err
	}
	c, err := p.compare(r, r.same(st.Applied))
	if err != nil {
		return nil, err
	}
	c.older = older
	if err := c.inScope(); err != nil {
		return nil, err
	}
	if c.content = c.tree.Digest(); len(r.Scope) > 0 {
		if len(c.changes) == 0 && r.sameShape(st.Applied) && !st.unclean() {
			return nil, &finding{why: verdict.Unchanged, what: "nothing to apply", detail: "No path in this host's scope differs."}
		}
		if slices.ContainsFunc(st.Marks, func(m Mark) bool { return m.Why.ByOwner() && m.Content == c.content }) {
			return nil, &finding{why: verdict.Alike, content: c.content, what: "nothing to ask",
				detail: "In this host's scope it equals a commit that you turned down.", way: st.toAskAgain()}
		}
	}
	c.signer, err = p.verify(r.SHA)
	return c, err
}

// forward refuses a commit that does not descend from the newest applied one,
// or with allow_older reports it.
func (p *process) forward(sha repo.SHA) (older bool, err error) {
	st := p.st
	if st.Newest.IsZero() || sha == st.Applied.SHA {
		return false, nil
	}
	descends, err := p.Repo.IsAncestor(st.Newest, sha)
	if err != nil {
		return false, p.needed(st.Newest, err)
	}
	if descends || p.rules.AllowOlder {
		return !descends, nil
	}
	return false, &finding{why: verdict.NotForward, what: "refused a commit that is not a descendant of the applied commit",
		detail: format("The branch was rewound or force-pushed, and no longer holds %s.", mono(st.Newest)),
		way:    "Push a commit on top of that one. Or, to take this one, set <code>allow_older = true</code> under <code>[limits]</code> for one apply."}
}

// needed explains that an applied commit is gone for good.
func (p *process) needed(sha repo.SHA, err error) error {
	if !p.lost(err) {
		return err
	}
	return fmt.Errorf("the applied commit %s cannot be read: %w\n  fix: push it to the branch again; or move %s away and run: pullgate adopt %s SHA",
		sha, err, p.Store.Path(), p.Name)
}

// compare reads r and every release that the host may be at. The limits spare
// what was applied before, or tightening them would block their own repair.
func (p *process) compare(r Release, wasApplied bool) (c *candidate, err error) {
	st, trees := p.st, newWalker(p.Repo)
	c = &candidate{Release: r}
	limits := noLimits()
	if !wasApplied {
		limits = p.rules.treeLimits()
	}
	if c.tree, err = trees.read(r, limits); err != nil {
		return nil, err
	}
	if !st.Applied.SHA.IsZero() {
		tree, err := trees.read(st.Applied, noLimits())
		if err != nil {
			return nil, p.needed(st.Applied.SHA, err)
		}
		c.bases = append(c.bases, base{st.Applied, tree})
	}
	for _, dirty := range slices.Clone(st.Dirty) {
		tree, err := trees.read(dirty, noLimits())
		switch {
		case p.lost(err):
			st.Dirty, st.Unsure = slices.DeleteFunc(st.Dirty, dirty.same), true
		case err != nil:
			return nil, err
		default:
			c.bases = append(c.bases, base{dirty, tree})
		}
	}
	c.changes = changesTo(c.tree, c.old(st), c.bases, st.Unsure)
	return c, nil
}

// inScope refuses a tree that is empty only because of the host's settings.
func (c *candidate) inScope() error {
	key := spool.HTML("repo.paths")
	switch {
	case len(c.Scope) > 0 && len(c.tree.Entries) == 0:
	case c.Sync.From != "" && len(c.tree.Under(c.Sync.From)) == 0:
		key = "sync.from"
	default:
		return nil
	}
	return &finding{why: verdict.Empty, what: "refused a commit in which this host's scope matches nothing",
		detail: format("No file matches <code>%s</code>, and an empty tree is not applied.", key),
		way:    "Correct that key in the config, or push the files. A directory is written <code>DIR/**</code> in <code>repo.paths</code>."}
}

// verify returns the signer of sha, or the verdict on the first commit whose
// signature is required and wanting.
func (p *process) verify(sha repo.SHA) (signer string, err error) {
	if p.rules.Signed == "" {
		return "", nil
	}
	commits, applied := []repo.SHA{sha}, p.st.Applied.SHA
	if p.rules.Signed == RequireAll && !applied.IsZero() {
		since, err := p.Repo.Range(applied, sha, 0)
		if err != nil {
			return "", err
		}
		commits = append(commits, since[min(1, len(since)):]...)
	}
	for _, commit := range commits {
		s, err := p.Signatures.Verify(commit)
		if err != nil {
			return "", err
		}
		if s.Signer == "" {
			way := spool.HTML("Push a commit signed by a key that this host lists, or add the key under <code>[signatures]</code>.")
			if p.rules.Signed == RequireAll && !applied.IsZero() {
				way = "Every commit since the applied one must be signed: sign them and force-push, or add the key under <code>[signatures]</code>."
			}
			return "", &finding{why: verdict.Unsigned, what: "refused a commit for want of a good signature",
				detail: format("The commit %s %s", mono(commit), Mono(s.Flaw)), way: way}
		}
		signer = cmp.Or(signer, s.Signer)
	}
	return signer, nil
}

// check runs check and summary, which alone need trees before the tap.
func (p *process) check(c *candidate) error {
	r := p.rules
	if r.Check == nil && r.Summary == nil {
		return nil
	}
	ws, err := p.Runner.Export(c.tree, c.old(p.st), paths(c.changes))
	if err != nil {
		return err
	}
	run := func(role command.Role, argv []string) (command.Result, error) {
		if argv == nil {
			return command.Result{Outcome: command.Passed}, nil
		}
		res := p.Runner.Run(command.Spec{role, argv, p.environment(c.SHA, p.st.Applied.SHA, ws, false), ws.Tree, r.CheckTimeout})
		if res.Outcome == command.Interrupted || res.Outcome != command.Passed && p.Clock.Stopping() {
			return res, errors.New("told to stop while " + string(role) + " ran")
		}
		return res, nil
	}

	res, err := run(command.Check, r.Check)
	if err != nil {
		return err
	}
	v := &finding{why: verdict.CheckFailed, what: "the check failed", detail: resultText(command.Check, res, true),
		way: format("Push a fix. If the host was at fault, run %s.", p.st.command("status", "--ask-again"))}
	switch res.Outcome {
	case command.Passed:
	case command.NotStarted:
		return problem.New("commands.check", plain.Clean(res.Detail), "see that check_user can run it: pullgate doctor "+string(p.Name))
	case command.Failed:
		return v
	default:
		v.why, v.what = verdict.Unfinished, "the check failed to finish"
		return v
	}

	if res, err = run(command.Summary, r.Summary); res.Outcome == command.Passed {
		c.summary = res.Output
	} else {
		c.noSummary = res.Detail
	}
	return err
}

// environment is all that a command gets, but for the env file.
func (p *process) environment(sha, old repo.SHA, ws command.Workspace, rollback bool) []string {
	flag := ""
	if rollback {
		flag = "1"
	}
	return []string{
		"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		"PULLGATE_INSTANCE=" + string(p.Name),
		"PULLGATE_SHA=" + sha.String(),
		"PULLGATE_OLD_SHA=" + old.String(),
		"PULLGATE_TREE=" + ws.Tree,
		"PULLGATE_OLD_TREE=" + ws.OldTree,
		"PULLGATE_CHANGED_FILES=" + ws.ChangedFiles,
		"PULLGATE_FAILED_SHA=" + p.st.Held.String(),
		"PULLGATE_ROLLBACK=" + flag,
	}
}

// withEnv adds the env file's variables, which may replace PATH.
func withEnv(env, extra []string) []string {
	if slices.ContainsFunc(extra, func(v string) bool { return strings.HasPrefix(v, "PATH=") }) {
		env = env[1:]
	}
	return slices.Concat(env, extra)
}

func (c *candidate) question(st *State, code spool.Code, r *Rules, now time.Time) Question {
	q := st.newQuestion(c.Release, code, r.ApprovalTTL, now)
	q.Return, q.Content, q.Drift = c.back, c.content, c.drift
	return q
}
