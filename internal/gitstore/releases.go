package gitstore

import (
	"context"
	"fmt"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"pullgate/internal/gitstore/remote"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/review/tags"
)

const refsTags = "refs/tags/"

// ListReleases lists the tags that a rule takes.
func ListReleases(from remote.Lister, rule tags.Rule) (releases []tags.Tag, err error) {
	takes := rule.Takes()
	err = from.List([]string{refsTags + rule.Prefix()}, func(ref remote.Ref) error {
		if name := strings.TrimPrefix(ref.Name, refsTags); takes(name) {
			releases = append(releases, tags.Tag{Name: strings.Clone(name), ID: ref.ID})
		}
		if len(releases) > tags.MaxListed {
			return problem.New("repo.tags", fmt.Sprintf("matches more than the limit of %d releases", tags.MaxListed), `narrow it, as in "v2.*"`)
		}
		return nil
	})
	return releases, err
}

// ProbeReleases wants the repo to have a release. It fetches and writes nothing.
func ProbeReleases(ctx context.Context, r remote.Remote, rule tags.Rule) error {
	return Ask(ctx, r, func(from remote.Lister) error {
		releases, err := ListReleases(from, rule)
		if err == nil && len(releases) == 0 {
			return rule.NoRelease()
		}
		return err
	})
}

// Annotation reads the start of what an annotated tag says.
func (s *Store) Annotation(id repo.SHA) (tags.Annotation, error) {
	data, err := s.RawTag(id)
	if err != nil {
		return tags.Annotation{}, err
	}
	tag, err := object.DecodeTag(nil, forGoGit(id, plumbing.TagObject, data[:min(len(data), 4*maxShown)]))
	if err != nil {
		return tags.Annotation{}, nil // the fetch found its commit, and the rest is only shown
	}
	return tags.Annotation{Tagger: tag.Tagger.Name, Message: tag.Message}, nil
}
