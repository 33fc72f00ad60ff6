// Package command has the words for a configured command, and how it ended.
package command

import "time"

// Workspace is where Export put things. A command that gets no tree starts in Empty.
type Workspace struct{ Tree, OldTree, Empty, ChangedFiles, SyncedFiles string }

// Role is the config key of a command.
type Role string

const (
	Check   Role = "check"
	Summary Role = "summary"
	Apply   Role = "apply"
	Health  Role = "health"

	// Of an entry of [[sync]].
	Validate Role = "validate"
	OnChange Role = "on_change"
)

// Confined reports whether the command runs before the tap, and so as
// check_user in the sandbox.
func (r Role) Confined() bool { return r == Check || r == Summary }

// OfEntry reports a command of an entry of [[sync]], which gets no tree.
func (r Role) OfEntry() bool { return r == Validate || r == OnChange }

// Spec is one command to run.
type Spec struct {
	Role    Role
	Argv    []string
	Env     []string // all of it
	Dir     string
	Timeout time.Duration
}

// Outcome is how a command ended.
type Outcome int

const (
	// NotStarted is a fault: nothing of the command ran.
	NotStarted Outcome = iota
	// Passed is exit status 0.
	Passed
	// Failed is any other exit status.
	Failed
	// TimedOut means that pullgate killed it at its timeout.
	TimedOut
	// Killed means that a signal ended it, such as the OOM killer's.
	Killed
	// Interrupted is a fault: a confined command was ended because pullgate
	// itself was told to stop.
	Interrupted
)

// MaxOutput is how much of a command's output is kept.
const MaxOutput = 64 << 10

// Result is what a command did.
type Result struct {
	Outcome Outcome
	// Detail completes "check: ", as in "exit status 3" or "timed out after 5m".
	Detail string
	// Output is raw: the start of a summary's output, the end of any other's.
	Output []byte
}
