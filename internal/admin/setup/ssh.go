package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"pullgate/internal/gitstore/remote"
	"pullgate/internal/host"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

// pin is a host key that the known hosts file lacks.
type pin struct {
	url         remote.URL
	flag, given string // which names its fingerprint
	line        string // once it is confirmed
}

func (p *pin) fingerprint() string { return strings.TrimRight(strings.TrimSpace(p.given), "=") }

// lacks reports a server that has no pin yet, and gets none from an invitation. A pin that is there stays.
func (s *setUp) lacks(knownHosts string, p *pin) bool {
	if !safefs.Exists(knownHosts) || remote.LacksPin(knownHosts, p.url) {
		return !s.planInvitedPin(knownHosts, p)
	}
	if p.given != "" && !remote.Pins(knownHosts, p.url, p.fingerprint()) {
		s.term.Say("%s differs from what %s pins for %s, which stays as it is. To change it, remove that line.", p.flag, knownHosts, p.url.Address())
	}
	return false
}

// planSSH pins the hosts on the way, and makes the deploy key.
func (s *setUp) planSSH(server remote.Remote, place secret) {
	last := &pin{url: s.url, flag: "--host-key", given: s.HostKey}
	first, whose := last, "server"
	if jump, err := remote.ParseJump(server.Jump); err == nil {
		first, whose = &pin{url: jump, flag: "--jump-host-key", given: s.JumpHostKey}, "jump host"
	}
	if s.lacks(server.KnownHosts, first) {
		s.firstPin = first
		s.add("pin the "+whose+"'s host key in "+server.KnownHosts, func() error { return addLine(server.KnownHosts, first.line) })
	}
	if s.needs(place) {
		s.add("make the deploy key "+place.path, func() error {
			return place.storeNewKey(s.ctx, cmp.Or(s.keyType, keyTypeFor(s.url)))
		})
	} else if key, err := server.PublicKey(); err == nil && s.keyType != "" && !strings.HasPrefix(key, "ssh-"+string(s.keyType)) {
		s.term.Say("--key-type differs from %s, which stays as it is. For a new key, remove that file.", place.path)
	}
	if first != last { // it shows its key only once the jump host lets this host in
		s.planLatePin("server", server, last)
	}
}

// planLatePin pins a key that is confirmed in its own step, not while planning.
func (s *setUp) planLatePin(whose string, server remote.Remote, p *pin) {
	if !s.lacks(server.KnownHosts, p) {
		return
	}
	s.add("pin the "+whose+"'s host key in "+server.KnownHosts, func() error {
		if err := s.waitFor(server, func() error { return s.confirm(server, p) }); err != nil {
			return err
		}
		return addLine(server.KnownHosts, p.line)
	})
}

func (s *setUp) confirmHostKey() error {
	if s.firstPin == nil || s.DryRun {
		return nil
	}
	return s.confirm(remote.Remote{Listener: s.cfg.ListenerUser}, s.firstPin)
}

// confirm finds the line to pin. The server's word alone never counts.
func (s *setUp) confirm(via remote.Remote, p *pin) error {
	ctx, cancel := context.WithTimeout(s.ctx, host.ProbeTimeout)
	defer cancel()
	keys, err := via.ScanHostKeys(ctx, p.url)
	if err != nil {
		return err
	}
	shown := p.url.Address() + " shows"
	for _, key := range keys {
		if p.fingerprint() == key.Fingerprint {
			p.line = key.Line
			return nil
		}
		shown += fmt.Sprintf("\n  %s (%s)", key.Fingerprint, key.Type)
	}
	const compare = "compare with what the server's operator publishes"
	switch {
	case p.given != "":
		return problem.New(p.flag, "is none of the keys that "+shown, compare+"; if yours is right, someone is posing as the server")
	case !s.term.Attended():
		return problem.Refuse(p.flag, "is needed to pin one of the keys that "+shown, compare+", and give the fingerprint")
	}
	s.term.Say("\n%s shows the host key\n\n  %s (%s)\n", p.url.Address(), keys[0].Fingerprint, keys[0].Type)
	yes, err := s.term.Confirm(s.ctx, "Is that the fingerprint which the server's operator publishes?")
	if err == nil && !yes {
		err = problem.New("the host key", "was not confirmed, and is not pinned", compare+", and run init again")
	}
	p.line = keys[0].Line
	return err
}

// keyType is the kind of deploy key to make. Empty leaves it to init.
type keyType string

const (
	keyEd25519 keyType = "ed25519"
	keyRSA     keyType = "rsa"

	azureHost = "ssh.dev.azure.com" // which takes only RSA keys
)

// SetKeyType reads the flag.
func (o *Options) SetKeyType(name string) error {
	o.keyType = keyType(strings.ToLower(name))
	if o.keyType != keyEd25519 && o.keyType != keyRSA {
		return errors.New("choose ed25519 or rsa")
	}
	return nil
}

func keyTypeFor(server remote.URL) keyType {
	if server.Host == azureHost {
		return keyRSA
	}
	return keyEd25519
}

// showKey prints the public half of the deploy key, and where the host that
// refused it wants it.
func (s *setUp) showKey(server remote.Remote, refusal *problem.Problem) error {
	key, err := server.PublicKey()
	if err != nil {
		return err
	}
	url, _ := server.Parse() // the config was accepted
	path := safefs.Quote(url.Path)
	what, where := "deploy key", ", read-only, "+keyPage(url, "only read", "git-upload-pack "+path)
	if server.URL == s.cfg.Fleet.Board {
		readOrWrite := fmt.Sprintf("case $SSH_ORIGINAL_COMMAND in git-receive-pack*) git-receive-pack %s;; *) git-upload-pack %[1]s;; esac", path)
		what, where = "key to the board", ", with write access, "+keyPage(url, "write to", readOrWrite)
	}
	if refusal.Subject() == "repo.jump" {
		where = " to authorized_keys at " + server.Jump + ", after these options and a space:\n  " + remote.JumpOptions(url)
	}
	holder := s.cfg.Rules.Host
	if s.inviting || s.invited != nil {
		holder = "members"
	}
	text := fmt.Sprintf("\nAdd this %s%s\n\n%s pullgate-%s@%s\n", what, where, key, s.Name, holder)
	if !slices.Contains(s.shown, text) {
		s.shown = append(s.shown, text)
		s.term.Say("%s", text)
	}
	return nil
}

// keyPage says where a server takes keys. command is all that a plain one should run for it.
func keyPage(url remote.URL, access, command string) string {
	repo := "https://" + url.Host + "/" + strings.TrimSuffix(strings.Trim(url.Path, "/"), ".git")
	switch url.Host {
	case "github.com":
		return "at " + repo + "/settings/keys/new"
	case "gitlab.com":
		return "at " + repo + "/-/settings/repository"
	case azureHost:
		return "under User settings, SSH public keys, of an account that may " + access + " the repo"
	case "codeberg.org":
		return "at " + repo + "/settings/keys"
	}
	// Without the options, that key would be a login.
	return fmt.Sprintf("in the repo's settings on %s.\nOn a plain SSH server, put it in ~%s/.ssh/authorized_keys, after these options and a space:\n  restrict,command=%q",
		url.Host, url.User, command)
}
