package gate

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"time"

	"pullgate/internal/fleet"
	"pullgate/internal/message"
	"pullgate/internal/repo"
)

// What a lead and a member share. Package fleet decides; the files fleet_*.go
// put its decisions in order, and join them to the gate.

// boardError tells trouble with the board, or with what it holds, from other faults.
type boardError struct{ error }

func (e boardError) Unwrap() error { return e.error }

// configureFleet follows a new config.
func (st *State) configureFleet(r fleet.Rules, now time.Time) {
	if l := st.Lead; l != nil && (r.Role != fleet.RoleLead || l.Fleet != r.Name) {
		st.dropRollout(message.ConfigChanged, now)
		st.Lead, st.Unsure = nil, true // what it counted as applied never was, on this host
	}
	if m := st.Member; m != nil && (r.Role != fleet.RoleMember || m.Fleet != r.Name) {
		st.Member = nil
	}
	switch r.Role {
	case fleet.RoleLead:
		st.Lead = cmp.Or(st.Lead, &fleet.Lead{Fleet: r.Name})
		st.Lead.Reconfigure(r, now)
	case fleet.RoleMember:
		st.Member = cmp.Or(st.Member, &fleet.Member{Fleet: r.Name})
		st.Member.Reconfigure()
	}
}

// pollFleet comes before the branch in each round. It reports whether it reached
// the board, which it does also while the instance is paused or waits for Keep.
func (p *process) pollFleet() (reached bool, err error) {
	p.configureLate()
	switch {
	case p.rules == nil || p.rules.Mode == ModeOff:
	case p.st.Member != nil:
		reached, err = p.pollAsMember()
	case p.st.Lead != nil:
		err = p.pollAsLead()
		reached = err == nil
	}
	if errors.Is(err, errOvertaken) {
		p.Log(slog.LevelInfo, errOvertaken.Error())
		return false, nil
	}
	return reached, err
}

// reader is a lead or a member.
type reader interface {
	Unread(fleet.Rules, fleet.Look) (orders, reports map[fleet.Ref]repo.SHA)
}

// lookAtBoard lists the board's branches, and reads those that are new to who.
func (p *process) lookAtBoard(who reader) (look fleet.Look, err error) {
	r := p.rules.Fleet
	look.Posts = map[fleet.Ref]fleet.Post{}
	read := func(branches map[fleet.Ref]repo.SHA, limit int) error {
		if len(branches) == 0 {
			return nil
		}
		posts, err := p.Board.Read(branches, limit)
		maps.Copy(look.Posts, posts)
		return err
	}
	err = p.atBoard(func() (err error) {
		look.Branches, err = p.Board.List(r.Refs())
		if err != nil {
			return err
		}
		orders, reports := who.Unread(r, look)
		return errors.Join(read(orders, fleet.MaxOrderBytes), read(reports, fleet.MaxReportBytes))
	})
	return look, err
}

// publish comes after the write that holds out's serial or counter.
func (p *process) publish(out *fleet.Outgoing) error {
	if out == nil {
		return nil
	}
	if err := p.save(); err != nil {
		return err
	}
	if err := p.saveWitness(); err != nil {
		return err
	}
	return p.atBoard(func() error { return p.Board.Publish(out.Ref, out.Files) })
}

// atBoard does work without the lock. If it returns nil, the config is as before.
func (p *process) atBoard(work func() error) error {
	config := p.rules.Digest
	err := p.unlocked(work)
	if unsaved(err) {
		return err
	}
	p.configureLate()
	switch {
	case p.rules == nil || p.rules.Digest != config:
		return cmp.Or(p.refusal, errOvertaken)
	case err != nil:
		return boardError{err}
	}
	return nil
}

// configureLate reads the config that a Keep window has put off, for a member:
// it needs the board to keep its change.
func (p *process) configureLate() {
	if p.st.Member != nil && p.rules == nil && p.refusal == nil {
		p.configure()
	}
}

// inFleet reports a lead or a member.
func (st *State) inFleet() bool { return st.Lead != nil || st.Member != nil }

// SignAfresh follows a new signing key: the next run publishes under it.
func SignAfresh(w World) error {
	return asOwner(w, func(p *process) error {
		if p.rules != nil {
			p.st.configureFleet(p.rules.Fleet, p.now())
		}
		return p.refusal
	})
}
