// Package gate makes every decision of pullgate, and no system call.
//
// # Two layers
//
// The methods of [State] are transitions: they change the state, and queue in
// it the messages and history events that the change owes. The drivers ([Run],
// [Apply] and the owner's commands) put transitions in order, and reach
// outside only through a [World]. The order of writes is thus in this package,
// where a simulator can crash it at every step.
//
// # What holds throughout
//
//   - One commit point. A transition is one durable write of the state. Outbox
//     files, history, the wake file and the refs follow from it, and every
//     process repairs them when it starts.
//   - Record, then unlink. A tap is in the state before its file goes.
//   - A question is tied to what it showed. An apply, a new config, or its
//     commit leaving the branch makes it void.
//   - Verdicts mark a commit; faults never do.
//   - Counters give order; the clock gives only expiry.
//
// # The way of a commit
//
//	tip ─▶ question ─▶ approved ─▶ apply ─▶ health ─▶ (window) ─▶ applied
//	 │        │                      └────────┴──────────┴─▶ rollback, or held
//	 └────────┴─▶ marked: not asked again
package gate
