package setup

import (
	"crypto/ed25519"
	"fmt"
	"os"
	"path/filepath"
	"pullgate/test/tools"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"pullgate/internal/config"
	"pullgate/internal/fleet"
	"pullgate/internal/gitstore/remote"
)

func newPublicKey(t *testing.T) string {
	public, _, _ := ed25519.GenerateKey(nil)
	key, err := ssh.NewPublicKey(public)
	if err != nil {
		t.Fatal(err)
	}
	return remote.KeyText(key)
}

func TestTheListOfMembersIsEditedAsPeopleSaveIt(t *testing.T) {
	one, ten, next := newPublicKey(t), newPublicKey(t), newPublicKey(t)
	others := "# the shop\nweb10 " + ten + "\n"
	var many strings.Builder // with web1 and web10, as many as a fleet may have
	for i := range fleet.MaxMembers - 2 {
		fmt.Fprintln(&many, fmt.Sprint("host", i), newPublicKey(t))
	}
	for name, c := range map[string]struct{ text, kept string }{
		"clean":           {"web1 " + one + "\n" + others, others},
		"a BOM":           {"\ufeffweb1 " + one + "\n" + others, others},
		"no last newline": {"web1\t" + one + "\n" + strings.TrimSpace(others), others},
		"a full fleet":    {"web1 " + one + "\n" + others + many.String(), others + many.String()},
		"CR":              {strings.ReplaceAll(others+"web1 "+one+"\n", "\n", "\r"), others},
		"CRLF":            {strings.ReplaceAll(" web1 "+one+"\n"+others, "\n", "\r\n"), strings.ReplaceAll(others, "\n", "\r\n")},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			path, cfg := filepath.Join(dir, "prod.members"), &config.Instance{Name: "prod"}
			cfg.Rules.Fleet.Role, cfg.Fleet.Members.Path = fleet.RoleLead, path
			if err := os.WriteFile(path, []byte(c.text), 0o644); err != nil {
				t.Fatal(err)
			}
			trust := Trust{t.Context(), config.Dirs{Config: dir, State: dir}, cfg}
			want := func(text string, err error) {
				t.Helper()
				if got, _ := os.ReadFile(path); string(got) != text || err != nil {
					t.Fatalf("got %q and %v, want %q", got, err, text)
				}
			}

			for host, key := range map[string]string{"db1": ten, "db*": next, "db2": next + "\nweb1 " + one, "db3": "AAAA"} {
				if _, err := trust.AddMember(host, key); err == nil {
					t.Errorf("%s was added with %q", host, key)
				}
			}
			want(c.text, nil)
			_, err := trust.AddMember("web1", next+" a comment")
			want(c.kept+"web1 "+next+"\n", err)
			_, err = trust.RemoveMember("web1")
			want(c.kept, err)
		})
	}
}

func TestRotateReplacesOnlyAKeyThatHasNoOtherUse(t *testing.T) {
	for name, otherUse := range map[string]func(t *testing.T, trust Trust, key string){
		"none":           nil,
		"the deploy key": func(_ *testing.T, trust Trust, key string) { trust.cfg.Repo.DeployKey = key },
		"the board key":  func(_ *testing.T, trust Trust, key string) { trust.cfg.Fleet.BoardKey = key },
		"a host key":     func(t *testing.T, _ Trust, key string) { must(t, os.WriteFile(key+".pub", nil, 0o644)) },
		"another instance's": func(t *testing.T, trust Trust, key string) {
			must(t, os.WriteFile(trust.dirs.ConfigOf("db"), []byte("fleet.name = 'prod'\nfleet.signing_key = '"+key+"'"), 0o644))
		},
	} {
		t.Run(name, func(t *testing.T) {
			trust := newMember(t)
			key := filepath.Join(trust.dirs.Config, "key")
			trust.cfg.Fleet.SigningKey = key
			must(t, signingSecret(trust.cfg).storeNewKey(t.Context(), keyEd25519))
			if otherUse != nil {
				otherUse(t, trust, key)
			}
			before, _ := trust.Key()
			_, refusal := trust.Rotate()
			after, err := trust.Key()
			must(t, err)
			if keep := otherUse != nil; (after == before) != keep || (refusal != nil) != keep {
				t.Errorf("it gave %v, and the key went from\n%s\nto\n%s", refusal, before, after)
			}
		})
	}
}

func TestATrialNeitherShowsNorReplacesTheInstalledCredential(t *testing.T) {
	for _, do := range []func(Trust) (string, error){Trust.Key, Trust.Rotate} {
		if _, err := do(newMember(t)); err == nil || !strings.Contains(err.Error(), "that pullgate did not make") {
			t.Errorf("got %v", err)
		}
	}
}

func newMember(t *testing.T) Trust {
	dir, cfg := tools.Dir(t), &config.Instance{Name: "web"}
	cfg.Rules.Fleet.Role = fleet.RoleMember
	return Trust{t.Context(), config.Dirs{Config: dir, State: dir + "/state", Spool: dir + "/spool"}, cfg}
}
