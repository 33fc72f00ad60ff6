package config

import (
	"fmt"

	"pullgate/internal/review/change"
)

func (c *Instance) signaturesSection() section {
	// Either file alone decides who may sign.
	const ssh, pgp = "signatures.allowed_signers", "signatures.pgp_keys"
	return section{check: c.checkSignatures, keys: []key{
		{ssh, patterns, gateFile(&c.AllowedSigners).offUnder(pgp), "The SSH keys that may sign commits, in OpenSSH's format."},
		{pgp, patterns, gateFile(&c.PGPKeys).offUnder(ssh), "The OpenPGP keys that may sign commits, armored."},
		{"signatures.require", allowed, choice(&c.Rules.Signed, change.RequireTip, change.RequireAll), "With either file: the newest commit must be signed, or every one since the applied one."},
	}}
}

func (c *Instance) checkSignatures() {
	if c.AllowedSigners.Path != "" || c.PGPKeys.Path != "" {
		return
	}
	c.Rules.Signed = ""
	switch e := c.get("signatures.require"); {
	case c.refused["signatures.allowed_signers"], c.refused["signatures.pgp_keys"]:
	case e.bound != nil:
		c.refuseByPolicy(e.name, fmt.Sprintf("having signatures off is past the managed bound %s, which allows %s", e.bound.name, e.describeBound(*e.bound)),
			"set signatures.allowed_signers or signatures.pgp_keys")
	case e.demanded():
		c.missing("signatures.allowed_signers", "is missing, so signatures.require has no keys to check against", "set it, or signatures.pgp_keys")
	}
}
