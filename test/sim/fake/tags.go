package fake

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"pullgate/internal/repo"
	"pullgate/internal/review/tags"
)

// Tag is a tag to make. Without a Message it is a lightweight one.
type Tag struct {
	Commit  repo.SHA // zero for a tag on something else
	Message string
	// Inside is the name in the tag object, if that is not the ref's.
	Inside string
}

// SetTag makes or moves a tag on the server. An annotated one is signed if its commit is.
func (r *Repo) SetTag(name string, t Tag) tags.Tag {
	id := t.Commit
	if t.Message != "" {
		id = objectID("tag", fmt.Sprint(name, t))
		r.tagObjects[id] = t
	}
	r.Tags[name] = id
	return tags.Tag{Name: name, ID: id}
}

// Peel is the commit that a tag leads to.
func (r *Repo) Peel(id repo.SHA) repo.SHA {
	if t, annotated := r.tagObjects[id]; annotated {
		return t.Commit
	}
	return id
}

type tagsView struct {
	p    *Process
	disk *Repo
}

func (v tagsView) FetchTag(keep repo.Pins, choose func([]tags.Tag) (repo.SHA, error)) (tip repo.SHA, err error) {
	r := v.disk
	err = v.p.Do("Repo.Fetch", true, func() error {
		if r.Down != nil {
			return r.Down
		}
		var matching []tags.Tag
		for _, name := range slices.Sorted(maps.Keys(r.Tags)) {
			if v.p.host.Rules.Tags.Matches(name) {
				matching = append(matching, tags.Tag{Name: name, ID: r.Tags[name]})
			}
		}
		id, err := choose(matching)
		if err != nil {
			return err
		}
		tip = r.Peel(id)
		if tip.IsZero() {
			return repo.ErrNoCommit
		}
		// The store may drop each tag object that it is not told to keep.
		r.keptTags = append(slices.Clone(keep.Tags), id)
		defer func(branch repo.SHA) { r.Tip = branch }(r.Tip)
		r.Tip = tip
		return r.fetch(keep)
	})
	if err != nil {
		return repo.SHA{}, err
	}
	return tip, nil
}

func (v tagsView) object(t tags.Tag) (Tag, error) {
	if !slices.Contains(v.disk.keptTags, t.ID) {
		return object[Tag](v.disk, nil, t.ID)
	}
	return object(v.disk, v.disk.tagObjects, t.ID)
}

func (v tagsView) Annotation(t tags.Tag) (tags.Annotation, error) {
	return read(v.p, "Tags.Annotation", func() (tags.Annotation, error) {
		tag, err := v.object(t)
		return tags.Annotation{Tagger: "Test Author", Message: tag.Message}, err
	})
}

func (v tagsView) VerifyTag(t tags.Tag) (repo.Signature, error) {
	return read(v.p, "Tags.VerifyTag", func() (repo.Signature, error) {
		tag, err := v.object(t)
		switch signer := v.p.host.Signed[tag.Commit]; {
		case signer == "":
			return repo.Signature{Flaw: "is not signed"}, err
		case tag.Inside != "":
			return repo.Signature{Flaw: "was signed under another name"}, err
		default:
			return repo.Signature{Signer: signer}, err
		}
	})
}

// AsSecondRelease rewrites the state as version 2 had it. The instance must be at rest:
// it has no question, no approval and no rollout.
func (s *Store) AsSecondRelease() error {
	var now map[string]json.RawMessage
	if err := json.Unmarshal(s.Data, &now); err != nil {
		return err
	}
	if err := json.Unmarshal(now["sections"], &now); err != nil {
		return err
	}
	old := map[string]json.RawMessage{"version": json.RawMessage("2")}
	for _, key := range []string{"serial", "instance", "approvers", "config", "applied", "newest", "past", "paused",
		"freeze", "last_question", "last_seq", "last_event", "host", "chat", "alert_after", "source", "tip", "subjects",
		"marks", "tags", "lead", "member"} {
		if value, has := now[key]; has {
			old[key] = value
		}
	}
	s.Data = encode(old)
	return nil
}

// Misnamed reports a tag object that has another name inside.
func (r *Repo) Misnamed(id repo.SHA) bool { return r.tagObjects[id].Inside != "" }
