package testhost

import (
	"context"
	"net"
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

// onSpareThread runs f on a thread that ends with it, so f may change namespaces.
func onSpareThread(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		done <- f()
	}()
	return <-done
}

func newNetwork(t testing.TB) (network *os.File) {
	t.Helper()
	must(t, onSpareThread(func() (err error) {
		if err = unix.Unshare(unix.CLONE_NEWNET); err == nil {
			network, err = os.Open("/proc/thread-self/ns/net")
		}
		return err
	}))
	t.Cleanup(func() { network.Close() })
	return network
}

// InNetwork runs f, and the programs that it starts, in the host's network.
func (h *Host) InNetwork(f func() error) error {
	return onSpareThread(func() error {
		if err := unix.Setns(int(h.network.Fd()), unix.CLONE_NEWNET); err != nil {
			return err
		}
		return f()
	})
}

// Listen opens a port on the host's loopback, for a server that runs in the test.
func (h *Host) Listen(t testing.TB) (l net.Listener) {
	t.Helper()
	must(t, h.InNetwork(func() (err error) {
		l, err = net.Listen("tcp4", "127.0.0.1:0")
		return err
	}))
	t.Cleanup(func() { l.Close() })
	return l
}

// Dial connects to a numeric address on the host's loopback. It fits
// http.Transport's DialContext.
func (h *Host) Dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = h.InNetwork(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}
