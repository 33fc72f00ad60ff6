package host

import (
	"os"
	"syscall"
	"testing"
	"time"

	"pullgate/internal/gate/drive"
	"pullgate/internal/gitstore"
)

func TestTheConfigsLimitsReachTheFetch(t *testing.T) {
	r := newRig(t, "limits.max_fetch_bytes = 3000\nlimits.fetch_timeout = '90s'").enter(t)
	if remote := r.remote(r.good.Instance); remote.MaxBytes != 3000 || remote.Timeout != 90*time.Second {
		t.Fatalf("the fetch gets %d bytes and %v", remote.MaxBytes, remote.Timeout)
	}
}

func TestAFileOfTheListenersIsReadOnlyUpToItsLimit(t *testing.T) {
	r := newRig(t, "").enter(t)
	must(t, os.WriteFile(r.inSpool("inbox/1.json"), make([]byte, 1024), 0o600), os.WriteFile(r.inSpool("inbox/2.json"), make([]byte, 1025), 0o600))
	inbox, err := r.w.Spool.Inbox()
	if err != nil || len(inbox) != 2 || len(inbox[0].Data) != 1024 || inbox[1].Data != nil {
		t.Fatalf("the inbox gave %v, %v", inbox, err)
	}
}

func TestWhatARunWritesPassesItsOwnChecksWhateverTheUmask(t *testing.T) {
	r := newRig(t, "mode = 'auto'")
	sha, err := gitstore.WriteCommit(r.root+"/repo.git", "main", gitstore.Sample{Files: map[string]gitstore.SampleFile{"a/b": {}}})
	must(t, err)
	defer syscall.Umask(syscall.Umask(0))
	must(t, drive.Run(r.w), drive.Apply(r.w), drive.Run(r.w))
	if applied, err := r.w.Repo.Pinned(); applied != sha {
		t.Fatalf("%s is applied: %v", applied, err)
	}
}
