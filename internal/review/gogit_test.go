package review_test

import (
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// This fails on the day that go-git refuses such a tree as it reads it.
func TestGoGitReadsATreeThatRepeatsAName(t *testing.T) {
	raw, id := new(plumbing.MemoryObject), strings.Repeat("x", 20)
	raw.SetType(plumbing.TreeObject)
	if _, err := raw.Write([]byte("120000 a\x00" + id + "40000 a\x00" + id)); err != nil {
		t.Fatal(err)
	}
	var tree object.Tree
	if err := tree.Decode(raw); err != nil || len(tree.Entries) != 2 {
		t.Fatalf("go-git gives %v, %v", tree.Entries, err)
	}
}
