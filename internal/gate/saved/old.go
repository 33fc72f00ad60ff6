package saved

import (
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/export/install"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/fleet"
	"pullgate/internal/fleet/member"
	"pullgate/internal/gate"
	"pullgate/internal/gate/ask"
	"pullgate/internal/gate/drift"
	"pullgate/internal/gate/follow"
	"pullgate/internal/gate/marks"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/gate/reason"
	"pullgate/internal/gate/schedule"
	"pullgate/internal/gate/turn"
	"pullgate/internal/instance"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/review/change"
	"pullgate/internal/spool"
)

// The layout of versions 1 and 2, which had no sections. Version 2 only added keys.

type oldState struct {
	Version   int           `json:"version"`
	Serial    uint64        `json:"serial"`
	Instance  instance.Name `json:"instance"`
	Approvers quorum.Panel  `json:"approvers"`
	Config    digest.Sum    `json:"config"`
	// Scope was that of the config. FirstScope was version 1's, if that meant less.
	Scope      pattern.List `json:"scope"`
	FirstScope pattern.List `json:"first_scope"`

	change.Host
	Undone []struct{ From, To change.Release } `json:"undone"`
	Paused gate.Pause                          `json:"paused"`
	Freeze gate.Frozen                         `json:"freeze"`
	Retry  gate.Retry                          `json:"retry"`

	Questions    []oldQuestion    `json:"questions"`
	LastQuestion spool.QuestionID `json:"last_question"`
	Approved     *oldApproval     `json:"approved"`
	Scheduled    *oldApproval     `json:"scheduled"`
	InProgress   *oldProgress     `json:"in_progress"`
	Lead         *fleet.Lead      `json:"lead"`
	Rollout      *oldRollout      `json:"rollout"`

	turn.Common
	marks.Verdicts
	follow.Trail
	ask.Asking
	drift.Known
	member.Membership
	oldPoll
}

// oldPoll is what version 1 had in place of poll.json.
type oldPoll struct {
	LastRun   time.Time `json:"last_run"`
	LastFetch time.Time `json:"last_fetch"`
	Attempt   bool      `json:"attempt"`
}

type oldQuestion struct {
	ID   spool.QuestionID `json:"id"`
	Code spool.Code       `json:"code"`
	change.Release
	Asked      time.Time      `json:"asked"`
	Expires    time.Time      `json:"expires"`
	Open       bool           `json:"open"`
	Void       reason.Reason  `json:"void"`
	Replaced   time.Time      `json:"replaced"`
	File       spool.Seq      `json:"file"`
	Return     bool           `json:"return"`
	Again      bool           `json:"again"`
	Content    digest.Sum     `json:"content"` // of a return, the files that it leaves
	Covers     repo.SHA       `json:"covers"`
	Renames    int            `json:"renames"`
	Incomplete spool.HTML     `json:"incomplete"`
	Ballot     quorum.Ballot  `json:"ballot"`
	KeepsHours bool           `json:"keeps_hours"`
	Drift      syncplan.Drift `json:"drift"`
}

type oldApproval struct {
	oldQuestion
	gate.Answerer
	At       time.Time     `json:"at"`
	Urgent   bool          `json:"urgent"`
	Repair   gate.Repair   `json:"repair"`
	Warnings spool.HTML    `json:"warnings"`
	Hours    schedule.Span `json:"hours"`
	Stale    bool          `json:"stale"`
}

type oldProgress struct {
	Phase    gate.Phase `json:"phase"`
	Step     gate.Step  `json:"step"`
	Running  bool       `json:"running"`
	Syncing  bool       `json:"syncing"`
	SyncCuts int        `json:"sync_cuts"`
	change.Release
	Question spool.QuestionID `json:"question"`
	Content  digest.Sum       `json:"content"`
	Return   bool             `json:"return"`
	Again    bool             `json:"again"`
	Recipe   install.Recipe   `json:"recipe"`
	Started  time.Time        `json:"started"`
	Window   *oldQuestion     `json:"window"`
	Stuck    bool             `json:"stuck"`
	Damaged  bool             `json:"damaged"`
	CutOff   bool             `json:"cut_off"`
	LastTry  bool             `json:"last_try"`
	Cause    spool.HTML       `json:"cause"`
	Reverted bool             `json:"reverted"`
	Notes    spool.HTML       `json:"notes"`
	Summary  spool.HTML       `json:"summary"`
}

type oldRollout struct {
	change.Release
	Question spool.QuestionID `json:"question"`
	Urgent   bool             `json:"urgent"`
	Need     int              `json:"need"`
	Chosen   spool.Action     `json:"chosen"`
	Notes    spool.HTML       `json:"notes"`
	Buttons  *oldQuestion     `json:"buttons"`
	Shown    digest.Sum       `json:"shown"`
}
