package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"pullgate/internal/fleet"
	"pullgate/internal/gate/status"
)

// metrics is the Prometheus text format. The label is "name", since Prometheus
// itself sets "instance".
func metrics(all []status.Status) string {
	var out strings.Builder
	gauge := func(name, help string, value func(status.Status) int64) {
		out.WriteString(family(name, help))
		for _, s := range all {
			fmt.Fprintf(&out, "pullgate_%s{name=%q} %d\n", name, s.Instance, value(s))
		}
	}
	flag := func(name, help string, set func(status.Status) bool) {
		gauge(name, "1 if "+help, func(s status.Status) int64 { return oneIf(set(s)) })
	}
	flag("state_ok", "the state can be read.", readable)
	all = slices.DeleteFunc(slices.Clone(all), func(s status.Status) bool { return !readable(s) })
	flag("config_ok", "the config is accepted.", func(s status.Status) bool { return s.Refusal == nil })
	gauge("last_run_timestamp_seconds", "When the last run ended, or 0.", func(s status.Status) int64 { return timestamp(s.LastRun) })
	gauge("last_fetch_timestamp_seconds", "When the last good fetch ended, or 0.", func(s status.Status) int64 { return timestamp(s.LastFetch) })
	out.WriteString(family("applied_info", "The applied commit."))
	for _, s := range all {
		if s.Applied != nil {
			fmt.Fprintf(&out, "pullgate_applied_info{name=%q,sha=%q} 1\n", s.Instance, s.Applied)
		}
	}
	flag("behind", "the newest commit has something that the host lacks.", func(s status.Status) bool { return s.Behind })
	flag("question_open", "a question waits for its answer.", func(s status.Status) bool { return s.Question != nil || s.KeepBy != nil })
	flag("held", "the last apply failed and was not rolled back.", func(s status.Status) bool { return s.Held != nil })
	flag("paused", "the instance is paused.", func(s status.Status) bool { return s.Paused })
	flag("outside_hours", "the hours or a freeze let no apply start now.", func(s status.Status) bool { return s.Opens != nil })
	flag("fault", "the last run failed, or an apply could not start.", func(s status.Status) bool { return s.Fault != nil })
	gauge("drift_files", "Synced files that differ from the applied commit.", func(s status.Status) int64 { return int64(s.DriftCount) })
	gauge("outbox_messages", "Messages that wait for the listener.", func(s status.Status) int64 { return int64(s.Outbox) })
	gauge("outbox_age_seconds", "How long the oldest of them has waited, or 0.", func(s status.Status) int64 {
		if s.OutboxSince == nil {
			return 0
		}
		return max(time.Now().Unix()-timestamp(s.OutboxSince), 0)
	})
	return out.String() + fleetMetrics(all)
}

func family(name, help string) string {
	return fmt.Sprintf("# HELP pullgate_%s %s\n# TYPE pullgate_%[1]s gauge\n", name, help)
}

// fleetMetrics has a series for each member of each lead, and none without one.
func fleetMetrics(all []status.Status) string {
	var rollouts, info, reported strings.Builder
	for _, s := range all {
		if s.Fleet == nil || s.Fleet.Role != fleet.RoleLead {
			continue
		}
		for _, phase := range []fleet.Phase{fleet.Running, fleet.Stopped} {
			value := oneIf(s.Fleet.Rollout != nil && s.Fleet.Rollout.State == phase)
			fmt.Fprintf(&rollouts, "pullgate_fleet_rollout{name=%q,state=%q} %d\n", s.Instance, phase, value)
		}
		for _, m := range s.Fleet.Members {
			sha := ""
			if m.Applied != nil {
				sha = m.Applied.String()
			}
			fmt.Fprintf(&info, "pullgate_fleet_member_info{name=%q,host=%q,sha=%q,state=%q} 1\n", s.Instance, m.Host, sha, m.State)
			fmt.Fprintf(&reported, "pullgate_fleet_member_report_timestamp_seconds{name=%q,host=%q} %d\n", s.Instance, m.Host, timestamp(m.Reported))
		}
	}
	if rollouts.Len() == 0 {
		return ""
	}
	return family("fleet_rollout", "1 if a rollout is in this state.") + rollouts.String() +
		family("fleet_member_info", "Each member's applied commit and state.") + info.String() +
		family("fleet_member_report_timestamp_seconds", "When the lead last got a report from it, or 0.") + reported.String()
}

func oneIf(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// timestamp is 0 for none.
func timestamp(t *time.Time) int64 {
	if t == nil {
		return 0
	}
	return t.Unix()
}
