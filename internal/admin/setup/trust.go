package setup

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"pullgate/internal/config"
	"pullgate/internal/config/managed"
	"pullgate/internal/fleet"
	"pullgate/internal/fleet/board"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/host"
	"pullgate/internal/instance"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

// Trust changes whom a lead or a member trusts, and the key that it is known by.
// Each method returns what to tell the person.
type Trust struct {
	ctx  context.Context
	dirs config.Dirs
	cfg  *config.Instance
}

// OpenTrust also takes a config that is refused for its list of keys.
func OpenTrust(ctx context.Context, dirs config.Dirs, name instance.Name) (Trust, error) {
	cfg, err := managed.LoadInstance(dirs, name)
	err = besidesTrustFile(err)
	if err == nil && cfg.Rules.Fleet.Role == "" {
		err = problem.New(string(name), "is in no fleet", "set one up with: pullgate init NAME --fleet FLEET --board URL")
	}
	return Trust{ctx, dirs, cfg}, err
}

func (t Trust) need(role fleet.Role) error {
	if t.cfg.Rules.Fleet.Role == role {
		return nil
	}
	return problem.New(string(t.cfg.Name), fmt.Sprintf("is a %s, and this is for a %s", t.cfg.Rules.Fleet.Role, role), "see: pullgate help fleet")
}

// parsePublicKey gives a key without its comment or options.
func parsePublicKey(place, text string) (string, error) {
	key, _, _, rest, err := ssh.ParseAuthorizedKey([]byte(text))
	if err != nil || len(rest) > 0 || key.Type() != ssh.KeyAlgoED25519 {
		return "", problem.Refuse(place, "is not one public key of the form 'ssh-ed25519 AAAA…'",
			"copy it, with its quotes, from what the other host prints for: pullgate fleet NAME key")
	}
	return remote.KeyText(key), nil
}

func leadLine(key string) string { return "lead " + key + "\n" }

// AddMember lists a host with this key, in place of any that it had.
func (t Trust) AddMember(name, key string) (string, error) {
	member, err := fleet.ParseHost(name)
	if err != nil {
		return "", problem.Refuse("HOST", err.Error(), "give the host of the member's config")
	}
	key, err = parsePublicKey("KEY", key)
	if err != nil {
		return "", err
	}
	known, err := t.editMembers(member, fmt.Sprintln(member, key), nil)
	if known {
		return fmt.Sprintf("%s is now known by this key alone.", member), err
	}
	return fmt.Sprintf("Added %s to wave %d. It catches up with the last finished rollout.", member, t.cfg.Rules.Fleet.WaveOf(member)+1), err
}

// RemoveMember takes a host off the list, and so out of the next order.
func (t Trust) RemoveMember(name string) (string, error) {
	known, err := t.editMembers(fleet.Host(name), "", nil)
	if err == nil && !known {
		err = problem.New(fmt.Sprintf("%.70q", name), "is not a member", "see who is: pullgate status "+string(t.cfg.Name))
	}
	return fmt.Sprintf("Removed %s. Revoke its deploy key and its board key; if it was invited, it shares them "+
		"with the others, so rotate them if you no longer trust it. Then you can delete the board's branch %s.",
		name, t.cfg.Rules.Fleet.Name.ReportRef(fleet.Host(name))), err
}

// lockMembers is for hosts that are set up side by side, and so added side by side.
func (t Trust) lockMembers() (*safefs.Lock, error) {
	if err := safefs.EnsureDir(t.dirs.StateOf(t.cfg.Name), 0o711); err != nil {
		return nil, err
	}
	return safefs.Acquire(t.ctx, filepath.Join(t.dirs.StateOf(t.cfg.Name), "members.lock"), time.Minute)
}

// editMembers puts line in the place of a host's, and keeps all others as they
// are. before, unless it is nil, comes just ahead of the write, and can prevent it.
func (t Trust) editMembers(member fleet.Host, line string, before func(known bool) error) (known bool, err error) {
	if err := t.need(fleet.RoleLead); err != nil {
		return false, err
	}
	lock, err := t.lockMembers()
	if err != nil {
		return false, err
	}
	defer lock.Close()
	path := t.cfg.Fleet.Members.Path
	old, err := safefs.ReadFile(path, config.MaxKeysSize)
	if ifThere(err) != nil {
		return false, err
	}
	var text strings.Builder
	// The file's reader takes a lone CR for the end of a line too.
	for kept := range strings.Lines(strings.NewReplacer("\r\n", "\r\n", "\r", "\n").Replace(string(old))) {
		if words := strings.Fields(kept); len(words) > 0 && strings.Trim(words[0], "\ufeff\"") == string(member) {
			known = true
		} else {
			text.WriteString(strings.TrimSuffix(kept, "\n") + "\n")
		}
	}
	text.WriteString(line)
	if _, err := board.ParseMembers([]byte(text.String())); err != nil {
		return known, problem.All(err)[0].In(path)
	}
	if !known && line == "" {
		return false, nil
	}
	if before != nil {
		if err := before(known); err != nil {
			return known, err
		}
	}
	return known, t.write(path, text.String())
}

// TrustLead makes a member take orders under this key, and under no other.
func (t Trust) TrustLead(key string) (string, error) {
	key, err := parsePublicKey("KEY", key)
	if err == nil {
		err = t.need(fleet.RoleMember)
	}
	if err != nil {
		return "", err
	}
	return "This host now takes orders under this key alone.", t.write(t.cfg.Fleet.Lead.Path, leadLine(key))
}

func (t Trust) write(path, text string) error {
	if safefs.Exists(path) {
		return rewrite(path, []byte(text))
	}
	return create(path, []byte(text), 0o644, safefs.Self())
}

// Rotate replaces the signing key. Until the other side has the new one, what
// this host signs moves nothing.
func (t Trust) Rotate() (string, error) {
	place := signingSecret(t.cfg)
	if t.adminSupplies(place) {
		return "", problem.New("fleet.signing_key", notOurCredential, "replace it where the unit gets it from")
	}
	if err := t.checkOnlySigns(place.path); err != nil {
		return "", err
	}
	if err := place.storeNewKey(t.ctx, keyEd25519); err != nil {
		return "", err
	}
	key, err := t.publicKey()
	if err != nil {
		return "", err
	}
	signAfresh(t.ctx, t.dirs, t.cfg.Name)
	if t.cfg.Rules.Fleet.Role == fleet.RoleMember {
		return "Made a new signing key. " + t.toAdd(key), nil
	}
	return fmt.Sprintf("Made a new signing key. On each member, with its instance for NAME, run:\n\n  pullgate fleet NAME trust '%s'", key), nil
}

// signAfresh has the next run publish under a new signing key.
func signAfresh(ctx context.Context, dirs config.Dirs, name instance.Name) {
	h := host.Open(ctx, dirs, name)
	defer h.Close()
	_ = drive.SignAfresh(h.World()) // if it is busy, the next order or report has the new key all the same
}

const notOurCredential = "is a systemd credential that pullgate did not make"

// adminSupplies reports a credential that the unit does not get from place.path.
// A key that lies there is a leftover, or the installed instance's in a trial.
func (t Trust) adminSupplies(place secret) bool {
	return place.unit != "" && (t.dirs != config.DefaultDirs() || place.files() == nil)
}

// checkOnlySigns refuses to replace a key that has, or may have, another use.
func (t Trust) checkOnlySigns(path string) error {
	const ownKey = "name a new file in the config, and run this again"
	switch {
	case path == t.cfg.Repo.DeployKey || path == t.cfg.Fleet.BoardKey || usedByOthers(t.dirs, t.cfg.Name)(path):
		return problem.New("fleet.signing_key", path+" also logs in, or serves another instance, and so is not replaced", ownKey)
	case safefs.Exists(path + ".pub"): // as beside the host's own SSH key; pullgate writes none
		return problem.New("fleet.signing_key", path+" was not made by pullgate, and may serve something else",
			ownKey+"; or, if it only signs: rm "+safefs.Quote(path+".pub"))
	}
	return nil
}

func (t Trust) publicKey() (string, error) {
	place := signingSecret(t.cfg)
	if t.adminSupplies(place) {
		return "", problem.New("fleet.signing_key", notOurCredential, "take its public half from where the unit gets it: ssh-keygen -y -f FILE")
	}
	key, err := board.ReadSigningKey(remote.Secret{Path: place.path})
	if err != nil {
		return "", err
	}
	return remote.KeyText(key.PublicKey()), nil
}

func (t Trust) toAdd(key string) string {
	return fmt.Sprintf("On the lead, with its instance for NAME, run:\n\n  pullgate fleet NAME add %s '%s'", t.cfg.Rules.Fleet.Host, key)
}

// Key is the command that makes the other side trust this host.
func (t Trust) Key() (string, error) {
	key, err := t.publicKey()
	if t.cfg.Rules.Fleet.Role == fleet.RoleMember {
		return t.toAdd(key), err
	}
	r := t.cfg.Rules
	words := []string{"pullgate init NAME --repo", safefs.Quote(r.URL)}
	if r.Tags.On() {
		words = append(words, "--tags", safefs.Quote(r.Tags.Pattern))
	} else {
		words = append(words, "--branch", safefs.Quote(r.Branch))
	}
	if r.Tags.Prereleases {
		words = append(words, "--prereleases")
	}
	if t.cfg.Repo.Jump != "" {
		words = append(words, "--jump", safefs.Quote(t.cfg.Repo.Jump))
	}
	for _, server := range t.sshServers() {
		// Where only an authority is pinned, init asks.
		if pinned, _ := remote.ReadPinned(t.cfg.Repo.KnownHosts, server.url); pinned.Fingerprint != "" {
			words = append(words, server.flag, pinned.Fingerprint)
		}
	}
	words = slices.Concat(words, []string{"--fleet", string(r.Fleet.Name), "--board", safefs.Quote(t.cfg.Fleet.Board), "--lead-key '" + key + "'"})
	return fmt.Sprintf("To add a member, run here:\n\n  pullgate fleet %s invite HOST --config FILE\n\n"+
		"For a member with keys of its own, run there instead, with --apply or --sync-to:\n\n  %s",
		t.cfg.Name, strings.Join(words, " ")), err
}
