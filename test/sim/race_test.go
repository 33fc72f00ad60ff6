//go:build race

package sim

// share divides the work. No goroutines meet in a schedule, so the race
// detector has little to find, at ten times the cost.
const share = 100
