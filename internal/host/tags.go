package host

import (
	"context"
	"time"

	"pullgate/internal/config"
	"pullgate/internal/gitstore"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/repo"
	"pullgate/internal/review/tags"
)

// These make objects a turn.Tags.

func (r *objects) FetchTag(keep repo.Pins, choose func([]tags.Tag) (repo.SHA, error)) (repo.SHA, error) {
	return r.fetch(func(s *gitstore.Store) (repo.SHA, error) {
		return s.FetchChosen(keep, func(from remote.Lister) (repo.SHA, error) {
			matching, err := gitstore.ListTags(from, r.h.good.Rules.Tags)
			if err != nil {
				return repo.SHA{}, err
			}
			return choose(matching)
		})
	})
}

func (r *objects) Annotation(t tags.Tag) (tags.Annotation, error) {
	return read(r, (*gitstore.Store).Annotation, t.ID)
}

func (r *objects) VerifyTag(t tags.Tag) (repo.Signature, error) {
	if r.h.good == nil {
		return repo.Signature{}, errNoConfig
	}
	raw, err := read(r, (*gitstore.Store).RawTag, t.ID)
	if err != nil {
		return repo.Signature{}, err
	}
	return r.h.good.keys.VerifyTag(raw, t.Name, time.Now()), nil
}

// ProbeRepo asks the server for what a config follows, and writes nothing.
func ProbeRepo(ctx context.Context, cfg *config.Instance, server remote.Remote) (err error) {
	if cfg.Rules.Tags.On() {
		return gitstore.ProbeReleases(ctx, server, cfg.Rules.Tags)
	}
	_, err = gitstore.Probe(ctx, server)
	return err
}
