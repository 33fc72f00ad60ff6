package service

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// UserNamespacesOff reports a host that gives none, not even to root. There a
// unit with PrivateUsers=yes fails every start with 217/USER. Only root can tell.
func UserNamespacesOff(ctx context.Context) bool {
	if os.Geteuid() != 0 {
		return false
	}
	probe := exec.CommandContext(ctx, "/proc/self/exe", "version")
	probe.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER}
	err := probe.Run()
	// A limit of 0, a kernel without them, a container's filter.
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EPERM)
}
