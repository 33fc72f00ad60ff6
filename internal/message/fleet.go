package message

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/fleet"
	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// What the owner reads of a fleet's members. A member's own text is a stranger's.

// What a member tells the lead.
const (
	ApplyDidNotEnd    = "The apply was cut off, or could not be finished."
	NotKept           = "It was reverted: the host could not reach the board in time, or root chose Revert."
	NotOnBranch       = "The commit is not on the branch that this host follows."
	NoRollbackAllowed = "Its config does not set fleet.allow_rollback."
	NeedsAPerson      = "It changes what was skipped or undone on this host, or repeats what failed here, and auto mode asked nobody."
	NoSuchTag         = "The order names no tag that this host's repo.tags takes and its server has."
	TagElsewhere      = "On this host's server the tag names another commit, or has moved."
	NeverRan          = "It is not among the last commits that this host ran."
)

func OutsideLeadsScope(path string) string {
	return fmt.Sprintf("It changes %s, which is outside the lead's repo.paths, so nobody saw that change.", plain.Clean(plain.Shorten(path, maxLine)))
}

func (w Writer) PausedMember() string {
	return "A failure or a restore has paused it. Check the host, then run there: " + w.Command("resume")
}

func FailedAfterSoak(res command.Result) string {
	return "It stays applied, and failed its health check after the soak. " + Plain(Result(command.Health, res))
}

// stateOf words a member's state, to follow its name.
func stateOf(s fleet.State) string {
	return map[fleet.State]string{
		fleet.Idle:       "has no order",
		fleet.Pending:    "could not start yet",
		fleet.Paused:     "is paused",
		fleet.Waiting:    "waits for its hours or its daily limit",
		fleet.Applying:   "is applying it",
		fleet.Soaking:    "has applied it, and is soaking",
		fleet.Soaked:     "has applied it, and is healthy",
		fleet.Unchanged:  "has nothing to change",
		fleet.Ahead:      "runs a later commit, and stays there",
		fleet.RolledBack: "is rolled back",
		fleet.Failed:     "failed",
		fleet.Refused:    "refused it",
		fleet.Skipped:    "was told at its terminal to skip it",
		fleet.Undone:     "had it undone",
		fleet.Held:       "is held after a failed apply",
		fleet.Ordered:    "has not answered yet",
		fleet.Silent:     "is silent",
	}[s]
}

// shortState is for a table.
func shortState(s fleet.State) string { return strings.ReplaceAll(string(s), "_", " ") }

// Fleet is the part of a lead's question that is about its members.
type Fleet struct {
	Name fleet.Name
	fleet.Survey
}

// fleetPart stays under a third of a message, however large the fleet.
func fleetPart(f *Fleet, q About) spool.HTML {
	if f == nil {
		return ""
	}
	var waves, warnings groups
	rows := slices.SortedStableFunc(slices.Values(f.Rows), func(a, b fleet.Row) int { return a.Wave - b.Wave })
	for _, row := range rows {
		switch {
		case row.LeftOut:
			waves.add("Left out until you resume it", row.Host)
		case q.Rollback && f.Touched[row.Host]:
			waves.add("All at once", row.Host)
		case q.Rollback:
		case f.Touched[row.Host]:
			waves.add(fmt.Sprint("Wave ", row.Wave), row.Host)
		default:
			waves.add(fmt.Sprintf("Wave %d, no change", row.Wave), row.Host)
		}
		warn := func(when bool, label string) {
			if when {
				warnings.add("⚠ "+label, row.Host)
			}
		}
		warn(row.State == fleet.Silent, "Silent")
		warn(row.Paused, "Paused")
		warn(row.Unclean, "Held, or part way to a commit")
		warn(row.Edited > 0, "Files edited by hand")
		warn(row.State == fleet.Undone || row.State == fleet.Skipped, "Undid or skipped its last order")
	}
	head := format("Fleet <b>%s</b>: this changes %d of %d members.", escape(string(f.Name)), len(f.Touched), len(f.Rows))
	return Lines(head, waves.table(300), warnings.table(350), otherCommits(f.Others))
}

func otherCommits(others []fleet.Other) spool.HTML {
	var rows []spool.HTML
	for _, o := range others {
		change := "the lead cannot compare it"
		if o.Difference != nil && len(o.Paths) == 0 {
			change = "no file differs"
		} else if o.Difference != nil {
			change = "this changes " + firstFew(o.Paths)
		}
		rows = append(rows, escape(fmt.Sprintf("On %s: %s", o.Commit.Short(), firstFew(o.Hosts))), escape("  From there, "+change))
	}
	if len(rows) == 0 {
		return ""
	}
	return Lines("Members on other commits:", preWithin(rows, 400))
}

// fleetRows is the fleet in /status: who runs what, then who needs a look.
func fleetRows(rows []fleet.Row, now time.Time) spool.HTML {
	if len(rows) == 0 {
		return ""
	}
	// Those in trouble come first, so that a cut spares them.
	var trouble, well []spool.HTML
	var grouped groups
	for _, row := range rows {
		commit, age := "no commit", "never reported"
		if row.Applied != nil {
			commit = row.Applied.Short()
		}
		if row.Reported != nil {
			age = Relative(*row.Reported, now)
		}
		line := escape(fmt.Sprintf("%s %s %s, %s", row.Host, commit, shortState(row.State), age))
		if row.LeftOut {
			line += ", left out"
		}
		if row.State.Bad() || row.State == fleet.Silent || row.Detail != nil || row.LeftOut {
			trouble = append(trouble, line)
			if row.Detail != nil {
				trouble = append(trouble, escape("  "+plain.Shorten(plain.FirstLine(*row.Detail), listRoom)))
			}
			continue
		}
		well = append(well, line)
		grouped.add(commit+" "+shortState(row.State), row.Host)
	}
	head := format("Members (%d):", len(rows))
	if len(well) > maxSingleRows {
		return Lines(head, preWithin(trouble, 1000), grouped.table(1000))
	}
	return Lines(head, preWithin(append(trouble, well...), 2200))
}

// maxSingleRows is how many healthy members get a line each on a phone.
const maxSingleRows = 30

// Alerts tells of members outside a rollout.
func (w Writer) Alerts(alerts []fleet.Alert) spool.Message {
	var rows []spool.HTML
	var way spool.HTML
	for _, a := range alerts {
		news := "is in order again"
		switch a.Trouble {
		case fleet.TroubleSilent:
			news = fmt.Sprintf("has not reported for %s", span(fleet.SilentAfter))
		case fleet.TroubleFault:
			news = "cannot go on"
		case fleet.TroubleEdited:
			news = "has synced files that were edited by hand"
		case fleet.TroubleOrder:
			news = fmt.Sprintf("was ordered to %s and %s", a.Commit.Short(), stateOf(a.State))
			way = format("To order it again, run %s.", w.command("rollout", "retry"))
		}
		rows = append(rows, escape(fmt.Sprint(a.Host, " ", news)))
		if a.Detail != "" {
			rows = append(rows, escape("  "+strings.ReplaceAll(a.Detail, "\n", " ")))
		}
	}
	if !slices.ContainsFunc(alerts, func(a fleet.Alert) bool { return a.Trouble != fleet.TroubleOver }) {
		return w.message("members have recovered", repo.SHA{}, preWithin(rows, 2500), format("To see every member, run %s.", w.command("status")))
	}
	return asWarning(w.message("members need a look", repo.SHA{}, preWithin(rows, 2500), way,
		format("On each such host, run %s. To see every member, run %s here.", Mono("pullgate status"), w.command("status"))))
}

func (w Writer) LeadRestored() spool.Message {
	return asFailure(w.message("the lead has forgotten orders that it signed, and is paused", repo.SHA{},
		"It seems to be restored from a backup, or installed afresh. If it is neither, someone else has its signing key.",
		"No host gets a further order, and you will be asked again about whatever is still to do.",
		format("To go on, run %s.", w.command("resume"))))
}

// MemberWaits is the sentence of status on a member.
func (w Writer) MemberWaits(n fleet.News) string {
	commit := w.Subjects.Name(n.Commit)
	switch {
	case n.State == fleet.Idle:
		return "Waiting for an order from the lead."
	case n.State == fleet.Pending:
		return fmt.Sprintf("Waiting for the next run to act on the order for %s.", commit)
	case n.State == fleet.Waiting:
		return fmt.Sprintf("Waiting until %s, when this host's hours and daily limit allow the order for %s.", clockTime(n.Until), commit)
	case n.State == fleet.Soaking:
		return fmt.Sprintf("Applied %s, which is soaking.", commit)
	case n.State.Bad():
		return fmt.Sprintf("Blocked: this host was ordered to %s and %s. Try again on the lead, or run: %s", commit, stateOf(n.State), w.Command("ask-again"))
	}
	return fmt.Sprintf("Waiting for a new order. The last was for %s, and this host %s.", commit, stateOf(n.State))
}

// LeadWaits is the sentence of status on a lead that has nothing to ask.
func LeadWaits(rows []fleet.Row) string {
	var hosts []fleet.Host
	for _, row := range rows {
		if row.State.Bad() || row.Detail != nil || row.State == fleet.Silent && !row.MayMiss {
			hosts = append(hosts, row.Host)
		}
	}
	switch {
	case len(rows) == 0:
		return "Waiting for members: fleet.members lists none."
	case len(hosts) > 0:
		return fmt.Sprintf("Waiting for a commit that changes a member. Have a look at %s.", firstFew(hosts))
	}
	return "Waiting for a commit that changes a member."
}
