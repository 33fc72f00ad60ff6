package setup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"pullgate/internal/config"
	"pullgate/internal/gate"
	"pullgate/internal/instance"
	"pullgate/internal/managed"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
	"pullgate/systemd"
)

// Remove takes an instance off the host. What it applied stays. So do its state
// and a copy of its files, unless purge is set. The config goes last, so a
// removal that was cut off can be run again.
func Remove(ctx context.Context, term *Terminal, name instance.Name, purge bool) error {
	if err := needHost("remove"); err != nil {
		return err
	}
	dirs := config.DefaultDirs()
	if !slices.ContainsFunc([]string{dirs.ConfigOf(name), dirs.StateOf(name), dirs.SpoolOf(name)}, exists) {
		return refuse(string(name), "is no instance on this host", "list them with: pullgate status")
	}
	if err := stop(ctx, dirs, name); err != nil {
		return err
	}
	if err := leaveListener(ctx, term, dirs, name, purge); err != nil {
		return err
	}

	kept := filepath.Join(dirs.StateOf(name), "removed")
	files := ownFiles(dirs, name)
	gone := []string{dirs.SpoolOf(name), dirs.StateOf(name)}
	if !purge {
		// The spool's serial stays with the state, whose witness it is.
		gone = []string{dirs.SpoolOf(name) + "/outbox", dirs.SpoolOf(name) + "/inbox", dirs.SpoolOf(name) + "/requests"}
		if err := save(files, kept); err != nil {
			return err
		}
	}
	for _, path := range append(gone, files...) {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	if purge {
		term.say("Removed %s, with its state and history.", name)
	} else {
		term.say("Removed %s. Its state stays in %s, and its config and keys in %s.\nTo delete those too: pullgate remove %[1]s --purge",
			name, dirs.StateOf(name), kept)
	}
	term.say("What it applied is still in place. If the git server has a key or a token for it, revoke that.")
	return systemctl(ctx, "daemon-reload")
}

// stop disables the units and closes the open questions. It will not strand an
// apply, least of all one that has yet to be kept or reverted.
func stop(ctx context.Context, dirs config.Dirs, name instance.Name) error {
	atRest := func() error {
		// A state that cannot be read is a reason to remove the instance.
		if s, err := readStatus(ctx, dirs, name); err == nil && (s.InProgress != nil || s.KeepBy != nil) {
			return &problem.Problem{Place: string(name), Cause: "an apply has not ended. " + s.WaitingFor, Fix: "remove the instance after that"}
		}
		return nil
	}
	if err := atRest(); err != nil {
		return err
	}
	var present, services []string
	for _, unit := range systemd.Triggers(string(name)) {
		if u, err := showUnit(ctx, unit); err != nil {
			return err
		} else if u.load != "not-found" {
			present = append(present, unit)
		}
	}
	if present != nil {
		services = []string{systemd.Run(string(name)), systemd.Requests(string(name)), systemd.Apply(string(name))}
		if err := systemctl(ctx, slices.Concat([]string{"stop"}, present, services)...); err != nil {
			return err
		}
		if err := atRest(); err != nil { // one began just now
			return errors.Join(err, systemctl(ctx, append([]string{"start"}, present...)...))
		}
		if err := systemctl(ctx, append([]string{"disable", "--no-reload"}, present...)...); err != nil {
			return err
		}
		_ = systemctl(ctx, append([]string{"reset-failed"}, services...)...) // fails for those that have not failed
	}

	h := openQuietly(ctx, dirs, name)
	defer h.Close()
	// A state that cannot be read takes no tap either, and must not stop the removal.
	if w := h.World(); exists(w.Store.Path()) && gate.Retire(w) == nil {
		delivered(ctx, dirs, name, 5*time.Second)
	}
	return nil
}

// leaveListener stops the listener when its last instance leaves.
func leaveListener(ctx context.Context, term *Terminal, dirs config.Dirs, name instance.Name, purge bool) error {
	if !exists(dirs.Listener()) {
		return nil
	}
	list, err := readInstanceList(dirs)
	if err != nil {
		return err
	}
	listed := list.index(name) >= 0
	if list.drop(name); list.last() >= 0 {
		if !listed {
			return nil
		}
		return errors.Join(rewrite(dirs.Listener(), list.text()), systemctl(ctx, "try-restart", systemd.Listener))
	}
	if u, err := showUnit(ctx, systemd.Listener); err != nil {
		return err
	} else if u.load != "not-found" {
		if err := systemctl(ctx, "disable", "--now", "--no-reload", systemd.Listener); err != nil {
			return err
		}
	}
	if !purge {
		term.say("The listener is stopped. Its config and the bot token stay, for the next pullgate init.")
		return rewrite(dirs.Listener(), list.text())
	}
	credential := botSecret("", "")
	for _, path := range append(credential.files(), botTokenFile(dirs), "/var/lib/pullgate-listener", dirs.Listener()) {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	term.say("Removed the listener's config, its state and the bot token.")
	return nil
}

// ownFiles lists those of the files that init makes which exist and which no
// other instance names, with the config last.
func ownFiles(dirs config.Dirs, name instance.Name) []string {
	key, pin, token := besideConfig(dirs, name)
	files := slices.Concat(repoSecret(name, "", config.DeployKey).files(), repoSecret(name, "", config.HTTPSToken).files(),
		[]string{key, pin, token, dirs.ConfigOf(name)})
	var shared []string
	others, _ := config.Instances(dirs) // if they cannot be listed, nothing can be removed there either
	for _, other := range others {
		// Even a refused config tells which files it names.
		if cfg, _ := managed.LoadInstance(dirs, other, false); cfg != nil && other != name {
			shared = append(shared, cfg.Repo.DeployKey, cfg.Repo.KnownHosts, cfg.Repo.TokenFile)
		}
	}
	return slices.DeleteFunc(files, func(path string) bool { return !exists(path) || slices.Contains(shared, path) })
}

func save(files []string, dir string) error {
	if err := errors.Join(safefs.EnsureDir(filepath.Dir(dir), 0o711), safefs.EnsureDir(dir, 0o700)); err != nil {
		return err
	}
	for _, path := range files {
		data, err := os.ReadFile(path)
		if err == nil {
			err = safefs.WriteFile(filepath.Join(dir, filepath.Base(path)), data, 0o600, safefs.Self())
		}
		if err != nil {
			return fmt.Errorf("keeping a copy of %s: %w", path, err)
		}
	}
	return nil
}
