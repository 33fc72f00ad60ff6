package gate

import (
	"cmp"
	"fmt"
	"log/slog"

	"pullgate/internal/plain"
	"pullgate/internal/spool"
)

// takeTaps empties the inbox. Each tap is in the state before its file goes.
func (p *process) takeTaps() error {
	inbox, err := p.Spool.Inbox()
	if err != nil {
		return err
	}
	for _, file := range inbox {
		p.takeFile(file)
		if err := p.commit(); err != nil {
			return err
		}
		if err := p.Spool.Remove(file); err != nil {
			return err
		}
	}
	return nil
}

func (p *process) takeFile(file Received) {
	a, err := spool.ParseApproval(file.Data)
	if err != nil {
		p.Log(slog.LevelWarn, fmt.Sprintf("removing %s from the inbox: %s", plain.Clean(file.Name), cmp.Or(file.Flaw, err.Error())))
		return
	}
	known := p.takeTap(a)
	if !known {
		p.Log(slog.LevelWarn, "ignoring a tap that matches no question, or is by somebody who may not approve")
	}
}

// takeTap reports whether the code was one that root gave out.
func (p *process) takeTap(a spool.Approval) bool {
	st, before := p.st, p.st.Approved
	who, counts := tapper(st.Approvers, a.User)
	if !counts {
		st.turnAway(a, p.now())
		return false
	}
	known := p.answerScheduled(a, who) || p.tapRollout(a, who)
	if known {
		return true
	}
	known = st.answer(a, who, p.idle(), p.now())
	if before != nil || st.Approved == nil {
		return known
	}
	if p.refusal != nil {
		st.reply(st.Approved.ID, st.say().PutOff(st.Approved.about(), p.refusal), p.now())
	}
	p.holdForHours()
	st.closeVote(p.now())
	return true
}
