// Package fleetsim runs the real drivers of a lead and several members, each on
// a host in memory, around one board that may lie.
//
// A model sees what the owner does, every order that reaches the board and every
// command that a member runs. It reads orders with a decoder of its own, takes
// nothing from a report, and holds each step to the fleet's promises. When a
// story ends the faults stop, and one more commit must reach every member.
//
// A failure prints its trace, and the flags that run it again. For a long run:
//
//	go test ./test/sim/fleetsim -run Schedules -timeout 0 -schedules 100000
package fleetsim
