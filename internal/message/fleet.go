package message

import (
	"fmt"
	"strings"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/fleet"
	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// What the owner reads of a fleet's members. A member's own text is a stranger's.

// What a member tells the lead.
const (
	ApplyDidNotEnd    = "The apply was cut off, or could not be finished."
	NotOnBranch       = "The commit is not on the branch that this host follows."
	NoRollbackAllowed = "Its config does not set fleet.allow_rollback."
	NoSuchTag         = "The order names no tag that this host's repo.tags takes and its server has."
	TagElsewhere      = "On this host's server the tag names another commit, or has moved."
	NeverRan          = "It is not among the last commits that this host ran."
)

// NotKept is the one cause that it was.
func NotKept(by string, atTerminal bool) string {
	if atTerminal {
		return "It was reverted by " + by + ", at the host's terminal."
	}
	return "It was reverted, as the host could not reach the board in time."
}

func MemberConfigRefused(cause string) string {
	return "Its config is refused, so it applies nothing: " + cause
}

// EditedNames is a short list of what was edited.
func EditedNames(d syncplan.Drift) string { return firstOf(d.Labels(), d.Count) }

// Unseen is why a member has touched nothing.
func Unseen(what fleet.Unseen, changed []string, edits syncplan.Drift) string {
	switch what {
	case fleet.UnseenEdits:
		return "It would overwrite edits on this host that no question showed: " + EditedNames(edits)
	case fleet.UnseenFiles:
		return "Its scope or its [[sync]] has changed since the question. It would get: " + firstFew(changed)
	case fleet.UnseenWatched:
		return "It changes a path that is watched here, and the approval lacks watch.quorum."
	case fleet.UnseenNo:
		return "It changes what was skipped or undone on this host, or repeats what failed here, and no question said so."
	}
	return "The question showed no change for this host, but it would get: " + firstFew(changed)
}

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
		fleet.Waiting:    "waits for its hours",
		fleet.Applying:   "is applying it",
		fleet.Soaking:    "has applied it, and is soaking",
		fleet.Soaked:     "has applied it, and has soaked",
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

func waitsFor(n fleet.News) string {
	if n.Limited {
		return "daily limit"
	}
	return "hours"
}

// shortState is for a table.
func shortState(s fleet.State) string { return strings.ReplaceAll(string(s), "_", " ") }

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
	kinds := map[fleet.Trouble]bool{}
	for _, a := range alerts {
		kinds[a.Trouble] = true
		rows = append(rows, escape(alertLine(a)))
		if a.Trouble == fleet.TroubleOverwrote {
			rows = append(rows, escape("  A copy is in "+a.Overwrote.Copies))
		} else if a.Detail != "" {
			rows = append(rows, escape("  "+strings.ReplaceAll(a.Detail, "\n", " ")))
		}
		switch {
		case a.State == fleet.Failed:
			way = format("No other host catches up meanwhile. To order it again, run %s. To go on without it, run %s.",
				w.command("rollout", "retry"), w.command("rollout", "go-on"))
		case way == "" && retryHelps(a.State):
			way = format("To order it again, run %s.", w.command("rollout", "retry"))
		}
	}
	list, see := preWithin(rows, 2500), format("To see every member, run %s.", w.command("status"))
	switch delete(kinds, fleet.TroubleOver); {
	case len(kinds) == 0:
		return w.message("members have recovered", repo.SHA{}, list, see)
	case len(kinds) == 1 && kinds[fleet.TroubleOverwrote]:
		return w.message("files on members were replaced", repo.SHA{}, list, "To keep such a change, commit it.")
	}
	return asWarning(w.message("members need a look", repo.SHA{}, list, way,
		format("On each such host, run %s. To see every member, run %s here.", Mono("pullgate status"), w.command("status"))))
}

// retryHelps leaves out a refusal: the member judges again by itself once its config changes.
func retryHelps(s fleet.State) bool { return s != "" && s != fleet.Refused }

func alertLine(a fleet.Alert) string {
	news := "is in order again"
	switch a.Trouble {
	case fleet.TroubleOverwrote:
		if a.Overwrote.First {
			return fmt.Sprintf("Took over what %s had before: %s", a.Host, a.Overwrote.Names)
		}
		return fmt.Sprintf("Overwrote your edit of %s on %s.", a.Overwrote.Names, a.Host)
	case fleet.TroubleSilent:
		news = fmt.Sprintf("has not reported for %s", span(fleet.SilentAfter))
	case fleet.TroubleFault:
		news = "cannot go on"
	case fleet.TroubleEdited:
		news = "has synced files that were edited by hand"
	case fleet.TroubleOrder:
		news = fmt.Sprintf("was ordered to %s and %s", a.Commit.Short(), stateOf(a.State))
	}
	return fmt.Sprint(a.Host, " ", news)
}

const secondLead = "a second lead has given orders to this fleet, so members may ignore this one's"

func (w Writer) SecondLead() spool.Message {
	return asFailure(w.message(secondLead, repo.SHA{}, "Find that lead, and remove it. If there is none, somebody else writes the board.",
		format("Then take the fleet back: run %s.", w.command("resume"))))
}

func (w Writer) SecondLeadProblem() *problem.Problem {
	return problem.New("the board", secondLead, "remove that lead, then run: "+w.Command("resume"))
}

// SecondLeadWaits is the sentence of status.
func (w Writer) SecondLeadWaits() string {
	return "Blocked: " + secondLead + ". Remove that lead, then run: " + w.Command("resume")
}

func (w Writer) LeadRestored() spool.Message {
	return asFailure(w.message("the lead has forgotten orders that it signed, and is paused", repo.SHA{},
		"It seems to be restored from a backup, or installed afresh. If it is neither, a second lead has its signing key.",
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
		return fmt.Sprintf("Waiting for this host's %s until %s, with the order for %s.", waitsFor(n), clockTime(n.Until), commit)
	case n.Unseen != "":
		return fmt.Sprintf("Waiting for the lead to ask again about %s. %s", commit, n.Detail)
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
