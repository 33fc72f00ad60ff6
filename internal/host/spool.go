package host

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/gate/turn"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
	"pullgate/internal/spool"
)

// The spool directory.
const (
	outboxDir   = "outbox"
	inboxDir    = "inbox"
	requestsDir = "requests"
	witnessFile = "serial"
	alarmFile   = "alarm"
	// spareFile holds the room for one alarm.
	spareFile  = "spare"
	spareBytes = 32 << 10
)

// spoolDir is turn.Spool. It takes the listener's user and group from the
// directories, so it works while the config is refused.
type spoolDir struct{ *Host }

func (h *Host) inSpool(name string) string { return filepath.Join(h.dirs.SpoolOf(h.name), name) }

// prepareSpool makes the directories, or brings them to their owner and mode.
func (h *Host) prepareSpool(c *checked) error {
	if err := safefs.EnsureDir(h.inSpool(""), 0o755); err != nil {
		return err
	}
	h.tidy(sweep(h.inSpool("")))
	if !c.Rules.Chat {
		return nil
	}
	for _, box := range []struct {
		name  string
		perm  fs.FileMode
		owner safefs.Owner
	}{
		{outboxDir, 0o770, safefs.Owner{UID: os.Geteuid(), GID: c.listener.GID}},
		{inboxDir, 0o700, c.listener},
		{requestsDir, 0o700, c.listener},
	} {
		d, err := safefs.MakeDir(h.inSpool(box.name), box.perm, box.owner)
		if err != nil {
			return &problem.Problem{Place: h.inSpool(box.name), Cause: err.Error(), Fix: "it must be a real directory; remove it, and it is made again"}
		}
		h.tidy(errors.Join(d.Sweep(time.Now().Add(-tempLife)), d.Close()))
	}
	if _, err := os.Lstat(h.inSpool(spareFile)); err != nil {
		h.tidy(safefs.WriteFile(h.inSpool(spareFile), make([]byte, spareBytes), 0o600, safefs.Self()))
	}
	return nil
}

// in opens a directory that the listener can write, below one that it cannot.
func (s spoolDir) in(box string, work func(*safefs.Dir, safefs.Owner) error) error {
	if err := safefs.CheckDir(s.inSpool("")); err != nil {
		return err
	}
	return safefs.InDir(s.inSpool(box), func(d *safefs.Dir) error {
		owner, err := d.Owner()
		if err != nil {
			return err
		}
		return work(d, owner)
	})
}

// each visits the entries of a directory, if there is one. An entry may go at
// any moment.
func (s spoolDir) each(box string, visit func(d *safefs.Dir, owner safefs.Owner, name string, written time.Time) error) error {
	return ifThere(s.in(box, func(d *safefs.Dir, owner safefs.Owner) error {
		names, err := d.Names()
		for _, name := range names {
			written, failed := d.ModTime(name)
			if failed == nil {
				failed = visit(d, owner, name, written)
			}
			if ifThere(failed) != nil {
				return failed
			}
		}
		return err
	}))
}

func (s spoolDir) Put(seq spool.Seq, m spool.Message) error {
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return s.in(outboxDir, func(d *safefs.Dir, owner safefs.Owner) error {
		return d.Write(seq.File(), data, 0o640, safefs.Owner{UID: -1, GID: owner.GID})
	})
}

func (s spoolDir) Outbox() (waiting []turn.Waiting, err error) {
	err = s.each(outboxDir, func(_ *safefs.Dir, _ safefs.Owner, name string, written time.Time) error {
		if seq, refused, ok := spool.ParseSeq(name); ok {
			waiting = append(waiting, turn.Waiting{Seq: seq, Since: written, Refused: refused})
		}
		return nil
	})
	return waiting, err
}

func (s spoolDir) Withdraw(seq spool.Seq) error {
	return ifThere(s.in(outboxDir, func(d *safefs.Dir, _ safefs.Owner) error {
		return errors.Join(d.Remove(seq.File()), d.Remove(seq.RefusedFile()))
	}))
}

func (s spoolDir) Inbox() ([]gate.Received, error)    { return s.received(inboxDir) }
func (s spoolDir) Requests() ([]gate.Received, error) { return s.received(requestsDir) }

func (s spoolDir) received(box string) (files []gate.Received, err error) {
	err = s.each(box, func(d *safefs.Dir, owner safefs.Owner, name string, written time.Time) error {
		data, err := d.Read(name, spool.MaxApprovalBytes, owner.UID)
		var flaw string
		if junk, ok := errors.AsType[*safefs.Error](err); ok {
			flaw = "it " + junk.Cause
		} else if err != nil {
			return err
		}
		files = append(files, gate.Received{Name: name, Request: box == requestsDir, Since: written, Data: data, Flaw: flaw})
		return nil
	})
	return files, err
}

func (s spoolDir) Remove(file gate.Received) error {
	box := inboxDir
	if file.Request {
		box = requestsDir
	}
	return s.in(box, func(d *safefs.Dir, _ safefs.Owner) error { return d.Remove(file.Name) })
}

func (s spoolDir) Witness() (uint64, error) {
	data, err := safefs.ReadFile(s.inSpool(witnessFile), maxSmallFile)
	if err != nil {
		return 0, ifThere(err)
	}
	serial, err := strconv.ParseUint(strings.TrimSpace(string(data)), 10, 64)
	if err != nil {
		return 0, &problem.Problem{Place: s.inSpool(witnessFile), Cause: "it holds no number",
			Fix: "remove it, unless the state was restored from a backup since the last run"}
	}
	return serial, nil
}

func (s spoolDir) SetWitness(serial uint64) error {
	if err := safefs.EnsureDir(s.inSpool(""), 0o755); err != nil {
		return err
	}
	return safefs.WriteFile(s.inSpool(witnessFile), fmt.Appendln(nil, serial), 0o600, safefs.Self())
}

// Alarm gives the spare file's room to the message. The marker is empty, and
// its time is all that it says.
func (s spoolDir) Alarm(now time.Time, m spool.Message) error {
	if err := safefs.CheckDir(s.inSpool("")); err != nil {
		return err
	}
	s.tidy(remove(s.inSpool(spareFile)))
	if err := s.Put(spool.Seq(0).Next(now), m); err != nil {
		return err
	}
	if err := safefs.WriteFile(s.inSpool(alarmFile), nil, 0o600, safefs.Self()); err != nil {
		return err
	}
	return os.Chtimes(s.inSpool(alarmFile), now, now)
}

func (s spoolDir) Alarmed() (time.Time, error) {
	info, err := os.Lstat(s.inSpool(alarmFile))
	if err != nil {
		return time.Time{}, ifThere(err)
	}
	return info.ModTime(), nil
}

func (s spoolDir) Calm() error { return remove(s.inSpool(alarmFile)) }
