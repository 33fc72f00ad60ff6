package remote

import (
	"strings"

	"golang.org/x/crypto/ssh"
)

// Pinned is what a known hosts file says of one server, for another host to trust it alike.
type Pinned struct {
	// Lines are for a known hosts file, without the last newline.
	Lines string
	// Fingerprint is that of a pinned key. It is empty if only an authority is pinned.
	Fingerprint string
}

// ReadPinned leaves out the file's other hosts, and keeps every revocation.
func ReadPinned(path string, u URL) (pinned Pinned, err error) {
	file, err := readKnownHosts(path)
	if err != nil {
		return pinned, err
	}
	p, err := file.pins(u)
	if err != nil {
		return pinned, err
	}
	var lines []string
	for _, key := range p.keys {
		lines = append(lines, u.pinName()+" "+KeyText(key))
		if pinned.Fingerprint == "" && !holds(p.revoked, key) {
			pinned.Fingerprint = ssh.FingerprintSHA256(key)
		}
	}
	for _, key := range p.authorities {
		lines = append(lines, "@cert-authority "+u.pinName()+" "+KeyText(key))
	}
	for _, key := range p.revoked {
		lines = append(lines, "@revoked * "+KeyText(key))
	}
	pinned.Lines = strings.Join(lines, "\n")
	return pinned, nil
}
