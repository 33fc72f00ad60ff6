package sandbox

import (
	"fmt"
	"os"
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
	listener, err := safefs.LookupUser(listenerUser)
	if err == nil && (listener.UID == int(as.Uid) || listener.GID == int(as.Gid)) {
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
	as, err := safefs.LookupUser(name)
	switch me := os.Geteuid(); {
	case me != 0 && (name == "" || err == nil && as.UID == me):
		return nil, nil
	case me != 0:
		return nil, badUser(name, "is not the running user, and only root can change user", "set it to your own user name, or run pullgate as root")
	case err != nil:
		return nil, badUser(name, "is not a user in /etc/passwd", "useradd --system --user-group --shell /usr/sbin/nologin "+safefs.Quote(name))
	case as.UID == 0 || as.GID == 0:
		return nil, badUser(name, "is root or has root's group, and a check reads commits that nobody has approved", ownUser)
	}
	return as.Credential(), nil
}

func badUser(name, cause, fix string) error {
	return problem.New("commands.check_user", fmt.Sprintf("%.40q %s", name, cause), fix)
}
