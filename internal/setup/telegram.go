package setup

import (
	"cmp"
	"errors"

	"pullgate/internal/config"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
	"pullgate/internal/tg"
	"pullgate/systemd"
)

// planTelegram makes the listener's config, or joins the one that exists.
func (s *setUp) planTelegram() (err error) {
	var token tg.Token
	if s.BotTokenFile != "" {
		if token, err = parseTokenFile(s.BotTokenFile); err != nil {
			return refuse("--bot-token-file", err.Error(), "name a file that holds the token from @BotFather")
		}
	}
	if exists(s.dirs.Listener()) {
		return s.planJoin(token)
	}
	return s.planListener(token)
}

func parseTokenFile(path string) (tg.Token, error) {
	text, err := readToken(path)
	if err != nil {
		return tg.Token{}, err
	}
	return tg.ParseToken(text)
}

func (s *setUp) planJoin(token tg.Token) error {
	list, err := readInstanceList(s.dirs)
	if err != nil {
		return err
	}
	listed := list.index(s.Name) >= 0
	list.add(s.Name)
	cfg, err := s.policy.TryListener(s.dirs.Listener(), list.text())
	if err != nil {
		return err
	}
	s.noteKept(cfg.Path, "--owner-id", number(s.OwnerID), number(cfg.OwnerID))
	s.noteKept(cfg.Path, "--chat-id", number(s.ChatID), number(cfg.ChatID))
	s.noteKept(cfg.Path, "--topic-id", number(s.TopicID), number(cfg.TopicID))
	s.noteKept(cfg.Path, "--api-url", s.APIURL, cfg.APIURL)
	if s.ChatCommands && !cfg.ChatCommands {
		s.noteKept(cfg.Path, "--chat-commands", "true", "false")
	}

	place := botSecret(cfg.TokenFile, s.cfg.ListenerUser)
	if kept, err := parseTokenFile(place.path); err == nil && token != (tg.Token{}) && token != kept {
		s.term.say("%s holds another token than --bot-token-file, and stays as it is.", place.path)
	} else if !exists(place.path) && !place.supplied(s.ctx) {
		if token == (tg.Token{}) {
			s.lack("--bot-token-file")
		}
		s.add("store the bot token in "+place.path, func() error {
			_, err := s.storeToken(place, token, cfg.APIURL)
			return err
		})
	}
	if !listed {
		s.add("add "+string(s.Name)+" to "+cfg.Path, func() error { return rewrite(cfg.Path, list.text()) })
	}
	return nil
}

func (s *setUp) planListener(token tg.Token) error {
	path := s.dirs.Listener()
	file := listenerFile{apiURL: s.APIURL, owner: s.OwnerID, chat: cmp.Or(s.ChatID, s.OwnerID), topic: s.TopicID,
		instance: s.Name, chatCommands: s.ChatCommands}
	if s.policy.Sources().File {
		file.tokenFile = botTokenFile(s.dirs)
	}
	// Without --owner-id, only a policy that names the owner makes this whole.
	if anyChat := file; file.chat == 0 {
		anyChat.chat = 1
		if named, err := s.policy.TryListener(path, anyChat.text()); err == nil {
			file.chat = named.OwnerID
		}
	}
	cfg, err := s.policy.TryListener(path, file.text())
	pairing := err != nil && s.OwnerID == 0
	if pairing {
		s.lack("--owner-id")
		cfg, err = s.anyOwner(file)
	}
	if err != nil {
		return err
	}

	place := botSecret(cfg.TokenFile, s.cfg.ListenerUser)
	supplied := place.supplied(s.ctx)
	if supplied && pairing {
		return refuse("--owner-id", "is needed, as only the listener can read the credential bot-token", "give the owner's Telegram user ID")
	}
	if token == (tg.Token{}) && !supplied {
		if token, err = parseTokenFile(place.path); err != nil { // one that a run before this one stored
			s.lack("--bot-token-file")
		}
	}
	s.add("connect to Telegram, and write "+path, func() error {
		if !supplied {
			bot, err := s.storeToken(place, token, cfg.APIURL)
			if err == nil && pairing {
				file.owner, err = s.pair(bot)
				file.chat = cmp.Or(file.chat, file.owner)
			}
			if err == nil {
				cfg, err = s.policy.TryListener(path, file.text())
			}
			if err == nil {
				err = joinProblems(bot.Check(s.ctx, cfg.ChatID, cfg.TopicID))
			}
			if err != nil {
				return err
			}
		}
		return create(path, file.text(), 0o644, safefs.Self())
	})
	return nil
}

// anyOwner reads the listener's config while its owner is not known. The policy
// is heard first on all the rest, since the token will go to api_url.
func (s *setUp) anyOwner(file listenerFile) (*config.Listener, error) {
	file.owner, file.chat = 1, cmp.Or(file.chat, 1)
	cfg, err := s.policy.TryListener(s.dirs.Listener(), file.text())
	if r, ok := errors.AsType[*problem.Refusal](err); ok && r.Policy {
		for _, p := range r.Problems {
			if keyOf(p) == "owner_id" || keyOf(p) == "chat_id" && s.ChatID == 0 {
				return nil, refuse("--owner-id", "is needed, as the managed policy bounds "+keyOf(p), "give it, and --chat-id for a group; see the bounds in "+s.policy.Path)
			}
		}
	}
	return cfg, err
}

// storeToken asks for the token if there is none, and keeps one that Telegram takes.
func (s *setUp) storeToken(place secret, token tg.Token, apiURL string) (*tg.Client, error) {
	if token == (tg.Token{}) {
		s.term.say("\nThis host needs a bot of its own: send /newbot to https://t.me/BotFather")
	}
	for {
		var err error
		if token == (tg.Token{}) {
			var typed string
			if typed, err = s.term.askSecret(s.ctx, "Bot token (not shown):"); err != nil {
				return nil, err
			}
			token, err = tg.ParseToken(typed)
		}
		if err == nil {
			bot := tg.NewClient(apiURL, token)
			if err = joinProblems(bot.Check(s.ctx, 0, 0)); err == nil {
				return bot, place.store(s.ctx, []byte(token.Reveal()+"\n"))
			}
		}
		if s.BotTokenFile != "" || !s.term.attended() {
			return nil, err
		}
		s.term.say("%v", err)
		token = tg.Token{}
	}
}

// pair finds the owner. Anyone who sees the link can open it, so the terminal
// has the last word.
func (s *setUp) pair(bot *tg.Client) (owner int64, err error) {
	if err := systemctl(s.ctx, "stop", systemd.Listener); err != nil { // one may have outlived its config
		return 0, err
	}
	for {
		pairing, err := tg.StartPairing(s.ctx, bot)
		if err != nil {
			return 0, err
		}
		s.term.say("\nOpen this link on your phone, and press Start:\n\n  %s\n", pairing.Link)
		user, err := pairing.Wait(s.ctx)
		if err != nil {
			return 0, err
		}
		s.term.say("It was opened by Telegram user %d: %s", user.ID, user.Name())
		if yes, err := s.term.confirm(s.ctx, "Is that you, the only one who may approve commits?"); yes || err != nil {
			return user.ID, err
		}
	}
}
