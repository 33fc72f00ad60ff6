package fake

import (
	"io/fs"
	"slices"

	"pullgate/internal/gate"
	"pullgate/internal/instance"
	"pullgate/internal/spool"
)

// ListenerDisk is the listener's side of the spool, and its state file.
type ListenerDisk struct {
	*Process
	// Approved, if set, sees each approval that reaches the inbox.
	Approved func(spool.Approval)
}

func (d ListenerDisk) Outbox(instance.Name) ([]spool.Seq, error) {
	return read(d.Process, "Listener.Outbox", func() (seqs []spool.Seq, _ error) {
		for _, l := range d.host.Spool.Outbox {
			if !l.Refused {
				seqs = append(seqs, l.Seq)
			}
		}
		return seqs, nil
	})
}

func (d ListenerDisk) Read(_ instance.Name, seq spool.Seq) ([]byte, error) {
	return read(d.Process, "Listener.Read", func() ([]byte, error) {
		if l, ok := d.host.Spool.waiting(seq); ok {
			return encode(l.Message), nil
		}
		return nil, fs.ErrNotExist
	})
}

func (d ListenerDisk) Remove(_ instance.Name, seq spool.Seq) error {
	return d.write("Listener.Remove", func() { d.host.Spool.unlink(seq, false) })
}

func (d ListenerDisk) Refuse(_ instance.Name, seq spool.Seq) error {
	return d.write("Listener.Refuse", func() {
		if l, ok := d.host.Spool.waiting(seq); ok {
			d.host.Spool.unlink(seq, false)
			l.Refused = true
			d.host.Spool.file(l)
		}
	})
}

func (d ListenerDisk) Approve(_ instance.Name, seq spool.Seq, a spool.Approval) error {
	return d.write("Listener.Approve", func() {
		if d.Approved != nil {
			d.Approved(a)
		}
		d.host.Receive(gate.Received{Name: seq.File(), Data: encode(a)})
	})
}

func (d ListenerDisk) Request(_ instance.Name, seq spool.Seq, r spool.Request) error {
	if r.Command == spool.WordResend && !d.host.ListenerStateLost {
		return fs.ErrNotExist // as for a listener that first starts before the instance has run
	}
	return d.write("Listener.Request", func() { d.host.Receive(gate.Received{Name: seq.File(), Request: true, Data: encode(r)}) })
}

func (d ListenerDisk) Load() ([]byte, error) {
	return value(d.Process, "Listener.Load", &d.host.ListenerState)
}

func (d ListenerDisk) Save(data []byte) error {
	return d.write("Listener.Save", func() { d.host.ListenerState = slices.Clone(data) })
}

func (ListenerDisk) Path() string { return "/var/lib/pullgate-listener/state.json" }
