package drive

import (
	"cmp"
	"errors"
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/gate/fault"
	"pullgate/internal/gate/saved"
	"pullgate/internal/gate/turn"
	"pullgate/internal/message"
	"pullgate/internal/plain"
	"pullgate/internal/spool"
)

// recordRun records how the round went, and passes its error on.
func (p *process) recordRun(fetched bool, err error) error {
	if gate.Unsaved(err) {
		return err
	}
	alarmed, alarmErr := p.w.Spool.Alarmed()
	if err == nil {
		err = errors.Join(p.FlushErr, alarmErr)
	}
	switch r := p.Rules(); {
	case err != nil:
		p.fault(err)
	case !alarmed.IsZero(), r != nil && (fetched || p.Fault.Refusal()): // a run that did not fetch proves only the config
		if !alarmed.IsZero() || !p.Fault.Told.IsZero() {
			p.Notice(p.Say().Recovered())
		}
		p.Fault = fault.Fault{}
	}
	if r := p.Rules(); r == nil || r.Mode != gate.ModeOff {
		p.remind()
	}
	if saveErr := p.Save(); saveErr != nil {
		return errors.Join(err, saveErr)
	}
	if len(p.Pending) > 0 {
		p.Flush()
	}
	if err == nil && !alarmed.IsZero() {
		err = p.w.Spool.Calm()
	}
	return cmp.Or(err, p.FlushErr)
}

// fault records a failed run. The owner hears of it once it has lasted, and then
// daily; of a policy's refusal or an obstacle to the sync, at once.
func (p *process) fault(err error) {
	f, kind, now := &p.Fault, fault.KindOf(err), p.Now()
	if f.Kind == "" {
		f.Since = now
	}
	atOnce := kind == fault.Policy && f.Kind != fault.Policy || kind == fault.Sync && f.Told.IsZero()
	f.Kind, f.Cause, f.Since, f.Told = kind, gate.Cause(err), turn.NotAfter(f.Since, now), turn.NotAfter(f.Told, now)
	if atOnce || now.Sub(f.Told) >= turn.Day && now.Sub(f.Since) >= p.AlertAfter {
		f.Told = now
		p.Notice(p.Say().Fault(kind.Trouble(), f.Since, f.Cause))
	}
}

// remind tells the owner daily that the instance is paused or a commit held.
func (p *process) remind() {
	switch now := p.Now(); {
	case p.Paused() == "" && p.State().Held.IsZero():
		p.Reminded = time.Time{}
	case p.Reminded.IsZero() || p.Reminded.After(now):
		p.Reminded = now
	case now.Sub(p.Reminded) < turn.Day:
	case p.Paused() != "":
		p.Reminded = now
		p.Notice(p.Say().StillPaused())
	default:
		p.Reminded = now
		p.Notice(p.Say().StillHeld())
	}
}

// noteUnsaved leaves word for status of a fault that the state cannot record.
func noteUnsaved(w turn.World, cause error) error {
	poll, err := saved.LastPoll(w.Store)
	if err != nil {
		return err
	}
	if poll.Unsaved.Kind == "" {
		poll.Unsaved.Since = w.Clock.Now()
	}
	poll.Running, poll.Unsaved.Kind, poll.Unsaved.Cause = false, fault.Disk, plain.Shorten(gate.Cause(cause), 500)
	return w.Store.SetPoll(poll)
}

// alarm tells the owner, daily, of a fault that the state cannot record. If the
// state can at least be read, it waits for alert_after as any fault does.
func alarm(w turn.World, cause error) error {
	now, say := w.Clock.Now(), message.Writer{Instance: w.Name}
	var chat bool
	var alertAfter time.Duration
	data, _ := w.Store.Load() // nothing, if it cannot be read
	if f, err := saved.Read(data, w); err == nil {
		say.Host, say.Applied, say.Subjects, chat, alertAfter = f.Hostname, f.Applied.SHA, f.Subjects, f.Chat, f.AlertAfter
	} else if rules, err := w.Config(); err == nil { // else nobody knows whom to tell; the cause is in the log
		say.Host, chat = rules.Host, rules.Chat
	}
	poll, _ := saved.LastPoll(w.Store) // without it, the owner is told at once
	if !chat || now.Sub(poll.LastRun).Abs() < alertAfter {
		return nil
	}
	last, err := w.Spool.Alarmed()
	if err != nil || now.Sub(last).Abs() < turn.Day {
		return err
	}
	m := say.Alarm(cause)
	m.Kind = spool.Notice
	return w.Spool.Alarm(now, m)
}
