// Package gate decides what root applies. It holds what the host runs, the one
// approval, the apply and the commit point. It makes no system call, words no
// message, and calls none of the drivers around it.
//
// # What makes root apply a commit
//
// Root changes the host in one place, perform (apply.go), and only while the
// state on disk holds a [Progress] that is running. One function starts such a
// Progress, begin, and only on an [Approval] that authorise accepts. Just before,
// and only if it does, the validate commands run in a rehearsal of the sync.
//
//	authorise.go  Every rule for an approval, and when a person must be asked.
//	no.go         What people have refused, and for how long that counts.
//	question.go   An offer: one exact release, what was shown, a code, an expiry.
//	answer.go     Taps and their votes. The core reads the inbox itself.
//	terminal.go   What root may do at the terminal.
//	approval.go   The one approval, and its wait for the hours.
//	apply.go      From the approval to the last command.
//	ending.go     How an apply ends: applied, kept, undone, held or cut off.
//	rollout.go    The approvals on which a lead gives orders.
//	tx.go         The lock, the recovery and the commit point.
//	state.go      All that is stored, and its invariants.
//
// rules.go, world.go, outcome.go and copy.go are only data: the config, the outside,
// and what the drivers are told.
// The core judges the commit itself, by package
// review/change, and package export/install does the work on the host.
//
// An approval has one of four sources, and a driver can make up none of them:
//
//	votes     taps that carry the question's code
//	terminal  the [Terminal] that only the caller of [Open] gets
//	auto      [Tx.Offer], if no person must be asked
//	order     [Tx.Obey], on an order whose signature the core checks
//
// A driver can offer a release, withdraw an approval or make a question stricter.
// No method takes an Approval, and [Tx.State] gives a copy.
//
//	offer ─▶ question ─▶ approval ─▶ apply ─▶ health ─▶ (a run, Keep) ─▶ applied
//	  └──── auto, order ────▲          └────────┴────────────┴─▶ undone, or held
//
// On a lead, begin starts a rollout instead, and [Tx.MayOrder] asks authorise
// again before any host's order changes. The lead's driver holds the signing key, so
// there it is the driver that must ask: in one place, fleet.Lead.Give.
//
// # What holds throughout
//
//   - One commit point. A transition is one durable write, with the drivers'
//     sections in it. All else follows from that file, and is repaired from it.
//   - Record, then unlink. A tap is in the state before its file goes.
//   - A question is tied to what it showed. An apply or a new config voids it.
//   - An apply that has begun is finished or undone on that approval, also after a
//     crash: half a change is worse than either end. Only a pause, mode off or a
//     refused config holds it. No other change of the host lacks an approval.
//   - Counters give order; the clock gives only expiry.
package gate
