package lead

import (
	"fmt"

	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gate/history"
	"pullgate/internal/message"
)

func (d *Driver) member(name string) (fleet.Host, error) {
	if d.Lead == nil {
		return "", d.Deny("it is not the lead of a fleet, and so has no hosts", "name the lead's instance; or leave the host out")
	}
	host, found := d.Lead.Find(name)
	if !found {
		return "", d.Deny(fmt.Sprintf("%.70q is not a member", name), "see who is: pullgate status %s", d.Name)
	}
	return host, nil
}

// PauseMember leaves a member out until it is resumed.
func (d *Driver) PauseMember(name string, who gate.Answerer) (said string, err error) {
	host, err := d.member(name)
	if err != nil {
		return "", err
	}
	where := fleet.ExcusedAtTerminal
	if who.Via == gate.ViaTelegram {
		where = fleet.ExcusedInChat
	}
	d.Lead.Excuse(host, where)
	return d.tellOf(history.Paused, host, who, d.Say().MemberPaused(host, d.Lead.Seats[host].Excused)), nil
}

// ResumeMember ends that, and lifts the pause that a failure has made on the member.
func (d *Driver) ResumeMember(name string, who gate.Answerer) (said string, err error) {
	host, err := d.member(name)
	if err != nil {
		return "", err
	}
	seat := *d.Lead.Seats[host]
	switch {
	case seat.Excused == fleet.ExcusedAtTerminal && who.Via == gate.ViaTelegram:
		return "", d.Deny(string(host)+" was paused at the lead's terminal", "run there: pullgate fleet %s resume %s", d.Name, host)
	case seat.Excused != "" || seat.Halt != 0:
	case seat.Paused:
		return "", d.Deny("root has paused "+string(host)+" on that host, which the lead cannot undo", "run there: pullgate resume NAME")
	default:
		return "", d.Deny(string(host)+" is not paused, as far as its last report says",
			"to order a failed host again: pullgate rollout %s retry", d.Name)
	}
	d.Lead.Resume(host)
	return d.tellOf(history.Resumed, host, who, d.Say().MemberResumed(host, seat.News)), nil
}

func (d *Driver) tellOf(kind history.Kind, host fleet.Host, who gate.Answerer, said string) string {
	d.Record(history.Event{Event: kind, Answerer: who, Detail: string(host)})
	d.Notice(d.Say().MemberSteered(message.Steering{Did: string(kind), Host: host, By: who.Called(), Said: said}))
	return said
}
