package setup

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"

	"pullgate/internal/config"
	"pullgate/internal/host"
	"pullgate/internal/problem"
	"pullgate/internal/remote"
	"pullgate/internal/safefs"
)

// confirmHostKey finds the line to pin. The server's word alone never counts.
func (s *setUp) confirmHostKey() error {
	if !s.unpinned || s.DryRun {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.ctx, host.ProbeTimeout)
	defer cancel()
	keys, err := remote.Remote{Listener: s.cfg.ListenerUser}.ScanHostKeys(ctx, s.url)
	if err != nil {
		return err
	}
	shown := s.url.Address() + " shows"
	for _, key := range keys {
		if strings.TrimRight(strings.TrimSpace(s.HostKey), "=") == key.Fingerprint {
			s.pin = key.Line
			return nil
		}
		shown += fmt.Sprintf("\n  %s (%s)", key.Fingerprint, key.Type)
	}
	const compare = "compare with what the server's operator publishes"
	switch {
	case s.HostKey != "":
		return &problem.Problem{Place: "--host-key", Cause: "is none of the keys that " + shown, Fix: compare + "; if yours is right, someone is posing as the server"}
	case !s.term.Attended():
		return problem.Refuse("--host-key", "is needed to pin one of the keys that "+shown, compare+", and give the fingerprint")
	}
	s.term.Say("\n%s shows the host key\n\n  %s (%s)\n", s.url.Address(), keys[0].Fingerprint, keys[0].Type)
	yes, err := s.term.Confirm(s.ctx, "Is that the fingerprint which the server's operator publishes?")
	if err == nil && !yes {
		err = &problem.Problem{Place: "the host key", Cause: "was not confirmed, and is not pinned", Fix: compare + ", and run init again"}
	}
	s.pin = keys[0].Line
	return err
}

func (s *setUp) makeKey(place secret) error {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return err
	}
	return place.store(s.ctx, pem.EncodeToMemory(block))
}

// showKey prints the public half of a deploy key, and where it goes.
func (s *setUp) showKey(path string) error {
	data, err := safefs.ReadSecret(path, config.MaxSize)
	if err != nil {
		return err
	}
	key, err := ssh.ParsePrivateKey(data)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	s.term.Say("\nAdd this deploy key, read-only, %s\n\n%s pullgate-%s@%s\n", keyPage(s.url),
		bytes.TrimSpace(ssh.MarshalAuthorizedKey(key.PublicKey())), s.Name, s.cfg.Rules.Host)
	return nil
}

func keyPage(url remote.URL) string {
	repo := "https://" + url.Host + "/" + strings.TrimSuffix(strings.Trim(url.Path, "/"), ".git")
	switch url.Host {
	case "github.com":
		return "at " + repo + "/settings/keys/new"
	case "gitlab.com":
		return "at " + repo + "/-/settings/repository"
	case "codeberg.org":
		return "at " + repo + "/settings/keys"
	}
	// Without the options, that key would be a login.
	return fmt.Sprintf("in the repo's settings on %s.\nOn a plain SSH server, put it in ~%s/.ssh/authorized_keys, after these options and a space:\n  restrict,command=%q",
		url.Host, url.User, "git-upload-pack "+safefs.Quote(url.Path))
}
