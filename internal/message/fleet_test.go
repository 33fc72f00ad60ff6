package message_test

import (
	"strings"
	"testing"
	"time"

	"pullgate/internal/fleet"
	"pullgate/internal/gate/reason"
	"pullgate/internal/message"
	"pullgate/internal/review"
	"pullgate/internal/spool"
)

var lead = message.Writer{Host: "ops1", Instance: "prod", Applied: oldSHA, Subjects: web.Subjects}

func step(host fleet.Host, wave int, state fleet.State) fleet.Step {
	return fleet.Step{Place: fleet.Place{Host: host, Wave: wave}, State: state,
		Says: fleet.News{Until: noon, Applied: oldSHA, Profile: fleet.Profile{Health: true}}}
}

func blamedStep(host fleet.Host, state fleet.State, detail string) fleet.Step {
	s := step(host, 1, state)
	s.Blamed, s.Detail = true, detail
	return s
}

func rollout(steps ...fleet.Step) message.Rollout {
	return message.Rollout{SHA: newSHA, By: []string{"ops", "dba"}, Steps: append([]fleet.Step{step("web1.example.com", 0, fleet.Soaked)}, steps...)}
}

func TestARolloutsMessages(t *testing.T) {
	running := rollout(step("web2", 1, fleet.Soaking), step("web3", 1, fleet.Waiting), step("web4", 1, fleet.Ordered), step("db1", 2, ""))
	golden(t, "fleet-live", lead.RolloutLive(running))
	golden(t, "fleet-live-over", lead.RolloutOver(running, fleet.Stopped))
	byHand, void := running, running
	byHand.StoppedBy, void.Void = "ops", reason.TooFewVotes
	golden(t, "fleet-stopped-by-hand", lead.RolloutStopped(byHand))
	golden(t, "fleet-stopped-void", lead.RolloutStopped(void))
	golden(t, "fleet-choice-refused", lead.ChoiceRefused(running.SHA, spool.ActionRollBack, reason.IsPaused))

	failed := rollout(blamedStep("web2", fleet.Failed, "health: exit status 1"), blamedStep("web3", fleet.Silent, ""), step("db1", 2, ""))
	golden(t, "fleet-stopped", lead.RolloutStopped(failed))
	golden(t, "fleet-chosen", lead.Chosen(newSHA, spool.ActionGoOn, "ops"))
	golden(t, "fleet-buttons-withdrawn", lead.ChoicesClosed(newSHA, reason.ConfigChanged))

	leftOut := step("web3", 1, fleet.Failed)
	leftOut.LeftOut = true
	golden(t, "fleet-rolled-out", lead.RolledOut(rollout(step("web2", 1, fleet.Soaked), leftOut, step("db1", 2, fleet.Unchanged), step("pi1", 2, fleet.Ordered))))

	back := message.Rollout{SHA: oldSHA, Rollback: true, By: []string{"ops"}, Steps: []fleet.Step{step("web1", 0, fleet.RolledBack)}}
	golden(t, "fleet-rolled-back", lead.RolledOut(back))
	back.Steps, back.Terminal = append(back.Steps, blamedStep("web2", fleet.Refused, message.NoRollbackAllowed)), true
	golden(t, "fleet-rollback-stopped-no-chat", lead.RolloutStopped(back))

	goldenText(t, "fleet-status-lines", strings.Join([]string{lead.RolloutWaits(running), lead.StoppedRolloutWaits(failed),
		web.MemberWaits(fleet.News{State: fleet.Idle}),
		web.MemberWaits(fleet.News{Move: fleet.Move{Commit: newSHA}, State: fleet.Waiting, Until: noon}),
		web.MemberWaits(fleet.News{Move: fleet.Move{Commit: newSHA}, State: fleet.Soaked}),
		web.MemberWaits(fleet.News{Move: fleet.Move{Commit: newSHA}, State: fleet.Failed}), ""}, "\n"))
}

func TestWhatALeadSaysOfItsMembers(t *testing.T) {
	rows := []fleet.Row{
		{Host: "db1", Wave: 3, Applied: &oldSHA, State: fleet.Soaked, Reported: new(noon.Add(-2 * time.Hour)), Edited: 2,
			EditedFiles: []string{"/etc/db/tuning.conf"}},
		{Host: "pi1", Wave: 3, State: fleet.Silent},
		{Host: "web1.example.com", Wave: 1, Applied: &newSHA, State: fleet.Failed, Reported: &noon, Detail: new("health: exit status 1")},
	}
	onWeb1 := func(paths ...string) message.Finding {
		return message.Finding{Hosts: []fleet.Host{"web1.example.com"}, Paths: paths}
	}
	members := &message.Fleet{Name: "prod", Rows: rows, Touched: map[fleet.Host]bool{"web1.example.com": true, "db1": true},
		Beyond: []message.Finding{onWeb1("nginx/site.conf", "gate/role.toml")}, Watched: onWeb1("gate/role.toml"),
		Own: onWeb1("gate/role.toml"), Links: onWeb1("nginx/env → ../.env")}
	golden(t, "fleet-question", lead.Ask(message.Question{About: message.About{SHA: newSHA}, Facts: &review.Facts{}, Expires: noon,
		Fleet: members}))
	golden(t, "fleet-status", lead.Status(message.Status{Applied: &oldSHA, Members: rows, Now: noon, WaitingFor: "Waiting for a new commit."}))
	golden(t, "fleet-alerts", lead.Alerts([]fleet.Alert{{Host: "db1", Trouble: fleet.TroubleSilent},
		{Host: "web2", Trouble: fleet.TroubleFault, Detail: "the lead's order: it is not signed"},
		{Host: "web3", Trouble: fleet.TroubleOrder, State: fleet.Failed, Commit: oldSHA, Detail: "apply: exit status 1"}}))
	golden(t, "fleet-alerts-over", lead.Alerts([]fleet.Alert{{Host: "db1", Trouble: fleet.TroubleOver}}))
	golden(t, "fleet-alerts-overwrote", lead.Alerts([]fleet.Alert{{Host: "db1", Trouble: fleet.TroubleOverwrote,
		Overwrote: fleet.Overwrote{Names: "tuning.conf", Copies: "/var/lib/pullgate/db/edited/7.host"}}}))
	golden(t, "fleet-second-lead", lead.SecondLead())
	golden(t, "fleet-lead-restored", lead.LeadRestored())
}
