//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"pullgate/test/sshd"
	"pullgate/test/tools"
)

func TestE2EAnIdlePollSyncsNothingAndLeavesTheState(t *testing.T) {
	t.Parallel()
	r, server, s := newRepo(t), sshd.New(t, sshd.Options{}), newSite(t)
	s.configure(fmt.Sprintf("sync.to = '$DIR/live'\n[repo]\nurl = %q\ndeploy_key = %q\nknown_hosts = %q", server.URL(r.bare), server.Key, server.KnownHosts))
	sha := r.push(t, "echo one >conf")
	s.do("run")
	s.do("approve", sha)
	s.do("apply")
	s.do("run")

	before, err := os.Stat(s.dir + "/var/lib/web/state.json")
	s.must(err)
	s.wrapper = []string{tools.Need(t, "strace"), "-fyqq", "-e", "trace=fsync,fdatasync,syncfs,sync,sync_file_range", "-e", "signal=none", "-o", s.dir + "/syncs"}
	s.wantText(s.do("run"), "up to date")
	after, err := os.Stat(s.dir + "/var/lib/web/state.json")
	s.must(err)
	if syncs := read(s.dir + "/syncs"); strings.Contains(syncs, "sync") || !os.SameFile(before, after) {
		t.Errorf("the state was replaced (%t), or the run synced:\n%s", !os.SameFile(before, after), syncs)
	}
}

func TestE2EAFullDiskShowsInStatusAndTheMetrics(t *testing.T) {
	t.Parallel()
	r, s := newRepo(t), newSite(t)
	fill := s.smallDisk()
	s.configure(fmt.Sprintf("[repo]\nurl = %q\n[commands]\n%s", r.bare, recording))
	s.do("adopt", r.push(t, "echo one >conf"))
	s.do("run")
	free := fill(0)
	s.exits(1, "run")
	s.exits(1, "run")
	s.wantText(s.do("status"), "no space left")
	s.wantText(s.do("status", "--metrics"), `pullgate_fault{name="web"} 1`)
	free()
	s.do("run")
	s.wantText(s.do("status", "--metrics"), `pullgate_fault{name="web"} 0`)
}

func TestE2EAQuietServerHoldsUpNoApply(t *testing.T) {
	t.Parallel()
	r, server, s := newRepo(t), sshd.New(t, sshd.Options{}), newSite(t)
	s.configure(fmt.Sprintf("[repo]\nurl = %q\ndeploy_key = %q\nknown_hosts = %q\n[commands]\n%s", server.URL(r.bare), server.Key, server.KnownHosts, recording))
	sha := r.push(t, "echo one >conf")
	s.do("run")

	server.Close()
	quiet, err := net.Listen("tcp", server.Addr)
	s.must(err)
	defer quiet.Close()
	run := s.command("run")
	s.must(run.Start())
	conn, err := quiet.Accept()
	s.must(err)
	defer conn.Close()

	s.do("approve", sha)
	s.do("apply")
	s.wantApplies(sha)
	s.must(syscall.Kill(run.Process.Pid, syscall.SIGTERM))
	_ = run.Wait() // its fetch was ended
}
