package gate

import (
	"slices"

	"pullgate/internal/digest"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/review/change"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// No is a change that a person refused: by a Skip, Cancel, Stop, rollback, Revert
// or missed Keep. From then on, a change to any of its paths needs a person, until
// one approves a forward question that named it.
//
// A failure is kept as a No with no paths. It bars only the same files under
// another name, and ends with the next good apply.
type No struct {
	// ID is that of the offer that was refused, or else one of its own.
	ID      spool.QuestionID `json:"id"`
	Kind    verdict.Kind     `json:"kind"`
	SHA     repo.SHA         `json:"sha,omitzero"`
	Tag     string           `json:"tag,omitempty"`
	Content digest.Sum       `json:"content,omitzero"`
	Paths   pattern.Set      `json:"paths,omitzero"`
}

// isOf reports the same commit, or the same files.
func (n No) isOf(r change.Release, content digest.Sum) bool {
	return n.SHA == r.SHA || n.Content == content && !content.IsZero()
}

// bars reports a release that needs a person whatever paths it changes.
func (n No) bars(r change.Release, content digest.Sum, rules *Rules) bool {
	if n.Kind == verdict.Failed { // how often that very release is tried is for its mark to say
		return n.Content == content && (n.SHA != r.SHA || !change.SameTag(n.Tag, r.Tag.Name))
	}
	return n.isOf(r, content) || rules != nil && n.Tag != "" && r.Tag.Name != "" && rules.Tags.Higher(n.Tag, r.Tag.Name)
}

// no is the refusal of an offer.
func (o Offer) no(kind verdict.Kind) No {
	n := No{ID: o.ID, Kind: kind, SHA: o.SHA, Tag: o.Tag.Name, Content: o.Shown.Content}
	if kind != verdict.Failed {
		n.Paths = o.Shown.Paths
	}
	return n
}

// remember takes the place of an earlier no of the same kind to the same commit.
// Past the bound, the oldest two become one that has every path.
func (st *State) remember(n No) {
	st.Noes = slices.DeleteFunc(st.Noes, func(old No) bool {
		same := old.SHA == n.SHA && old.Tag == n.Tag && old.Kind == n.Kind
		if same {
			n.Paths = n.Paths.With(old.Paths)
		}
		return same
	})
	st.Noes = append(st.Noes, n)
	if len(st.Noes) > maxNoes {
		st.Noes = st.Noes[1:]
		st.Noes[0] = No{ID: st.Noes[0].ID, Kind: verdict.Forgotten, Paths: pattern.Everything()}
	}
}

// forgive follows the start of an apply or a rollout on a person's word.
func (st *State) forgive(a *Approval) {
	if a.Intent == Forward && a.Via != ViaAuto {
		st.Noes = slices.DeleteFunc(st.Noes, func(n No) bool { return slices.Contains(a.Shown.Noes, n.ID) })
	}
}
