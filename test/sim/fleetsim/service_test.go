package fleetsim

import (
	"testing"

	"pullgate/internal/export/install"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/test/sim/fake"
)

// serviceScene has two members that have just been given vars and on_change.
func serviceScene(t *testing.T) *scene {
	s := syncedScene(t, nil, "web1", "web2")
	for _, host := range []fleet.Host{"web1", "web2"} {
		s.edit(host, func(r *gate.Rules) {
			vars := syncplan.Vars{Host: string(host), Files: syncplan.JoinPaths("common/" + string(host) + ".toml")}
			r.Sync = syncplan.Places{{From: "web", To: "/srv/app/web", Vars: vars}, {From: "common", To: "/srv/app/common"}}
			r.Recipe.Hooks = install.Hooks{{To: "/srv/app/web", OnChange: []string{"/bin/reload"}}}
		})
	}
	s.pushFile("web/site.tmpl", fake.Text("\n{{ port }}"))
	s.pushFile("common/web1.toml", fake.Text("port = 1"))
	return s
}

func TestTheLeadFillsInEachMembersTemplatesBeforeTheQuestion(t *testing.T) {
	for values, words := range map[fake.File][]string{
		{}:                    {"For web2", "common/web2.toml", "no file of the commit"},
		fake.Text("prot = 2"): {"For web2", "web/site.tmpl, line 2", "uses port"},
	} {
		s := serviceScene(t)
		s.pushFile("common/web2.toml", values)
		s.tickMembers()
		s.tick(s.lead)
		s.wantLine(s.said(), words...)
		s.wantNoLine(s.said(), "Apply this commit?")
	}
}

func TestTheLeadsQuestionSaysWhereOnChangeRuns(t *testing.T) {
	s := serviceScene(t)
	s.pushFile("common/web2.toml", fake.Text("port = 2"))
	s.tickMembers()
	s.asked("on_change runs for:\n• /srv/app/web on web1, web2\n", "• web/site\n")
}
