package frozen

import (
	"encoding/json"
	"testing"

	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

// The listener's state is opened by a test of package tg.
func TestEveryFrozenSampleOpensWhole(t *testing.T) {
	OpensWhole(t, State, gate.ParseState)
	OpensWhole(t, History, func(data []byte) (*gate.Event, error) {
		e := new(gate.Event)
		return e, json.Unmarshal(data, e)
	})
	OpensWhole(t, Outbox, spool.ParseMessage)
	OpensWhole(t, Inbox, spool.ParseApproval)
	OpensWhole(t, Requests, spool.ParseRequest)

	// Package board has samples with real signatures.
	signed := func(fleet.Namespace, []byte, []byte) error { return nil }
	OpensWhole(t, Order, func(data []byte) (fleet.Order, error) {
		files := fleet.Files{fleet.OrderFile: data, fleet.OrderFile + fleet.SigSuffix: []byte("signed")}
		order, _, err := fleet.OpenOrder(fleet.Post{Files: files}, "prod", signed)
		return order, err
	})
	OpensWhole(t, Report, func(data []byte) (fleet.Report, error) {
		var from struct{ Host fleet.Host }
		_ = json.Unmarshal(data, &from) // OpenReport says what is wrong
		keys := fake.Keys{Own: "key", Members: map[fleet.Host]string{from.Host: "key"}}
		signature, _ := keys.Sign(fleet.ReportNamespace, data)
		files := fleet.Files{fleet.ReportFile: data, fleet.ReportFile + fleet.SigSuffix: signature}
		return fleet.OpenReport(fleet.Post{Files: files}, "prod", from.Host, keys)
	})
}

func TestALostValueIsNoticed(t *testing.T) {
	old := decode(t, []byte(`{"a":[{"b":9007199254740993}],"c":"d"}`))
	for now, whole := range map[string]bool{
		`{"a":[{"b":9007199254740993,"new":1}],"c":"d"}`: true,
		`{"a":[{"b":9007199254740992}],"c":"d"}`:         false,
		`{"a":[{}],"c":"d"}`:                             false,
		`{"a":[],"c":"d"}`:                               false,
		`{"a":[{"b":9007199254740993}],"renamed":"d"}`:   false,
	} {
		if got := within(old, decode(t, []byte(now))); got != whole {
			t.Errorf("%s counts as whole: %v", now, got)
		}
	}
}
