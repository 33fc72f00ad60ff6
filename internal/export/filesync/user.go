package filesync

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"pullgate/internal/export/syncplan"
)

// user is a place's owner, as one goroutine acts for it.
type user struct {
	syncplan.Owner
	acting bool
}

// as runs work with the user's rights on files and no others: its two IDs, no
// further group, and none of root's powers. So whatever the user does to the
// files meanwhile, work can do only what the user could do itself. For nil it
// just runs work.
func (u *user) as(work func() error) error {
	if u == nil || u.acting {
		return work()
	}
	runtime.LockOSThread() // these IDs are a thread's own
	groups, err := unix.Getgroups()
	if err != nil {
		runtime.UnlockOSThread()
		return err
	}
	if err = setIDs(u.UID, u.GID, nil); err == nil {
		u.acting = true
		err = work()
		u.acting = false
	} else {
		err = fmt.Errorf("acting as %s: %w\n  fix: let the unit call setgroups, setfsuid and setfsgid", u.Name, err)
	}
	if setIDs(os.Geteuid(), os.Getegid(), groups) == nil { // else the thread ends with its goroutine
		runtime.UnlockOSThread()
	} else if err == nil {
		err = errors.New("cannot stop acting as " + u.Name)
	}
	return err
}

func setIDs(uid, gid int, groups []int) error {
	err := unix.Setgroups(groups)
	// These two report no failure, but the ID that the thread had before.
	_, _ = unix.Setfsgid(gid), unix.Setfsuid(uid)
	nowGID, _ := unix.SetfsgidRetGid(gid)
	nowUID, _ := unix.SetfsuidRetUid(uid)
	if err == nil && (nowUID != uid || nowGID != gid) {
		return errors.New("the kernel refused the change of user")
	}
	return err
}
