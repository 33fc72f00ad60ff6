package fleetsim

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/turn"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

// paced is a scene under the timers and the pace unit, on the simulated clock.
type paced struct {
	*scene
	timer, next map[*node]time.Time
	reads       []time.Time // of the board and the repo
}

const (
	pollInterval = time.Minute
	paceStep     = 200 * time.Millisecond
)

// newPaced has web1 in the first wave, the other web hosts in the second, and db hosts in the third.
func newPaced(t *testing.T, webs, dbs int, soak time.Duration) *paced {
	var hosts []fleet.Host
	for kind, count := range map[string]int{"web": webs, "db": dbs} {
		for i := range count {
			hosts = append(hosts, fleet.Host(fmt.Sprint(kind, i+1)))
		}
	}
	slices.Sort(hosts)
	p := &paced{scene: newScene(t, hosts...), timer: map[*node]time.Time{}, next: map[*node]time.Time{}}
	p.lead.Edit(func(r *gate.Rules) { r.Fleet.Soak = soak })
	for i, n := range p.nodes() { // the canary's timer comes last
		p.timer[n] = p.now.Add(pollInterval * time.Duration(i+1) / time.Duration(len(hosts)+1))
	}
	p.timer[p.member("web1")] = p.now.Add(pollInterval)
	p.way = func(_ *node, c fake.Call) fake.Way {
		if c.Name == "Board.List" || c.Name == "Board.Read" || c.Name == "Repo.Fetch" {
			p.reads = append(p.reads, p.now)
		}
		return fake.Works
	}
	return p
}

// start pushes a commit and taps Apply.
func (p *paced) start() {
	p.push(good, "common")
	p.tick(p.lead)
	p.tap(spool.ActionApply)
	p.reads = nil
}

// until runs the units for at most limit, and gives the time that it took.
func (p *paced) until(limit time.Duration, done func() bool) time.Duration {
	start := p.now
	for step := start; !done() && step.Sub(start) < limit; step = step.Add(paceStep) {
		for _, n := range p.nodes() {
			p.now = step // the hosts work side by side
			p.unitsOf(n)
		}
	}
	return p.now.Sub(start)
}

func (p *paced) unitsOf(n *node) {
	if len(n.Spool.Inbox) > 0 || n.Store.Woken {
		_ = p.apply(n)
	}
	if at := p.next[n]; n.Store.Nudged || !p.now.Before(p.timer[n]) || !at.IsZero() && !p.now.Before(at) {
		n.Store.Nudged = false
		_ = p.exec(n, "run", func(w turn.World) error {
			next, err := drive.RunPaced(w)
			p.next[n] = next.At
			return err
		})
		p.timer[n] = p.now.Add(pollInterval)
	}
}

func (p *paced) pass(d time.Duration) { p.until(d, func() bool { return false }) }

func (p *paced) over() bool {
	return len(p.lead.Spool.Inbox) == 0 && p.lead.Store.State().Rolling == nil
}

// readsIn counts those of the next span.
func (p *paced) readsIn(d time.Duration) int {
	p.reads = nil
	p.pass(d)
	return len(p.reads)
}

func TestAWaveTakesItsSoakAndSecondsAndThenTheFleetIsIdle(t *testing.T) {
	const soak = 10 * time.Second
	p := newPaced(t, 3, 2, soak)
	db := p.member("db1")
	db.Repo.Fetches = 0
	p.start()
	p.pass(pollInterval)
	if db.Repo.Fetches != 1 || db.Store.State().Applied.SHA != p.first {
		t.Errorf("ahead of its wave, db1 has fetched %d times, and is on %s", db.Repo.Fetches,
			db.Store.State().Applied.SHA)
	}
	if took := p.until(time.Hour, p.over); took > 3*(soak+7*time.Second) {
		t.Errorf("after the first poll, the three waves took %v", took)
	}
	p.wantOn(p.server.Tip, "db1", "db2", "web1", "web2", "web3")
	p.pass(2 * pollInterval)
	for n, at := range p.next {
		if !at.IsZero() {
			t.Errorf("%s still wants a run ahead of its timer", n.name)
		}
	}
}

func TestAStopReachesEveryMemberInSeconds(t *testing.T) {
	p := newPaced(t, 3, 2, 20*time.Second)
	p.start()
	p.pass(pollInterval + time.Second)
	p.tap(spool.ActionStop)
	hurried := func() bool { return slices.ContainsFunc(p.nodes(), func(n *node) bool { return !p.next[n].IsZero() }) }
	if took := p.until(time.Hour, func() bool { return !hurried() }); took == 0 || took > 5*time.Second {
		t.Errorf("the last member knew after %v", took)
	}
}

func TestAHundredMembersStayUnderTenReadsASecond(t *testing.T) {
	for _, webs := range []int{10, 50} {
		p := newPaced(t, webs, 100-webs, 10*time.Second)
		p.tracing = false
		p.start()
		took := p.until(10*time.Minute, p.over)
		slices.SortFunc(p.reads, time.Time.Compare)
		most := 0
		for i, at := range p.reads {
			end, _ := slices.BinarySearchFunc(p.reads, at.Add(time.Minute), time.Time.Compare)
			most = max(most, end-i)
		}
		if t.Log(took, most); !p.over() || most >= 600 {
			t.Errorf("with %d in the first waves: over after %v: %v; the busiest minute has %d reads", webs, took,
				p.over(), most)
		}
	}
}

func TestThePaceSlowsWhileNothingIsDue(t *testing.T) {
	const timersAlone = 5 * 6 * 3 / 2 // five minutes of six hosts, and some reads of new orders
	for name, prepare := range map[string]func(*paced){
		"a long soak":     func(p *paced) { p.lead.Edit(func(r *gate.Rules) { r.Fleet.Soak = time.Hour }) },
		"a silent canary": func(p *paced) { p.timer[p.member("web1")] = p.now.Add(time.Hour) },
	} {
		p := newPaced(t, 3, 2, time.Second)
		prepare(p)
		p.start()
		p.pass(13 * time.Minute)
		if reads := p.readsIn(5 * time.Minute); reads > timersAlone || p.over() {
			t.Errorf("%s: %d reads in five minutes; over: %v", name, reads, p.over())
		}
	}
}

func TestThePaceBacksOffWhileTheServerRefusesAndThenGoesOn(t *testing.T) {
	p := newPaced(t, 3, 2, 10*time.Second)
	p.start()
	p.pass(pollInterval + time.Second)
	p.board.Down = errors.New("too many requests")
	if first, second := p.readsIn(time.Minute), p.readsIn(time.Minute); first > 6*6 || second > 6*2 {
		t.Errorf("six hosts read %d times in the first minute, and %d times in the second", first, second)
	}
	p.board.Down = nil
	if p.until(2*pollInterval, p.over); !p.over() {
		t.Error("the rollout has not gone on at its pace")
	}
}
