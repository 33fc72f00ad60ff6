package main

import (
	"flag"

	"pullgate/internal/admin/setup"
)

func fleetCommand() subcommand {
	return subcommand{name: "fleet", args: "NAME ACTION [HOST] [KEY]", what: "add or remove a fleet's member; show, trust or rotate a key",
		help: `  add HOST KEY  on the lead: list a member, in place of any key that it had
  remove HOST   on the lead: take it off the list
  trust KEY     on a member: take orders under this key alone
  key           print the command that makes the other side trust this host
  rotate        make a new signing key, and print that command

KEY is a public key in quotes, such as 'ssh-ed25519 AAAA...'. A change to the list
of members withdraws the open question, which is then asked again.`,
		bind: func(flags *flag.FlagSet) action {
			dirs := dirFlags(flags)
			return func(c *console, args []string) error {
				name, err := nameArg(args[0])
				if err != nil {
					return err
				}
				do := fleetAction(args[1], args[2:])
				if do == nil {
					return usageError("fleet: the action is one of: add HOST KEY, remove HOST, trust KEY, key, rotate\n  more: pullgate help fleet")
				}
				trust, err := setup.OpenTrust(c.ctx, *dirs, name)
				if err != nil {
					return err
				}
				done, err := do(trust)
				if err == nil {
					c.printf("%s\n", done)
				}
				return err
			}
		}}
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
