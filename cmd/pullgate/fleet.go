package main

import (
	"flag"
	"time"

	"pullgate/internal/admin/prompt"
	"pullgate/internal/admin/setup"
	"pullgate/internal/gate/drive"
	"pullgate/internal/spool"
)

func fleetCommand() subcommand {
	return subcommand{name: "fleet", args: "NAME ACTION [HOST] [KEY]",
		what: "invite, pause or remove a fleet's member; show, trust or rotate a key",
		help: `On the lead:
  invite HOST   list a new member, and write the file for its "pullgate init --join"
  add HOST KEY  list a member that has keys of its own, in place of any key that it had
  remove HOST   take it off the list
  pause HOST    leave it out: it gets no order, and no rollout waits for it
  resume HOST   let it catch up, and lift the pause that a failure made there

On a member:
  trust KEY     take orders under this key alone

On either:
  key           print the command that makes the other side trust this host
  rotate        make a new signing key, and print that command

KEY is a public key in quotes, such as 'ssh-ed25519 AAAA...'. A change to the list
of members withdraws the open question, which is then asked again.`,
		bind: func(flags *flag.FlagSet) action {
			dirs, invite := dirFlags(flags), inviteFlags(flags)
			return func(c *console, args []string) error {
				name, err := nameArg(args[0])
				if err != nil {
					return err
				}
				do := fleetAction(args[1], args[2:])
				switch word := spool.Word(args[1]); {
				case word == "invite" && len(args) == 3:
					do = func(t setup.Trust) (string, error) {
						return t.Invite(prompt.New(c.stdin, c.stdout), args[2], *invite)
					}
				case *invite != setup.InviteOptions{Wait: waitForKeys}:
					return usageError("fleet: these flags are for: invite HOST\n  more: pullgate help fleet")
				case word.TakesHost() && len(args) == 3:
					return c.withInstance(*dirs, args[0], func(in opened) error {
						return c.printDone(drive.SteerMember(in.World, word, args[2], atTerminal()))
					})
				case do == nil:
					return usageError("fleet: the action is one of: invite HOST, add HOST KEY, remove HOST, " +
						"pause HOST, resume HOST, trust KEY, key, rotate\n  more: pullgate help fleet")
				}
				trust, err := setup.OpenTrust(c.ctx, *dirs, name)
				if err != nil {
					return err
				}
				return c.printDone(do(trust))
			}
		}}
}

func (c *console) printDone(done string, err error) error {
	if err == nil {
		c.printf("%s\n", done)
	}
	return err
}

// waitForKeys is how long a person may take to add keys at the forge.
const waitForKeys = 15 * time.Minute

func inviteFlags(flags *flag.FlagSet) *setup.InviteOptions {
	o := new(setup.InviteOptions)
	flags.StringVar(&o.Config, "config", "", "invite: give the member `FILE` as a drop-in, which says what it applies")
	flags.StringVar(&o.Out, "out", "", "invite: write the invitation to `FILE`, not to HOST.invite")
	flags.BoolVar(&o.Replace, "replace", false, "invite: give a listed name a new key, as for a rebuilt host")
	flags.StringVar(&o.HTTPSTokenFile, "https-token-file", "",
		"invite: the members' token for an https repo is in `FILE`")
	flags.StringVar(&o.BoardTokenFile, "board-token-file", "",
		"invite: the members' token for an https board is in `FILE`")
	flags.DurationVar(&o.Wait, "wait", waitForKeys,
		"invite: wait up to `DURATION` for the server to take the members' keys")
	return o
}

func fleetAction(verb string, args []string) func(setup.Trust) (string, error) {
	switch {
	case verb == "add" && len(args) == 2:
		return func(t setup.Trust) (string, error) { return t.AddMember(args[0], args[1]) }
	case verb == "remove" && len(args) == 1:
		return func(t setup.Trust) (string, error) { return t.RemoveMember(args[0]) }
	case verb == "trust" && len(args) == 1:
		return func(t setup.Trust) (string, error) { return t.TrustLead(args[0]) }
	case verb == "key" && len(args) == 0:
		return setup.Trust.Key
	case verb == "rotate" && len(args) == 0:
		return setup.Trust.Rotate
	}
	return nil
}
