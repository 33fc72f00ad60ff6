package pattern_test

import (
	"testing"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
)

// This fails on the day that go-git matches as git does.
func TestGoGitMissesAPathBehindTwoStars(t *testing.T) {
	if got := gitignore.ParsePattern("a/**/b/c", nil).Match([]string{"a", "b", "b", "c"}, false); got != gitignore.NoMatch {
		t.Fatalf("go-git gives %v", got)
	}
}
