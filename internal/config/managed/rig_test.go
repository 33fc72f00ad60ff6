package managed

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pullgate/internal/config"
	"pullgate/internal/instance"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
	"pullgate/test/tools"
)

const (
	instanceText = "repo.url = '/srv/repo'\nsync.to = '/srv/web'\n"
	listenerText = "owner_id = 123456789\nchat_id = 1\ninstances = ['web']\n"
)

// rig is a host with the instances web and db, a listener and no policy.
type rig struct {
	*testing.T
	dirs config.Dirs
}

func newRig(t *testing.T) rig {
	if safefs.Exists(searched("")[0]) {
		t.Skip("this machine has a managed policy of its own")
	}
	top := tools.Dir(t)
	r := rig{t, config.Dirs{Config: top + "/etc", State: top + "/state"}}
	for _, dir := range []string{r.dirs.Config, r.path(""), r.dirs.State, r.dirs.StateOf("web"), r.dirs.StateOf("db")} {
		must(t, errors.Join(os.Mkdir(dir, 0o755), os.Chmod(dir, 0o755)))
	}
	r.write("../web.toml", instanceText)
	r.write("../db.toml", instanceText)
	r.write("../listener.toml", listenerText)
	return r
}

// signedRig has a policy that cosign 3.0.4 signed.
func signedRig(t *testing.T) rig {
	r := newRig(t)
	for _, name := range []string{policyName, "cosign.pub", "other.pub", "rsa.pub"} {
		r.write(name, fixture(t, "signed/"+name))
	}
	r.write(bundleName, fixture(t, "signed/current.json"))
	r.write(signerName, "public_keys = ['cosign.pub']\n")
	return r
}

const bundleName, stampName = policyName + bundleSuffix, policyName + stampSuffix

func fixture(t *testing.T, name string) string {
	data, err := os.ReadFile("testdata/" + name)
	must(t, err)
	return string(data)
}

// path is relative to the policy's directory.
func (r rig) path(name string) string { return filepath.Join(r.dirs.Config, dirName, name) }

func (r rig) write(name, text string) {
	r.Helper()
	must(r, errors.Join(os.WriteFile(r.path(name), []byte(text), 0o644), os.Chmod(r.path(name), 0o644)))
}

func (r rig) read(name string) string {
	r.Helper()
	data, err := os.ReadFile(r.path(name))
	must(r, err)
	return string(data)
}

func (r rig) remove(names ...string) {
	for _, name := range names {
		must(r, os.RemoveAll(r.path(name)))
	}
}

func (r rig) run(name instance.Name) error {
	_, err := LoadAndRemember(r.dirs, name)
	return err
}

func (r rig) accepts(want Signature) {
	r.Helper()
	p, err := Load(r.dirs)
	must(r, err)
	if p == nil || p.Signature != want {
		r.Fatalf("got %+v, want a policy that is %s", p, want)
	}
}

// refuses holds for an instance and for the listener.
func (r rig) refuses(words ...string) {
	r.Helper()
	refused(r, r.run("web"), words...)
	_, err := LoadListener(r.dirs.Listener())
	refused(r, err, words...)
}

func refused(t testing.TB, err error, words ...string) {
	t.Helper()
	refusal, ok := errors.AsType[*problem.Refusal](err)
	if !ok || !refusal.Policy {
		t.Fatalf("got %v, want a refusal by the policy", err)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("no %q in: %v", word, err)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
