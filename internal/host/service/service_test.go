package service

import (
	"slices"
	"testing"
)

func TestAQuotedVariableStaysOne(t *testing.T) {
	got := variables(`A=1 "NO_PROXY=a, b" "B=\"\$x\" \\\$\t" C=`)
	if want := []string{"A=1", "NO_PROXY=a, b", "B=\"$x\" \\$\t", "C="}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
