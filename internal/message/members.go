package message

import (
	"fmt"
	"strings"
	"time"

	"pullgate/internal/fleet"
	"pullgate/internal/spool"
)

// What the owner reads on steering one member from its lead.

// MemberPaused is for the terminal and the chat alike.
func (w Writer) MemberPaused(host fleet.Host, where fleet.Excuse) string {
	way := "run: " + w.Command("fleet", "resume", string(host))
	if where == fleet.ExcusedInChat {
		way = fmt.Sprintf("send: /resume %s %s", w.Instance, host)
	}
	return fmt.Sprintf("%s gets no order, and no rollout waits for it. An apply that has begun goes on.\n"+
		"To let it catch up, %s", host, way)
}

// MemberResumed claims no more than the member's last news allows.
func (w Writer) MemberResumed(host fleet.Host, last fleet.News) string {
	said := fmt.Sprintf("%s catches up with the last finished rollout.", host)
	switch {
	case last.Halt != 0:
		said = fmt.Sprintf("At its next poll, %s lifts the pause that its failure made, and takes orders again.", host)
	case last.Paused:
		return fmt.Sprintf("%s is no longer left out, but root has paused it on that host. "+
			"Run there: pullgate resume NAME", host)
	}
	if last.State.Bad() || last.Unclean {
		said += "\nIt does not repeat what failed there. Push a fix, or run: " + w.Command("rollout", "retry")
	}
	return said
}

// Steering is a pause or a resume of one member.
type Steering struct {
	Did      string
	Host     fleet.Host
	By, Said string
}

func (w Writer) MemberSteered(s Steering) spool.Message {
	var lines []spool.HTML
	for line := range strings.Lines(s.Said) {
		words, command, has := strings.Cut(strings.TrimSpace(line), ": ")
		if lines = append(lines, escape(words)); has {
			lines[len(lines)-1] += ": " + Mono(command)
		}
	}
	return w.answer(format("%s was %s by %s", Mono(string(s.Host)), escape(s.Did), person(s.By)), Lines(lines...))
}

// MembersStillPaused is added to the answer to a /resume that names no host.
func (w Writer) MembersStillPaused(rows []fleet.Row) spool.HTML {
	var hosts []fleet.Host
	for _, row := range rows {
		if row.Paused || row.LeftOut {
			hosts = append(hosts, row.Host)
		}
	}
	if len(hosts) == 0 {
		return ""
	}
	return format("That is for the lead alone. Still paused: %s. For one of them, send %s.",
		Mono(firstFew(hosts)), Mono(fmt.Sprintf("/resume %s %s", w.Instance, hosts[0])))
}

// MembersDiff is "pullgate diff" on a lead, which knows the names of the files and never their contents.
func MembersDiff(rows []fleet.Row, now time.Time) string {
	var out strings.Builder
	var silent []fleet.Host
	for _, row := range rows {
		if row.State == fleet.Silent {
			silent = append(silent, row.Host)
		}
		if row.Edited == 0 || row.Reported == nil {
			continue
		}
		fmt.Fprintf(&out, "%s, as reported %s:\n", row.Host, Relative(*row.Reported, now))
		for _, name := range row.EditedFiles {
			fmt.Fprintf(&out, "  %s\n", name)
		}
		if more := row.Edited - len(row.EditedFiles); more > 0 {
			fmt.Fprintf(&out, "  and %d that its report does not name\n", more)
		}
	}
	if out.Len() == 0 {
		out.WriteString("No member has reported a file that was edited by hand. Each looks every 15 minutes.\n")
	} else {
		out.WriteString("For the contents, run on that host: pullgate diff NAME\n")
	}
	if len(silent) > 0 {
		fmt.Fprintf(&out, "Silent, and so not known: %s\n", firstFew(silent))
	}
	return out.String()
}
