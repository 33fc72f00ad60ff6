package main

import (
	"flag"
	"time"

	"pullgate/internal/setup"
)

func initCommand() subcommand {
	return subcommand{
		name: "init", args: "NAME",
		what: "set up an instance, from the deploy key to the first question",
		help: `It asks only what it cannot find out. Every question has a flag, and without a
terminal it asks none. Run again, it carries on and keeps the files that exist.
A second instance joins the listener of the first.`,
		bind: func(flags *flag.FlagSet) action {
			var o setup.Options
			flags.StringVar(&o.Repo, "repo", "", "follow the repo at `URL`")
			flags.StringVar(&o.Branch, "branch", "", "follow `BRANCH`, not the repo's default branch")
			flags.StringVar(&o.HostKey, "host-key", "", "pin the SSH host key that has this `SHA256:fingerprint`")
			flags.StringVar(&o.HTTPSTokenFile, "https-token-file", "", "copy the token for an https repo from `FILE`")
			flags.StringVar(&o.Apply, "apply", "", "run `COMMAND` after a tap: plain words, or a list as in the config")
			flags.StringVar(&o.SyncTo, "sync-to", "", "bring `DIR` to the commit after a tap")
			flags.StringVar(&o.Diff, "diff", "", "show `WHAT` in a question: names, stat or patch; with patch, Telegram sees file contents")
			flags.StringVar(&o.Profile, "profile", "", "use this `PROFILE` of the managed policy")
			flags.StringVar(&o.BotTokenFile, "bot-token-file", "", "copy the bot token from `FILE`")
			flags.Int64Var(&o.OwnerID, "owner-id", 0, "take taps from the Telegram user `ID`")
			flags.Int64Var(&o.ChatID, "chat-id", 0, "ask in the chat `ID`, not in the owner's private chat")
			flags.Int64Var(&o.TopicID, "topic-id", 0, "ask in the group's topic `ID`")
			flags.BoolVar(&o.ChatCommands, "chat-commands", false, "take commands such as /status from the chat")
			flags.StringVar(&o.APIURL, "api-url", "", "use the Bot API server at `URL`")
			flags.BoolVar(&o.NoTelegram, "no-telegram", false, "use no bot: questions go to the log, answers come from the terminal")
			flags.DurationVar(&o.Wait, "wait", 15*time.Minute, "wait up to `DURATION` for the repo to take the deploy key")
			flags.BoolVar(&o.DryRun, "dry-run", false, "list the steps, and change nothing")
			return func(c *console, args []string) (err error) {
				if o.Name, err = nameArg(args[0]); err != nil {
					return err
				}
				return setup.Init(c.ctx, setup.NewTerminal(c.stdin, c.stdout), o)
			}
		},
	}
}
