package contract

import (
	"errors"
	"io/fs"
	"testing"
	"time"

	"pullgate/internal/gate/turn"
	"pullgate/internal/instance"
	"pullgate/internal/spool"
)

func notice(text spool.HTML) spool.Message { return spool.Message{Kind: spool.Notice, Text: text} }

// read is a message as the listener gets it.
func (s side) read(seq spool.Seq) spool.Message {
	s.t.Helper()
	far, _ := s.listener()
	data, err := far.Read(name, seq)
	s.must(err)
	m, err := spool.ParseMessage(data)
	s.must(err)
	return m
}

// outbox wants just these files, as root sees them.
func (s side) outbox(want ...turn.Waiting) {
	s.t.Helper()
	var got []turn.Waiting
	files, err := s.Spool.Outbox()
	for _, f := range files {
		s.recent(f.Since)
		got = append(got, turn.Waiting{Seq: f.Seq, Refused: f.Refused})
	}
	is(s, want)(got, err)
}

func (s side) recent(written time.Time) {
	s.t.Helper()
	s.want(s.Clock.Now().Sub(written).Abs() < time.Hour, "a file has the time %v", written)
}

func TestTheOutboxIsInTheOrderOfItsNames(t *testing.T) {
	both(t, func(s side) {
		far, _ := s.listener()
		s.outbox()
		ask := spool.Message{Kind: spool.Ask, Question: 1, Code: spool.Code{1}, Expires: noon, Text: "<b>a</b> &amp; é",
			Attachment: &spool.Attachment{Name: "a.diff", Data: []byte{0, 0xff}}}
		s.must(s.Spool.Put(10, notice("first try")), s.Spool.Put(9, ask), s.Spool.Put(10, notice("again")))
		s.outbox(turn.Waiting{Seq: 9}, turn.Waiting{Seq: 10})
		is(s, []spool.Seq{9, 10})(far.Outbox(name))
		is(s, ask)(s.read(9), nil)
		is(s, notice("again"))(s.read(10), nil)
	})
}

func TestEitherSideMayRemoveAMessageFirst(t *testing.T) {
	both(t, func(s side) {
		far, _ := s.listener()
		s.must(s.Spool.Put(1, notice("a")), s.Spool.Put(2, notice("b")), s.Spool.Withdraw(1), far.Remove(name, 2))
		s.want(errors.Is(failure(far.Read(name, 1)), fs.ErrNotExist), "a withdrawn message is not said to be gone")
		s.must(far.Remove(name, 1), far.Refuse(name, 1), s.Spool.Withdraw(2))
		s.outbox()
	})
}

func TestARefusedMessageStaysUntilRootWithdrawsIt(t *testing.T) {
	both(t, func(s side) {
		far, _ := s.listener()
		refused := turn.Waiting{Seq: 1, Refused: true}
		s.must(s.Spool.Put(1, notice("a")), far.Refuse(name, 1), none(far.Outbox(name)))
		s.outbox(refused)

		// After a crash, root writes it again.
		for _, again := range []func(instance.Name, spool.Seq) error{far.Refuse, far.Remove} {
			s.must(s.Spool.Put(1, notice("a")))
			s.outbox(turn.Waiting{Seq: 1}, refused)
			s.must(again(name, 1))
			s.outbox(refused)
		}
		s.must(s.Spool.Put(1, notice("a")), s.Spool.Withdraw(1))
		s.outbox()
	})
}

func TestTapsAndRequestsArriveInOrderAndApart(t *testing.T) {
	both(t, func(s side) {
		far, _ := s.listener()
		taps := []spool.Approval{{Code: spool.Code{1}, Action: spool.ActionApply}, {Code: spool.Code{2}, Action: spool.ActionSkip}}
		s.must(none(s.Spool.Inbox()), none(s.Spool.Requests()))
		s.must(far.Approve(name, 10, taps[1]), far.Approve(name, 9, taps[0]), far.Approve(name, 9, taps[0]),
			far.Request(name, 9, spool.Request{Command: spool.WordPause}))

		inbox, err := s.Spool.Inbox()
		s.want(err == nil && len(inbox) == 2, "the inbox gave %v, %v", inbox, err)
		for i, file := range inbox {
			s.recent(file.Since)
			s.want(!file.Request, "a tap is %+v", file)
			is(s, taps[i])(spool.ParseApproval(file.Data))
			s.must(s.Spool.Remove(file), s.Spool.Remove(file))
		}
		requests, err := s.Spool.Requests()
		s.want(err == nil && len(requests) == 1 && requests[0].Request, "the requests gave %v, %v", requests, err)
		is(s, spool.Request{Command: spool.WordPause})(spool.ParseRequest(requests[0].Data))
		s.must(s.Spool.Remove(requests[0]), none(s.Spool.Inbox()), none(s.Spool.Requests()))
	})
}

func TestAnAlarmIsAMessageAndIsRememberedUntilCalm(t *testing.T) {
	both(t, func(s side) {
		is(s, time.Time{})(s.Spool.Alarmed())
		s.must(s.Spool.Calm(), s.Spool.Alarm(noon, notice("a")))
		is(s, notice("a"))(s.read(spool.Seq(noon.UnixNano())), nil)
		at, err := s.start().Spool.Alarmed()
		is(s, noon)(at.UTC(), err)
		s.must(s.Spool.Calm())
		is(s, time.Time{})(s.Spool.Alarmed())
	})
}
