package fleetsim

import (
	"fmt"
	"testing"

	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/test/sim/fake"
)

// crowd lists so many members on the lead, and puts a report of each on the board.
func (w *world) crowd(n int, news fleet.News) {
	var hosts []fleet.Host
	for i := range n {
		host := fleet.Host(fmt.Sprintf("web%04d.example.com", i))
		hosts, w.lead.keys.Members[host] = append(hosts, host), string(host)
		report := fleet.Report{Header: fleet.Header{Version: fleet.ReportVersion, Fleet: fleetName}, Host: host, Counter: 1, News: news}
		w.board.Branches[fleetName.ReportRef(host)], _ = report.Seal(fake.Keys{Own: string(host)})
	}
	w.lead.Edit(func(r *gate.Rules) { r.Fleet.Members = hosts })
}

// The gate's own share of an idle round: no server and no disk are in it.
func BenchmarkAnIdleLead(b *testing.B) {
	for _, n := range []int{100, 1000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			w := newWorld()
			sha := w.push(good, "common")
			w.crowd(n, fleet.News{Move: fleet.Move{Commit: sha, Attempt: 1}, State: fleet.Soaked, Applied: sha,
				Past: make([]repo.SHA, 10), Scope: pattern.List{"common/**", "web/**"}})
			w.tick(w.lead)
			b.ReportAllocs()
			for b.Loop() {
				if err := w.run(w.lead); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(len(w.lead.Store.Data)), "state-bytes")
		})
	}
}
