package fake

import (
	"slices"
	"strings"
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/gate/turn"
	"pullgate/internal/spool"
)

// Spool is the instance's spool directory.
type Spool struct {
	Outbox          []Letter        // in order
	Inbox, Requests []gate.Received // in order
	Witness         uint64
	Alarmed         time.Time

	last spool.Seq // of the files that Tap and Request made
}

// Letter is a file of the outbox.
type Letter struct {
	turn.Waiting
	Message spool.Message
}

// Take empties the outbox, as a listener that delivers everything.
func (s *Spool) Take() (messages []spool.Message) {
	for _, l := range s.Outbox {
		messages = append(messages, l.Message)
	}
	s.Outbox = nil
	return messages
}

// Drop removes a file of the outbox, if it is there.
func (s *Spool) Drop(seq spool.Seq) {
	s.Outbox = slices.DeleteFunc(s.Outbox, func(l Letter) bool { return l.Seq == seq })
}

func (s *Spool) put(seq spool.Seq, m spool.Message, now time.Time) {
	s.file(Letter{turn.Waiting{Seq: seq, Since: now}, m})
}

// file writes a letter. A refused one has another name than a waiting one, so
// both can lie there, the waiting one first.
func (s *Spool) file(l Letter) {
	s.unlink(l.Seq, l.Refused)
	i := len(s.Outbox)
	for i > 0 && (s.Outbox[i-1].Seq > l.Seq || s.Outbox[i-1].Seq == l.Seq && !l.Refused) {
		i--
	}
	s.Outbox = slices.Insert(s.Outbox, i, l)
}

func (s *Spool) unlink(seq spool.Seq, refused bool) {
	s.Outbox = slices.DeleteFunc(s.Outbox, func(l Letter) bool { return l.Seq == seq && l.Refused == refused })
}

func (s *Spool) waiting(seq spool.Seq) (Letter, bool) {
	if i := slices.IndexFunc(s.Outbox, func(l Letter) bool { return l.Seq == seq && !l.Refused }); i >= 0 {
		return s.Outbox[i], true
	}
	return Letter{}, false
}

func (s *Spool) queueOf(file gate.Received) *[]gate.Received {
	if file.Request {
		return &s.Requests
	}
	return &s.Inbox
}

func (s *Spool) remove(file gate.Received) {
	queue := s.queueOf(file)
	*queue = slices.DeleteFunc(*queue, func(r gate.Received) bool { return r.Name == file.Name })
}

// Receive puts any file of the listener's into the inbox or the requests. It
// fills in the name if that is empty, and the time.
func (h *Host) Receive(file gate.Received) {
	s := &h.Spool
	file.Since = h.Time()
	if file.Name == "" {
		s.last = s.last.Next(h.Now)
		file.Name = s.last.File()
	}
	s.remove(file)
	queue := s.queueOf(file)
	*queue = append(*queue, file)
	slices.SortFunc(*queue, func(a, b gate.Received) int { return strings.Compare(a.Name, b.Name) })
}

// Tap writes an approval, as the listener does.
func (h *Host) Tap(code spool.Code, action spool.Action) {
	h.Receive(gate.Received{Data: encode(spool.Approval{Code: code, Action: action})})
}

// Request writes a chat command, as the listener does.
func (h *Host) Request(word spool.Word) {
	h.Receive(gate.Received{Request: true, Data: encode(spool.Request{Command: word})})
}

type spoolView struct {
	p    *Process
	disk *Spool
}

func (s spoolView) Put(seq spool.Seq, m spool.Message) error {
	return s.p.write("Spool.Put", func() { s.disk.put(seq, m, s.p.host.Now) })
}

func (s spoolView) Outbox() ([]turn.Waiting, error) {
	return read(s.p, "Spool.Outbox", func() (files []turn.Waiting, _ error) {
		for _, l := range s.disk.Outbox {
			files = append(files, l.Waiting)
		}
		return files, nil
	})
}

func (s spoolView) Withdraw(seq spool.Seq) error {
	return s.p.write("Spool.Withdraw", func() { s.disk.Drop(seq) })
}

func (s spoolView) Inbox() ([]gate.Received, error) {
	files, err := value(s.p, "Spool.Inbox", &s.disk.Inbox)
	return slices.Clone(files), err
}

func (s spoolView) Requests() ([]gate.Received, error) {
	files, err := value(s.p, "Spool.Requests", &s.disk.Requests)
	return slices.Clone(files), err
}

func (s spoolView) Remove(file gate.Received) error {
	return s.p.write("Spool.Remove", func() { s.disk.remove(file) })
}

func (s spoolView) Witness() (uint64, error) { return value(s.p, "Spool.Witness", &s.disk.Witness) }

func (s spoolView) SetWitness(serial uint64) error {
	return s.p.write("Spool.SetWitness", func() { s.disk.Witness = serial })
}

func (s spoolView) Alarm(now time.Time, m spool.Message) error {
	return s.p.write("Spool.Alarm", func() {
		s.disk.put(spool.Seq(0).Next(now), m, now)
		s.disk.Alarmed = now
	})
}

func (s spoolView) Alarmed() (time.Time, error) { return value(s.p, "Spool.Alarmed", &s.disk.Alarmed) }

func (s spoolView) Calm() error {
	return s.p.write("Spool.Calm", func() { s.disk.Alarmed = time.Time{} })
}
