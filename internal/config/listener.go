package config

import (
	"cmp"
	"math"
	"net/netip"
	"strings"

	"pullgate/internal/gate/quorum"
	"pullgate/internal/instance"
	"pullgate/internal/spool"
)

// Listener is the effective config of the listener.
type Listener struct {
	Path    string
	Profile string
	// TokenFile is empty when the token is the systemd credential.
	TokenFile                string
	OwnerID, ChatID, TopicID int64
	Approvers                []quorum.Person
	Instances                []instance.Name
	SpoolDir, StateFile      string
	APIURL                   string
	ChatCommands             bool
	Secrets                  Sources

	settled
}

func (c *Listener) keys() []key {
	return []key{
		profileKey(&c.Profile),
		{"token_file", patterns, text(&c.TokenFile, "", botTokenFile).secret(), "The file with the bot token. Unset: the systemd credential `bot-token`."},
		{"owner_id", allowed, number(&c.OwnerID, 0, 1, maxID).must(), "The Telegram user ID of the owner, whose taps and commands count."},
		{"approvers", entries, people(&c.Approvers).offUnder("owner_id"), "More people whose taps count: a section with up to 20 lines of `NAME = USER_ID`."},
		{"chat_id", allowed, number(&c.ChatID, 0, -maxID, maxID).must(), "The chat: the owner's ID for a private chat, a negative ID for a group."},
		{"topic_id", allowed, number(&c.TopicID, 0, 0, math.MaxInt32), "The topic in a group that has topics. 0: none."},
		{"instances", entries, list(&c.Instances, instanceName).must(), "The names of the instances that this listener serves."},
		{"chat_commands", ceiling, flag(&c.ChatCommands, false), "Take commands such as `/status` from the owner."},
		{"spool_dir", patterns, text(&c.SpoolDir, DefaultDirs().Spool, absolutePath), "The directory that holds each instance's spool."},
		{"state_file", patterns, text(&c.StateFile, "/var/lib/pullgate-listener/state.json", absolutePath), "Where the listener keeps its open questions."},
		{"api_url", patterns, text(&c.APIURL, "https://api.telegram.org", apiURL), "The Bot API server: https, or http on loopback."},
	}
}

// ReadListener is ParseListener for the file at path, which must be root's.
func ReadListener(path string, policy *Policy) (*Listener, error) {
	data, err := readConfig(path, "set up an instance with Telegram: pullgate init NAME")
	if err != nil {
		return nil, err
	}
	return ParseListener(path, data, policy)
}

// ParseListener reads the text of listener.toml under a policy, which may be
// nil. As with ParseInstance, a refusal may come with a Listener.
func ParseListener(path string, data []byte, policy *Policy) (*Listener, error) {
	r := newReader(path)
	top, ok := r.decode(data)
	if !ok {
		return nil, r.err()
	}
	policy = cmp.Or(policy, noPolicy())
	c := &Listener{Path: path, Secrets: policy.Secrets}
	c.settled = r.settle(top, c.keys(), policy.listener)
	c.checkApprovers()
	c.needSecretFile(c.Secrets, "token_file", "token")
	return c, r.err()
}

// listenerSection is an instance's side of it.
func (c *Instance) listenerSection() section {
	r := &c.Rules
	return section{check: c.checkListener, keys: []key{
		{"listener.enabled", allowed, flag(&r.Chat, true), "Use Telegram. Without it messages go to the log, and answers come from the terminal."},
		{"listener.user", allowed, text(&c.ListenerUser, "pullgate", userName), "The listener's user, who owns the inbox."},
		{"listener.chat_commands", entries, list(&r.Words, nil, spool.WordStatus, spool.WordFetch, spool.WordPause, spool.WordResume).of(convert[string](spool.Words())...),
			"The chat commands that root honours."},
	}}
}

func (c *Instance) checkListener() {
	if !c.Rules.Chat {
		c.Rules.Words = nil
	}
}

// botTokenFile takes the credential's own path for what an unset key means.
func botTokenFile(s string) (string, *mistake) {
	if s == "$CREDENTIALS_DIRECTORY/"+BotToken {
		return "", nil
	}
	return absolutePath(s)
}

func instanceName(s string) (string, *mistake) {
	if _, err := instance.ParseName(s); err != nil {
		return "", &mistake{err.Error(), "write the name of the instance's config file, without .toml"}
	}
	return s, nil
}

// apiURL allows plain http only where the bot token cannot leave the host.
func apiURL(s string) (string, *mistake) {
	s = strings.TrimRight(s, "/")
	if u, ok := plainURL(s); ok && u.Scheme == "http" && !strings.ContainsAny(s, "?#") {
		if addr, _ := netip.ParseAddr(u.Hostname()); addr.IsLoopback() || u.Hostname() == "localhost" {
			return s, nil
		}
		return "", &mistake{"is plain http, which would show the bot token to the network", "use https; http is for loopback only"}
	}
	return httpsURL(s)
}
