package setup

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"pullgate/internal/config"
	"pullgate/internal/gitstore"
	"pullgate/internal/host"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

// probeTimeout bounds one look at a server, which transfers no objects.
const probeTimeout = 30 * time.Second

// planRepo gets this host into the repo.
func (s *setUp) planRepo() (err error) {
	if s.url, err = gitstore.ParseURL(s.cfg.Repo.URL); err == nil {
		err = gitstore.CheckBranch(cmp.Or(s.Branch, s.cfg.Repo.Branch))
	}
	if err != nil {
		return asRefusal(err)
	}
	remote := host.Remote(s.cfg)
	remote.Timeout = probeTimeout

	var place secret
	switch s.url.Scheme {
	case gitstore.SSH:
		if s.unpinned = !exists(remote.KnownHosts) || gitstore.LacksPin(remote.KnownHosts, s.url); s.unpinned {
			s.add("pin the server's host key in "+remote.KnownHosts, func() error { return addLine(remote.KnownHosts, s.pin) })
		}
		place = repoSecret(s.Name, s.cfg.Repo.DeployKey, config.DeployKey)
		remote.DeployKey = gitstore.Secret{Path: place.path}
		if !exists(place.path) && !place.supplied(s.ctx) {
			s.add("make the deploy key "+place.path, func() error { return s.makeKey(place) })
		}
	case gitstore.HTTPS:
		place = repoSecret(s.Name, s.cfg.Repo.TokenFile, config.HTTPSToken)
		if err := s.planHTTPSToken(place); err != nil {
			return err
		}
		if exists(place.path) || s.httpsToken != "" {
			remote.Token = gitstore.Secret{Path: place.path}
		}
	}
	if !place.supplied(s.ctx) { // else the first run is the first to try
		s.add("reach the repo", func() error { return s.reach(remote) })
	}
	return nil
}

func (s *setUp) planHTTPSToken(place secret) (err error) {
	if exists(place.path) && s.HTTPSTokenFile == "" {
		return nil
	}
	if s.HTTPSTokenFile != "" {
		if s.httpsToken, err = readToken(s.HTTPSTokenFile); err == nil && strings.TrimSpace(s.httpsToken) == "" {
			err = errors.New("the file is empty")
		}
		if err != nil {
			return refuse("--https-token-file", err.Error(), "name a file that holds the token")
		}
	}
	if s.httpsToken != "" {
		s.add("store the access token in "+place.path, func() error { return place.store(s.ctx, []byte(s.httpsToken)) })
	}
	return nil
}

// confirmHostKey finds the line to pin. The server's word alone never counts.
func (s *setUp) confirmHostKey() error {
	if !s.unpinned || s.DryRun {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.ctx, probeTimeout)
	defer cancel()
	keys, err := gitstore.ScanHostKeys(ctx, s.url)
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
	case !s.term.attended():
		return refuse("--host-key", "is needed to pin one of the keys that "+shown, compare+", and give the fingerprint")
	}
	s.term.say("\n%s shows the host key\n\n  %s (%s)\n", s.url.Address(), keys[0].Fingerprint, keys[0].Type)
	yes, err := s.term.confirm(s.ctx, "Is that the fingerprint which the server's operator publishes?")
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
	s.term.say("\nAdd this deploy key, read-only, %s\n\n%s pullgate-%s@%s\n", keyPage(s.url),
		bytes.TrimSpace(ssh.MarshalAuthorizedKey(key.PublicKey())), s.Name, s.cfg.Rules.Host)
	return nil
}

func keyPage(url gitstore.URL) string {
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

// reach waits for what the owner can mend at the server: the key's access, and
// a first push. It slows down, since servers ban hosts that keep failing.
func (s *setUp) reach(remote gitstore.Remote) error {
	end, said := time.Now().Add(s.Wait), ""
	for pause := time.Second; ; pause = min(2*pause, 15*time.Second) {
		err := s.probe(remote)
		shut := errors.Is(err, gitstore.ErrRefused) || errors.Is(err, gitstore.ErrNoRepo)
		wantsKey := shut && s.url.Scheme == gitstore.SSH
		if !wantsKey && !errors.Is(err, gitstore.ErrEmpty) && !errors.Is(err, gitstore.ErrNoBranch) &&
			(said == "" || !errors.Is(err, gitstore.ErrUnreachable)) {
			return err
		}
		if wantsKey && said == "" {
			if err := s.showKey(remote.DeployKey.Path); err != nil {
				return err
			}
		}
		if !time.Now().Before(end) {
			return errors.Join(err, errors.New("  then run the same command again, and it carries on"))
		}
		if cause := problemsIn(err)[0].Cause; cause != said {
			said = cause
			s.term.say("Waiting, as %s", cause)
		}
		if sleep(s.ctx, min(pause, time.Until(end))); s.ctx.Err() != nil {
			return errNoAnswer
		}
	}
}

func (s *setUp) branchUnknown() bool {
	return bytes.Contains(s.text, []byte(unknownBranch)) && builtIn(s.cfg, "repo.branch")
}

// probe also settles the branch, if the config leaves that to the server.
func (s *setUp) probe(remote gitstore.Remote) (err error) {
	if s.branchUnknown() {
		if remote.Branch = s.Branch; s.Branch == "" {
			if remote.Branch, err = gitstore.DefaultBranch(s.ctx, remote); err != nil {
				return err
			}
		}
	}
	if _, err := gitstore.Probe(s.ctx, remote); err != nil || !s.branchUnknown() {
		return err
	}
	// Read afresh, as the owner may have edited it during the wait.
	text, err := safefs.ReadFile(s.cfg.Path, config.MaxSize)
	if err != nil {
		return err
	}
	text = bytes.Replace(text, []byte(unknownBranch), []byte("branch = "+quote(remote.Branch)), 1)
	if s.cfg, err = s.policy.TryInstance(s.dirs, s.Name, text); err != nil {
		return err
	}
	s.term.say("  following the branch %s", remote.Branch)
	return rewrite(s.cfg.Path, text)
}
