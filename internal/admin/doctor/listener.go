package doctor

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"pullgate/internal/config"
	"pullgate/internal/config/managed"
	"pullgate/internal/host/service"
	"pullgate/internal/instance"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
	"pullgate/internal/tg"
	"pullgate/systemd"
)

// listener checks it for the instances that use it, of all that the host has.
func (d *doctor) listener(chatting []*config.Instance, all []instance.Name) {
	user := chatting[0].ListenerUser
	if d.installed {
		u, _ := service.Show(d.ctx, systemd.Listener)
		if u.PrivateUsers && service.UserNamespacesOff(d.ctx) {
			d.problem("", CheckUnits, systemd.Listener,
				"cannot start, as it has PrivateUsers=yes and user namespaces are off on this host",
				"pullgate init "+string(chatting[0].Name))
		} else {
			d.units("", []string{systemd.Listener})
		}
		if u.Load == "loaded" { // else units has named the problem
			user = cmp.Or(u.User, "root")
		}
	}
	cfg, err := managed.LoadListener(d.dirs.Listener())
	if err != nil {
		d.addProblems("", CheckConfig, err)
		return
	}
	for _, in := range chatting {
		if !slices.Contains(cfg.Instances, in.Name) {
			d.problem(in.Name, CheckConfig, cfg.Path+": instances", fmt.Sprintf("lacks %s, so its messages go nowhere", in.Name), "pullgate init "+string(in.Name))
		}
		if in.ListenerUser == "root" {
			d.advise(in.Name, CheckUsers, in.Path+": listener.user", "is root, so whoever breaks into the listener has the whole host",
				"take the key out, and run the listener as the user pullgate")
		}
		if in.ListenerUser != user {
			d.problem(in.Name, CheckUsers, in.Path+": listener.user", fmt.Sprintf("is %s, but the listener runs as %s", in.ListenerUser, user),
				"set it to that, or change User= with: systemctl edit "+systemd.Listener)
		}
	}
	for _, name := range cfg.Instances {
		if !slices.Contains(all, name) {
			d.problem("", CheckConfig, cfg.Path+": instances", fmt.Sprintf("names %s, which has no config", name), "take the name out, or run: pullgate init "+string(name))
		}
	}
	if cfg.SpoolDir != d.dirs.Spool {
		d.problem("", CheckConfig, cfg.Path+": spool_dir", "is not "+d.dirs.Spool+", which the instances use", "set it to that")
	}
	if !d.listenerUser(user, cfg.TokenFile) {
		return
	}
	d.listenerAs = user
	credential := ""
	if cfg.TokenFile == "" {
		credential = config.BotToken
	}
	d.probe("", CheckTelegram, systemd.Listener, credential)
}

// listenerUser reports whether the user exists and owns the token's file. The
// probe could say only that it may not read it.
func (d *doctor) listenerUser(user, tokenFile string) bool {
	owner, err := safefs.LookupUser(user)
	if err != nil {
		d.problem("", CheckUsers, systemd.Listener, "runs as "+user+", who does not exist", "useradd --system --user-group "+safefs.Quote(user))
		return false
	}
	if info, err := os.Lstat(tokenFile); err == nil && info.Mode().IsRegular() && safefs.OwnerOf(info).UID != owner.UID {
		d.problem("", CheckOwnership, tokenFile, "does not belong to "+user+", as whom the listener runs",
			fmt.Sprintf("chown %s: %s", safefs.Quote(user), safefs.Quote(tokenFile)))
		return false
	}
	return true
}

func probeTelegram(ctx context.Context, dirs config.Dirs) error {
	cfg, err := managed.LoadListener(dirs.Listener())
	if err != nil {
		return err
	}
	token, err := tg.ReadToken(cfg.TokenFile)
	if err != nil {
		return inConfig(cfg.Path, problem.All(err))
	}
	bot := tg.NewClient(cfg.APIURL, token)
	problems := bot.Check(ctx, cfg.ChatID, cfg.TopicID)
	if team := cfg.Team(); len(problems) == 0 && len(team) > 1 {
		problems = bot.CheckMembers(ctx, cfg.ChatID, team)
	}
	return inConfig(cfg.Path, problems)
}
