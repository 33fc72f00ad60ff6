package main

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"pullgate/internal/fleet"
	"pullgate/internal/gate/status"
	"pullgate/internal/message"
	"pullgate/internal/plain"
)

// describeFleet is a line for each member of a lead, or a member's order.
func describeFleet(f *status.Fleet, now time.Time) string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s of %s", f.Role, f.Name)
	if o := f.Order; o != nil {
		fmt.Fprintf(&out, "\nordered to %s: %s", o.SHA.Short(), o.State)
		if o.Detail != nil {
			fmt.Fprintf(&out, "\n%s", plain.CleanLines(*o.Detail))
		}
	}
	if len(f.Members) == 0 {
		return out.String()
	}
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "\nHOST\tWAVE\tCOMMIT\tSTATE\tREPORTED")
	for _, m := range f.Members {
		commit, age := "-", "never"
		if m.Applied != nil {
			commit = m.Applied.Short()
		}
		if m.Reported != nil {
			age = message.Relative(*m.Reported, now)
		}
		fmt.Fprintf(table, "\n%s\t%d\t%s\t%s\t%s%s", m.Host, m.Wave, commit, m.State, age, remarks(m, now))
	}
	table.Flush()
	return out.String()
}

func remarks(m fleet.Row, now time.Time) (text string) {
	if m.LeftOut {
		text += "; left out until you resume it"
	}
	if m.Until != nil {
		text += "; until " + localTime(*m.Until)
	}
	if m.Paused && m.State != fleet.Paused {
		text += "; paused"
	}
	if m.Unclean {
		text += "; may be part way to another commit"
	}
	if m.Edited > 0 {
		text += fmt.Sprintf("; files edited by hand: %d", m.Edited)
	}
	if m.Detail != nil {
		text += "; " + plain.Clean(strings.Join(strings.Fields(*m.Detail), " "))
	}
	if e := m.LastError; e != nil && !strings.Contains(text, strings.TrimSuffix(e.Text, "…")) {
		text += fmt.Sprintf("; last error, %s: %s", message.Relative(e.Time, now), plain.Clean(e.Text))
	}
	return text
}
