package config

import "pullgate/internal/remote"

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
