package frozen

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pullgate/internal/fleet"
	"pullgate/internal/gate/history"
	"pullgate/internal/gate/saved"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

// The listener's state is opened by a test of package tg.
func TestEveryFrozenSampleOpensWhole(t *testing.T) {
	OpensWhole(t, State, readState)
	OpensWhole(t, History, func(data []byte) (*history.Event, error) {
		e := new(history.Event)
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

func readState(data []byte) (*saved.File, error) { return saved.Read(data, fake.New().World()) }

// leaves lists each string, number and true of a value, with the keys that lead to it.
func leaves(path string, value any, into map[string][]string) map[string][]string {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			leaves(path+"."+key, inner, into)
		}
	case []any:
		for _, inner := range value {
			leaves(path, inner, into)
		}
	case nil:
	default:
		into[fmt.Sprint(value)] = append(into[fmt.Sprint(value)], path)
	}
	return into
}

// replaced are the keys whose values version 3 keeps in another form, or needs no more.
var replaced = regexp.MustCompile(`^\.(` + strings.Join([]string{
	`version`,
	`last_run|last_fetch|attempt`,  // in poll.json
	`scope|first_scope|undone\..*`, // noes
	`scheduled\.expires`,           // the end of its hours
	`(approved|scheduled)\.(open|replaced|incomplete)`,
	`questions\.(file|content|covers|incomplete|renames)`, // of a void one
	`lead\.seats\.seats\.(read|counter)`,                  // one report back, which is read again
}, "|") + `)$`)

func TestEveryStateOfAnEarlierReleaseIsConvertedWhole(t *testing.T) {
	kinds := map[string]bool{}
	for i, sample := range State.samples(t) {
		if !earlier(sample) {
			continue
		}
		f, err := readState(sample)
		if err != nil {
			t.Errorf("line %d: %v", i+1, err)
			continue
		}
		old := decode(t, sample).(map[string]any)
		if approved, _ := old["approved"].(map[string]any); approved["via"] == "fleet" {
			delete(old, "approved") // a member approves afresh, from the order itself
		}
		now := leaves("", decode(t, encode(t, f)), map[string][]string{})
		for value, paths := range leaves("", old, map[string][]string{}) {
			paths = slices.DeleteFunc(paths, replaced.MatchString)
			if len(paths) > 0 && now[value] == nil && value != "false" && value != "true" {
				t.Errorf("line %d lost %.60q at %v", i+1, value, paths)
			}
		}
		for kind, is := range map[string]bool{"an open question": f.Open() != nil, "an approval for later": f.Approved.Waits(),
			"an apply that was cut off": f.InProgress != nil && f.InProgress.Running, "a running rollout": f.Rolling.Running()} {
			kinds[kind] = kinds[kind] || is
		}
	}
	for kind, found := range kinds {
		if !found {
			t.Errorf("no sample has %s", kind)
		}
	}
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
