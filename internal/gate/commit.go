package gate

import (
	"bytes"
	"encoding/json"
	"errors"
)

// save writes the state if it changed, and leaves the serial alone: a backup
// that lacks no more than a poll's time is as good as the original.
func (p *process) save() error {
	data, err := json.Marshal(p.st)
	if err != nil || bytes.Equal(data, p.saved) {
		return err
	}
	if err := p.Store.Save(data); err != nil {
		return stateError{err}
	}
	p.saved = data
	return nil
}

// saveTransition is save for a change that counts in the serial.
func (p *process) saveTransition() error {
	data, err := json.Marshal(p.st)
	if err != nil || bytes.Equal(data, p.saved) {
		return err
	}
	p.st.Serial++
	return p.save()
}

// commit is the commit point of a transition. After an error the process must
// not act on its state: the disk may have the old one or the new.
func (p *process) commit() error {
	serial := p.st.Serial
	if err := p.saveTransition(); err != nil || p.st.Serial == serial {
		return err
	}
	p.flush()
	return nil
}

// flush makes the world follow the saved state. Each part can be repeated.
func (p *process) flush() {
	owes := len(p.st.Pending)+len(p.st.Withdrawn)+len(p.st.Events) > 0
	p.flushErr = errors.Join(p.saveWitness(), p.Store.Wake(p.wantsApply()), p.sendOwed(), p.writeHistory(), p.Repo.Pin(p.st.pins()))
	if owes { // That a debt is paid need not be saved now, as paying twice is harmless.
		p.flushErr = errors.Join(p.flushErr, p.save())
	}
}

func (p *process) saveWitness() error {
	if p.witness == p.st.Serial {
		return nil
	}
	if err := p.Spool.SetWitness(p.st.Serial); err != nil {
		return err
	}
	p.witness = p.st.Serial
	return nil
}

// wantsApply reports whether apply has work that it can do now. While this
// holds, systemd starts it again and again.
func (p *process) wantsApply() bool {
	pr := p.st.InProgress
	switch {
	case pr == nil:
		return p.st.Approved != nil && !p.st.Approved.awaitsRepair() && p.rules != nil || p.due(p.now()) || p.soakDue()
	case pr.Running || pr.needsKeep():
		return true
	}
	return p.idle() == "" && !p.now().Before(p.st.Retry.at())
}

func (p *process) writeHistory() error {
	if len(p.st.Events) == 0 {
		return nil
	}
	if err := p.Store.Record(p.st.Events); err != nil {
		return err
	}
	for _, e := range p.st.Events {
		p.Log(e.level(), e.logLine())
	}
	p.st.Events = nil
	return nil
}

// commitRunning is the write that lets a command start. It needs the witness
// too, or a backup could bring the same step back unnoticed. After an error
// nothing has run, and the caller saves that over whichever state the disk has.
func (p *process) commitRunning() error {
	if err := p.commit(); err != nil {
		return err
	}
	return p.saveWitness()
}

// finish commits the end of a step. If the disk is full, the trees make room.
func (p *process) finish() error {
	if p.commit() == nil {
		return nil
	}
	if err := errors.Join(p.Runner.Clear(), p.save()); err != nil {
		return err
	}
	p.flush()
	return nil
}
