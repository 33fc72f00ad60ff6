package diff_test

import (
	"slices"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"pullgate/internal/review/diff"
)

func TestACopyIsFoundByHalfOfItsWords(t *testing.T) {
	var o diff.Originals
	for _, text := range []string{"version: 3.9.0\npassword: correct-horse\n", `{"key":"battery-staple","port":1}`, "version: 3.9.1\npassword: correct-horse\n", ""} {
		o.Add([]byte(text))
	}
	for text, want := range map[string][]diff.Likeness{
		"\ufeff  version: 3.9.1\r\n  password: correct-horse\r\n":                {{Text: 0, Permille: 857}, {Text: 2, Permille: 1000}},
		`{"key":"battery-staple","port":2}`:                                      {{Text: 1, Permille: 718}},
		"version: 3.9.0\n":                                                       nil,
		"password: correct-horse\n" + numbered(30, func(i int) any { return i }): nil,
		"": nil,
	} {
		budget := diff.Budget(1000)
		if got, ok := o.Of([]byte(text), &budget); !ok || !slices.Equal(got, want) {
			t.Errorf("%q is like %v, %v; want %v", text, got, ok, want)
		}
	}
	if _, ok := o.Of([]byte("version:"), new(diff.Budget)); ok {
		t.Error("it answered with no budget")
	}
}

// This fails on the day that go-git's search for renames can be trusted.
func TestGoGitLosesAnAddedFileAmongRenames(t *testing.T) {
	file := func(name string) object.ChangeEntry {
		return object.ChangeEntry{Name: name, TreeEntry: object.TreeEntry{Name: name, Mode: 0o100644, Hash: plumbing.Hash{1}}}
	}
	changes, err := object.DetectRenames(object.Changes{{From: file("a/x")}, {From: file("b/y")}, {To: file("z")}}, nil)
	if err != nil || slices.ContainsFunc(changes, func(c *object.Change) bool { return c.To.Name == "z" }) {
		t.Fatalf("go-git gives %v, %v", changes, err)
	}
}
