// Package fleet decides what a lead orders and what a member makes of an order.
// It makes no system call, and applies nothing: an order is only an answer to
// the question that a member's own gate would ask.
//
//	lead ──order──▶ board ──▶ member ─▶ its gate ─▶ apply ─▶ soak
//	  ▲                                                       │
//	  └─────────────── board ◀──────────report────────────────┘
//
// # What holds throughout
//
//   - Nothing from the board counts before its signature is checked.
//   - A serial or a counter never goes down, and is saved before it is published.
//   - Each approval and each "try again" has a new attempt number. A member
//     repeats what failed only under a higher one, and a lead takes only a report
//     of the very attempt as an answer. So silence is never success.
//   - An order covers only what its question showed of each host (cover.go).
//   - No commit goes to two hosts at once before one has changed to it and soaked.
//   - The order is worked out from the lead's state alone: the running rollout
//     for the hosts that it has reached, a rollback for those that owe one, and
//     the last finished rollout for all others.
package fleet
