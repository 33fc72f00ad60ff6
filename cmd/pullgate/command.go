package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
)

// subcommand is one verb of the command line.
type subcommand struct {
	name string
	args string // as in "NAME [SHA]"; it also gives the number of arguments
	what string // one line, for the list of commands
	help string // a few more, for "pullgate help COMMAND"
	// narrates lets a person see routine log records too. The other commands
	// print their own outcome, which those would only repeat.
	narrates bool
	// bind declares the flags, and returns the work to do once they are parsed.
	bind binder
}

type binder = func(*flag.FlagSet) action
type action func(c *console, args []string) error

func commands() []subcommand {
	return []subcommand{
		demoCommand(), initCommand(), doctorCommand(), removeCommand(), adoptCommand(),
		statusCommand(), planCommand(), diffCommand(), historyCommand(), waitCommand(),
		approveCommand(), skipCommand(), keepCommand(), revertCommand(), rollbackCommand(), reapplyCommand(),
		pauseCommand(), resumeCommand(), askAgainCommand(), freezeCommand(), thawCommand(), fleetCommand(), rolloutCommand(),
		configCommand(), managedCommand(),
		runCommand(), applyCommand(), requestsCommand(), paceCommand(), listenCommand(),
		helpCommand(), versionCommand(),
	}
}

func find(name string) (subcommand, error) {
	all := commands()
	if i := slices.IndexFunc(all, func(c subcommand) bool { return c.name == name }); i >= 0 {
		return all[i], nil
	}
	return subcommand{}, usageError(fmt.Sprintf("unknown command %q\n  fix: see the list with: pullgate help", name))
}

func (cmd subcommand) flags() (*flag.FlagSet, action) {
	flags := flag.NewFlagSet(cmd.name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	return flags, cmd.bind(flags)
}

func dispatch(c *console, args []string) error {
	if len(args) == 0 {
		return usageError("no command given\n\n" + strings.TrimSpace(overview()))
	}
	aliases := map[string]string{"-h": "help", "-help": "help", "--help": "help", "-version": "version", "--version": "version"}
	cmd, err := find(cmp.Or(aliases[args[0]], args[0]))
	if err != nil {
		return err
	}
	flags, do := cmd.flags()
	words, err := parse(flags, args[1:])
	if errors.Is(err, flag.ErrHelp) {
		c.printf("%s", cmd.manual())
		return nil
	}
	if err == nil {
		err = cmd.checkCount(words)
	}
	if err != nil {
		return usageError(fmt.Sprintf("%s: %v\n  usage: pullgate %s\n  more: pullgate help %[1]s", cmd.name, err, cmd.usage()))
	}
	if cmd.narrates {
		c.log = newLog(os.Stderr, slog.LevelInfo)
	}
	return do(c, words)
}

// parse lets flags stand before, between or after the arguments.
func parse(flags *flag.FlagSet, args []string) (words []string, err error) {
	for {
		if err := flags.Parse(args); err != nil || flags.NArg() == 0 {
			return words, err
		}
		words, args = append(words, flags.Arg(0)), flags.Args()[1:]
	}
}

func (cmd subcommand) checkCount(words []string) error {
	want := strings.Fields(cmd.args)
	switch {
	case len(words) > len(want) && !strings.HasSuffix(cmd.args, "..."):
		return fmt.Errorf("unexpected argument %q", words[len(want)])
	case len(words) < len(want) && want[len(words)][0] != '[':
		return fmt.Errorf("%s is missing", want[len(words)])
	}
	return nil
}
