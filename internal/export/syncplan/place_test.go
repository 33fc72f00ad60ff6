package syncplan

import (
	"encoding/json"
	"slices"
	"testing"

	"pullgate/internal/repo"
)

func TestASinglePlaceKeepsTheFirstFormat(t *testing.T) {
	for text, want := range map[string]Places{
		`{"to":"/srv/a","from":"a"}`: {{To: "/srv/a", From: "a"}},
		`[{"to":"/a"},{"to":"/b","owner":{"name":"db","uid":7,"gid":0},"mode":384}]`: {{To: "/a"}, {To: "/b", Owner: Owner{"db", 7, 0}, Mode: 0o600}},
	} {
		var got Places
		if err := json.Unmarshal([]byte(text), &got); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s reads as %v, %v; want %v", text, got, err, want)
		}
		if written, _ := json.Marshal(want); string(written) != text {
			t.Errorf("%v is written as %s, want %s", want, written, text)
		}
	}
	if err := json.Unmarshal([]byte(`{"to":"/a","acl":"x"}`), new(Places)); err == nil {
		t.Error("an unknown field is passed over")
	}
}

func TestAPathOfTheRepoGoesToEveryPlaceThatTakesItButNotUnderAnInnerOne(t *testing.T) {
	places := Places{{To: "/srv", From: "app"}, {To: "/srv/key", From: "keys/web"}, {To: "/etc/conf", From: "app/conf"}}
	for source, want := range map[string][]string{
		"app/conf": {"/srv/conf", "/etc/conf"}, "app/key": nil, "app/key/x": nil, "app/keys": {"/srv/keys"},
		"keys/web": {"/srv/key"}, "keys/web2": nil, "application": nil,
	} {
		if got := places.Targets(source); !slices.Equal(got, want) {
			t.Errorf("%s goes to %q, want %q", source, got, want)
		}
	}
}

func TestAJobThatContradictsItselfOrTheHostHasAnObstacle(t *testing.T) {
	tree := repo.NewTree(repo.SHA{}, []repo.Entry{{Path: "app/x", Mode: repo.ModeFile}, {Path: "key", Mode: repo.ModeFile}})
	directories := func(queries []Query) ([]Found, error) {
		return slices.Repeat([]Found{{Presence: Directory}}, len(queries)), nil
	}
	for why, places := range map[string]Places{
		"a file is the directory of another place": {{To: "/srv", From: "app"}, {To: "/srv/x/y", From: "app"}},
		"a file's place is a directory":            {{To: "/etc/keys", From: "key"}},
	} {
		if s, err := Make(Job{Places: places, Want: Release{Tree: tree, Places: places}}, directories); err != nil || s.Obstacle == nil {
			t.Errorf("no obstacle (and the error %v), though %s", err, why)
		}
	}
}
