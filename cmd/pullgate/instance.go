package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/user"
	"path/filepath"
	"strconv"

	"pullgate/internal/config"
	"pullgate/internal/gate"
	"pullgate/internal/gate/turn"
	"pullgate/internal/host"
	"pullgate/internal/instance"
	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/internal/safefs"
)

// opened is what a command that takes NAME works on.
type opened struct {
	turn.World
	host *host.Host
	dirs config.Dirs
}

type instanceAction func(c *console, in opened, args []string) error

// dirFlags declares the flags that move pullgate's three directories. They are
// made absolute, so as to hold in a command's working directory too.
func dirFlags(flags *flag.FlagSet) *config.Dirs {
	dirs := config.DefaultDirs()
	declare := func(dir *string, name, usage string) {
		flags.Func(name, usage+" (default "+*dir+")", func(path string) (err error) {
			if path == "" {
				return errors.New("it is empty")
			}
			*dir, err = filepath.Abs(path)
			return err
		})
	}
	declare(&dirs.Config, "config-dir", "read configs from `DIR`")
	declare(&dirs.State, "state-dir", "keep each instance's state below `DIR`")
	declare(&dirs.Spool, "spool-dir", "keep each instance's spool below `DIR`")
	return &dirs
}

// noFlags is onInstance for a command that has no flag of its own.
func noFlags(work instanceAction) binder {
	return func(flags *flag.FlagSet) action { return onInstance(flags, work) }
}

// onInstance declares the directory flags, and opens the instance that the
// first argument names. work gets the other arguments.
func onInstance(flags *flag.FlagSet, work instanceAction) action {
	dirs := dirFlags(flags)
	return func(c *console, args []string) error {
		return c.withInstance(*dirs, args[0], func(in opened) error { return work(c, in, args[1:]) })
	}
}

func nameArg(arg string) (instance.Name, error) {
	name, err := instance.ParseName(arg)
	if err != nil {
		return "", usageError(err.Error())
	}
	return name, nil
}

func (c *console) withInstance(dirs config.Dirs, arg string, work func(opened) error) error {
	name, err := nameArg(arg)
	if err != nil {
		return err
	}
	if !safefs.Exists(dirs.ConfigOf(name)) && !safefs.Exists(dirs.StateOf(name)) {
		return usageError(fmt.Sprintf("there is no instance %s: %s does not exist\n  fix: list them with: pullgate status; or make it with: pullgate init %[1]s",
			name, dirs.ConfigOf(name)))
	}
	log := c.log.With("instance", name)
	h := host.Open(c.ctx, dirs, name)
	h.Log = func(level slog.Level, line string) { log.Log(c.ctx, level, line) }
	h.Output = c.stderr
	return errors.Join(work(opened{h.World(), h, dirs}), h.Close())
}

func parseSHA(arg string, least int) (repo.Prefix, error) {
	prefix, err := repo.ParsePrefix(arg, least)
	if err != nil {
		return "", fmt.Errorf("%w\n  fix: copy it from the question, or from: pullgate status", err)
	}
	return prefix, nil
}

// caller names the person at the terminal, for the history.
func caller() string {
	name := strconv.Itoa(os.Getuid())
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	return plain.Clean(fmt.Sprintf("%.64s", cmp.Or(os.Getenv("SUDO_USER"), name)))
}

func atTerminal() gate.Answerer { return gate.Answerer{By: caller(), Via: gate.ViaTerminal} }
