package host

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"pullgate/internal/gate/turn"
	"pullgate/internal/safefs"
)

// pollFile keeps its size and is written in place, so that a write needs no
// room on the disk. It is never synced.
const (
	pollFile  = "poll.json"
	pollBytes = 4 << 10
)

// withPoll opens the file under a lock, so that a reader sees one write whole.
func (s store) withPoll(flags, lock int, work func(*os.File) error) error {
	f, err := os.OpenFile(s.inState(pollFile), flags|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	if err = unix.Flock(int(f.Fd()), lock); err == nil {
		err = work(f)
	}
	return errors.Join(err, f.Close())
}

func (s store) LastPoll() (poll turn.Poll, err error) {
	err = s.withPoll(os.O_RDONLY, unix.LOCK_SH, func(f *os.File) error {
		if json.NewDecoder(f).Decode(&poll) != nil {
			poll = turn.Poll{} // a power cut left it in part, and the next run writes it again
		}
		return nil
	})
	return poll, ifThere(err)
}

func (s store) SetPoll(poll turn.Poll) error {
	data, err := json.Marshal(poll)
	if err != nil {
		return err
	}
	data = append(data, bytes.Repeat([]byte{' '}, max(pollBytes-len(data), 0))...)
	return s.withPoll(os.O_WRONLY|os.O_CREATE, unix.LOCK_EX, func(f *os.File) error {
		_, err := f.Write(data)
		return err
	})
}

// Writable's file is gone before the kernel would write it to the disk.
func (s store) Writable() error {
	probe := s.inState(safefs.TempPrefix + "room")
	return errors.Join(os.WriteFile(probe, []byte{0}, 0o600), ifThere(os.Remove(probe)))
}
