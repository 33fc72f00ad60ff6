package host

import (
	"testing"

	"pullgate/internal/export/syncplan"
	"pullgate/test/tools"
)

func TestOwnersAreFoundByNameOrNumber(t *testing.T) {
	tools.NeedRoot(t)
	for name, want := range map[string][2]int{"root": {0, 0}, "root:4243": {0, 4243}, "4242:root": {4242, 0}, "4242:4243": {4242, 4243}} {
		places := syncplan.Places{{To: "/srv", Owner: syncplan.Owner{Name: name}}}
		if problems := resolveOwners(places); problems != nil || [2]int{places[0].Owner.UID, places[0].Owner.GID} != want {
			t.Errorf("%s is %+v, with the problems %v; want %v", name, places[0].Owner, problems, want)
		}
	}
}

func TestOwnersThatCannotWorkAreRefused(t *testing.T) {
	tools.NeedRoot(t)
	owner := func(name string) syncplan.Owner { return syncplan.Owner{Name: name} }
	for _, c := range []struct {
		key    string
		places syncplan.Places
	}{
		{"sync.owner", syncplan.Places{{To: "/srv", Owner: owner("no-such-user")}}},
		{"sync.owner", syncplan.Places{{To: "/srv", Owner: owner("root:no-such-group")}}},
		{"sync.owner", syncplan.Places{{To: "/srv", Owner: owner("4242")}}},
		{"sync.dir_mode", syncplan.Places{{To: "/srv", Owner: owner("root:4243"), DirMode: 0o770}}},
		{"sync[2].owner", syncplan.Places{{To: "/srv", Owner: owner("4242:4243")}, {To: "/srv/d/roots"}}},
	} {
		if problems := resolveOwners(c.places); len(problems) != 1 || problems[0].Place != c.key {
			t.Errorf("%+v has the problems %v, want one of %s", c.places, problems, c.key)
		}
	}
}
