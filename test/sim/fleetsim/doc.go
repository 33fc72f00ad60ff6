// Package fleetsim runs the real drivers of a lead and several members, each on
// a host in memory, around one board that may lie.
//
// A model sees the configs, the chat, every order that reaches the board, and each
// member's commands and files. It reads orders with a decoder of its own, never
// looks at a host's state, and holds each step to the fleet's promises:
//
//   - A file changes on a member only if a question listed it and had its quorum, or
//     auto mode told of it. A hand edit goes only once a question or a report names it.
//   - No commit goes to two hosts at once before one has changed to it and soaked.
//   - A no lasts. A lead that is held, or whose approval has lost its votes, gives no new order.
//
// The stories change members, scopes, places, configs, quorums and files in mid-rollout.
// When one ends the faults stop, and one more commit must reach every member. Sabotages
// show that the model notices each broken rule.
//
// A failure prints its trace, and the flags that run it again. For a long run:
//
//	go test ./test/sim/fleetsim -run SchedulesKeep -timeout 0 -schedules 10000
package fleetsim
