package gitstore

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"testing"

	"pullgate/internal/gitstore/remote"
	"pullgate/test/fakegit"
	"pullgate/test/tools"
)

func TestSSHTakesNoSettingFromTheHomeOrTheEnvironment(t *testing.T) {
	server, honest, home := fakegit.New(t), fakegit.Honest(), tools.Dir(t)
	server.Play(honest)
	var strays atomic.Int32
	decoy := func(network, address string) net.Addr {
		l := must(net.Listen(network, address))
		t.Cleanup(func() { l.Close() })
		go func() {
			for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
				strays.Add(1)
				conn.Close()
			}
		}()
		return l.Addr()
	}
	t.Chdir(home) // a socket's path must be short
	other, agent := decoy("tcp", "127.0.0.1:0").(*net.TCPAddr), decoy("unix", "agent")
	check(t, errors.Join(os.Mkdir(".ssh", 0o700),
		os.WriteFile(".ssh/config", fmt.Appendf(nil, "Host *\n\tHostname 127.0.0.1\n\tPort %d\n", other.Port), 0o600),
		os.WriteFile(".gitconfig", fmt.Appendf(nil, "[url \"ssh://%s/\"]\n\tinsteadOf = ssh://\n", other), 0o600)))

	cmd := job{Dir: newStore(t, remote.Remote{}).dir, Remote: fakeRemote(server)}.command()
	cmd.Env = append(cmd.Env, "HOME="+home, "SSH_AUTH_SOCK="+agent.String(), "ALL_PROXY=socks5://"+other.String())
	if out, err := cmd.CombinedOutput(); err != nil || strays.Load() > 0 {
		t.Fatalf("after %d connections elsewhere: %v: %s", strays.Load(), err, out)
	}
}
