package main

import (
	"flag"

	"pullgate/internal/admin/prompt"
	"pullgate/internal/admin/setup"
)

func initCommand() subcommand {
	return subcommand{
		name: "init", args: "NAME",
		what: "set up an instance, from the deploy key to the first question",
		help: `It asks only what it cannot find out. Every question has a flag, and without a
terminal it asks none. Run again, it carries on and keeps the files that exist.
A second instance joins the listener of the first.`,
		bind: func(flags *flag.FlagSet) action {
			o := setup.NewOptions(flags)
			flags.StringVar(&o.HostKey, "host-key", "", "pin the SSH host key that has this `SHA256:fingerprint`")
			flags.StringVar(&o.JumpHostKey, "jump-host-key", "", "pin the jump host's key that has this `SHA256:fingerprint`")
			flags.Func("key-type", "make a deploy key of this `TYPE`: ed25519, or rsa as Azure DevOps needs", o.SetKeyType)
			flags.StringVar(&o.HTTPSTokenFile, "https-token-file", "", "copy the token for an https repo from `FILE`")
			flags.StringVar(&o.Apply, "apply", "", "run `COMMAND` after a tap: plain words, or a list as in the config")
			flags.StringVar(&o.BotTokenFile, "bot-token-file", "", "copy the bot token from `FILE`")
			flags.BoolVar(&o.NoTelegram, "no-telegram", false, "use no bot: questions go to the log, answers come from the terminal")
			flags.DurationVar(&o.Every, "every", 0, "fetch every `DURATION`, such as 30m, not every minute")
			flags.StringVar(&o.Fleet.Join, "join", "",
				"become the member of a fleet that the invitation in `FILE` is for")
			flags.StringVar(&o.Fleet.LeadKey, "lead-key", "", "be a member, and take orders that this public `KEY` has signed")
			flags.Func("wave", "on a lead, put `HOSTS`, such as 'web*,db1', into the next wave; may be repeated", o.Fleet.AddWave)
			flags.StringVar(&o.Fleet.BoardHostKey, "board-host-key", "", "for a board on another server, pin the key with this `SHA256:fingerprint`")
			flags.StringVar(&o.Fleet.BoardTokenFile, "board-token-file", "", "copy the token for an https board from `FILE`")
			flags.DurationVar(&o.Wait, "wait", waitForKeys, "wait up to `DURATION` for the repo to take the deploy key")
			flags.BoolVar(&o.DryRun, "dry-run", false, "list the steps, and change nothing")
			return func(c *console, args []string) (err error) {
				o.Name, err = nameArg(args[0])
				if err != nil {
					return err
				}
				return setup.Init(c.ctx, prompt.New(c.stdin, c.stdout), o)
			}
		},
	}
}
