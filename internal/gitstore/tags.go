package gitstore

import (
	"fmt"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"pullgate/internal/repo"
)

// maxNestedTags bounds a tag of a tag of a tag.
const maxNestedTags = 8

// RawTag returns an annotated tag as it was signed.
func (s *Store) RawTag(id repo.SHA) ([]byte, error) { return s.raw(id, plumbing.TagObject) }

// tagged is the object that an annotated tag names.
func (g *guard) tagged(id repo.SHA) (link, error) {
	data, err := g.read(id, plumbing.TagObject)
	if err != nil {
		return link{}, err
	}
	tag, err := object.DecodeTag(nil, forGoGit(id, plumbing.TagObject, data[:min(len(data), maxShown)]))
	if err != nil {
		return link{}, unfitf("tag %s is malformed: %v", id, err)
	}
	return link{repo.SHA(tag.Target), tag.TargetType}, nil
}

// peel follows annotated tags to a commit.
func (g *guard) peel(id repo.SHA) (repo.SHA, error) {
	for range maxNestedTags + 1 {
		kind, _, err := g.stat(id)
		if err != nil || kind == plumbing.CommitObject {
			return id, err
		}
		next := link{id, kind}
		if kind == plumbing.TagObject {
			next, err = g.tagged(id)
		}
		if err != nil {
			return id, err
		}
		if next.kind != plumbing.CommitObject && next.kind != plumbing.TagObject {
			return id, fmt.Errorf("%w: object %s is a %s, not a commit", repo.ErrNoCommit, next.id, next.kind)
		}
		id = next.id
	}
	return id, fmt.Errorf("%w within %d tags", repo.ErrNoCommit, maxNestedTags)
}
