package setup

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pullgate/internal/admin/prompt"
	"pullgate/internal/config"
	"pullgate/internal/fleet"
	"pullgate/internal/fleet/board"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/safefs"
	"pullgate/test/tools"
)

func sampleInvitation(t *testing.T) *invitation {
	key, _, err := newKey(keyEd25519)
	must(t, err)
	return &invitation{Version: 1, Fleet: "prod", Host: "web4",
		Secrets:    map[string]string{config.SigningKey: string(key)},
		DropInName: "role.toml", DropIn: []byte("sync.to = '/srv/caf\xe9'\r\n")}
}

func TestAnInvitationIsReadAsPeopleCopyIt(t *testing.T) {
	want := sampleInvitation(t)
	text := string(want.text())
	for name, text := range map[string]string{
		"clean":           text,
		"CRLF and a BOM":  "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"indented":        "  " + strings.ReplaceAll(text, "\n", "\n\u00a0\t "),
		"folded by YAML":  strings.ReplaceAll(text, "\n", " "),
		"with its prompt": "# cat web4.invite\n" + strings.TrimSpace(text) + "#",
	} {
		if got, cause := parseInvitation(text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: it %s", name, cause)
		}
	}
}

func TestAnInvitationThatIsCutShortOrDamagedIsRefused(t *testing.T) {
	want := sampleInvitation(t)
	text := strings.TrimSpace(string(want.text()))
	for i := range text {
		for _, bad := range []string{text[:i], text[i+1:], text[:i] + text[i+1:],
			text[:i] + string(text[i]^1) + text[i+1:]} {
			// Base64 has spare bits at its end, and a line's end carries nothing.
			if got, cause := parseInvitation(bad); cause == "" && !reflect.DeepEqual(got, want) {
				t.Fatalf("damage at byte %d gives %+v", i, got)
			}
		}
	}
	for cause, text := range map[string]string{
		"is cut short":  text[:len(text)/2],
		"more than one": text + text,
		"is not an":     "",
		"is damaged":    string((&invitation{Version: 1}).text()),
		"damaged": string((&invitation{Version: 1, Secrets: want.Secrets,
			DropInName: "../listener.toml"}).text()),
		"from a newer": string((&invitation{Version: 2}).text()),
		"larger than":  strings.Repeat(" ", maxInvitation) + text,
	} {
		path := filepath.Join(t.TempDir(), "web4.invite")
		must(t, os.WriteFile(path, []byte(text), 0o600))
		if _, err := readInvitation(path); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("want %q, got %v", cause, err)
		}
	}
}

func TestInviteListsTheMemberAndKeepsNoCopyOfItsKey(t *testing.T) {
	trust, out := newLocalLead(t), t.TempDir()
	invite := func(host string, o InviteOptions) error {
		_, err := trust.Invite(prompt.New(os.Stdin, t.Output()), host, o)
		return err
	}
	// listed reports whether the lead takes the word of the invitation's holder.
	listed := func(inv *invitation) bool {
		list, _ := os.ReadFile(trust.cfg.Fleet.Members.Path)
		members, err := board.ParseMembers(list)
		key := tools.Dir(t) + "/key"
		must(t, err)
		must(t, os.WriteFile(key, []byte(inv.Secrets[config.SigningKey]), 0o600))
		keys := board.NewKeys(remote.Secret{Path: key}, nil, members)
		signature, err := keys.Sign(fleet.ReportNamespace, nil)
		return err == nil && keys.VerifyMember(inv.Host, fleet.ReportNamespace, nil, signature) == nil
	}
	file := out + "/web4.invite"
	must(t, invite("web4", InviteOptions{Out: file}))
	first, err := readInvitation(file)
	must(t, err)
	if info, _ := os.Stat(file); info.Mode() != 0o600 || !listed(first) {
		t.Errorf("the mode is %v; listed: %v", info.Mode(), listed(first))
	}
	if kept, _ := filepath.Glob(trust.dirs.Config + "/prod.*"); len(kept) != 2 {
		t.Errorf("beside its own key and the list, the lead has %q", kept)
	}

	must(t, os.WriteFile(out+"/notes", []byte("mine"), 0o644))
	must(t, os.WriteFile(out+"/typo.toml", []byte("sync.too = '/srv'"), 0o644))
	for want, err := range map[string]error{
		"is a member already":       invite("web4", InviteOptions{Out: file}),
		"is no invitation for web5": invite("web5", InviteOptions{Out: file}),
		"is no invitation for web4": invite("web4", InviteOptions{Out: out + "/notes", Replace: true}),
		"is not a directory":        invite("web5", InviteOptions{Out: out + "/no/file"}),
		"not a member's name":       invite("../web5", InviteOptions{}),
		"ends in .toml":             invite("web5", InviteOptions{Out: out + "/5", Config: out + "/notes"}),
		"sync.too":                  invite("web5", InviteOptions{Out: out + "/5", Config: out + "/typo.toml"}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	if list, _ := os.ReadFile(trust.cfg.Fleet.Members.Path); strings.Contains(string(list), "web5") || !listed(first) {
		t.Errorf("after the refusals, the list is %s", list)
	}

	must(t, invite("web4", InviteOptions{Out: file, Replace: true}))
	second, err := readInvitation(file)
	if must(t, err); listed(first) || !listed(second) {
		t.Error("the new key has not taken the place of the old one")
	}
}

func newLocalLead(t *testing.T) Trust {
	trust := newMember(t)
	cfg, dir := trust.cfg, trust.dirs.Config
	cfg.Name, cfg.Rules.Fleet, cfg.Secrets.File = "prod", fleet.Rules{Name: "prod", Role: fleet.RoleLead}, true
	cfg.Fleet = fleetFiles(trust.dirs, cfg.Name)
	cfg.Repo.URL, cfg.Repo.Branch, cfg.Fleet.Board = dir+"/config.git", "main", dir+"/board.git"
	for _, repo := range []string{cfg.Repo.URL, cfg.Fleet.Board} {
		must(t, os.MkdirAll(repo+"/objects", 0o755))
		must(t, create(repo+"/HEAD", []byte("ref: refs/heads/main\n"), 0o644, safefs.Self()))
		must(t, create(repo+"/refs/heads/main", []byte(strings.Repeat("1", 40)+"\n"), 0o644, safefs.Self()))
	}
	must(t, signingSecret(cfg).storeNewKey(t.Context(), keyEd25519))
	return trust
}

func TestOverHTTPSTheMembersGetTheirOwnTokenAndNeverTheLeads(t *testing.T) {
	trust, inv := newLocalLead(t), sampleInvitation(t)
	dir := trust.dirs.Config
	must(t, os.WriteFile(dir+"/given", []byte("the members'\n"), 0o600))
	share := func(file string, private bool) (remote.Remote, error) {
		server := remote.Remote{URL: "https://git.example.com/ops/config.git", AllowHTTPS: true,
			Token: remote.Secret{Path: dir + "/prod.token"}}
		delete(inv.Secrets, config.HTTPSToken)
		err := trust.share(inv, &server,
			login{config.DeployKey, config.HTTPSToken, "--https-token-file", file, private})
		return server, err
	}
	if server, err := share("", false); err != nil || server.Token.Path != "" || len(inv.Secrets) != 1 {
		t.Errorf("a public repo has the token %q: %v", server.Token.Path, err)
	}
	if _, err := share("", true); err == nil || !strings.Contains(err.Error(), "--https-token-file: is missing") {
		t.Errorf("without a token: %v", err)
	}
	for _, file := range []string{dir + "/given", ""} {
		if server, err := share(file, true); err != nil || inv.Secrets[config.HTTPSToken] != "the members'\n" ||
			server.Token.Path != dir+"/prod.members.https-token" {
			t.Errorf("with %q, the token is in %s: %v", file, server.Token.Path, err)
		}
	}
}
