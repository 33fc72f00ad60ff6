package fleetsim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pullgate/internal/command"
	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/message"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// scene is a world in a test of one promise. The model watches it too.
type scene struct {
	*world
	t     *testing.T
	first repo.SHA
}

// emptyScene has members that have reported, and no commit.
func emptyScene(t *testing.T, hosts ...fleet.Host) *scene {
	s := &scene{world: newWorld(hosts...), t: t}
	s.tracing = true
	t.Cleanup(func() {
		if s.broken != "" {
			t.Error(s.broken)
		}
		if t.Failed() {
			t.Log("\n" + strings.Join(s.trace, "\n"))
		}
	})
	return s
}

// newScene starts with a fleet that has one commit, and an empty chat.
func newScene(t *testing.T, hosts ...fleet.Host) *scene {
	s := emptyScene(t, hosts...)
	s.first = s.push(good, "common")
	if !s.rollOut(30) {
		t.Fatal("the first commit was not rolled out")
	}
	s.minutes(2)
	s.trace, s.chat = nil, nil
	return s
}

func (s *scene) minutes(n int) { s.rounds(n, time.Minute) }

// approve pushes a commit and taps Apply. The first wave has its order on return.
func (s *scene) approve(t trait, dir string) repo.SHA {
	s.t.Helper()
	sha := s.push(t, dir)
	s.tick(s.lead)
	s.press(spool.ActionApply)
	return sha
}

func (s *scene) press(action spool.Action) {
	s.t.Helper()
	if !s.tap(action) {
		s.t.Fatalf("no message offers %s", action)
	}
	s.units(s.lead)
}

func (s *scene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *scene) edit(host fleet.Host, change func(*gate.Rules)) { s.member(host).Edit(change) }

// wantOn names all the hosts that have the files of sha from that very commit.
func (s *scene) wantOn(sha repo.SHA, want ...fleet.Host) {
	s.t.Helper()
	var got []fleet.Host
	for _, n := range s.members {
		if s.model.host(n).on == sha {
			got = append(got, n.name)
		}
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("on %s are %v, want %v", sha.Short(), got, want)
	}
}

// wantSaid looks for one new message with all these words, and forgets those before it.
func (s *scene) wantSaid(words ...string) spool.Message {
	s.t.Helper()
	for i, m := range s.chat {
		text := message.Plain(m.Text)
		if (m.Kind != spool.Edit && m.Kind != spool.Update) && !slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(text, w) }) {
			s.chat = s.chat[i+1:]
			return m
		}
	}
	s.t.Fatalf("no message says %q", words)
	return spool.Message{}
}

func (s *scene) wantQuiet() {
	s.t.Helper()
	for _, m := range s.chat {
		if m.Kind != spool.Edit && m.Kind != spool.Update {
			s.t.Fatalf("the owner was told: %s", message.Plain(m.Text))
		}
	}
}

// wantStates is the lead's view, as in "db1 soaked, web1 failed".
func (s *scene) wantStates(want string) {
	s.t.Helper()
	var got []string
	for _, row := range s.status(s.lead).Fleet.Members {
		got = append(got, fmt.Sprint(row.Host, " ", row.State))
	}
	if strings.Join(got, ", ") != want {
		s.t.Fatalf("the lead shows %v, want %s", got, want)
	}
}

func (s *scene) wantApplies(host fleet.Host, sha repo.SHA, want int) {
	s.t.Helper()
	got := 0
	for _, ran := range s.member(host).Runner.Ran {
		if ran.Role == command.Apply && ran.Tree.SHA == sha {
			got++
		}
	}
	if got != want {
		s.t.Fatalf("%s applied %s %d times, want %d", host, sha.Short(), got, want)
	}
}

func (s *scene) wantWaiting(n *node, words string) {
	s.t.Helper()
	if got := s.status(n).WaitingFor; !strings.Contains(got, words) {
		s.t.Fatalf("status of %s says %q, want %q in it", n.name, got, words)
	}
}
