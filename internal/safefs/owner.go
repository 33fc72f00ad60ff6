package safefs

import (
	"errors"
	"io/fs"
	"os/user"
	"strconv"
	"syscall"
)

// OwnerOf is a file's user and group.
func OwnerOf(info fs.FileInfo) Owner { return Owner{int(stat(info).Uid), int(stat(info).Gid)} }

// LookupUser gives a user's ID, and that of the user's own group.
func LookupUser(name string) (Owner, error) {
	u, err := user.Lookup(name)
	if err != nil {
		return Owner{}, err
	}
	uid, uidErr := strconv.Atoi(u.Uid)
	gid, gidErr := strconv.Atoi(u.Gid)
	return Owner{uid, gid}, errors.Join(uidErr, gidErr)
}

// Credential makes a child process this user, with no other group.
func (o Owner) Credential() *syscall.Credential {
	return &syscall.Credential{Uid: uint32(o.UID), Gid: uint32(o.GID)}
}
