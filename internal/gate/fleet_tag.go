package gate

import (
	"errors"
	"slices"

	"pullgate/internal/fleet"
	"pullgate/internal/message"
	"pullgate/internal/review/tags"
	"pullgate/internal/review/verdict"
)

// fetchOrderedTag is placeOrder and its fetch for a member that follows tags: the
// order's tag must be above the applied one, and lead to the order's commit.
func (p *process) fetchOrderedTag(target fleet.Target) error {
	rule, applied, again := p.rules.Tags, p.st.Applied, p.st.Member.Again()
	switch same := applied.SHA == target.Commit && applied.Tag.Name == target.Tag; {
	case !rule.Takes()(target.Tag):
		return refusedOrder(message.NoSuchTag)
	case applied.Tag.Name == target.Tag && !same:
		return refusedOrder(message.TagElsewhere)
	case !same && !rule.Higher(target.Tag, applied.Tag.Name):
		return errAhead
	}
	var refusal error
	tip, err := p.fetchBy(func(st *State, releases []tags.Tag, r *Rules) (Followed, error) {
		i := slices.IndexFunc(releases, func(t tags.Tag) bool { return t.Name == target.Tag })
		switch {
		case i < 0:
			refusal = refusedOrder(message.NoSuchTag)
		case st.passedOver(releases[i], r) == verdict.TagMoved && !again:
			refusal = refusedOrder(message.TagElsewhere)
		default:
			return Followed{Tag: releases[i]}, nil
		}
		return Followed{}, refusal
	})
	switch {
	case unsaved(err) || errors.Is(err, errOvertaken):
		return err
	case refusal != nil:
		return refusal
	case err == nil && tip != target.Commit:
		return refusedOrder(message.TagElsewhere)
	}
	return err
}
