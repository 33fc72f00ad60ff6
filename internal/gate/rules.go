package gate

import (
	"slices"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/export/install"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/fleet"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/gate/schedule"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/review"
	"pullgate/internal/review/change"
	"pullgate/internal/review/tags"
	"pullgate/internal/spool"
)

// Mode says who approves a commit.
type Mode string

const (
	ModeAsk  Mode = "ask"
	ModeAuto Mode = "auto"
	ModeOff  Mode = "off"
)

// Show says how much of a change the question shows.
type Show string

const (
	ShowNames Show = "names"
	ShowStat  Show = "stat"
	ShowPatch Show = "patch"
)

// Rules is an instance's effective config. It comes from the host, never from
// the repo.
type Rules struct {
	// Digest covers the whole effective config, with the contents of the
	// signers and env files and the policy. A change voids every question.
	Digest digest.Sum
	// Policy is the SHA-256 of the managed policy, if there is one.
	Policy digest.Sum

	Host   string
	Mode   Mode
	Chat   bool         // there is a listener
	Words  []spool.Word // the chat commands that root honours
	URL    string
	Branch string
	Tags   tags.Rule    // in place of the branch
	Scope  pattern.List // empty means the whole repo
	// Quorum says whose taps count, and how many it takes.
	Quorum quorum.Rule
	Paths  pattern.List // repo.paths as it is written
	Watch  pattern.Globs
	// Own are the paths that a sync takes to the gate's own files, and Auto those
	// that need no tap in ask mode.
	Own  pattern.Globs
	Auto pattern.List

	Show    Show
	Hide    pattern.Globs
	DiffURL string // with {old} and {new}
	Signed  change.Require

	Check, Summary []string
	CheckTimeout   time.Duration
	Sync           syncplan.Places
	Recipe         install.Recipe
	Fleet          fleet.Rules

	Hours schedule.Hours

	QuestionsPerDay  int
	ApprovalTTL      time.Duration
	AlertAfter       time.Duration
	MaxFailedTries   int
	MaxFiles         int
	MaxTreeBytes     int64
	AllowOlder       bool
	RefuseSymlinks   bool
	RefuseIncomplete bool
	AllowPointers    bool
}

// Watched are the paths that the config watches, and those that always are.
func (r *Rules) Watched() pattern.Globs { return slices.Concat(r.Watch, r.Own) }

// TreeLimits are the bounds on a new commit's tree.
func (r *Rules) TreeLimits() review.Limits {
	read := r.Recipe.HasCommand() && !r.Recipe.NoTrees || r.Check != nil || r.Summary != nil
	return review.Limits{Files: r.MaxFiles, Bytes: r.MaxTreeBytes, RefuseSymlinks: r.RefuseSymlinks,
		RefuseIncomplete: r.RefuseIncomplete, RefusePointers: !r.AllowPointers,
		Copied: r.Sync.Sources(), OnlyCopied: len(r.Sync) > 0 && !read}
}

// Release is a commit as these rules put it on the host.
func (r *Rules) Release(sha repo.SHA, tag tags.Tag) change.Release {
	return change.Release{SHA: sha, Tag: tag, Scope: r.Scope, Sync: r.Sync}
}
