//go:build e2e

package managed

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"pullgate/test/tools"
)

// The commands are those of the manual, and they run without a network.
func TestE2EAPolicySignedAsTheManualSaysVerifies(t *testing.T) {
	tools.NeedRoot(t)
	cosign := tools.Need(t, "cosign")
	manual, err := os.ReadFile("../../../docs/managed.md")
	must(t, err)
	script := regexp.MustCompile("(?s)```sh\n(cosign generate-key-pair.*?)```").FindSubmatch(manual)
	if script == nil {
		t.Fatal("the manual has no commands for signing")
	}
	r := newRig(t)
	r.write(policyName, "version = 1\nrequire.signature = true\n")
	cmd := exec.Command(tools.Need(t, "unshare"), "--net", "sh", "-ec", "umask 022\n"+string(script[1]))
	cmd.Dir, cmd.Env = r.path(""), []string{"COSIGN_PASSWORD=", "HOME=" + t.TempDir(), "PATH=" + filepath.Dir(cosign)}
	cmd.Args[2] = tools.Need(t, "sh")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	r.write(signerName, "public_keys = ['cosign.pub']")
	r.accepts(ByKey)
	r.write(policyName, "version = 1\n")
	r.refuses("not a signature")
}
