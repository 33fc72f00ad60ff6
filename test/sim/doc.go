// Package sim tests the gate's drivers and the listener's logic together, on a
// host in memory (package fake) and a strict fake of Telegram.
//
// A model watches every call that they make. It keeps its own account of what
// was asked, answered and done to the host, and holds each step and each saved
// state to that. When a story ends, the faults stop and the instance must
// settle. Three kinds of test run under the model:
//
//   - scenarios, each named for a promise;
//   - sweeps, which run a story once for every way in which each of its calls
//     can go wrong;
//   - schedules, in which a seed chooses the config, the story and the faults.
//
// Each capability keeps its config choices, its moves, the states that they must
// reach and its part of the model in a file of its own: see features_test.go.
//
// A failure prints its trace, and the flags that run it again. For a long run:
//
//	go test ./test/sim -run Schedules -timeout 0 -schedules 1000000
//
// Sabotage shows that the schedules notice a broken rule. Package knockout does
// the same for single tests, and package contract holds the fakes to the real
// implementations.
package sim
