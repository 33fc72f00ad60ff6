package sim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/gate/reason"
	"pullgate/internal/gate/saved"
	"pullgate/internal/message"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/review/change"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// rewrite changes the state on the disk, as a bug in a driver might have.
func (s *scene) rewrite(change func(*saved.File)) {
	s.t.Helper()
	st := s.Store.State()
	change(st)
	data, err := json.Marshal(st)
	s.must(err)
	s.Store.Data = data
}

// approvedScene has a watched change that two people approved, and that apply has yet to take.
func approvedScene(t *testing.T) (s *scene, sha repo.SHA) {
	s = newScene(t, synced, needs(1), func(r *gate.Rules) { r.Watch, r.Quorum.NeedWatched = pattern.Globs{"policy/**"}, 2 })
	sha = s.offer(good, "app/conf", "policy/sudoers")
	s.by(ops, sha, yes)
	m := s.question(sha)
	s.tapAs(dba, m, m.Keyboard.Rows[0][yes])
	s.listen()
	s.stopAt("Runner.Export", 1)
	s.must(s.apply())
	wantSet(s, "the approval", s.Store.State().Approved)
	return s, sha
}

func TestNoWrongApprovalInTheStateIsApplied(t *testing.T) {
	type wrong func(s *scene, st *saved.File, a *gate.Approval)
	for _, c := range []struct {
		name string
		why  reason.Reason
		do   wrong
	}{
		{"sound", "", func(*scene, *saved.File, *gate.Approval) {}},
		{"no votes", reason.TooFewVotes, func(_ *scene, _ *saved.File, a *gate.Approval) { a.Ballot.Votes = nil }},
		{"a lowered quorum", reason.TooFewVotes, func(_ *scene, _ *saved.File, a *gate.Approval) {
			a.Ballot, a.Shown.Watched = quorum.Ballot{Votes: a.Ballot.Votes[:1]}, 0
		}},
		{"one person twice", reason.TooFewVotes, func(_ *scene, _ *saved.File, a *gate.Approval) {
			a.Ballot.Votes = []quorum.Person{{Name: "a", ID: 0}, {Name: "b", ID: owner}}
		}},
		{"a stranger's vote", reason.TooFewVotes, func(_ *scene, _ *saved.File, a *gate.Approval) { a.Ballot.Votes[1].ID = stranger }},
		{"nobody's", reason.NoApproval, func(_ *scene, _ *saved.File, a *gate.Approval) { a.Via = "" }},
		{"auto in ask mode", reason.NeedsPerson, func(_ *scene, _ *saved.File, a *gate.Approval) { a.Via = gate.ViaAuto }},
		{"an order with no fleet", reason.NoApproval, func(_ *scene, _ *saved.File, a *gate.Approval) { a.Via = gate.ViaFleet }},
		{"expired", reason.ApplyTooLate, func(s *scene, _ *saved.File, a *gate.Approval) { a.Expires = s.Now }},
		{"from the future", reason.ClockSetBack, func(s *scene, _ *saved.File, a *gate.Approval) { a.Asked = s.Now.Add(time.Hour) }},
		{"under another config", reason.ConfigChanged, func(_ *scene, _ *saved.File, a *gate.Approval) { a.Config[0]++ }},
		{"for other places", reason.ConfigChanged, func(_ *scene, _ *saved.File, a *gate.Approval) { a.Sync[0].To = "/etc" }},
		{"for another scope", reason.ConfigChanged, func(_ *scene, _ *saved.File, a *gate.Approval) { a.Scope = pattern.List{"app/**"} }},
		{"for another commit", reason.UnseenChange, func(s *scene, _ *saved.File, a *gate.Approval) {
			a.SHA = s.push(good)
			_, _ = s.plan()
		}},
		{"with fewer files shown", reason.UnseenChange, func(_ *scene, _ *saved.File, a *gate.Approval) {
			a.Shown.Paths = pattern.SetOf([]string{"app/conf"})
		}},
		{"with an edit not shown", reason.UnseenDrift, func(s *scene, _ *saved.File, _ *gate.Approval) { s.handEdit("conf") }},
		{"with a no not named", reason.UnseenNo, func(_ *scene, st *saved.File, a *gate.Approval) {
			st.Noes = []gate.No{{ID: 1, Kind: verdict.Skipped, Paths: pattern.SetOf([]string{"app/conf"})}}
		}},
		{"a return to what never ran", reason.NeverRan, func(_ *scene, _ *saved.File, a *gate.Approval) { a.Intent = gate.Rollback }},
		{"a recall with no rollout", reason.NeverRan, func(_ *scene, _ *saved.File, a *gate.Approval) { a.Intent = gate.Recall }},
		{"in a freeze", reason.OutsideHours, func(s *scene, st *saved.File, _ *gate.Approval) { st.Freeze.Until = s.Now.Add(time.Hour) }},
		{"an Apply now that the config forbids", reason.OutsideHours, func(s *scene, st *saved.File, a *gate.Approval) {
			st.Freeze.Until, a.Urgent = s.Now.Add(time.Hour), true
		}},
		{"while paused", reason.IsPaused, func(s *scene, _ *saved.File, _ *gate.Approval) { s.Store.Pause = gate.PausedByHand }},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, sha := approvedScene(t)
			s.rewrite(func(st *saved.File) { c.do(s, st, st.Approved) })
			s.must(drive.Apply(s.World())) // not under the model, which did not see the rewrite
			last := s.Store.History[len(s.Store.History)-1]
			if c.why == "" {
				s.wantApplied(sha)
				return
			}
			s.wantRan()
			s.wantApplied(s.base)
			wantEqual(s, "the last event", string(last.Event)+": "+last.Detail, "ignored: "+string(c.why))
		})
	}
}

func TestAnApprovalThatWasStoredAsVoidIsNotApplied(t *testing.T) {
	s, sha := approvedScene(t)
	a := s.Store.State().Approved
	current := bytes.Replace(s.Store.Data, []byte(`"approved":{`), []byte(`"approved":{"void":"the config changed",`), 1)
	released := fmt.Appendf(nil, `{"version":2,"serial":%d,"instance":"web","config":%q,"applied":{"sha":%q},"approved":{"id":1,
		"code":%q,"sha":%q,"asked":%q,"expires":%q,"void":"the config changed","ballot":{"need":2},"via":"terminal"}}`,
		s.Spool.Witness, a.Config, s.base, a.Code.Reveal(), sha, a.Asked.Format(time.RFC3339), a.Expires.Format(time.RFC3339))
	s.Store.Data = current
	s.wantError(drive.Apply(s.World()), "the state cannot be read")
	s.Store.Data = released
	s.must(drive.Apply(s.World()))
	s.wantRan()
}

func TestAStateThatBreaksAnInvariantIsNotActedOn(t *testing.T) {
	for name, spoil := range map[string]func(*saved.File){
		"two open questions":   func(st *saved.File) { st.Questions = []gate.Question{{Open: true}, {Open: true}} },
		"open and void":        func(st *saved.File) { st.Questions = []gate.Question{{Open: true, Void: reason.LeftBranch}} },
		"approved in an apply": func(st *saved.File) { st.InProgress = &gate.Progress{Offer: st.Approved.Offer} },
		"a rollout on a host":  func(st *saved.File) { st.Standing = st.Approved },
		"a list too long":      func(st *saved.File) { st.Past = make([]change.Release, gate.MaxPast+1) },
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := approvedScene(t)
			s.rewrite(spoil)
			s.wantError(drive.Apply(s.World()), "it is damaged")
			s.wantRan()
		})
	}
}

func TestAutoModeAsksAboutTheFilesOfAFailedCommitUnderAnotherSHA(t *testing.T) {
	s := newScene(t, auto, rollsBack)
	failed := s.ship(failsApply)
	s.Runner.Ran = nil
	amended := s.amend()
	s.tick()
	s.wantRan()
	s.question(amended, "the same files as "+failed.Short()+", which failed")
	s.wantApplied(s.ship(good))
}

func TestAnApprovedChangeLiftsTheNoThatItsQuestionNamed(t *testing.T) {
	s := newScene(t)
	s.ship(good)
	s.undo(s.base)
	fix := s.offer(good)
	s.question(fix, undoneWarning)
	s.yes(fix)
	s.Edit(auto)
	s.wantApplied(s.ship(good))
}

func TestAMissedKeepMakesAutoModeAsk(t *testing.T) {
	s := newScene(t, auto, windowed)
	s.offer(good)
	s.wait(window)
	s.units()
	s.wantApplied(s.base)
	s.question(s.offer(good), undoneWarning)
}

func TestNoLowerTagGetsAroundANo(t *testing.T) {
	s := tagScene(t)
	lower := s.tag("v2.0.0", s.push(good, "docs/readme"))
	higher := s.tag("v2.0.1", s.commit(lower, s.Repo.Files(s.base).With("app/conf", s.fresh()), good))
	s.tick()
	s.no(higher)
	s.Edit(auto)
	s.tick()
	s.wantRan()
	s.question(lower, higher.Short()+", which you skipped")
}

func TestAnApprovalThatWaitsEndsWithItsApprover(t *testing.T) {
	s := evening(t, needs(1))
	sha := s.offer(good)
	s.by(owner, sha, yes)
	s.wantStatus("will be applied on")
	s.Rules.Quorum.Team = quorum.NewTeam(dba, nil) // owner_id is no part of the config's digest
	_ = s.run()
	s.wantTold(1, "not applied, as "+string(reason.TooFewVotes))
	wantNil(s, "the approval", s.Store.State().Approved)
}

func TestAReapplyIntoANewPlaceListsItsFilesAndTakesTheQuorumAndTheHours(t *testing.T) {
	s := newScene(t, synced, needs(1), func(r *gate.Rules) { r.Watch, r.Quorum.NeedWatched = pattern.Globs{"policy/**"}, 2 })
	sha := s.push(good, "policy/sudoers")
	s.deploy()
	s.wantApplied(sha)
	s.must(s.freeze(time.Hour))
	s.listen()
	s.Edit(func(r *gate.Rules) { r.Sync = append(r.Sync, syncplan.Place{To: "/etc/sudoers.d", From: "policy"}) })
	_, err := drive.Reapply(s.World())
	s.must(err)
	ask := s.Spool.Take()[0]
	for _, part := range []string{"policy/sudoers (added", "Watched path changed (1)", "needs 2 approvals"} {
		s.want(strings.Contains(message.Plain(ask.Text), part), "the question lacks %q:\n%s", part, ask.Text)
	}
	for _, user := range []quorum.UserID{ops, dba} {
		s.forgeAs(user, ask.Code, spool.ActionApply)
		s.must(drive.Apply(s.World()))
		wantEqual(s, "the files in the new place", len(s.Files.In("/etc/sudoers.d")), 0)
	}
	s.wait(time.Hour)
	s.must(drive.Apply(s.World()))
	wantEqual(s, "the files in the new place", len(s.Files.In("/etc/sudoers.d")), 1)
}

func TestAutoModeWithAWatchQuorumReportsADeadListener(t *testing.T) {
	s := newScene(t, auto, needs(1), func(r *gate.Rules) { r.Watch, r.Quorum.NeedWatched = pattern.Globs{"policy/**"}, 2 })
	s.push(good, "policy/sudoers")
	s.must(s.run())
	s.wait(11 * time.Minute)
	s.push(good, "policy/sudoers")
	s.wantError(s.run(), "the listener is not sending")
}

func TestATapUnderARefusedConfigGetsItsHoursOnceThatIsMended(t *testing.T) {
	s := evening(t)
	sha := s.offer(good)
	s.Refusal = configRefusal()
	s.tapOnly(sha, yes)
	_ = s.apply()
	s.wantTold(1, "your approval waits", "Put the config back as it was by")
	s.Refusal = nil
	s.tick()
	s.wantStatus("will be applied on")
	s.wait(tillMorning)
	s.tick()
	s.wantApplied(sha)
}

// meddle changes every string and number that a value leads to, as far as another
// package can.
func meddle(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		meddle(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			meddle(v.Field(i))
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			meddle(v.Index(i))
		}
	default:
		if v.CanSet() {
			v.SetZero()
		}
	}
}

func TestADriverCannotChangeTheCoreThroughWhatItIsGiven(t *testing.T) {
	s, sha := approvedScene(t)
	w := s.World()
	tx, _, err := gate.Open(gate.World{Config: w.Config, NewCode: w.Clock.NewCode, Store: w.Store, Spool: w.Spool,
		Host: w.Host(), Objects: change.Store{Repo: w.Repo}}, 0)
	s.must(err)
	defer tx.Close()
	for more := true; more; {
		before, _ := json.Marshal(tx.State())
		for _, given := range []any{tx.State(), tx.Rules(), tx.Outcomes()} {
			meddle(reflect.ValueOf(given))
		}
		after, _ := json.Marshal(tx.State())
		wantEqual(s, "the state", string(after), string(before))
		more, err = tx.Step()
		s.must(err)
		_, err = tx.Commit(tx.Sections(), true)
		s.must(err)
	}
	s.wantApplied(sha)
	wantList(s, "the command", s.Runner.Ran[0].Argv, "/bin/apply")
}
