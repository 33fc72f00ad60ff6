package gate

import (
	"errors"
	"time"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/message"
	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/spool"
)

// FaultKind is what a run failed at.
type FaultKind string

const (
	FaultConfig FaultKind = "config"
	FaultPolicy FaultKind = "policy"
	FaultFetch  FaultKind = "fetch"
	FaultBoard  FaultKind = "board"
	FaultSync   FaultKind = "sync"
	FaultOther  FaultKind = "other"
	// Only status has these: a run does not fail at them, or cannot save that.
	FaultApply FaultKind = "apply"
	FaultState FaultKind = "state"
	FaultDisk  FaultKind = "disk"
)

func (k FaultKind) trouble() message.Trouble {
	switch k {
	case FaultConfig:
		return message.ConfigRefused
	case FaultPolicy:
		return message.PolicyRefuses
	case FaultFetch:
		return message.FetchFails
	case FaultBoard:
		return message.BoardFails
	case FaultSync:
		return message.SyncBlocked
	}
	return message.RunsFail
}

// Fault is an unbroken series of failed runs.
type Fault struct {
	Kind  FaultKind `json:"kind"`
	Cause string    `json:"cause"` // of the latest
	Since time.Time `json:"since"`
	Told  time.Time `json:"told,omitzero"`
}

func (f Fault) refusal() bool { return f.Kind == FaultConfig || f.Kind == FaultPolicy }

// fetchError tells a failed fetch from other faults.
type fetchError struct{ error }

func (e fetchError) Unwrap() error { return e.error }

func kindOf(err error) FaultKind {
	if r, ok := errors.AsType[*problem.Refusal](err); ok && r.Policy {
		return FaultPolicy
	} else if ok {
		return FaultConfig
	}
	if _, ok := errors.AsType[fetchError](err); ok {
		return FaultFetch
	}
	if _, ok := errors.AsType[boardError](err); ok {
		return FaultBoard
	}
	if _, ok := errors.AsType[*syncplan.Obstacle](err); ok {
		return FaultSync
	}
	return FaultOther
}

// causeOf is an error as the state keeps it.
func causeOf(err error) string { return plain.CleanLines(plain.Shorten(err.Error(), 2000)) }

// fault records a failed run. The owner hears of it once it has lasted, and
// then daily; of a policy's refusal or an obstacle to the sync, at once.
func (st *State) fault(err error, now time.Time) {
	f, kind := &st.Fault, kindOf(err)
	if f.Kind == "" {
		f.Since = now
	}
	refused := kind == FaultPolicy && f.Kind != FaultPolicy || kind == FaultSync && f.Told.IsZero()
	f.Kind, f.Cause = kind, causeOf(err)
	if refused || now.Sub(f.Told) >= day && now.Sub(f.Since) >= st.AlertAfter {
		f.Told = now
		st.notice(st.say().Fault(kind.trouble(), f.Since, f.Cause), now)
	}
}

// healthy records a good run. One that did not fetch proves only the config.
func (st *State) healthy(fetched bool, now time.Time) {
	f := st.Fault
	if !fetched && !f.refusal() {
		return
	}
	st.Fault = Fault{}
	if !f.Told.IsZero() {
		st.notice(st.say().Recovered(), now)
	}
}

// remind tells the owner daily that the instance is paused or a commit held.
func (st *State) remind(paused Pause, now time.Time) {
	switch {
	case paused == "" && st.Held.IsZero():
		st.Reminded = time.Time{}
	case st.Reminded.IsZero():
		st.Reminded = now
	case now.Sub(st.Reminded) >= day:
		st.Reminded = now
		if paused != "" {
			st.notice(st.say().StillPaused(), now)
		} else {
			st.notice(st.say().StillHeld(), now)
		}
	}
}

// alarm tells the owner, daily, of a fault that the state cannot record. If
// the state can at least be read, it waits for alert_after as any fault does.
func alarm(w World, cause error) error {
	now := w.Clock.Now()
	saved, _ := w.Store.Load() // nothing, if it cannot be read
	st, err := ParseState(saved)
	if err != nil {
		rules, err := w.Config()
		if err != nil {
			return nil // no way to know whom to tell; the cause is in the log
		}
		st = &State{Instance: w.Name, Host: rules.Host, Chat: rules.Chat}
	}
	poll, _ := lastPoll(w, st) // without it, the owner is told at once
	if !st.Chat || now.Sub(poll.LastRun).Abs() < st.AlertAfter {
		return nil
	}
	last, err := w.Spool.Alarmed()
	if err != nil || now.Sub(last).Abs() < day {
		return err
	}
	m := st.say().Alarm(cause)
	m.Kind = spool.Notice
	return w.Spool.Alarm(now, m)
}
