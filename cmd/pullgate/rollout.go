package main

import (
	"fmt"

	"pullgate/internal/gate/drive"
	"pullgate/internal/spool"
)

func rolloutCommand() subcommand {
	return subcommand{name: "rollout", args: "NAME ACTION", what: "steer a fleet's rollout: stop, go-on, retry or roll-back",
		help: `These are the buttons of a rollout, for the lead's instance.

  stop       take the order back from every host that has not started
  go-on      continue a stopped rollout, without the hosts that stopped it
  retry      order those hosts again; or those that failed while catching up
  roll-back  send every host back to where it was before the stopped rollout

To undo a finished rollout, use "pullgate rollback".`,
		bind: noFlags(steer)}
}

func steer(c *console, in opened, args []string) error {
	button, known := map[string]struct {
		action spool.Action
		done   string
	}{
		"stop":      {spool.ActionStop, "Stopped. An apply that has begun goes on."},
		"go-on":     {spool.ActionGoOn, "Going on."},
		"retry":     {spool.ActionTryAgain, "Trying again."},
		"roll-back": {spool.ActionRollBack, "Rolling the fleet back."},
	}[args[0]]
	if !known {
		return usageError(fmt.Sprintf("rollout: %.40q is none of stop, go-on, retry and roll-back", args[0]))
	}
	if err := drive.Steer(in.World, button.action, caller()); err != nil {
		return err
	}
	c.printf("%s The next run tells the members.\nTo follow it: pullgate status %s\n", button.done, in.Name)
	return nil
}
