package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"

	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

const ownUser = "give the checks a user and a group of their own, such as pullgate-check"

// CheckUser refuses, with a *problem.Problem, a check_user from which a check that
// was taken over could reach root's files or the listener's. listenerUser
// need not exist.
func CheckUser(checkUser, listenerUser string) error {
	as, err := credential(checkUser)
	if as == nil {
		return err
	}
	listener, err := lookup(listenerUser)
	if err == nil && (listener.Uid == as.Uid || listener.Gid == as.Gid) {
		return badUser(checkUser, "is the listener's user or shares its group, so a check could reach the approvals", ownUser)
	}
	return nil
}

// Group is the group that must be able to read the trees for checkUser, or -1
// for the process's own.
func Group(checkUser string) (int, error) {
	as, err := credential(checkUser)
	if as == nil {
		return -1, err
	}
	return int(as.Gid), nil
}

// credential is what a confined command changes to: nil without root, when it
// cannot change.
func credential(name string) (*syscall.Credential, error) {
	as, err := lookup(name)
	switch me := os.Geteuid(); {
	case me != 0 && (name == "" || err == nil && int(as.Uid) == me):
		return nil, nil
	case me != 0:
		return nil, badUser(name, "is not the running user, and only root can change user", "set it to your own user name, or run pullgate as root")
	case err != nil:
		return nil, badUser(name, "is not a user in /etc/passwd", "useradd --system --user-group --shell /usr/sbin/nologin "+safefs.Quote(name))
	case as.Uid == 0 || as.Gid == 0:
		return nil, badUser(name, "is root or has root's group, and a check reads commits that nobody has approved", ownUser)
	}
	return as, nil
}

// lookup gives the user its own group and no other.
func lookup(name string) (*syscall.Credential, error) {
	u, err := user.Lookup(name)
	if err != nil {
		return nil, err
	}
	uid, uidErr := strconv.ParseUint(u.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(u.Gid, 10, 32)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

func badUser(name, cause, fix string) error {
	return &problem.Problem{Place: "commands.check_user", Cause: fmt.Sprintf("%.40q %s", name, cause), Fix: fix}
}
