package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"pullgate/internal/gate"
)

// metrics is the Prometheus text format. The label is "name", since Prometheus
// itself sets "instance".
func metrics(all []gate.Status) string {
	var out strings.Builder
	gauge := func(name, help string, value func(gate.Status) int64) {
		out.WriteString(family(name, help))
		for _, s := range all {
			fmt.Fprintf(&out, "pullgate_%s{name=%q} %d\n", name, s.Instance, value(s))
		}
	}
	flag := func(name, help string, set func(gate.Status) bool) {
		gauge(name, "1 if "+help, func(s gate.Status) int64 { return map[bool]int64{true: 1}[set(s)] })
	}
	unix := func(t *time.Time) int64 {
		if t == nil {
			return 0
		}
		return t.Unix()
	}

	flag("state_ok", "the state can be read.", readable)
	all = slices.DeleteFunc(slices.Clone(all), func(s gate.Status) bool { return !readable(s) })
	flag("config_ok", "the config is accepted.", func(s gate.Status) bool { return s.Refusal == nil })
	gauge("last_run_timestamp_seconds", "When the last run ended, or 0.", func(s gate.Status) int64 { return unix(s.LastRun) })
	gauge("last_fetch_timestamp_seconds", "When the last good fetch ended, or 0.", func(s gate.Status) int64 { return unix(s.LastFetch) })
	out.WriteString(family("applied_info", "The applied commit."))
	for _, s := range all {
		if s.Applied != nil {
			fmt.Fprintf(&out, "pullgate_applied_info{name=%q,sha=%q} 1\n", s.Instance, s.Applied)
		}
	}
	flag("behind", "the tip has something that the host lacks.", func(s gate.Status) bool { return s.Behind })
	flag("question_open", "a question waits for its answer.", func(s gate.Status) bool { return s.Question != nil || s.KeepBy != nil })
	flag("held", "the last apply failed and was not rolled back.", func(s gate.Status) bool { return s.Held != nil })
	flag("paused", "the instance is paused.", func(s gate.Status) bool { return s.Paused })
	flag("outside_hours", "the hours or a freeze let no apply start now.", func(s gate.Status) bool { return s.Opens != nil })
	flag("fault", "the last run failed, or an apply could not start.", func(s gate.Status) bool { return s.Fault != nil })
	gauge("drift_files", "Synced files that differ from the applied commit.", func(s gate.Status) int64 { return int64(s.DriftCount) })
	gauge("outbox_messages", "Messages that wait for the listener.", func(s gate.Status) int64 { return int64(s.Outbox) })
	gauge("outbox_age_seconds", "How long the oldest of them has waited, or 0.", func(s gate.Status) int64 {
		if s.OutboxSince == nil {
			return 0
		}
		return max(time.Now().Unix()-unix(s.OutboxSince), 0)
	})
	return out.String() + fleetMetrics(all)
}

func family(name, help string) string {
	return fmt.Sprintf("# HELP pullgate_%s %s\n# TYPE pullgate_%[1]s gauge\n", name, help)
}
