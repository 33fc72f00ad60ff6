package setup

import (
	"slices"
	"testing"

	"pullgate/internal/config"
	"pullgate/internal/gate/quorum"
)

func TestAnApproverJoinsTheFileHoweverItWasSaved(t *testing.T) {
	const top = "owner_id = 1\nchat_id = -5\ninstances = ['web']"
	dba, joining := quorum.Person{Name: "dba", ID: 2}, quorum.Person{Name: "opérateur", ID: 3}
	for text, want := range map[string][]quorum.Person{
		top:                       {joining},
		top + "\n# [approvers]\n": {joining},
		top + "\n[approvers]":     {joining},
		"\ufeff" + top + "\r\n [ approvers ] # the team\r\ndba = 2\r\n": {dba, joining},
	} {
		cfg, err := config.ParseListener("listener.toml", withApprover([]byte(text), joining), nil)
		if err != nil {
			t.Errorf("%q: %v", text, err)
		} else if !slices.Equal(cfg.Approvers, want) {
			t.Errorf("%q: got %v, want %v", text, cfg.Approvers, want)
		}
	}
}
