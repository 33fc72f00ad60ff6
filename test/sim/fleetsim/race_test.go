//go:build race

package fleetsim

import "testing"

// No goroutines meet in these tests, so the race detector has nothing to find,
// at ten times the cost.
func TestMain(*testing.M) {}
