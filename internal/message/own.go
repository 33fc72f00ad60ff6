package message

import "pullgate/internal/spool"

// OnlyRoutine says why nobody was asked, in ask mode.
const OnlyRoutine spool.HTML = "Nobody was asked: all that changes is in <code>auto.paths</code>."

// ConfigLeftRefused is the cause of an apply that broke pullgate's own config.
func ConfigLeftRefused(refusal error) spool.HTML {
	return "After this apply, pullgate's own config was refused:\n" + Quote(refusal.Error())
}

// NewWayFailed is the cause of one after which the servers were not reached.
func NewWayFailed(cause error) spool.HTML {
	return "The host could have been cut off from new commits:\n" + Quote(cause.Error())
}
