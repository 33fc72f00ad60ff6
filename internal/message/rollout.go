package message

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"pullgate/internal/fleet"
	"pullgate/internal/gate/reason"
	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// Rollout is what its messages need to know of one.
type Rollout struct {
	SHA      repo.SHA
	Rollback bool
	By       []string
	Steps    []fleet.Step
	// Need is how many people it takes to go on.
	Need int
	// Notes are the warnings that no question showed.
	Notes spool.HTML
	// StoppedBy is who stopped it, and Void why its approval no longer holds.
	StoppedBy string
	Void      reason.Reason
	// Withdrawn says that the board has the order without the stopped commit.
	Withdrawn bool
	// Paused and Opens say why no further host is ordered.
	Paused   bool
	Opens    time.Time
	Terminal bool // there is no chat to answer in
}

func (r Rollout) noun() string {
	if r.Rollback {
		return "rollback"
	}
	return "rollout"
}

func (r Rollout) hosts(match func(fleet.Step) bool) (hosts []fleet.Host) {
	for _, s := range r.Steps {
		if match(s) {
			hosts = append(hosts, s.Host)
		}
	}
	return hosts
}

func (r Rollout) hostsIn(states ...fleet.State) []fleet.Host {
	return r.hosts(func(s fleet.Step) bool { return slices.Contains(states, s.State) && !s.LeftOut })
}

func blamed(s fleet.Step) bool { return s.Blamed }
func done(s fleet.Step) bool   { return s.State.Good() && !s.LeftOut }

// Culprits are the hosts for which it stopped.
func (r Rollout) Culprits() string { return firstFew(r.hosts(blamed)) }

func (r Rollout) progress(room int) spool.HTML {
	var g groups
	for _, s := range r.Steps {
		state := shortState(s.State)
		switch {
		case s.LeftOut:
			state = "left out"
		case s.Missed && !s.State.Good():
			state = "missed"
		case s.State == fleet.Unchanged:
			state = "no change"
		case s.State == "":
			state = "not ordered yet"
		case s.State == fleet.Ordered:
			state = "no answer yet"
		case s.State == fleet.Waiting:
			state = fmt.Sprintf("waiting for its %s until %s", waitsFor(s.Says), clockTime(s.Says.Until))
		}
		label := fmt.Sprintf("Wave %d, %s", s.Wave+1, state)
		if r.Rollback {
			label = strings.ToUpper(state[:1]) + state[1:]
		}
		g.add(label, s.Host)
	}
	return Lines(format("Members done: %d of %d.", len(r.hosts(done)), len(r.Steps)), g.table(room))
}

// RolloutLive is the message that follows a running rollout.
func (w Writer) RolloutLive(r Rollout) spool.Message {
	what := spool.HTML("rolling out")
	if r.Rollback {
		what = "rolling the fleet back"
	}
	var held spool.HTML
	if r.Paused {
		held = "The lead is paused, so no further host is ordered."
	} else if !r.Opens.IsZero() {
		held = format("No further host is ordered before %s, because of the lead's hours.", clockTime(r.Opens))
	}
	prompt := spool.HTML("Tap Stop to take the order back from every host that has not started.")
	if r.Terminal {
		prompt = format("To stop it, run %s.", w.command("rollout", "stop"))
	}
	m := w.message(what, r.SHA, "Approved by "+brief(strings.Join(r.By, ", "))+".", r.progress(2200), held, prompt)
	m.Buttons = []spool.Button{{Label: "Stop", Action: spool.ActionStop}}
	return m
}

// RolloutOver is the last form of the live message.
func (w Writer) RolloutOver(r Rollout, phase fleet.Phase) spool.Message {
	return w.message(format("the %s has %s", r.noun(), phase), r.SHA, r.progress(2200), "A report follows.")
}

// RolledOut reports the good end.
func (w Writer) RolledOut(r Rollout) spool.Message {
	changed := r.hostsIn(fleet.Soaked, fleet.RolledBack)
	missed := r.hosts(func(s fleet.Step) bool { return !done(s) && !s.LeftOut })
	leftOut := r.hosts(func(s fleet.Step) bool { return s.LeftOut })
	list := func(text string, hosts []fleet.Host) spool.HTML {
		if len(hosts) == 0 {
			return ""
		}
		return format(text, len(hosts), Mono(firstFew(hosts)))
	}
	lines := Lines(
		list("Applied and healthy (%d): %s", r.hosts(func(s fleet.Step) bool { return s.State == fleet.Soaked && s.Says.Profile.Health })),
		list("Applied, with no health check (%d): %s", r.hosts(func(s fleet.Step) bool { return s.State == fleet.Soaked && !s.Says.Profile.Health })),
		list("Nothing to change (%d): %s", r.hostsIn(fleet.Unchanged)),
		list("On a later commit (%d): %s", r.hostsIn(fleet.Ahead)),
	)
	what, end := spool.HTML("rolled out"), spool.HTML("Rolled out.")
	if r.Rollback {
		what, end, lines = "the fleet is rolled back", "Rolled back.", list("Back where they were (%d): %s", changed)
		if behind := len(missed) + len(leftOut); behind > 0 && len(changed) == 0 {
			what, end = "the rollback has ended, and no host went back", "No host went back."
		} else if behind > 0 {
			what, end = "a part of the fleet is rolled back", "Rolled back in part."
		}
	}
	return ending(end, w.report(Apply{About: About{SHA: r.SHA}, Notes: r.Notes}, what, lines,
		list("⚠ Missed, and will catch up when they are back (%d): %s", missed), list("⚠ Left out (%d): %s", leftOut),
		"Approved by "+brief(strings.Join(r.By, ", "))+"."))
}

// maxCulprits is how many hosts get their cause in the message.
const maxCulprits = 3

// culprit says how a host stopped the rollout, and what it runs now.
func (r Rollout) culprit(s fleet.Step) spool.HTML {
	host, says := Mono(string(s.Host)), s.Says
	if s.State == fleet.Waiting {
		return format("%s ran out of time: it has not started since its wait for its %s ended.", host, waitsFor(says))
	} else if !s.State.Bad() {
		return format("%s ran out of time: it %s.", host, stateOf(s.State))
	}
	runs := format("still runs %s", shortSHA(says.Applied))
	switch {
	case says.Unclean && says.UndoFailed:
		runs = "its rollback failed too. It may have parts of both commits"
	case says.Unclean:
		runs = "was not rolled back. It may have only a part of the commit"
	case says.Applied.IsZero():
		runs = "runs no commit yet"
	case !s.Untried && says.Applied != r.SHA && s.State != fleet.Refused && s.State != fleet.Skipped && !r.Rollback:
		runs = format("is back on %s", shortSHA(says.Applied))
	}
	return format("%s %s, and %s.", host, stateOf(s.State), runs)
}

// whereHostsAre claims nothing of the board before that has the new order.
func (r Rollout) whereHostsAre() spool.HTML {
	if r.Rollback {
		return "Hosts that are not back still run the commit that you undid."
	}
	order := spool.HTML("The members have yet to be told, so one that has the order may still start.")
	if r.Withdrawn {
		order = "The order is taken back from every host that has not started."
	}
	have := r.hosts(func(s fleet.Step) bool { return s.Says.Applied == r.SHA })
	if len(have) == 0 {
		return order + " No host has reported that it runs this commit."
	}
	return format("%s These run this commit, and keep it: %s.", order, Mono(firstFew(have)))
}

// RolloutAsks ends the live message of a rollout whose hosts have found more than was shown.
func (w Writer) RolloutAsks(r Rollout) spool.Message {
	line := format("%s found more than the question showed, and has not applied that. A new question follows.", Mono(r.Culprits()))
	return ending(line, w.message("the rollout has stopped", r.SHA, r.progress(2200), line))
}

// RolloutStopped says which host stopped it and why, or who did, and offers the ways on.
func (w Writer) RolloutStopped(r Rollout) spool.Message {
	var causes spool.HTML
	if r.StoppedBy != "" {
		causes = format("Stopped by %s.", person(r.StoppedBy))
	} else if r.Void != "" {
		causes = format("Its approval no longer holds, as %s.", r.Void)
	}
	shown := 0
	for _, s := range r.Steps {
		if !s.Blamed || shown == maxCulprits {
			continue
		}
		shown++
		causes = Lines(causes, r.culprit(s), preWithin(textRows(plain.CleanLines(s.Detail)), 600))
	}
	goOn, now := spool.HTML("continue"), r.whereHostsAre()
	retry := slices.ContainsFunc(r.Steps, func(s fleet.Step) bool { return s.Blamed && (retryHelps(s.State) || s.Unseen) })
	if shown > 0 {
		goOn += " without " + Mono(r.Culprits())
	}
	ways := []struct {
		action spool.Action
		word   string
		does   spool.HTML
	}{
		{spool.ActionGoOn, "go-on", goOn},
		{spool.ActionTryAgain, "retry", "order the failed or silent hosts again"},
		{spool.ActionRollBack, "roll-back", "send every host back to where it was"},
	}
	if r.Need > 1 {
		now += format(" To continue or to try again, %d people must tap the same button.", r.Need)
	}
	var buttons []spool.Button
	var prompt []string
	for _, way := range ways {
		if way.action == spool.ActionTryAgain && shown == 0 || way.action == spool.ActionRollBack && r.Rollback {
			continue
		}
		if way.action == spool.ActionTryAgain && !retry {
			way.does = "order them again, once you have mended the cause"
		}
		how := spool.HTML("Tap " + choices[way.action])
		if r.Terminal {
			how = "Run " + w.command("rollout", way.word)
		}
		buttons = append(buttons, spool.Button{Label: choices[way.action], Action: way.action, Stays: r.Need > 1 && way.action != spool.ActionRollBack})
		prompt = append(prompt, string(format("%s to %s.", how, way.does)))
	}
	m := w.message(format("the %s has stopped", r.noun()), r.SHA, causes, r.progress(700), now,
		spool.HTML(strings.Join(prompt, " "))+" Or push a fix.")
	m.Buttons = buttons
	if shown == 0 { // stopped by hand
		return asWarning(m)
	}
	return asFailure(m)
}

var choices = map[spool.Action]string{spool.ActionGoOn: "Go on", spool.ActionTryAgain: "Try again", spool.ActionRollBack: "Roll back"}

// ToGoOn is the last line of a stopped rollout's message, after the first vote.
func (t Tally) ToGoOn(action spool.Action) spool.HTML {
	return format("%s was tapped by %s. It needs %s, from %s. Any one of you can tap Roll back.",
		choices[action], Mono(nameList(t.Approved)), t.missing(), Mono(nameList(t.Awaited)))
}

// Chosen closes the message of a stopped rollout.
func (w Writer) Chosen(sha repo.SHA, action spool.Action, by string) spool.Message {
	choice := choices[action]
	m := w.message(format("%s was chosen", choice), sha, "A new message follows the fleet from here.")
	m.Answered = format("%s was chosen by %s.", choice, person(by))
	return ending("A new message follows the fleet from here.", m)
}

// ChoiceRefused closes the message of a stopped rollout, which is then sent afresh.
func (w Writer) ChoiceRefused(sha repo.SHA, action spool.Action, why reason.Reason) spool.Message {
	what := format("%s was not done, as %s", choices[action], why)
	return asWarning(ending(what+".", w.message(what, sha, "No host got a new order. The choices follow again.")))
}

// ChoicesClosed takes a rollout's buttons away.
func (w Writer) ChoicesClosed(sha repo.SHA, why reason.Reason) spool.Message {
	way := format("To see what can be done now, run %s.", w.command("status"))
	return ending(format("These buttons are withdrawn, as %s. %s", why, way), w.message(format("the buttons are withdrawn, as %s", why), sha, way))
}

// RolloutWaits is the sentence of status while a rollout runs.
func (w Writer) RolloutWaits(r Rollout) string {
	waits := "the next run"
	if limited := r.hosts(func(s fleet.Step) bool { return s.State == fleet.Waiting && s.Says.Limited }); len(limited) > 0 {
		waits = "the daily limit of " + firstFew(limited)
	} else if hosts := r.hosts(func(s fleet.Step) bool { return s.State != "" && !s.State.Good() && !s.LeftOut }); len(hosts) > 0 {
		waits = firstFew(hosts)
	} else if !r.Opens.IsZero() {
		waits = "the lead's hours, at " + clockTime(r.Opens)
	}
	return fmt.Sprintf("The %s to %s is waiting for %s, with %d of %d members done. To stop it, run: %s",
		r.noun(), w.goal(r), waits, len(r.hosts(done)), len(r.Steps), w.Command("rollout", "stop"))
}

// StoppedRolloutWaits is the sentence of status once it has stopped.
func (w Writer) StoppedRolloutWaits(r Rollout) string {
	where, others := "", "retry or roll-back"
	if culprits := r.Culprits(); culprits != "" {
		where = " at " + culprits
	}
	if r.Rollback {
		others = "retry"
	}
	return fmt.Sprintf("The %s to %s has stopped%s. Push a fix, or run this, or the same with %s: %s",
		r.noun(), w.goal(r), where, others, w.Command("rollout", "go-on"))
}

func (w Writer) goal(r Rollout) string {
	if r.SHA.IsZero() {
		return "what the members ran before"
	}
	return w.Subjects.Name(r.SHA)
}
