package setup

import (
	"cmp"
	"errors"
	"slices"

	"pullgate/internal/config"
	"pullgate/internal/host/service"
	"pullgate/internal/instance"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
	"pullgate/internal/tg"
	"pullgate/systemd"
)

func (o *Options) listenerEntries() draft {
	c := &o.chat
	return draft{
		{key: "token_file", to: &c.TokenFile},
		{key: "owner_id", to: &c.OwnerID, note: "the Telegram user whose taps and commands count", flag: "owner-id", usage: "take taps from the Telegram user `ID`"},
		{key: "chat_id", to: &c.ChatID, note: "the owner's ID, or a group's", flag: "chat-id", usage: "ask in the chat `ID`, not in the owner's private chat"},
		{key: "topic_id", to: &c.TopicID, flag: "topic-id", usage: "ask in the group's topic `ID`"},
		{key: "instances", to: &c.Instances},
		{key: "chat_commands", to: &c.ChatCommands, example: "true", note: "take /status, /fetch, /pause and /resume",
			flag: "chat-commands", usage: "take commands such as /status from the chat"},
		{key: "api_url", to: &c.APIURL, flag: "api-url", usage: "use the Bot API server at `URL`"},
	}
}

// planTelegram makes the listener's config, or joins the one that exists.
func (s *setUp) planTelegram() (err error) {
	if !s.cfg.Rules.Chat && s.group {
		return problem.Refuse("--group", "needs Telegram, which this instance does without", "leave the flag out")
	} else if !s.cfg.Rules.Chat {
		return nil
	}
	var token tg.Token
	if s.BotTokenFile != "" {
		token, err = parseTokenFile(s.BotTokenFile)
		if err != nil {
			return problem.Refuse("--bot-token-file", problem.All(err)[0].Cause, "name a file that holds the token from @BotFather")
		}
	}
	if safefs.Exists(s.dirs.Listener()) {
		return s.planJoin(token)
	}
	return s.planListener(token)
}

func parseTokenFile(path string) (tg.Token, error) {
	text, err := safefs.ReadAny(path, maxToken)
	if err != nil {
		return tg.Token{}, err
	}
	return tg.ParseToken(string(text))
}

func (s *setUp) planJoin(token tg.Token) error {
	list, err := readInstanceList(s.dirs.Listener())
	if err != nil {
		return err
	}
	text := list.with(append(slices.Clone(list.Instances), s.Name))
	cfg, err := config.ParseListener(s.dirs.Listener(), text, s.policy)
	if err != nil {
		return err
	}
	s.noteKept(cfg.Path, s.listenerFile, cfg.Settings())

	place := botSecret(cfg.TokenFile, s.cfg.ListenerUser)
	if kept, err := parseTokenFile(place.path); err == nil && token != (tg.Token{}) && token != kept {
		s.term.Say("%s holds another token than --bot-token-file, and stays as it is.", place.path)
	} else if place.lacking(s.ctx) {
		if token == (tg.Token{}) {
			s.lack("--bot-token-file")
		}
		s.add("store the bot token in "+place.path, func() error {
			_, err := s.storeToken(place, token, cfg.APIURL)
			return err
		})
	}
	if !slices.Contains(list.Instances, s.Name) {
		s.add("add "+string(s.Name)+" to "+cfg.Path, func() error { return rewrite(cfg.Path, text) })
	}
	err = s.planGroup(cfg)
	if s.group {
		s.add("pair a group, and put it into "+cfg.Path, func() error { return s.moveToGroup(cfg, place) })
	}
	return err
}

// tryListener asks in the owner's private chat, unless a flag or the policy names another.
func (s *setUp) tryListener() (*config.Listener, error) {
	cfg, err := config.ParseListener(s.dirs.Listener(), s.listenerFile.text(), s.policy)
	if cfg != nil && cfg.ChatID == 0 && s.chat.ChatID == 0 && cfg.OwnerID != 0 {
		s.chat.ChatID = cfg.OwnerID
		return s.tryListener()
	}
	return cfg, err
}

func (s *setUp) planListener(token tg.Token) error {
	s.chat.Instances = []instance.Name{s.Name}
	if s.cfg.Secrets.File {
		s.chat.TokenFile = botTokenFile(s.dirs)
	}
	cfg, err := s.tryListener()
	pairing := cfg != nil && cfg.OwnerID == 0 && s.chat.OwnerID == 0
	if pairing {
		s.lack("--owner-id")
		err = refusal(err, "owner_id", "chat_id") // the policy is heard on all the rest, since the token will go to api_url
	}
	if err == nil {
		err = s.planGroup(cfg)
	}
	if err != nil {
		return err
	}
	place := botSecret(cfg.TokenFile, s.cfg.ListenerUser)
	supplied := place.supplied(s.ctx)
	switch bounded := func(key string) bool { return setting(cfg.Settings(), key).Bound != "" }; {
	case pairing && (bounded("owner_id") || bounded("chat_id") && cfg.ChatID == 0):
		return problem.Refuse("--owner-id", "is needed, as the managed policy bounds owner_id or chat_id", "give it, and --chat-id for a group; see the bounds in "+s.policy.Path)
	case pairing && supplied:
		return problem.Refuse("--owner-id", "is needed, as only the listener can read the credential bot-token", "give the owner's Telegram user ID")
	case token == (tg.Token{}) && !supplied:
		token, err = parseTokenFile(place.path) // one that a run before this one stored
		if err != nil {
			s.lack("--bot-token-file")
		}
	}
	s.add("connect to Telegram, and write "+cfg.Path, func() error {
		if !supplied {
			if err := s.connect(place, token, cfg); err != nil {
				return err
			}
		}
		return create(cfg.Path, s.listenerFile.text(), 0o644, safefs.Self())
	})
	return nil
}

// connect stores the token, finds the owner if need be, and tries the chat.
func (s *setUp) connect(place secret, token tg.Token, cfg *config.Listener) error {
	bot, err := s.storeToken(place, token, cfg.APIURL)
	if err == nil && cfg.OwnerID == 0 {
		s.chat.OwnerID, err = s.pair(bot, "Open this link on your phone, and press Start", "Is that you, the owner, who may approve commits?")
	}
	if err == nil && s.group {
		var group tg.Group
		group, err = s.pairGroup(bot)
		s.chat.ChatID, s.chat.TopicID = group.ID, cmp.Or(group.Topic, s.chat.TopicID)
	}
	if err == nil {
		cfg, err = s.tryListener()
	}
	if err != nil {
		return err
	}
	return joinProblems(bot.Check(s.ctx, cfg.ChatID, cfg.TopicID))
}

func joinProblems(problems []*problem.Problem) (err error) {
	for _, p := range problems {
		err = errors.Join(err, p)
	}
	return err
}

// storeToken asks for the token if there is none, and keeps one that Telegram takes.
func (s *setUp) storeToken(place secret, token tg.Token, apiURL string) (*tg.Client, error) {
	if token == (tg.Token{}) {
		s.term.Say("\nThis host needs a bot of its own: send /newbot to https://t.me/BotFather")
	}
	for {
		var err error
		if token == (tg.Token{}) {
			var typed string
			typed, err = s.term.AskSecret(s.ctx, "Bot token (not shown):")
			if err != nil {
				return nil, err
			}
			token, err = tg.ParseToken(typed)
		}
		if err == nil {
			bot := tg.NewClient(apiURL, token)
			err = joinProblems(bot.Check(s.ctx, 0, 0))
			if err == nil {
				return bot, place.store(s.ctx, []byte(token.Reveal()+"\n"))
			}
		}
		if s.BotTokenFile != "" || !s.term.Attended() {
			return nil, err
		}
		s.term.Say("%v", err)
		token = tg.Token{}
	}
}

// pair finds a person.
func (s *setUp) pair(bot *tg.Client, invitation, question string) (id int64, err error) {
	err = s.untilConfirmed(bot, question, func(p *tg.Pairing) error {
		s.term.Say("\n%s:\n\n  %s\n", invitation, p.Link)
		user, err := p.Wait(s.ctx)
		if id = user.ID; err == nil {
			s.term.Say("It was opened by Telegram user %d: %s", user.ID, user.Name())
		}
		return err
	})
	return id, err
}

// untilConfirmed makes one link after another. Anyone who sees a link can open
// it, so the terminal has the last word.
func (s *setUp) untilConfirmed(bot *tg.Client, question string, use func(*tg.Pairing) error) error {
	if err := service.Control(s.ctx, "stop", systemd.Listener); err != nil { // one may have outlived its config
		return err
	}
	for {
		pairing, err := tg.StartPairing(s.ctx, bot)
		if err == nil {
			err = use(pairing)
		}
		if err != nil {
			return err
		}
		if yes, err := s.term.Confirm(s.ctx, question); yes || err != nil {
			return err
		}
	}
}
