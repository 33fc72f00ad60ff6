package host

import (
	"fmt"
	"os"
	"os/user"
	"path"
	"strconv"
	"strings"

	"pullgate/internal/config"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

// resolveOwners gives each place's owner its IDs on this host.
func resolveOwners(places syncplan.Places) (problems []*problem.Problem) {
	refuse := func(i int, leaf, cause, fix string) {
		problems = append(problems, problem.New(config.SyncKey(i, leaf), cause, fix))
	}
	service := func(p *syncplan.Place) bool { return p != nil && !safefs.Trusted(uint32(p.Owner.UID)) }
	for i := range places {
		owner := &places[i].Owner
		if owner.Name == "" {
			continue
		}
		ids, err := lookupOwner(owner.Name)
		if me := os.Geteuid(); err == nil && me != 0 && me != ids.UID {
			refuse(i, "owner", fmt.Sprintf("only root can give files to %q", owner.Name), "run this as root; for a trial name your own user")
		} else if err != nil {
			refuse(i, "owner", err.Error(), `make that user or group first, or write both as numbers, such as "999:999"`)
		}
		owner.UID, owner.GID = ids.UID, ids.GID
	}
	if problems != nil {
		return problems
	}
	for i := range places {
		p, outer := &places[i], places.At(path.Dir(places[i].To))
		if service(outer) && p.Owner.UID != outer.Owner.UID {
			refuse(i, "owner", fmt.Sprintf("is not %q, who owns the directories of %s above it", outer.Owner.Name, outer.To), "name the same user, or choose another place")
		}
		if p.DirMode&0o020 != 0 && !service(p) {
			refuse(i, "dir_mode", "lets a group write in root's directories, where pullgate could then change nothing", "take that bit out, or name a user of the group as the owner")
		}
	}
	return problems
}

// lookupOwner reads "user" or "user:group". A container's user has only a number.
func lookupOwner(name string) (safefs.Owner, error) {
	userName, groupName, hasGroup := strings.Cut(name, ":")
	ids, err := safefs.LookupUser(userName)
	if uid, notNumber := strconv.ParseUint(userName, 10, 31); notNumber == nil && hasGroup {
		ids.UID, err = int(uid), nil
	}
	if err != nil || !hasGroup {
		return ids, err
	}
	if group, err := user.LookupGroup(groupName); err == nil {
		groupName = group.Gid
	}
	gid, err := strconv.ParseUint(groupName, 10, 31)
	if err != nil {
		return ids, user.UnknownGroupError(groupName)
	}
	return safefs.Owner{UID: ids.UID, GID: int(gid)}, nil
}
