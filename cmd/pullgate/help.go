package main

import (
	"cmp"
	"flag"
	"fmt"
	"strings"
	"text/tabwriter"
)

// version is set by the build.
var version string

func versionCommand() subcommand {
	return subcommand{name: "version", what: "print the version", bind: func(*flag.FlagSet) action {
		return func(c *console, _ []string) error {
			c.printf("pullgate %s\n", cmp.Or(version, "devel"))
			return nil
		}
	}}
}

func helpCommand() subcommand {
	return subcommand{name: "help", args: "[COMMAND]", what: "list the commands, or explain one", bind: func(*flag.FlagSet) action {
		return func(c *console, args []string) error {
			if len(args) == 0 {
				c.printf("%s", overview())
				return nil
			}
			cmd, err := find(args[0])
			if err == nil {
				c.printf("%s", cmd.manual())
			}
			return err
		}
	}}
}

func (cmd subcommand) usage() string { return strings.TrimSpace(cmd.name + " " + cmd.args) }

func overview() string {
	var out strings.Builder
	out.WriteString(`pullgate lets a host change only by its own pull: it fetches a git branch, asks
its owner on Telegram about one exact commit, and applies it after the tap.

usage: pullgate COMMAND [ARGUMENTS] [FLAGS]

`)
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, cmd := range commands() {
		usage := cmd.usage()
		if strings.Contains(usage, "|") { // its verbs would make the column too wide
			usage = cmd.name + " ..."
		}
		fmt.Fprintf(table, "  %s\t%s\n", usage, cmd.what)
	}
	table.Flush()
	out.WriteString(`
Exit status: 0 when the command did its job; 1 for a fault, a failed apply or a
request that the state does not allow; 2 for wrong usage or a refused config.
Start with "pullgate demo". "pullgate help COMMAND" says more.
`)
	return out.String()
}

func (cmd subcommand) manual() string {
	var out strings.Builder
	fmt.Fprintf(&out, "usage: pullgate %s\n\n%s%s.\n", cmd.usage(), strings.ToUpper(cmd.what[:1]), cmd.what[1:])
	if cmd.help != "" {
		fmt.Fprintf(&out, "\n%s\n", cmd.help)
	}
	table, gap := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0), "\n"
	flags, _ := cmd.flags()
	flags.VisitAll(func(f *flag.Flag) {
		value, usage := flag.UnquoteUsage(f)
		if value != "" && f.DefValue != "" && f.DefValue != "0" && f.DefValue != "0s" {
			usage += " (default " + f.DefValue + ")"
		}
		fmt.Fprintf(table, "%s  --%s\t%s\n", gap, strings.TrimSpace(f.Name+" "+value), usage)
		gap = ""
	})
	table.Flush()
	return out.String()
}
