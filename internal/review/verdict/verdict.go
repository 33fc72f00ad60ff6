package verdict

import (
	"pullgate/internal/command"
	"pullgate/internal/digest"
	"pullgate/internal/repo"
)

// Verdict is a finding against a commit, as facts. It travels as an error, to
// end the work on that commit.
type Verdict struct {
	Kind Kind
	Flaw Flaw

	Path   string         // that is at fault
	Line   int            // in it, if that is known
	Name   string         // of the value that is at fault
	Host   string         // whose values a template was given
	Limit  int64          // that was passed
	SHA    repo.SHA       // that the branch lost, or that is unsigned
	Detail string         // what is wrong with the signature
	Check  command.Result // how the check ended
	// OutputHeld says that what the check printed stays on the host.
	OutputHeld bool
	Content    digest.Sum // of the files in scope, for Alike
}

// Error is the bare finding. Package message has the words for a person.
func (v *Verdict) Error() string { return "the commit is refused: " + string(v.Kind) }

// Flaw is the rule that was broken, where a Kind covers several.
type Flaw int

const (
	// Of BadTree, at a Path.
	Repeated Flaw = iota + 1
	BadName
	LongPath
	BadMode
	BadTarget
	NulInTarget
	LinkOut
	Pointer
	Submodule
	SyncsLink
	SyncsPointer

	// Of BadTree, as a whole.
	ManyFiles
	ManyOutOfScope
	ManyLongPaths
	ManyBytes

	// Of Empty.
	EmptyScope
	EmptySync

	// Of Unsigned, where every commit since the applied one must be signed.
	UnsignedHistory
	// Of Unsigned, for the tag that Path names.
	UnsignedTag

	// Of NotForward, for a tag.
	LowerVersion
	TagOnAncestor

	// Of BadTree, for the template or the file of values at Path.
	UnknownName
	NameClash
	TwoResults
	NotText
	LargeText
	ManyResults
	NoVars
	BadVars
	BadVarName
	NameTwice
)
