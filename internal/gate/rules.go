package gate

import (
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/fleet"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/gate/schedule"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/review"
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

// OnFailure says what follows a failed apply.
type OnFailure string

const (
	FailurePause    OnFailure = "pause"
	FailureRollback OnFailure = "rollback"
)

// Show says how much of a change the question shows.
type Show string

const (
	ShowNames Show = "names"
	ShowStat  Show = "stat"
	ShowPatch Show = "patch"
)

// Require says which commits must be signed. Empty means none.
type Require string

const (
	RequireTip Require = "tip"
	RequireAll Require = "all"
)

// Rules is what the gate needs of an instance's effective config. It comes
// from the host, never from the repo.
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

	Show    Show
	Hide    pattern.Globs
	DiffURL string // with {old} and {new}
	Signed  Require

	Check, Summary []string
	CheckTimeout   time.Duration
	Sync           syncplan.Places
	Recipe         Recipe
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
}

// Recipe is how a commit is applied. An apply saves it in the state, so that
// its health check, rollback or revert is done as it was begun, even if the
// commit changed or broke the config.
type Recipe struct {
	Apply        []string      `json:"apply,omitempty"`
	Health       []string      `json:"health,omitempty"`
	Env          []string      `json:"env,omitempty"` // KEY=value
	Timeout      time.Duration `json:"timeout"`
	HealthWait   time.Duration `json:"health_wait,omitempty"`
	HealthSoak   time.Duration `json:"health_soak,omitempty"`
	KeepWithin   time.Duration `json:"keep_within,omitempty"`
	OnFailure    OnFailure     `json:"on_failure"`
	ReportOutput bool          `json:"report_output,omitempty"`
}

func (r *Rules) treeLimits() review.Limits {
	return review.Limits{Files: r.MaxFiles, Bytes: r.MaxTreeBytes,
		RefuseSymlinks: r.RefuseSymlinks, RefuseIncomplete: r.RefuseIncomplete, Copied: r.Sync.Sources()}
}

func (r *Rules) release(sha repo.SHA) Release { return Release{SHA: sha, Scope: r.Scope, Sync: r.Sync} }
