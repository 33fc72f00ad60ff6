package remote

import (
	"cmp"
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"pullgate/internal/safefs"
)

// OwnUser is the user that exists for the child alone.
const OwnUser = "pullgate-fetch"

// User is whom the child runs as. The zero value is the running user.
type User struct {
	Name string
	safefs.Owner
}

// User is OwnUser, or else nobody, or else an ID that has no name. It shares
// neither ID nor group with root, or with the listener, who owns the approvals.
func (r Remote) User() User {
	if os.Geteuid() != 0 {
		return User{}
	}
	listener, _ := safefs.LookupUser(r.Listener) // which need not exist
	for _, name := range []string{OwnUser, "nobody"} {
		u, err := safefs.LookupUser(name)
		if err == nil && u.UID != 0 && u.GID != 0 && u.UID != listener.UID && u.GID != listener.GID {
			return User{name, u}
		}
	}
	return User{"65533", safefs.Owner{UID: 65533, GID: 65533}}
}

// become drops every privilege for good. It is done here and not by exec, after
// which another process of that user could attach for a moment.
func (u User) become() error {
	// Where C is linked in, Go cannot reach every thread. No release is built so.
	_, _, errno := syscall.AllThreadsSyscall6(unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0, 0)
	if errno != 0 && !errors.Is(errno, syscall.ENOTSUP) {
		return os.NewSyscallError("prctl", errno)
	}
	if u.UID != 0 {
		if err := cmp.Or(syscall.Setgroups(nil), syscall.Setgid(u.GID), syscall.Setuid(u.UID)); err != nil {
			return os.NewSyscallError("becoming "+u.Name, err)
		}
	}
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}
