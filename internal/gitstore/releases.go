package gitstore

import (
	"context"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"pullgate/internal/gitstore/remote"
	"pullgate/internal/repo"
	"pullgate/internal/review/tags"
)

const refsTags = "refs/tags/"

// ListTags lists the tags that match a rule's pattern, whether or not they count.
func ListTags(from remote.Lister, rule tags.Rule) (matching []tags.Tag, err error) {
	err = from.List([]string{refsTags + rule.Prefix()}, func(ref remote.Ref) error {
		if name := strings.TrimPrefix(ref.Name, refsTags); rule.Matches(name) {
			name = name[:min(len(name), tags.MaxName+1)] // which is still too long to count
			matching = append(matching, tags.Tag{Name: strings.Clone(name), ID: ref.ID})
		}
		if len(matching) > tags.MaxListed {
			return rule.TooMany()
		}
		return nil
	})
	return matching, err
}

// ProbeReleases wants the repo to have a release. It fetches and writes nothing.
func ProbeReleases(ctx context.Context, r remote.Remote, rule tags.Rule) error {
	return Ask(ctx, r, func(from remote.Lister) error {
		matching, err := ListTags(from, rule)
		if err == nil && len(rule.Releases(matching)) == 0 {
			return rule.NoRelease(matching)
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
