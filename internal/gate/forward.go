package gate

import "pullgate/internal/message"

// Package message has these now; their callers follow.
var Mono, Escape, Plain = message.Mono, message.Escape, message.Plain
