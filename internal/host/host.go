// Package host is the real turn.World: the disk, the clock, the store and the
// commands of one instance. It decides nothing.
//
// Nothing is created for an instance that has neither a state directory nor a
// good config, and nothing but a fetch, a pause, a wake-up or an answer to the
// chat is written without the instance's lock.
package host

import (
	"context"
	"io"
	"log/slog"

	"pullgate/internal/config"
	"pullgate/internal/gate"
	"pullgate/internal/gate/turn"
	"pullgate/internal/instance"
)

// Host is one process's view of one instance.
type Host struct {
	// Log takes one record. Unless it is set, nothing is logged.
	Log func(slog.Level, string)
	// Output takes what apply and health print.
	Output io.Writer
	// AnyOwner waives the ownership check of a local repo. It is for the demo,
	// which runs nothing that it fetched.
	AnyOwner bool

	ctx  context.Context
	dirs config.Dirs
	name instance.Name

	locked, fetchLocked bool
	// good is nil until a config was accepted. A rollback works without one.
	good  *checked
	fleet fleetSettings
	repo  objects
}

// Open touches nothing yet. The end of ctx tells the gate to stop.
func Open(ctx context.Context, dirs config.Dirs, name instance.Name) *Host {
	h := &Host{Log: func(slog.Level, string) {}, Output: io.Discard, ctx: ctx, dirs: dirs, name: name}
	h.repo.h = h
	return h
}

// log is for the troubles that stop nothing.
func (h *Host) log(line string) { h.Log(slog.LevelWarn, line) }

// Close releases the object store.
func (h *Host) Close() error { return h.repo.close() }

// World is what the gate's drivers take.
func (h *Host) World() turn.World {
	return turn.World{
		Name: h.name, Config: h.configure, ConfigPath: h.dirs.ConfigOf(h.name), Log: h.Log,
		Clock: clock{h.ctx}, Store: store{h}, Spool: spoolDir{h},
		Repo: &h.repo, Signatures: &h.repo, Tags: &h.repo, Runner: runner{h}, Files: h.files(),
		Own: ownConfig{h}, Board: fleetSide{h}, Keys: fleetSide{h}, LastFleet: h.lastFleet, Machine: h.machine(),
	}
}

func (h *Host) configure() (gate.Rules, error) {
	c, err := h.load()
	if err == nil && h.locked {
		err = h.prepareSpool(c)
	}
	if err != nil {
		return gate.Rules{}, err
	}
	h.good = c
	h.useFleet(c)
	return c.Rules, nil
}

// Prepare makes the state and spool directories of an accepted config.
func Prepare(dirs config.Dirs, cfg *config.Instance) error {
	h := Open(context.Background(), dirs, cfg.Name)
	c, err := h.check(cfg)
	if err == nil {
		err = store{h}.create()
	}
	if err != nil {
		return err
	}
	return h.prepareSpool(c)
}
