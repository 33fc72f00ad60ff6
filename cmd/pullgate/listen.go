package main

import (
	"errors"
	"flag"
	"log/slog"
	"os"
	"runtime/debug"
	"time"

	"pullgate/internal/config"
	"pullgate/internal/config/managed"
	"pullgate/internal/problem"
	"pullgate/internal/tg"
)

func listenCommand() subcommand {
	return subcommand{
		name: "listen", narrates: true,
		what: "carry questions to Telegram and taps back (systemd runs this)",
		help: `One listener serves every instance that shares a bot, as an unprivileged user.
It only connects out. It follows changes to its config and to the managed
policy while it runs, and takes no taps while they are refused.`,
		bind: func(flags *flag.FlagSet) action {
			path := flags.String("config", config.DefaultDirs().Listener(), "read the listener's config from `FILE`")
			return func(c *console, _ []string) error {
				debug.SetGCPercent(25) // it runs for months on little data; the default idles at 4 MB of garbage
				return listen(c, *path)
			}
		},
	}
}

func listen(c *console, path string) error {
	source := listenerSource{files: managed.NewListenerSource(path)}
	if _, err := source.settings(); err != nil {
		return err
	}
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	log := func(level slog.Level, line string) { c.log.Log(c.ctx, level, line) }
	state, spool := tg.StateFile(source.last.StateFile), tg.SpoolDir{Path: source.last.SpoolDir, Log: log}
	lock, err := state.Claim(c.ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	l, err := tg.Open(tg.World{Host: host, Config: source.settings, Now: time.Now, Log: log, Spool: spool, Store: state})
	if err != nil {
		return err
	}
	c.log.Info("listening", "instances", l.Instances())
	l.Run(c.ctx, spool)
	return nil
}

// listenerSource turns the listener's files into its settings. It keeps the
// client, and so the connections, while the server and the token stay the same.
type listenerSource struct {
	files  *managed.ListenerSource
	last   *config.Listener
	token  tg.Token
	client *tg.Client
}

func (s *listenerSource) settings() (tg.Settings, error) {
	cfg, err := s.files.Load()
	if err != nil {
		return tg.Settings{}, err
	}
	token, err := tg.ReadToken(cfg.TokenFile)
	if s.last != nil && (cfg.SpoolDir != s.last.SpoolDir || cfg.StateFile != s.last.StateFile) {
		err = problem.New("spool_dir, state_file", "cannot change while the listener runs", "systemctl restart pullgate-listen")
	}
	if bad, ok := errors.AsType[*problem.Problem](err); ok {
		if bad.Kind == problem.Foreign && os.Geteuid() == 0 {
			bad.Fix = "run the listener as its own user, not as root: systemctl start pullgate-listen"
		}
		return tg.Settings{}, &problem.Refusal{Problems: []*problem.Problem{bad.In(cfg.Path)}}
	} else if err != nil {
		return tg.Settings{}, err
	}
	if s.last == nil || token != s.token || cfg.APIURL != s.last.APIURL {
		s.client = tg.NewClient(cfg.APIURL, token)
	}
	s.last, s.token = cfg, token
	return tg.Settings{Bot: s.client, Owner: cfg.OwnerID, Approvers: cfg.Approvers, Chat: cfg.ChatID, Topic: cfg.TopicID,
		Instances: cfg.Instances, Commands: cfg.ChatCommands}, nil
}
