package gate

import "pullgate/internal/review/verdict"

// TagsStatus is where an instance that follows tags stands.
type TagsStatus struct {
	Applied *string     `json:"applied"`
	Tip     *string     `json:"tip"`
	Passed  []PassedTag `json:"passed_over"`
}

// PassedTag is a version above the applied one that the host does not go to.
type PassedTag struct {
	Tag string       `json:"tag"`
	Why verdict.Kind `json:"why"`
}

func (st *State) tagsStatus(r *Rules) *TagsStatus {
	if r == nil || !r.Tags.On() {
		return nil
	}
	s := &TagsStatus{Applied: orNull(st.Applied.Tag.Name), Tip: orNull(st.lastFollowed(st.Tip).Name), Passed: []PassedTag{}}
	if w := st.window(); w != nil {
		s.Applied = orNull(st.InProgress.Tag.Name)
	}
	for _, f := range st.Tags {
		why := st.passedOver(f.Tag, r)
		if f.Moved {
			why = verdict.TagMoved
		}
		if why != "" && r.Tags.Higher(f.Name, st.Applied.Tag.Name) {
			s.Passed = append(s.Passed, PassedTag{f.Name, why})
		}
	}
	return s
}
