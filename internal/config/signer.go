package config

import "regexp"

// Signer is the content of signer.toml: whose signature a policy must carry.
// It has either PublicKeys or an Identity.
type Signer struct {
	PublicKeys          []string
	Identity, Issuer    string
	TrustedRoot, Cosign string
}

func (s *Signer) keys() []key {
	return []key{
		{name: "public_keys", field: list(&s.PublicKeys, nil), doc: "Files of cosign public keys, relative to `signer.toml`. Any one of them may sign."},
		{name: "certificate_identity_regexp", field: text(&s.Identity, "", expression), doc: "Keyless: who may sign. It must match the whole identity."},
		{name: "oidc_issuer", field: text(&s.Issuer, "", httpsURL), doc: "Keyless: who vouches for that identity."},
		{name: "trusted_root", field: text(&s.TrustedRoot, "trusted_root.json", nil), doc: "Keyless: the pinned Sigstore trusted root, relative to `signer.toml`."},
		{name: "cosign", field: text(&s.Cosign, "/usr/bin/cosign", absolutePath), doc: "Keyless: the cosign program."},
	}
}

func expression(s string) (string, *mistake) {
	if _, err := regexp.Compile(s); err != nil {
		return "", &mistake{"is not a regular expression: " + err.Error(), "mend it; between 'single quotes' a backslash needs no doubling"}
	}
	return s, nil
}

// ParseSigner reads the text of signer.toml. The error is a *problem.Refusal.
func ParseSigner(path string, data []byte) (*Signer, error) {
	r := newReader(path)
	r.refusal.Policy = true
	top, ok := r.decode(data)
	if !ok {
		return nil, r.err()
	}
	s := new(Signer)
	r.settle(top, s.keys(), layers{})
	keyless := s.Identity != "" || s.Issuer != ""
	switch {
	case r.err() != nil:
	case keyless == (s.PublicKeys != nil):
		r.refuse("public_keys", "exactly one kind of signer is needed", "set either public_keys, or certificate_identity_regexp and oidc_issuer")
	case keyless && s.Identity == "":
		r.refuse("certificate_identity_regexp", "is missing", "name who may sign")
	case keyless && s.Issuer == "":
		r.refuse("oidc_issuer", "is missing", `name the issuer, such as "https://token.actions.githubusercontent.com"`)
	}
	return s, r.err()
}
