package setup

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"pullgate/internal/config"
	"pullgate/internal/digest"
	"pullgate/internal/fleet"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
	"pullgate/internal/spool"
)

// invitation is all that a host needs to become a member. It only saves typing:
// what init makes of it could be written by hand.
type invitation struct {
	Version int        `json:"version"`
	Fleet   fleet.Name `json:"fleet"`
	Host    fleet.Host `json:"host"`
	LeadKey string     `json:"lead_key"`

	Repo        string `json:"repo"`
	Board       string `json:"board"`
	Branch      string `json:"branch,omitempty"`
	Tags        string `json:"tags,omitempty"`
	Prereleases bool   `json:"prereleases,omitempty"`
	Jump        string `json:"jump,omitempty"`
	Username    string `json:"username,omitempty"`
	Authorities []byte `json:"authorities,omitempty"`
	// Pins are lines of a known hosts file, by the server's address.
	Pins map[string]string `json:"pins,omitempty"`
	// Secrets are keys and tokens, by the name of their systemd credential.
	Secrets map[string]string `json:"secrets"`

	DropInName string `json:"drop_in_name,omitempty"`
	DropIn     []byte `json:"drop_in,omitempty"`
}

const (
	invitationVersion = 1
	invitationLabel   = "PULLGATE INVITATION"
	// maxInvitation has room for the largest drop-in and file of certificates, encoded twice.
	maxInvitation = 8 << 20
)

// text is a line of JSON and its SHA-256, armored so as to pass through YAML and a paste.
func (inv *invitation) text() []byte {
	data, _ := json.Marshal(inv) // holds only strings, bytes and numbers
	return pem.EncodeToMemory(&pem.Block{Type: invitationLabel,
		Bytes: fmt.Appendf(nil, "%s\n%s", data, digest.Of(data))})
}

// readInvitation refuses one that could fail after the first step of init.
func readInvitation(path string) (*invitation, error) {
	text, err := safefs.ReadAny(path, maxInvitation)
	if err != nil {
		return nil, refusal(err)
	}
	inv, cause := parseInvitation(string(text))
	if cause != "" {
		return nil, problem.Refuse(path, cause,
			"copy the whole file again; or make a new one on the lead: pullgate fleet NAME invite HOST --replace")
	}
	if inv.Version > invitationVersion {
		return nil, problem.Refuse(path, "is from a newer pullgate", "install the lead's version of pullgate here")
	}
	return inv, nil
}

// parseInvitation overlooks indentation and the way that lines end. Its cause
// holds nothing of the text, which is secret.
func parseInvitation(text string) (inv *invitation, cause string) {
	_, rest, begins := strings.Cut(text, "-----BEGIN "+invitationLabel+"-----")
	armored, rest, ends := strings.Cut(rest, "-----END "+invitationLabel+"-----")
	switch {
	case !begins:
		return nil, "is not an invitation, or lacks its first line"
	case !ends:
		return nil, "is cut short"
	case strings.Contains(rest, invitationLabel):
		return nil, "holds more than one invitation"
	}
	const damaged = "is damaged"
	content, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(armored), ""))
	line, sum, _ := strings.Cut(string(content), "\n")
	inv = new(invitation)
	if err != nil || sum != digest.Of([]byte(line)).String() {
		return nil, damaged
	}
	if err := spool.DecodeStrict([]byte(line), inv); inv.Version <= invitationVersion && (err != nil || !inv.sound()) {
		return nil, damaged
	}
	return inv, ""
}

// sound checks the parts that no config's check is going to see.
func (inv *invitation) sound() bool {
	for _, id := range []string{config.SigningKey, config.DeployKey, config.BoardKey} {
		key, given := inv.Secrets[id]
		if _, err := ssh.ParsePrivateKey([]byte(key)); err != nil && (given || id == config.SigningKey) {
			return false
		}
	}
	return inv.Version >= 1 && (inv.DropInName == "" || isDropInName(inv.DropInName))
}

func isDropInName(name string) bool {
	return name == filepath.Base(name) && strings.HasSuffix(name, ".toml") && name[0] != '.'
}
