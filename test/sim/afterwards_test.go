package sim

import (
	"log/slog"
	"slices"
	"strings"
	"testing"

	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/spool"
	"pullgate/test/fakebot"
)

// wantEnd wants a question closed, with its text above the given last lines.
func (s *scene) wantEnd(asked fakebot.Message, end string) {
	s.t.Helper()
	s.listen()
	now, _ := s.bot.Message(asked.ID)
	wantEqual(s, "the closed question", now.Text, asked.Text[:strings.LastIndexByte(asked.Text, '\n')+1]+end)
	wantEqual(s, "it has buttons", now.HasButtons(), false)
}

func TestAClosedQuestionKeepsItsText(t *testing.T) {
	const owner = " tapped by Test Owner (@test_owner).\n"
	s := newScene(t)
	b := s.offer(good)
	replaced := s.question(b)
	c := s.offer(good)
	s.wantEnd(replaced, "Replaced by a newer commit.")

	applied := s.question(c)
	s.yes(c)
	s.wantEnd(applied, "Apply"+owner+"Applied.")
	s.wantTold(1, ": applied\n"+c.Short()+` "Change 3"`, "changed, approved by ")

	d := s.offer(good)
	skipped := s.question(d)
	s.must(s.answer(spool.ActionSkip, d))
	s.wantEnd(skipped, "Answered at the terminal by root.\nSkipped. Nothing was changed.")

	e := s.offer(failsApply)
	failed := s.question(e)
	s.yes(e)
	s.wantEnd(failed, "Apply"+owner+"⚠ The apply failed, and was not rolled back.")
}

func TestAutoModeSaysWhatChanged(t *testing.T) {
	s := newScene(t, auto)
	s.push(good, "app/first")
	b := s.offer(good, "app/second")
	s.wantTold(1, ": applied\n"+b.Short(), "in auto mode", "• Change 2", "• Change 3", "• app/first (added)", "• app/second (added)")
}

func TestHistoryGoesWithStatus(t *testing.T) {
	s := newScene(t, func(r *gate.Rules) { r.Words = []spool.Word{spool.WordStatus} })
	b := s.offer(good)
	s.no(b)
	s.say(spool.WordHistory)
	s.units()
	s.wantTold(1, ": history", "applied "+s.base.Short()+` "Change 1"`, "skipped "+b.Short()+` "Change 2" by `)

	s.configure("no status", func(r *gate.Rules) { r.Words = []spool.Word{spool.WordFetch} })
	s.say(spool.WordHistory)
	s.units()
	s.wantTold(1, "the history command is not allowed")
}

func TestALostListenerStateStrandsNoQuestion(t *testing.T) {
	s := newScene(t, windowed)
	b := s.offer(good)
	for _, question := range []string{"Apply this commit?", "Keep it?"} {
		old := s.question(b, question)
		s.loseListenerState()
		s.units()
		copies := s.bot.Questions()
		wantLen(s, "messages with buttons", copies, 2)
		wantEqual(s, "the copy", copies[1].Text, old.Text)
		s.bot.Delete(old.ID)
		s.yes(b)
	}
	s.wantApplied(b)
	s.loseListenerState()
	s.units()
	s.wantNoQuestion()
}

func TestWithNoChatAMessageIsOneRecordOfItsLevel(t *testing.T) {
	s := newScene(t, auto, func(r *gate.Rules) { r.Chat = false })
	b := s.push(failsApply)
	levels := map[string]slog.Level{}
	world := s.World()
	world.Log = func(level slog.Level, text string) { levels[text] = level }
	s.must(drive.Run(world))
	_ = drive.Apply(world) // it fails
	for want, parts := range map[slog.Level][]string{
		slog.LevelInfo:  {"started " + b.String()},
		slog.LevelError: {"the apply failed", b.Short(), "Push a fix"},
	} {
		var got []slog.Level
		for text, level := range levels {
			if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) }) {
				got = append(got, level)
			}
		}
		wantList(s, "the levels of the records with "+parts[0], got, want)
	}
}
