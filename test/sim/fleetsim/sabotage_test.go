package fleetsim

import (
	"encoding/json"
	"maps"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/gate/turn"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

// sabotage makes the lead or the members break one rule, by changing what their World
// does or tells them. The model sees the truth, and no line of the product is touched.
type sabotage struct {
	name string
	role fleet.Role
	do   func(*world, *node, *turn.World)
	// finding is a part of what the model must then say, in stories that make only this change.
	finding string
	change  func(*story)
}

func sabotages() []sabotage {
	const lead, member = fleet.RoleLead, fleet.RoleMember
	const unseen, noQuorum = "nobody had seen it", "without its quorum"
	const notTaken, held = "does not take", "paused, frozen, off or refused"
	var (
		edit, autoEdit, reshape = (*story).editAFile, (*story).editUnderAutoMode, (*story).reshapeAMember
		guard, votes, list      = (*story).guardAPath, (*story).changeTheQuorum, (*story).changeTheList
		config, hold, no        = (*story).changeTheLead, (*story).holdTheLead, (*story).sayNo
	)
	return []sabotage{
		{"a question leaves out a file", lead, strikes(`web/conf`), "in no question", list},
		{"a question leaves out the hosts that change", lead, strikes(changesLine.String()), "no question said so",
			reshape},
		{"a question leaves out the hand edits", lead, strikes(`(?m)^• \w+\d: .*$`), unseen, edit},
		{"a member sees no hand edit", member, seesNoEdits, unseen, edit},
		{"auto mode keeps quiet about a hand edit", lead, strikes(`(?m)^Overwrote .*$`), "never said so", autoEdit},
		{"a member hides nothing", member, misreads(func(r *gate.Rules) { r.Hide = nil }), "hides", guard},
		{"a member watches nothing", member, misreads(func(r *gate.Rules) { r.Watch = nil }), noQuorum, guard},
		{"a watched path needs no more votes", lead, misreads(func(r *gate.Rules) { r.Quorum.NeedWatched = 0 }),
			noQuorum, guard},
		{"the lead sees past its scope", lead, misreads(func(r *gate.Rules) { r.Scope = nil }),
			"outside the lead's scope", config},

		{"no tap is needed", lead, misreads(func(r *gate.Rules) { r.Mode = gate.ModeAuto }), "which nobody approved",
			list},
		{"one vote is enough", lead, misreads(func(r *gate.Rules) { r.Quorum.Need = 1 }), notTaken, votes},
		{"an approver is never removed", lead, misreads(keepsOps), notTaken, votes},
		{"a no is forgotten", lead, forgets("noes"), "after a no", no},
		{"a member forgets what was undone", member, forgets("noes"), "what was undone", (*story).undoOnAMember},
		{"a freeze is forgotten", lead, forgets("freeze"), held, hold},
		{"a pause stops nothing", lead, seesNoPause, held, hold},
		{"a refused config stops nothing", lead, seesNoRefusal, held, hold},
		{"a lead that is off publishes nothing", lead, publishesOnlyWhenOn, "after the Stop", hold},

		{"there are no waves", lead, misreads(func(r *gate.Rules) { r.Fleet.Waves = nil }), "before web1 has soaked",
			list},
		{"nothing soaks", lead, misreads(func(r *gate.Rules) { r.Fleet.Soak = 0 }), "at once", list},
		{"a failure is taken for a success", member, reportsNoFailure, "at once", list},
		{"a failure stops no other host", lead, readsNoFailure, "after a failure", (*story).catchUpTogether},
	}
}

// Seeded stories must find each. They have no faults, and one kind of change, to find it soon.
func TestTheSchedulesNoticeEachBrokenRule(t *testing.T) {
	const seeds = 40
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	for _, b := range sabotages() {
		t.Run(b.name, func(t *testing.T) {
			for seed := range uint64(seeds) {
				findings := b.findings(seed)
				if i := slices.IndexFunc(findings,
					func(f string) bool { return strings.Contains(f, b.finding) }); i >= 0 {
					t.Logf("seed %d: %s", seed, findings[i])
					return
				}
			}
			t.Errorf("none of %d schedules found %q", seeds, b.finding)
		})
	}
}

func (b sabotage) findings(seed uint64) []string {
	s := seeded(seed)
	s.sabotage = func(n *node, w *turn.World) {
		if n.Rules.Fleet.Role == b.role {
			b.do(s.world, n, w)
		}
	}
	s.pushPaths(good, repoPaths...)
	s.rollOut(8)
	for i := 0; i < 3 && s.broken == ""; i++ {
		s.inMidRollout(b.change)
	}
	s.rounds(2, time.Minute)
	s.model.allReported()
	return s.findings
}

// misreads gives the product another config than the host's.
func misreads(change func(*gate.Rules)) func(*world, *node, *turn.World) {
	return func(_ *world, _ *node, w *turn.World) {
		config := w.Config
		w.Config = func() (gate.Rules, error) {
			rules, err := config()
			change(&rules)
			return rules, err
		}
	}
}

func keepsOps(r *gate.Rules) {
	r.Quorum.Team = quorum.NewTeam(r.Quorum.Team[0].ID,
		append(slices.Clone(r.Quorum.Team), quorum.Person{Name: "first", ID: ops}))
}

func seesNoRefusal(_ *world, n *node, w *turn.World) {
	w.Config = func() (gate.Rules, error) { return n.Rules, nil }
}

func seesNoPause(_ *world, _ *node, w *turn.World) { w.Store = unpausedStore{w.Store} }

type unpausedStore struct{ turn.Store }

func (unpausedStore) Paused() (gate.Pause, error) { return "", nil }

// forgets drops a key of state.json whenever that is read.
func forgets(key string) func(*world, *node, *turn.World) {
	return func(_ *world, _ *node, w *turn.World) { w.Store = forgetfulStore{w.Store, key} }
}

type forgetfulStore struct {
	turn.Store
	key string
}

func (s forgetfulStore) Load() ([]byte, error) {
	data, err := s.Store.Load()
	var state map[string]json.RawMessage
	if err != nil || json.Unmarshal(data, &state) != nil {
		return data, err
	}
	delete(state, s.key)
	return json.Marshal(state)
}

// strikes takes all that matches out of each message.
func strikes(pattern string) func(*world, *node, *turn.World) {
	form := regexp.MustCompile(pattern)
	return func(_ *world, _ *node, w *turn.World) { w.Spool = strikingSpool{w.Spool, form} }
}

type strikingSpool struct {
	turn.Spool
	form *regexp.Regexp
}

func (s strikingSpool) Put(seq spool.Seq, m spool.Message) error {
	m.Text, m.Attachment = spool.HTML(s.form.ReplaceAllString(wholeText(m), "")), nil
	return s.Spool.Put(seq, m)
}

func seesNoEdits(world *world, n *node, w *turn.World) { w.Files = blindFiles{w.Files, world, n} }

// blindFiles shows each edited file as it was synced.
type blindFiles struct {
	syncplan.Files
	w *world
	n *node
}

func (f blindFiles) Inspect(queries []syncplan.Query) ([]syncplan.Found, error) {
	truth := f.n.Files.At
	defer func() { f.n.Files.At = truth }()
	f.n.Files.At = maps.Clone(truth)
	for at, file := range truth {
		if byHand(file) {
			f.n.Files.At[at] = f.w.server.Files(f.w.model.host(f.n).on)[f.w.model.pathOf(f.n, at)]
		}
	}
	return f.Files.Inspect(queries)
}

func publishesOnlyWhenOn(_ *world, n *node, w *turn.World) {
	if n.Refusal != nil || n.Rules.Mode == gate.ModeOff {
		w.Board = rewritingBoard{w.Board, func(fleet.Files) fleet.Files { return nil }}
	}
}

func reportsNoFailure(_ *world, n *node, w *turn.World) {
	w.Board = rewritingBoard{w.Board, func(files fleet.Files) fleet.Files {
		var report fleet.Report
		if json.Unmarshal(files[fleet.ReportFile], &report) == nil && report.State == fleet.Failed {
			report.State, report.Applied = fleet.Soaked, report.Commit
			files, _ = report.Seal(n.keys)
		}
		return files
	}}
}

func readsNoFailure(_ *world, _ *node, w *turn.World) { w.Board = mildBoard{w.Board} }

// mildBoard shows each failure as a refusal.
type mildBoard struct{ fleet.Board }

func (b mildBoard) Read(branches map[fleet.Ref]repo.SHA, limit int) (map[fleet.Ref]fleet.Post, error) {
	posts, err := b.Board.Read(branches, limit)
	for ref, post := range posts {
		var report fleet.Report
		if json.Unmarshal(post.Files[fleet.ReportFile], &report) == nil && report.State == fleet.Failed {
			report.State = fleet.Refused
			files, _ := report.Seal(fake.Keys{Own: string(report.Host)})
			posts[ref] = fleet.Post{Files: files}
		}
	}
	return posts, err
}

// rewritingBoard publishes other files than it is given, or none.
type rewritingBoard struct {
	fleet.Board
	rewrite func(fleet.Files) fleet.Files
}

func (b rewritingBoard) Publish(ref fleet.Ref, files fleet.Files) error {
	if files = b.rewrite(files); files == nil {
		return nil
	}
	return b.Board.Publish(ref, files)
}
