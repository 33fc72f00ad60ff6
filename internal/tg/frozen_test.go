package tg

import (
	"testing"

	"pullgate/test/sim/frozen"
)

func TestEveryFrozenStateOpensWhole(t *testing.T) { frozen.OpensWhole(t, frozen.Listener, parseState) }
