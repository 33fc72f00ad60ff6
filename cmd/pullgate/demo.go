package main

import (
	"flag"

	"pullgate/internal/admin/demo"
	"pullgate/internal/admin/prompt"
)

func demoCommand() subcommand {
	return subcommand{name: "demo", what: "try the real gate, with no root, bot, git or network",
		help: `It makes a sample repo, asks, applies, rolls a bad commit back, refuses a force
push, and cleans up. Answers come from standard input, whose end means Skip.`,
		bind: func(flags *flag.FlagSet) action {
			var o demo.Options
			flags.BoolVar(&o.Yes, "yes", false, "answer every question with Apply")
			flags.BoolVar(&o.Fleet, "fleet", false, "roll a good commit out to five hosts, and see the canary stop a bad one")
			flags.StringVar(&o.Repo, "repo", "", "ask about your own repo at `PATH` instead; nothing from it runs")
			flags.StringVar(&o.Branch, "branch", "", "follow `BRANCH` of that repo, not the one that its HEAD names")
			return func(c *console, _ []string) error {
				if o.Repo == "" && o.Branch != "" {
					return usageError("demo: --branch needs --repo")
				}
				if o.Fleet && o.Repo != "" {
					return usageError("demo: give --fleet or --repo, not both")
				}
				o.Caller = caller()
				return demo.Run(c.ctx, prompt.New(c.stdin, c.stdout), o)
			}
		}}
}
