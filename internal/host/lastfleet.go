package host

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"strings"

	"pullgate/internal/config"
	"pullgate/internal/fleet"
	"pullgate/internal/fleet/board"
	"pullgate/internal/gate"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

// fleetFile has the last good fleet settings, so that a Stop or a member's report gets
// out under a config that is refused. It names the key files, and holds no secret.
const fleetFile = "fleet.json"

type fleetSettings struct {
	Version int           `json:"version"`
	Rules   fleet.Rules   `json:"rules"`
	Board   remote.Remote `json:"board"`
	Signing remote.Secret `json:"signing_key"`
	Members []byte        `json:"members,omitempty"`

	keys board.Keys
}

// withCredentials points the secrets that systemd gives at this process's own.
func (s fleetSettings) withCredentials(find func(name string) remote.Secret) fleetSettings {
	for name, secret := range map[string]*remote.Secret{
		config.BoardKey: &s.Board.DeployKey, config.BoardToken: &s.Board.Token, config.SigningKey: &s.Signing} {
		if secret.Credential {
			*secret = find(name)
		}
	}
	return s
}

// useFleet follows a good config.
func (h *Host) useFleet(c *checked) {
	if c.Rules.Fleet.Role == "" {
		return
	}
	h.fleet = fleetSettings{1, c.Rules.Fleet, BoardRemote(c.Instance), SigningKey(c.Instance), c.Fleet.Members.Data, c.fleetKeys}
	if !h.locked {
		return
	}
	data, err := json.Marshal(h.fleet.withCredentials(func(string) remote.Secret { return remote.Secret{Credential: true} }))
	if old, _ := safefs.ReadFile(h.inState(fleetFile), gate.MaxStateBytes); err == nil && !bytes.Equal(old, data) {
		err = store{h}.write(fleetFile, data)
	}
	if err != nil {
		h.log("the fleet's settings were not saved: " + plain.Clean(err.Error()))
	}
}

func (h *Host) lastFleet() (fleet.Rules, error) {
	var s fleetSettings
	data, err := safefs.ReadFile(h.inState(fleetFile), gate.MaxStateBytes)
	if err == nil {
		err = json.Unmarshal(data, &s)
	}
	members, membersErr := board.ParseMembers(s.Members)
	if err = cmp.Or(err, membersErr); err != nil {
		return s.Rules, &problem.Problem{Place: "the fleet's last good settings", Cause: err.Error(), Fix: "mend the config"}
	}
	h.fleet = s.withCredentials(credential)
	h.fleet.keys = board.NewKeys(h.fleet.Signing, nil, members)
	return s.Rules, nil
}

// machine is the boot and the state directory. The unit hides /proc/sys, and so has
// systemd name the boot.
func (h *Host) machine() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	id := cmp.Or(os.Getenv("PULLGATE_BOOT_ID"), strings.TrimSpace(string(boot)))
	return strings.ReplaceAll(id, "-", "") + h.inState("")
}
