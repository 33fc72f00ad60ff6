package config

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/gitstore/remote"
)

// Fleet is how a lead or a member reaches the board, and whom it trusts. An
// empty path of a secret means the systemd credential, if Secrets allows that.
type Fleet struct {
	Board                                string
	BoardKey, BoardTokenFile, SigningKey string
	Members, Lead                        File
}

// The names of a fleet's systemd credentials.
const (
	BoardKey   = "board-key"
	BoardToken = "board-token"
	SigningKey = "signing-key"
)

func (c *Instance) fleetSection() section {
	r, f := &c.Rules.Fleet, &c.Fleet
	// An order takes the place of the tap, so a fleet could get round all of these.
	tapBounds := []string{"mode", "repo.url", "repo.branch", "limits.approval_ttl", "limits.keep_within", "owner_id", "chat_id", "approvers"}
	return section{check: c.checkFleet, keys: []key{
		{"fleet.name", allowed, text(&r.Name, "", formOf(fleet.ParseName)).offUnder(tapBounds...), "The [fleet](fleet.md) that this instance leads or is a member of."},
		{"fleet.board", patterns, text(&f.Board, "", repoURL), "The repo that carries orders and reports. The other keys of `[repo]` hold for it too."},
		{"fleet.board_key", patterns, ownFile(&f.BoardKey).secret(), "The SSH key that may write it. Unset: the systemd credential `board-key`."},
		{"fleet.board_token_file", patterns, ownFile(&f.BoardTokenFile).secret(), "Its HTTPS token. Unset: the systemd credential `board-token`."},
		{"fleet.signing_key", patterns, ownFile(&f.SigningKey).secret(), "The ed25519 key that signs. Unset: the systemd credential `signing-key`."},
		{"fleet.members", patterns, gateFile(&f.Members), "Makes a lead: each member's `host` and key, as allowed signers."},
		{"fleet.waves", allowed, wavesField(&r.Waves), "Of a lead: a host is in the first wave that matches it, else in a last one."},
		{"fleet.soak", floor, duration(&r.Soak, 10*time.Minute, 0, 7*day), "Of a lead: how long a wave must stay healthy before the next."},
		{"fleet.wave_timeout", ceiling, duration(&r.WaveTimeout, 30*time.Minute, time.Second, 7*day), "Of a lead: how long a host may be silent before the rollout stops."},
		{"fleet.order_ttl", ceiling, duration(&r.OrderTTL, time.Hour, time.Second, 7*day), "Of a lead: how long an order holds unless it is renewed."},
		{"fleet.may_miss", entries, list(&r.MayMiss, formOf(fleet.ParseGlob)), "Of a lead: hosts that are often offline, and hold nobody up."},
		{"fleet.lead", patterns, gateFile(&f.Lead), "Makes a member: the keys that may sign orders, as allowed signers."},
		{"fleet.allow_rollback", ceiling, flag(&r.AllowRollback, false), "Of a member: the lead may send it back to a commit that it ran."},
	}}
}

const wavesExample = `a list of waves, each a list of hosts, such as [["web1"], ["web*"], ["*"]]`

// wavesField keeps each wave as its literal, since their order counts.
func wavesField(to *[]fleet.Globs) field {
	return field{typ: typeWaves, set: func(v value) {
		*to = nil
		for _, wave := range v.list {
			var globs fleet.Globs
			_ = json.Unmarshal([]byte(wave), &globs) // parseWaves wrote it
			*to = append(*to, globs)
		}
	}}
}

func parseWaves(raw []any) (v value, bad *mistake) {
	if len(raw) > maxEntries {
		return v, &mistake{fmt.Sprintf("has more than %d waves", maxEntries), "put more hosts into each"}
	}
	for i, entry := range raw {
		hosts, _ := entry.([]any)
		if len(hosts) == 0 {
			return value{}, &mistake{fmt.Sprintf("wave %d is empty, or not a list", i+1), "write " + wavesExample}
		}
		wave, bad := field{typ: typeList, form: formOf(fleet.ParseGlob)}.parseList(hosts)
		if bad != nil {
			return value{}, bad
		}
		v.list = append(v.list, literal(wave.list))
	}
	return v, nil
}

// leads reports a lead, which applies nothing.
func (c *Instance) leads() bool { return c.Rules.Fleet.Name != "" && c.Fleet.Members.Path != "" }

func (c *Instance) checkFleet() {
	r, f := &c.Rules.Fleet, c.Fleet
	switch {
	case c.refused["fleet.name"]:
		return
	case r.Name == "":
		for _, e := range c.all {
			if strings.HasPrefix(e.name, "fleet.") && e.demanded() {
				c.missing("fleet.name", "is missing, but "+e.name+" is set", `name the fleet, such as name = "prod" under [fleet]`)
				return
			}
		}
		c.Rules.Fleet, c.Fleet = fleet.Rules{}, Fleet{}
		return
	case (f.Members.Path == "") == (f.Lead.Path == ""):
		c.refuse("fleet.lead", "must be set, or fleet.members, but not both", "set members on the lead, and lead on each member")
	case c.leads():
		c.checkLead()
	default:
		c.checkMember()
	}
	c.checkBoard()
}

// refuseSet refuses the keys that this instance in particular was given.
func (c *Instance) refuseSet(cause string, keys ...string) {
	for _, key := range keys {
		if c.get(key).demanded() {
			c.refuse(key, cause, "take the key out")
		}
	}
}

func (c *Instance) checkLead() {
	r := &c.Rules
	r.Fleet.Role = fleet.RoleLead
	c.refuseSet("belongs in each member's config, as a lead applies nothing",
		"commands.apply", "commands.health", "sync.to", "limits.keep_within", "fleet.allow_rollback")
	r.Recipe.Apply, r.Recipe.Health, r.Recipe.KeepWithin, r.Sync = nil, nil, 0, nil // a policy's defaults are for the members
}

func (c *Instance) checkMember() {
	r := &c.Rules
	host, err := fleet.ParseHost(r.Host)
	if err != nil {
		c.refuse("host", err.Error(), `set it at the top of the file, such as host = "web1"`)
	}
	r.Fleet.Role, r.Fleet.Host = fleet.RoleMember, host
	c.refuseSet("belongs in the lead's config", "fleet.waves", "fleet.soak", "fleet.wave_timeout", "fleet.order_ttl", "fleet.may_miss")
	if limit := c.get("limits.questions_per_day"); limit.origin == FromBuiltIn && limit.bound == nil {
		r.QuestionsPerDay = 10_000 // the lead's limit is the fleet's
	}
	if r.Chat {
		c.refuse("listener.enabled", "is true, but a member has no bot: the lead asks for it", "set listener.enabled = false")
	}
	if r.Mode == gate.ModeAuto {
		c.refuse("mode", "is auto, but a member applies only what the lead orders", "take the key out, or set it on the lead")
	}
}

func (c *Instance) checkBoard() {
	f := c.Fleet
	url, _ := remote.ParseURL(f.Board)
	deployed, _ := remote.ParseURL(c.Repo.URL)
	switch {
	case f.Board == "":
		c.missing("fleet.board", "is missing", "name a repo apart from the deployed one, which every host of the fleet may write")
	case url.SameRepo(deployed):
		c.refuse("fleet.board", "is the deployed repo, which no host may write", "make a second, empty repo for it")
	case url.Scheme == remote.HTTPS && !c.Repo.AllowHTTPS:
		c.missing("repo.allow_https", "is not true, but fleet.board is an https URL", "use an SSH URL, or set allow_https = true under [repo]")
	case url.Scheme == remote.SSH && c.Repo.KnownHosts == "":
		c.missing("repo.known_hosts", "is missing, and the SSH URL of fleet.board needs it", "name a file with the server's host key")
	}
	c.needSecretFile(c.Secrets, "fleet.signing_key", "key")
	if url.Scheme == remote.SSH {
		c.needSecretFile(c.Secrets, "fleet.board_key", "key")
	}
}

// fleetLine is the trusted keys' part in the digest.
func (c *Instance) fleetLine() string {
	if c.Rules.Fleet.Name == "" {
		return ""
	}
	return fmt.Sprintf("members %s\nlead %s\n", digest.Of(c.Fleet.Members.Data), digest.Of(c.Fleet.Lead.Data))
}

// FleetCredential names one of the fleet's secrets that must come from systemd, if any does.
func (c *Instance) FleetCredential() string {
	url, _ := remote.ParseURL(c.Fleet.Board)
	switch {
	case c.Rules.Fleet.Role == "" || !c.Secrets.Systemd:
	case c.Fleet.SigningKey == "":
		return SigningKey
	case url.Scheme == remote.SSH && c.Fleet.BoardKey == "":
		return BoardKey
	case url.Scheme == remote.HTTPS && c.Fleet.BoardTokenFile == "":
		return BoardToken
	}
	return ""
}
