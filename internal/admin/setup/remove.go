package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"pullgate/internal/admin/prompt"
	"pullgate/internal/config"
	"pullgate/internal/config/managed"
	"pullgate/internal/gate/drive"
	"pullgate/internal/host"
	"pullgate/internal/host/service"
	"pullgate/internal/instance"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
	"pullgate/systemd"
)

// Remove takes an instance off the host. What it applied stays. So do its state
// and a copy of its files, unless purge is set. The config goes last, so a
// removal that was cut off can be run again.
func Remove(ctx context.Context, term *prompt.Terminal, name instance.Name, purge bool) error {
	if err := needHost("remove"); err != nil {
		return err
	}
	dirs := config.DefaultDirs()
	if !slices.ContainsFunc([]string{dirs.ConfigOf(name), dirs.StateOf(name), dirs.SpoolOf(name)}, safefs.Exists) {
		return problem.Refuse(string(name), "is no instance on this host", "list them with: pullgate status")
	}
	if err := stop(ctx, dirs, name); err != nil {
		return err
	}
	if err := leaveListener(ctx, term, dirs, name, purge); err != nil {
		return err
	}

	kept := filepath.Join(dirs.StateOf(name), "removed")
	files, dropIns, dropInDir := ownFiles(dirs, name), dropInsOf(dirs, name), config.DropInDir(dirs.ConfigOf(name))
	gone := []string{dirs.SpoolOf(name), dirs.StateOf(name)}
	if !purge {
		// The spool's serial stays with the state, whose witness it is.
		gone = []string{dirs.SpoolOf(name) + "/outbox", dirs.SpoolOf(name) + "/inbox", dirs.SpoolOf(name) + "/requests"}
		if err := save(files, kept); err != nil {
			return err
		}
		if err := save(dropIns, filepath.Join(kept, filepath.Base(dropInDir))); err != nil {
			return err
		}
	}
	for _, path := range slices.Concat(gone, []string{everyFile(name)}, dropIns, files) {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	_ = os.Remove(filepath.Dir(everyFile(name))) // unless it holds a drop-in of the owner's
	_ = os.Remove(dropInDir)                     // unless it holds other files
	if purge {
		term.Say("Removed %s, with its state and history.", name)
	} else {
		term.Say("Removed %s. Its state stays in %s, and its config and keys in %s.\nTo delete those too: pullgate remove %[1]s --purge",
			name, dirs.StateOf(name), kept)
	}
	term.Say("What it applied is still in place. If the git server has a key or a token for it, revoke that.")
	return service.Control(ctx, "daemon-reload")
}

// stop disables the units and closes the open questions. It will not strand an
// apply, least of all one that has yet to be kept or reverted.
func stop(ctx context.Context, dirs config.Dirs, name instance.Name) error {
	atRest := func() error {
		// A state that cannot be read is a reason to remove the instance.
		if s, err := readStatus(ctx, dirs, name); err == nil && (s.InProgress != nil || s.KeepBy != nil) {
			return problem.New(string(name), "an apply has not ended. "+s.WaitingFor, "remove the instance after that")
		}
		return nil
	}
	if err := atRest(); err != nil {
		return err
	}
	var present []string
	for _, unit := range systemd.Triggers(string(name)) {
		if u, err := service.Show(ctx, unit); err != nil {
			return err
		} else if u.Installed() {
			present = append(present, unit)
		}
	}
	if present != nil {
		services := []string{systemd.Run(string(name)), systemd.Requests(string(name)), systemd.Apply(string(name))}
		if err := service.Control(ctx, "stop", slices.Concat(present, services)...); err != nil {
			return err
		}
		if err := atRest(); err != nil { // one began just now
			return errors.Join(err, service.Control(ctx, "start", present...))
		}
		if err := service.Control(ctx, "disable --no-reload", present...); err != nil {
			return err
		}
		path, pace := systemd.Pace(string(name))
		_ = service.Control(ctx, "stop", path, pace)          // fails where the units are of an earlier version
		_ = service.Control(ctx, "reset-failed", services...) // fails for those that have not failed
	}

	h := host.Open(ctx, dirs, name)
	defer h.Close()
	// A state that cannot be read takes no tap either, and must not stop the removal.
	if w := h.World(); safefs.Exists(w.Store.Path()) && drive.Retire(w) == nil {
		delivered(ctx, dirs, name, 5*time.Second)
	}
	return nil
}

// leaveListener stops the listener when its last instance leaves.
func leaveListener(ctx context.Context, term *prompt.Terminal, dirs config.Dirs, name instance.Name, purge bool) error {
	if !safefs.Exists(dirs.Listener()) {
		return nil
	}
	list, err := readInstanceList(dirs.Listener())
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(slices.Clone(list.Instances), func(n instance.Name) bool { return n == name })
	if len(others) > 0 && len(others) == len(list.Instances) {
		return nil
	} else if len(others) > 0 {
		return errors.Join(rewrite(dirs.Listener(), list.with(others)), service.Control(ctx, "try-restart", systemd.Listener))
	}
	u, err := service.Show(ctx, systemd.Listener)
	if err == nil && u.Installed() {
		err = service.Control(ctx, "disable --now --no-reload", systemd.Listener)
	}
	if err != nil {
		return err
	}
	if !purge {
		term.Say("The listener is stopped. Its config and the bot token stay, for the next pullgate init.")
		return rewrite(dirs.Listener(), list.with(others))
	}
	credential, token := botSecret("", ""), ""
	if cfg, _ := managed.LoadListener(dirs.Listener()); cfg != nil { // even a refused config tells which file it names
		token = cfg.TokenFile
	}
	ours := token == botTokenFile(dirs) || token == "" && credential.files() != nil
	gone := []string{botTokenFile(dirs), noNamespaceFile, "/var/lib/pullgate-listener", dirs.Listener()}
	for _, path := range append(credential.files(), gone...) {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	if ours {
		term.Say("Removed the listener's config, its state and the bot token.")
	} else {
		term.Say("Removed the listener's config and its state. The bot token stays in %s, which init did not make: delete it yourself.",
			cmp.Or(token, "the listener's credential bot-token"))
	}
	return nil
}

// ownFiles lists those of the files that init makes which exist and which no
// other instance names, with the config last.
func ownFiles(dirs config.Dirs, name instance.Name) []string {
	key, pin, token := besideConfig(dirs, name)
	var files []string
	for _, id := range []string{config.DeployKey, config.HTTPSToken, config.BoardKey, config.BoardToken, config.SigningKey} {
		files = append(files, instanceSecret(name, "", id).files()...)
	}
	files = slices.Concat(files, filesOf(fleetFiles(dirs, name)), sharedFiles(dirs, name),
		[]string{key, pin, token, authoritiesFile(dirs, name), dirs.ConfigOf(name)})
	shared := usedByOthers(dirs, name)
	return slices.DeleteFunc(files, func(path string) bool { return !safefs.Exists(path) || path != dirs.ConfigOf(name) && shared(path) })
}

func save(files []string, dir string) error {
	if len(files) == 0 {
		return nil
	}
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
