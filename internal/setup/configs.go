package setup

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"pullgate/internal/instance"
)

// configText builds a config file. A key with no value stands as a comment,
// with an example, so that it is left to the defaults and to a managed policy.
type configText struct{ strings.Builder }

func (c *configText) line(text string) { c.WriteString(text + "\n") }

func (c *configText) key(name, value, example, note string) {
	text := name + " = " + cmp.Or(value, example)
	if value == "" && example == "" {
		return
	} else if value == "" {
		text = "# " + text
	}
	if note != "" {
		text = fmt.Sprintf("%-40s # %s", text, note)
	}
	c.line(text)
}

// quote spells a string for TOML; the empty one is no value.
func quote(s string) string {
	if s == "" {
		return ""
	}
	text, _ := json.Marshal(s) // a string always encodes
	return string(text)
}

func quoteList(words []string) string {
	if words == nil {
		return ""
	}
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = cmp.Or(quote(word), `""`)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func number(n int64) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprint(n)
}

// unknownBranch holds the place of the branch until the server can be asked.
const unknownBranch = `# branch = "main"  # pullgate init puts the server's default branch here`

// instanceFile is what init writes of an instance's config.
type instanceFile struct {
	profile, url, branch             string
	deployKey, knownHosts, tokenFile string
	https, findBranch                bool
	apply                            []string
	syncTo, diff                     string
	noTelegram                       bool
}

func (f instanceFile) text() []byte {
	var c configText
	c.line("# Changes count from the next run. Check them with: pullgate doctor")
	c.key("profile", quote(f.profile), "", "")
	c.key("on_failure", "", `"rollback"`, "apply the last good commit again; unset, a failed one is held")

	c.line("\n[repo]")
	c.key("url", quote(f.url), "", "")
	c.key("branch", quote(f.branch), "", "")
	if f.findBranch {
		c.line(unknownBranch)
	}
	if f.https {
		c.key("allow_https", "true", "", "")
	}
	c.key("deploy_key", quote(f.deployKey), "", "")
	c.key("known_hosts", quote(f.knownHosts), "", "")
	c.key("token_file", quote(f.tokenFile), "", "")
	c.key("paths", "", `["hosts/web1/**"]`, "only these reach the host")

	c.line("\n[commands]")
	c.key("check", "", `["/usr/local/bin/check"]`, "before the question, unprivileged")
	c.key("apply", quoteList(f.apply), `["/usr/local/sbin/apply"]`, "after the tap, as root, in the commit's tree")
	c.key("health", "", `["/usr/local/sbin/health"]`, "tells whether the apply worked")

	c.line("\n[sync]")
	c.key("to", quote(f.syncTo), `"/srv/stack"`, "is brought to the commit after the tap")

	c.line("\n[diff]")
	c.key("show", quote(f.diff), `"patch"`, `with "patch", Telegram sees file contents`)
	c.key("hide", "", `["secrets/**"]`, "but never those of these")
	if f.noTelegram {
		c.line("\n[listener]")
		c.key("enabled", "false", "", "answer with pullgate approve and pullgate skip")
	}
	return []byte(c.String())
}

// listenerFile is what init writes of the listener's config.
type listenerFile struct {
	tokenFile, apiURL  string
	owner, chat, topic int64
	instance           instance.Name
	chatCommands       bool
}

func (f listenerFile) text() []byte {
	var c configText
	c.line("# The listener follows changes by itself. Check them with: pullgate doctor")
	c.key("token_file", quote(f.tokenFile), "", "")
	c.key("owner_id", number(f.owner), "", "the one Telegram user whose taps count")
	c.key("chat_id", number(f.chat), "", "the owner's ID, or a group's")
	c.key("topic_id", number(f.topic), "", "")
	c.key("instances", quoteList([]string{string(f.instance)}), "", "")
	commands := ""
	if f.chatCommands {
		commands = "true"
	}
	c.key("chat_commands", commands, "true", "take /status, /fetch, /pause and /resume")
	c.key("api_url", quote(f.apiURL), "", "")
	return []byte(c.String())
}

// splitCommand reads --apply: plain words, or a list as in the config.
func splitCommand(line string) (argv []string, err error) {
	const fix = `no shell reads it: name a script, or write a list such as ["/bin/sh", "-c", "make && make install"]`
	switch line = strings.TrimSpace(line); {
	case line == "":
		return nil, nil
	case line[0] == '[':
		if json.Unmarshal([]byte(line), &argv) != nil {
			return nil, refuse("--apply", "is not a list of strings in double quotes", fix)
		}
		return argv, nil
	case strings.ContainsAny(line, "\"'`$&|;<>*\\"):
		return nil, refuse("--apply", "has quotes or other shell syntax", fix)
	}
	return strings.Fields(line), nil
}
