package sim

import (
	"maps"
	"slices"
	"strings"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/saved"
	"pullgate/internal/gate/turn"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

const syncDir = "/srv/app"

var service = syncplan.Owner{Name: "app", UID: 70, GID: 70}

// syncFeature is [[sync]], and what is done to its files on the host.
func syncFeature() feature {
	account := &syncAccount{had: map[string][]syncplan.Access{}}
	return feature{
		choose: func(a *author, r *gate.Rules) {
			if a.chance(35) {
				r.Sync = pick(a.dice,
					syncplan.Places{{To: syncDir}},
					syncplan.Places{{To: syncDir, From: "app"}},
					syncplan.Places{{To: syncDir, From: "app", Mode: 0o640, DirMode: 0o710}, {To: "/etc/app.conf", From: "app/conf", Owner: service}})
				r.Recipe.Apply = pick(a.dice, r.Recipe.Apply, r.Recipe.Apply, nil)
			}
			a.onlyApplyReads = a.chance(25)
		},
		moves: syncMoves,
		interruptions: func(a *author, c fake.Call) []move {
			if c.Name != "Files.Sync" {
				return nil
			}
			return slices.Repeat([]move{a.editAtRandom}, 20)
		},
		states: []string{"synced", "an edit overwritten", "an edit found after the tap", "an edit restored", "an edit during the sync",
			"a deletion undone", "a sync begun again", "drift reported", "a sync with no tree", "a reapply", "a first apply undone"},
		offered: func(p *process, o *offer) { o.isReapply = p.command == "reapply" },
		applying: func(p *process, o *offer) {
			p.m.reach("a reapply", o.isReapply)
			p.m.w.require(!o.isReapply || o.sha == p.m.applied, "a reapply of %s, which is not the applied commit", o.sha.Short())
		},
		watch: func(p *process, w *turn.World) { w.Files = watchedFiles{w.Files, p, account} },
		saved: func(p *process, before *saved.File) {
			st := p.m.state
			account.adopted = account.adopted || p.command == "adopt"
			p.m.reach("an edit found after the tap", st.Drift.Count > 0)
			if st.InProgress == nil && (!unclean(st) || st.Applied.SHA.IsZero() && st.Applied.Edits == 0) {
				account.before = nil
			}
		},
		sending: func(p *process, msg spool.Message) {
			if strings.Contains(string(msg.Text), "differ from the applied commit") {
				p.m.reached["drift reported"] = true
				p.m.w.require(p.m.w.byHand > 0 || p.m.everReplaced || p.m.adoptedOnce, "drift was reported, though nobody touched the host")
			}
		},
	}
}

func (a *author) editAtRandom() {
	place := pick(a.dice, a.Rules.Sync...)
	at := strings.TrimSuffix(place.To+"/"+strings.TrimPrefix(pick(a.dice, "app/conf", "app/extra", ".env"), place.From+"/"), "/")
	if place.From == "app/conf" {
		at = place.To
	}
	pick(a.dice, func() { a.editAt(at) }, func() { a.editAt(at) }, func() { a.deleteAt(at) }, func() { a.chmodAt(at, 0o600) })()
}

func syncMoves(a *author) []move {
	if len(a.Rules.Sync) == 0 {
		return nil
	}
	edit := a.editAtRandom
	during := func(nth int, act func() fake.Way) {
		usual := a.way
		defer func() { a.way = usual }()
		a.at("Files.Sync", nth, func(fake.Call) fake.Way { return act() })
		a.push(a.trait(), "app/conf", "app/extra")
		a.deploy()
	}
	return []move{
		edit, edit,
		func() { edit(); _ = a.reapply(); a.deploy() },
		func() { edit(); a.wait(16 * time.Minute); a.tick() },
		func() { a.newCommit(a.trait()); a.tick(); edit(); a.deploy(); a.deploy() },
		func() {
			edit()
			a.push(a.trait(), "app/conf", "app/extra")
			a.deploy()
			_ = a.rollback(repo.SHA{})
			a.deploy()
		},
		func() { during(2, func() fake.Way { edit(); return fake.Works }) },
		func() { edit(); during(1+a.dice.IntN(5), func() fake.Way { return fake.CrashAfter }) },
	}
}

func (w *world) reapply() error {
	return w.exec("reapply", func(world turn.World) error {
		_, err := drive.Reapply(world)
		return err
	})
}

// handEdit changes a file in the synced directory.
func (w *world) handEdit(path string) fake.File { return w.editAt(syncDir + "/" + path) }

func (w *world) editAt(at string) fake.File {
	w.note("%s is edited on the host", at)
	w.byHand++
	w.Files.At[at] = fake.Text(byHand + w.fresh().Data)
	return w.Files.At[at]
}

func (w *world) deleteAt(at string) {
	w.note("%s is deleted on the host", at)
	w.byHand++
	delete(w.Files.At, at)
	delete(w.Files.Access, at)
}

func (w *world) chmodAt(at string, perm syncplan.Perm) {
	if c := w.Files.Get(at); c.Mode != 0 {
		w.note("%s gets the mode %o on the host", at, perm)
		w.byHand++
		w.Files.Access[at] = syncplan.Access{Perm: perm, UID: c.UID, GID: c.GID}
	}
}

const byHand = "by hand, "

func edited(f fake.File) bool { return strings.HasPrefix(f.Data, byHand) }

// syncAccount is what the model remembers from one sync to the next.
type syncAccount struct {
	// before is the host as the first sync since the last good end found it, and
	// byHand the count of changes by hand by then.
	before  map[string]fake.Copy
	byHand  int
	adopted bool // a commit, since
	// had is each access with which any sync has found a file.
	had map[string][]syncplan.Access
}

func (w *world) hostFiles() map[string]fake.Copy {
	all := map[string]fake.Copy{}
	for at := range w.Files.At {
		all[at] = w.Files.Get(at)
	}
	return all
}

type watchedFiles struct {
	syncplan.Files
	p       *process
	account *syncAccount
}

func (f watchedFiles) Inspect(queries []syncplan.Query) ([]syncplan.Found, error) {
	f.p.planned = f.p.m.w.byHand
	found, err := f.Files.Inspect(queries)
	if f.p.m.w.onlyApplyReads && f.p.command != "apply" {
		found = slices.Repeat([]syncplan.Found{{Presence: syncplan.Unchecked}}, len(found))
	}
	return found, err
}

func (f watchedFiles) Prepare(plan syncplan.Plan) error {
	if p := f.p; p.m.w.Runner.Exported == nil || plan.Undo && p.m.applied.IsZero() { // no export has marked the start of the phase
		p.exported, p.stopping, p.inPhase = p.m.now(), p.Stopping, false
	}
	return f.Files.Prepare(plan)
}

// Sync holds what became of the host to the promises, whatever the plan says.
func (f watchedFiles) Sync(plan syncplan.Plan) (late []string, err error) {
	m, w := f.p.m, f.p.m.w
	m.touching(f.p)
	a, before, byHand := m.attempt, w.hostFiles(), w.byHand
	if a == nil {
		return f.Files.Sync(plan)
	}
	if !plan.Empty() {
		m.noteTried()
	}
	for at, found := range before {
		f.account.had[at] = append(f.account.had[at], found.Access)
	}
	if f.account.before == nil {
		*f.account = syncAccount{before: before, byHand: f.p.planned, had: f.account.had}
	}
	defer func() { // also in a crash
		if byHand == w.byHand { // else the edit may be gone by another hand
			m.noEditLost(f.p, before)
		}
	}()
	late, err = f.Files.Sync(plan)
	m.reach("an edit during the sync", len(late) > 0)
	for _, at := range late {
		w.require(w.Files.Saves[plan.SaveAs][at] != fake.Copy{}, "%s was edited during the sync, and has no copy", at)
	}
	if err != nil {
		m.phaseFailed(command.NotStarted)
		return late, err
	}
	if f.p.planned == w.byHand && w.Files.Theirs == "" {
		m.synced(before, f.account)
	}
	if a.rollingBack && m.applied.IsZero() {
		m.reached["a first apply undone"], a.filesBack = true, true
	} else if a.rules.Recipe.Apply == nil {
		sha, scope := m.phaseRelease()
		w.require(a.rules.Recipe.Health != nil || !f.p.wrote || w.Runner.Exported == nil, "a tree was written that no command reads")
		m.reach("a sync with no tree", w.Runner.Exported == nil)
		m.noteTried()
		m.files, a.installed = m.inScope(sha, scope), true
	}
	return late, nil
}

// Stale is the last word on a phase.
func (f watchedFiles) Stale(paths []string) ([]syncplan.Mount, error) {
	stale, err := f.Files.Stale(paths)
	if a := f.p.m.attempt; a != nil && (err != nil || stale != nil && !a.rollingBack) {
		a.installed = false
		f.p.m.phaseFailed(map[bool]command.Outcome{true: command.Failed, false: command.NotStarted}[err == nil])
	}
	return stale, err
}

// noEditLost wants a copy of each edit that is gone, and the owner warned of it.
func (m *model) noEditLost(p *process, before map[string]fake.Copy) {
	w, a := m.w, m.attempt
	for at, was := range before {
		if !edited(was.File) || w.Files.At[at] == was.File {
			continue
		}
		copied := slices.ContainsFunc(slices.Collect(maps.Values(w.Files.Saves)), func(set map[string]fake.Copy) bool { return set[at].File == was.File })
		w.require(copied, "the edit of %s is overwritten with no copy", at)
		m.reached["an edit overwritten"] = true
		_, warning, _ := strings.Cut(a.text, "edited on the host")
		w.require(a.rollingBack || a.text == "" || a.syncCuts > 0 || p.planned != w.byHand || strings.Contains(warning, ">"+a.rules.Sync.Name(at)+"<"),
			"the question did not show the edit of %s", at)
	}
}

// synced sees the host after a sync that nobody disturbed.
func (m *model) synced(before map[string]fake.Copy, account *syncAccount) {
	w, a, now := m.w, m.attempt, m.w.hostFiles()
	m.reached["synced"] = true
	sha, scope := m.phaseRelease()
	if a.rollingBack || a.isRollback && !a.isReapply && sha == m.applied && unclean(m.state) { // the hand edits come back
		for at, was := range account.before {
			m.reach("an edit restored", edited(was.File) && now[at] == was && before[at] != was)
			w.require(!edited(was.File) || now[at] == was || account.byHand != w.byHand || m.everReplaced, "the undo did not bring back the edit of %s", at)
		}
		w.require(maps.Equal(now, account.before) || account.byHand != w.byHand || m.everReplaced || !a.rollingBack || account.adopted,
			"after the undo the host has %v, and had %v", now, account.before)
		return
	}
	for _, place := range a.rules.Sync {
		for path, file := range m.inScope(sha, scope) {
			if rest, ok := strings.CutPrefix("/"+path, strings.TrimSuffix("/"+place.From, "/")); ok && file.Mode != repo.ModeSubmodule {
				m.holdsCommitsFile(place, place.To+rest, file, before, account.had)
			}
		}
	}
	if a.rules.Recipe.Apply == nil {
		return
	}
	for _, at := range slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(now))) {
		place := a.rules.Sync.At(at)
		w.require(before[at] == now[at] || slices.Contains(w.Runner.Exported.Synced, at) &&
			slices.Contains(w.Runner.Exported.Changed, strings.TrimPrefix(place.From+at[len(place.To):], "/")), "the sync changed %s, and apply is not told", at)
	}
}

func (m *model) holdsCommitsFile(place syncplan.Place, at string, file fake.File, before map[string]fake.Copy,
	had map[string][]syncplan.Access) {
	w, got := m.w, m.w.Files.Get(at)
	was, wasThere := before[at]
	w.require(got.File == file, "after the sync, %s is not the commit's", at)
	m.reach("a deletion undone", !wasThere && w.Repo.Files(m.applied)[place.From+at[len(place.To):]] == file)
	if file.Mode != repo.ModeFile || was.Mode == repo.ModeSymlink {
		return
	}
	want := syncplan.Access{Perm: 0o644}
	if wasThere {
		want = was.Access
		want.Perm &^= 0o111
	} else if slices.Contains(had[at], got.Access) { // one that comes back may have what it had then
		want = got.Access
	}
	if place.Mode != 0 {
		want.Perm = place.Mode
	}
	if place.Owner.Name != "" {
		want.UID, want.GID = place.Owner.UID, place.Owner.GID
	}
	w.require(got.Access == want, "after the sync, %s has the access %v, not %v", at, got.Access, want)
}

// syncBegunAgain reports that this phase had begun before, and was cut off in its sync.
func (m *model) syncBegunAgain() bool {
	a, cuts := m.attempt, m.state.InProgress.SyncCuts
	if a == nil || cuts <= a.syncCuts {
		return false
	}
	m.w.require(!a.commandRan, "a phase was begun again after one of its commands had started")
	m.reached["a sync begun again"] = true
	a.syncCuts = cuts
	return true
}
