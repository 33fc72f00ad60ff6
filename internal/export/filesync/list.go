package filesync

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/safefs"
)

// A record and the memory are text. The first line has listHead and the commit
// that the host left. Each other line is an entry:
//
//	KIND MODE UID GID BLOB "PATH" "COPY" ["ATTRIBUTE" "VALUE"]...
//
// COPY is a path from the state directory, or empty. Quotes are Go's, so that a
// name may have any bytes. BLOB is the content's ID in git, or "-".
const listHead = "pullgate record 1 "

// maxList has room for a million paths.
const maxList = 1 << 30

func kindOf(f syncplan.Found) string {
	switch {
	case f.Presence == syncplan.Directory:
		return "dir"
	case f.Presence != syncplan.Present:
		return "none"
	case f.Mode == repo.ModeSymlink:
		return "link"
	}
	return "file"
}

func orDash(id repo.SHA) string {
	if id.IsZero() {
		return "-"
	}
	return id.String()
}

func (f Files) appendEntries(text []byte, entries []syncplan.Copy) []byte {
	for _, c := range entries {
		at := strings.TrimPrefix(c.At.Path, filepath.Clean(f.State)+"/")
		text = fmt.Appendf(text, "%s %04o %d %d %s %q %q%s\n", kindOf(c.Found), c.Perm, c.UID, c.GID, orDash(c.ID),
			c.Path, at, c.Attrs)
	}
	return text
}

func (f Files) writeList(path string, leaves repo.SHA, entries []syncplan.Copy) error {
	return safefs.WriteFile(path, f.appendEntries([]byte(listHead+orDash(leaves)+"\n"), entries), 0o600, safefs.Self())
}

// extendList may leave half a line in a crash, which readList passes over. The
// file that it was about has not been replaced then.
func (f Files) extendList(path string, entries []syncplan.Copy) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(f.appendEntries(nil, entries))
	return errors.Join(err, file.Sync(), file.Close())
}

func (f Files) readList(path string) (leaves repo.SHA, entries []syncplan.Copy, err error) {
	data, err := safefs.ReadFile(path, maxList)
	if err != nil {
		return leaves, nil, err
	}
	lines := strings.Split(string(data), "\n")
	head, ok := strings.CutPrefix(lines[0], listHead)
	leaves, _ = repo.ParseSHA(head) // else it is a dash
	bad, sets := 0, map[string]*syncplan.Place{}
	for ok = ok && len(lines) > 1; ok && bad+2 < len(lines); bad++ {
		var c syncplan.Copy
		c, ok = f.parseEntry(lines[bad+1], sets)
		entries = append(entries, c)
	}
	if !ok {
		return leaves, nil, problem.New(path,
			fmt.Sprintf("is damaged in line %d, and holds what synced files were before an apply", bad+1),
			"restore it from a backup, or go on without it: rm "+safefs.Quote(path))
	}
	return leaves, entries, nil
}

func (f Files) parseEntry(line string, sets map[string]*syncplan.Place) (c syncplan.Copy, ok bool) {
	field := strings.SplitN(line, " ", 6)
	if len(field) < 6 {
		return c, false
	}
	perm, badPerm := strconv.ParseUint(field[1], 8, 12)
	uid, badUID := strconv.Atoi(field[2])
	gid, badGID := strconv.Atoi(field[3])
	path, rest, _ := syncplan.CutQuoted(" " + field[5])
	at, attrs, ok := syncplan.CutQuoted(rest)
	c.Path, c.Access = path, syncplan.Access{Perm: syncplan.Perm(perm), UID: uid, GID: gid,
		Attrs: syncplan.Attrs(attrs)}
	c.ID, _ = repo.ParseSHA(field[4]) // checked below
	c.Own = uid == os.Geteuid() && gid == os.Getegid()
	switch field[0] {
	case "dir":
		c.Presence = syncplan.Directory
	case "link":
		c.Presence, c.Mode = syncplan.Present, repo.ModeSymlink
	case "file":
		c.Presence, c.Mode = syncplan.Present, gitMode(c.Perm)
	}
	if parts := strings.SplitN(at, "/", 3); len(parts) == 3 {
		set := filepath.Join(f.State, parts[0], parts[1])
		if sets[set] == nil {
			sets[set] = &syncplan.Place{To: set}
		}
		c.At, c.Original = syncplan.Spot{Path: set + "/" + parts[2], Place: sets[set]}, parts[0] == originalsDir
	}
	return c, ok && errors.Join(badPerm, badUID, badGID) == nil && kindOf(c.Found) == field[0] &&
		orDash(c.ID) == field[4] &&
		filepath.IsAbs(path) && (attrs == "" || syncplan.AttrsOf(c.Attrs.Values()) == c.Attrs)
}
