// Package gate is pullgate's state machine. It makes no system call, and words
// no message.
//
// # What makes root apply a commit
//
// Root changes the host in one place, perform (perform.go), and only while the
// state on disk holds a [Progress] that is marked as running. The way there:
//
//  1. [Run] fetches the branch, and consider (tip.go) takes its tip; under
//     repo.tags that is the commit of the tag that chooseTag picks (tags.go).
//     judge (judge.go) holds it to the rules: forward only, a valid tree,
//     signatures. Then the host's own check must pass (check.go).
//  2. offer (question.go) saves a [Question]: that exact SHA, a random code and
//     an expiry. Else only [Rollback] and [Reapply] ask, about what ran here before.
//     Theirs always takes an answer, and is held to neither judge nor the hours.
//  3. answer (answer.go) takes a code, from the inbox or from root's terminal,
//     and finds the SHA in the state. If the question is in time and not void,
//     and enough people have tapped (votes.go), approve makes it the [Approved]
//     one. In auto mode offer calls approve, unless it finds a reason to ask.
//     Outside the hours it first waits as [Scheduled] (hours.go).
//  4. [Apply] judges that SHA again, prepares the trees, looks at the pause file,
//     the expiry and the hours, and saves the Progress (begin, in apply.go).
//  5. proceed (steps.go) performs it. A failure, a Revert or a missed Keep turns
//     the same Progress back to the applied commit (failure.go, window.go).
//
// A fleet changes two of these steps. On a member, considerOrder
// (fleet_order.go) stands for 1 to 3: it judges the commit of the lead's signed
// order, and calls approve. On a lead, 4 ends in a [Rollout], and 5 never comes.
//
// In short:
//
//	tip ─▶ question ─▶ approved ─▶ apply ─▶ health ─▶ (window) ─▶ applied
//	 │        │                      └────────┴──────────┴─▶ rollback, or held
//	 └────────┴─▶ marked: not asked again
//
// # Two layers
//
// The methods of [State] are transitions: they change the state, and queue in
// it the messages and history events that the change owes. The drivers ([Run],
// [Apply] and the owner's commands) put transitions in order, and reach
// outside only through a [World]. The order of writes is thus in this package
// (commit.go), where a simulator can crash it at every step.
//
// # What holds throughout
//
//   - One commit point. A transition is one durable write of the state. Outbox
//     files, history, the wake file and the refs follow from it, and every
//     process repairs them when it starts.
//   - Record, then unlink. A tap is in the state before its file goes.
//   - A question is tied to what it showed. An apply, a new config, or its
//     commit leaving the branch makes it void.
//   - A fetch runs without the instance's lock, and the state and the config
//     are read again after it (fetch.go).
//   - Verdicts mark a commit; faults never do.
//   - Counters give order; the clock gives only expiry.
//
// After the state come the serial, the wake file, the outbox, the history and
// the refs, in that order. A message's file name is chosen in the state, so
// writing it twice is harmless. Objects are on disk before the state names them,
// and the pause file before the state that explains it.
//
// The state keeps at most 256 marks, 64 questions, 16 dirty commits, 10 past and
// 10 undone ones, and 100 unsent messages; the outbox takes 1,000. A day has at
// most 20 notices of refused commits.
package gate
