package managed

import (
	"os"
	"strings"
	"testing"

	"pullgate/internal/config"
	"pullgate/internal/digest"
	"pullgate/internal/instance"
	"pullgate/internal/safefs"
	"pullgate/test/tools"
)

func TestNoFileMeansNoPolicy(t *testing.T) {
	r := newRig(t)
	for range 2 { // with the directory, and without
		c, err := LoadAndRemember(r.dirs, "web")
		must(t, err)
		if !c.Rules.Policy.IsZero() || safefs.Exists(r.dirs.StateOf("web")+"/"+memoryName) {
			t.Errorf("a policy from nowhere: %s", c.Rules.Policy)
		}
		r.remove("")
	}
}

func TestASignerWithoutItsPolicyIsRefused(t *testing.T) {
	r := newRig(t)
	r.write("managed.tmol", "version = 1")
	r.write(signerName, "public_keys = ['cosign.pub']")
	refused(t, r.run("web"), signerName, "no managed.toml")
}

func TestAPolicyThatOthersCouldChangeIsRefused(t *testing.T) {
	for _, name := range []string{"", policyName, bundleName, signerName, "cosign.pub", stampName} {
		t.Run(name, func(t *testing.T) {
			r := signedRig(t)
			_, err := Stamp(r.dirs, "")
			must(t, err)
			path := r.path(name)
			must(t, os.Chmod(path, 0o775))
			r.refuses(path, "chmod go-w")
			must(t, os.Chmod(path, 0o755))
			r.accepts(ByStamp)

			must(t, os.Rename(path, path+".real"))
			must(t, os.Symlink(path+".real", path))
			r.refuses(path, "symlink")
			must(t, os.RemoveAll(path+".real"))
			r.refuses(path, "symlink")
		})
	}
}

func TestAPolicyOfAnotherUserIsRefused(t *testing.T) {
	tools.NeedRoot(t)
	for _, name := range []string{"", policyName, signerName} {
		r := signedRig(t)
		must(t, os.Chown(r.path(name), nobody, -1))
		r.refuses(r.path(name), "another user")
	}
}

func TestADirectoryThatOthersCouldHaveEmptiedIsRefused(t *testing.T) {
	r := newRig(t)
	must(t, os.Chmod(r.path(""), 0o777|os.ModeSticky))
	r.refuses("chmod go-w")
}

func TestAnInvalidPolicyIsNeverIgnored(t *testing.T) {
	r := newRig(t)
	for text, cause := range map[string]string{"": "version", "version = 2": "only version 1", "version = 1\nmood = 1": "unknown key",
		"version = 1\npassword = 'x'": "secret", "{": "TOML", strings.Repeat("#", maxFile+1): "limit"} {
		r.write(policyName, text)
		r.refuses(policyName, cause)
	}
}

func TestAnotherConfigDirectoryDoesNotEscapeTheHostsPolicy(t *testing.T) {
	host, trial := newRig(t), newRig(t)
	if search := searched(trial.dirs.Config); search[0] != "/etc/pullgate/managed" || search[1] != trial.path("") {
		t.Fatalf("the policy is looked for in %q", search)
	}
	host.write(policyName, "version = 1\norganisation = 'host'")
	for range 2 { // without a policy of its own, and with
		p, _, err := load(trial.dirs, []string{host.path(""), trial.path("")})
		if err != nil || p == nil || p.Organisation != "host" {
			t.Errorf("got %+v, %v", p, err)
		}
		trial.write(policyName, "version = 1\norganisation = 'trial'")
	}
}

func TestTheSerialNeverGoesDown(t *testing.T) {
	r := newRig(t)
	r.write(policyName, "version = 1\nserial = 7")
	must(t, r.run("db"))
	r.write(policyName, "version = 1\nserial = 8")
	must(t, r.run("web"))
	r.write("../new.toml", instanceText)
	for _, older := range []string{"serial = 7", ""} {
		r.write(policyName, "version = 1\n"+older)
		for _, name := range []instance.Name{"web", "db", "new"} {
			refused(t, r.run(name), "lower than 8", "pullgate managed forget")
		}
	}
	if removed, err := Forget(r.dirs); err != nil || len(removed) != 2 {
		t.Fatalf("forgot %q, %v", removed, err)
	}
	must(t, r.run("web"))
}

func TestAPolicyThatIsGoneIsRefusedUntilForgotten(t *testing.T) {
	r := newRig(t)
	r.write(policyName, "version = 1\ninstance.bounds.sync.to = '/opt'")
	refused(t, r.run("web"), "sync.to") // it is remembered even though the config is refused
	r.remove("")
	refused(t, r.run("web"), "is gone", "pullgate managed forget")
	refused(t, r.run("db"), "is gone")
	_, err := LoadListener(r.dirs.Listener())
	must(t, err) // only root remembers
	_, err = Forget(r.dirs)
	must(t, err)
	must(t, r.run("web"))
}

func TestOnlyATrustedPolicyIsRememberedAndOnlyUnderTheLock(t *testing.T) {
	r := signedRig(t)
	_, err := LoadInstance(r.dirs, "web")
	must(t, err)
	r.write(policyName, "version = 1\nserial = 999")
	r.refuses("not a signature")
	if paths, err := memoryFiles(r.dirs); paths != nil || err != nil {
		t.Errorf("remembered in %q, %v", paths, err)
	}
}

func TestAnUnchangedPolicyCostsNoWrite(t *testing.T) {
	r := signedRig(t)
	var infos [2]os.FileInfo
	for i := range infos {
		must(t, r.run("web"))
		infos[i], _ = os.Stat(r.dirs.StateOf("web") + "/" + memoryName)
	}
	if !os.SameFile(infos[0], infos[1]) || infos[0].Mode() != 0o600 {
		t.Errorf("got %+v, then %+v", infos[0], infos[1])
	}
}

// The fixture may never change: every later version must read it.
func TestTheMemoryOfVersion1IsRead(t *testing.T) {
	const path = "../../state/db/" + memoryName
	r := signedRig(t)
	r.write(path, fixture(t, "managed-v1.json"))
	seen, err := recall(r.dirs)
	must(t, err)
	if want := (memory{1, digest.Of([]byte("policy")), 8, digest.Of([]byte("seal"))}); seen[r.path(path)] != want {
		t.Errorf("got %+v", seen)
	}
	refused(t, r.run("web"), "7 is lower than 8")

	for _, damaged := range []string{"", "{}", strings.Replace(fixture(t, "managed-v1.json"), `"version":1`, `"version":2`, 1)} {
		r.write(path, damaged)
		refused(t, r.run("web"), "damaged or from a newer", "pullgate managed forget")
	}
}

func TestTheListenerFollowsTheFilesAtEachPoll(t *testing.T) {
	r := signedRig(t)
	source := NewListenerSource(r.dirs.Listener())
	poll := func() error { _, err := source.Load(); return err }
	must(t, poll())
	good := r.read(policyName)
	r.write(policyName, good+"\n")
	refused(t, poll(), "not a signature")
	r.write(policyName, good)
	must(t, poll())
	r.write("../listener.toml", strings.Replace(listenerText, "123456789", "5", 1))
	refused(t, poll(), "listener.bounds.owner_id")
}

func TestATextIsTriedBeforeItIsWritten(t *testing.T) {
	r := newRig(t)
	r.write(policyName, "version = 1\nrequire.credentials = ['systemd']")
	p, err := Load(r.dirs)
	must(t, err)
	if p.Secrets != (config.Sources{Systemd: true}) || (*Policy)(nil).Content() != nil {
		t.Errorf("sources: %+v", p.Secrets)
	}
	_, err = config.ParseInstance("new", "new.toml", []byte(instanceText+"repo.deploy_key = '/k'"), p.Content())
	refused(t, err, "new.toml: repo.deploy_key")
	_, err = config.ParseListener("l", []byte(listenerText+"token_file = '/t'"), p.Content())
	refused(t, err, "l: token_file")
}

func TestACandidateIsJudgedAsItWouldBeOnceInstalled(t *testing.T) {
	r := signedRig(t)
	must(t, r.run("web"))
	draft := tools.Dir(t) + "/draft.toml"
	try := func(text string) (bool, error) {
		must(t, os.WriteFile(draft, []byte(text), 0o600))
		must(t, os.Chmod(draft, 0o666))
		_, needsSignature, err := Candidate(r.dirs, draft)
		return needsSignature, err
	}
	if needsSignature, err := try("version = 1\nserial = 8"); err != nil || !needsSignature {
		t.Errorf("a draft: %v, %v", needsSignature, err)
	}
	_, err := try("version = 1\nserial = 6")
	refused(t, err, "lower than 7")
	must(t, os.WriteFile(draft+bundleSuffix, []byte(r.read(bundleName)), 0o600))
	_, err = try("version = 1\nserial = 8")
	refused(t, err, "not a signature")
	if needsSignature, err := try(r.read(policyName)); err != nil || needsSignature {
		t.Errorf("signed for this host: %v, %v", needsSignature, err)
	}
	_, _, err = Candidate(r.dirs, draft+".none")
	refused(t, err, "no such file")
}
