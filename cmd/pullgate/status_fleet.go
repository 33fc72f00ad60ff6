package main

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/plain"
)

// describeFleet is a line for each member of a lead, or a member's order.
func describeFleet(f *gate.FleetStatus, now time.Time) string {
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
			age = now.Sub(*m.Reported).Round(time.Second).String() + " ago"
		}
		fmt.Fprintf(table, "\n%s\t%d\t%s\t%s\t%s%s", m.Host, m.Wave, commit, m.State, age, remarks(m))
	}
	table.Flush()
	return out.String()
}

func remarks(m fleet.Row) (text string) {
	if m.Until != nil {
		text += "; until " + m.Until.Local().Format(time.DateTime)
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
	return text
}

// fleetMetrics has a series for each member of each lead, and none without one.
func fleetMetrics(all []gate.Status) string {
	var rollouts, info, reported strings.Builder
	for _, s := range all {
		if s.Fleet == nil || s.Fleet.Role != fleet.RoleLead {
			continue
		}
		for _, phase := range []fleet.Phase{fleet.Running, fleet.Stopped} {
			value := 0
			if s.Fleet.Rollout != nil && s.Fleet.Rollout.State == phase {
				value = 1
			}
			fmt.Fprintf(&rollouts, "pullgate_fleet_rollout{name=%q,state=%q} %d\n", s.Instance, phase, value)
		}
		for _, m := range s.Fleet.Members {
			sha, at := "", int64(0)
			if m.Applied != nil {
				sha = m.Applied.String()
			}
			if m.Reported != nil {
				at = m.Reported.Unix()
			}
			fmt.Fprintf(&info, "pullgate_fleet_member_info{name=%q,host=%q,sha=%q,state=%q} 1\n", s.Instance, m.Host, sha, m.State)
			fmt.Fprintf(&reported, "pullgate_fleet_member_report_timestamp_seconds{name=%q,host=%q} %d\n", s.Instance, m.Host, at)
		}
	}
	if rollouts.Len() == 0 {
		return ""
	}
	return family("fleet_rollout", "1 if a rollout is in this state.") + rollouts.String() +
		family("fleet_member_info", "Each member's applied commit and state.") + info.String() +
		family("fleet_member_report_timestamp_seconds", "When the lead last got a report from it, or 0.") + reported.String()
}
