package syncplan

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Perm is the twelve low bits of a mode. In a Place, zero means unset.
type Perm uint32

const (
	setUID Perm = 0o4000
	setGID Perm = 0o2000
)

// runnable lets those run a file who may read it.
func (p Perm) runnable() Perm { return p | 0o100 | p&0o044>>2 }

// Access is who may do what with a file.
type Access struct {
	Perm     Perm
	UID, GID int
	Attrs    Attrs
}

// Self, as a UID or a GID, is that of the process.
const Self = -1

// Attrs are extended attributes, as text that == can compare and a record can
// hold: for each, in order, a space and its quoted name, and the same for its value.
type Attrs string

// The attributes that a sync must understand.
const (
	AccessACL  = "system.posix_acl_access"
	DefaultACL = "system.posix_acl_default"
	Capability = "security.capability"
	integrity  = "security.ima" // vouches for one content
)

// AttrsOf takes values by name.
func AttrsOf(values map[string]string) Attrs {
	var text []byte
	for _, name := range slices.Sorted(maps.Keys(values)) {
		text = strconv.AppendQuoteToASCII(append(text, ' '), name)
		text = strconv.AppendQuoteToASCII(append(text, ' '), values[name])
	}
	return Attrs(text)
}

// Values is what AttrsOf was given. It stops at text that AttrsOf did not write.
func (a Attrs) Values() map[string]string {
	values := map[string]string{}
	for rest := string(a); ; {
		name, after, ok := CutQuoted(rest)
		value, after, complete := CutQuoted(after)
		if !ok || !complete {
			return values
		}
		values[name], rest = value, after
	}
}

// CutQuoted takes a space and a quoted string off the start of text.
func CutQuoted(text string) (s, rest string, ok bool) {
	text, ok = strings.CutPrefix(text, " ")
	quoted, _ := strconv.QuotedPrefix(text)
	s, err := strconv.Unquote(quoted)
	return s, text[len(quoted):], ok && err == nil
}

func (a Attrs) get(name string) string {
	if a == "" {
		return ""
	}
	return a.Values()[name]
}

// with sets an attribute, or with an empty value takes it away.
func (a Attrs) with(name, value string) Attrs {
	if a.get(name) == value {
		return a
	}
	values := a.Values()
	values[name] = value
	if value == "" {
		delete(values, name)
	}
	return AttrsOf(values)
}

// privileged reports a file that gives whoever runs it more than their own rights.
func (a Access) privileged() bool {
	return a.Perm&(setUID|setGID) != 0 || a.Attrs.get(Capability) != ""
}

// forNewContent leaves out all that was granted to the old content alone.
func (a Access) forNewContent() Access {
	a.Attrs = a.Attrs.with(Capability, "").with(integrity, "")
	return a.withPerm(a.Perm & 0o775)
}

// Plain has no attributes. The group bits go with an ACL, as they were its mask.
func (a Access) Plain() Access {
	if a.Attrs.get(AccessACL) != "" {
		a.Perm &^= 0o077
	}
	a.Attrs = ""
	return a
}

// Public reports that every user may read it.
func (a Access) Public() bool { return a.Plain().Perm&0o044 == 0o044 }

// aclEntry is one row of an ACL, as the kernel has it in the attribute.
type aclEntry struct {
	Tag, Perm uint16
	ID        uint32
}

const (
	aclOwner = 1 << iota
	aclUser
	aclOwnGroup
	aclGroup
	aclMask
	aclOther

	aclHeader = "\x02\x00\x00\x00"
	aclNoID   = 1<<32 - 1
)

type acl []aclEntry

func parseACL(value string) acl {
	rows := strings.TrimPrefix(value, aclHeader)
	list := make(acl, len(rows)/8)
	_, _ = binary.Decode([]byte(rows), binary.LittleEndian, list) // it has as many as fit
	return list
}

func (list acl) String() string {
	value, _ := binary.Append([]byte(aclHeader), binary.LittleEndian, list) // of a fixed size
	return string(value)
}

// shift is where an entry's bits stand in the mode, if they do.
func (list acl) shift(e aclEntry) (bits int, ok bool) {
	switch {
	case e.Tag == aclOwner:
		return 6, true
	case e.Tag == aclMask, e.Tag == aclOwnGroup && len(list) == 3:
		return 3, true
	}
	return 0, e.Tag == aclOther
}

func (list acl) perm() (p Perm) {
	for _, e := range list {
		if bits, ok := list.shift(e); ok {
			p |= Perm(e.Perm) << bits
		}
	}
	return p
}

// withPerm is chmod: an ACL follows the mode, and one that says no more goes.
func (a Access) withPerm(perm Perm) Access {
	a.Perm = perm
	if a.Attrs == "" {
		return a
	}
	list, value := parseACL(a.Attrs.get(AccessACL)), ""
	for i, e := range list {
		if bits, ok := list.shift(e); ok {
			list[i].Perm = uint16(perm >> bits & 7)
		}
	}
	if len(list) > 3 {
		value = list.String()
	}
	a.Attrs = a.Attrs.with(AccessACL, value)
	return a
}

// rights is what all but the owner may really do, with the mask applied.
type rights struct {
	users, groups map[int]Perm // groups has the file's own too
	other         Perm
}

func (a Access) rights() rights {
	mask := a.Perm >> 3 & 7
	r := rights{map[int]Perm{}, map[int]Perm{}, a.Perm & 7}
	list := parseACL(a.Attrs.get(AccessACL))
	if len(list) == 0 {
		r.groups[a.GID] = mask
	}
	for _, e := range list {
		switch may := Perm(e.Perm) & mask; e.Tag {
		case aclUser:
			r.users[int(e.ID)] = may
		case aclOwnGroup:
			r.groups[a.GID] |= may
		case aclGroup:
			r.groups[int(e.ID)] |= may
		}
	}
	return r
}

// least is what a user without an entry may do, whatever their groups.
func (r rights) least() Perm {
	least := r.other
	for _, may := range r.groups {
		least &= may
	}
	return least
}

// both has what r and s each allow.
func (r rights) both(s rights) rights {
	meet := func(a, b map[int]Perm) map[int]Perm {
		all := map[int]Perm{}
		for id, may := range a {
			all[id] = may & s.least()
		}
		for id, may := range b {
			if first, ok := a[id]; ok {
				all[id] = may & first
			} else {
				all[id] = may & r.least()
			}
		}
		return all
	}
	return rights{meet(r.users, s.users), meet(r.groups, s.groups), r.other & s.other}
}

// Within is a, less all that limit does not allow. It keeps the owner, who can
// still read. With keepGroup it keeps the group too; else limit's takes its
// place, if that is what lets the right users in.
func (a Access) Within(limit Access, keepGroup bool) Access {
	mine, theirs := a.Attrs.get(AccessACL), limit.Attrs.get(AccessACL)
	own := a.Perm&^0o777 | a.Perm&(limit.Perm|0o400)&0o700
	if a.GID == limit.GID && mine == theirs && a.Perm&0o77 == limit.Perm&0o77 {
		return a.withPerm(own | a.Perm&0o77)
	}
	allowed := limit.rights()
	r := a.rights().both(allowed)
	if !keepGroup && allowed.groups[limit.GID] != allowed.other {
		a.GID = limit.GID
	}
	group, named := r.groups[a.GID], r.entries(a.GID)
	mask := group
	for _, e := range named {
		mask |= Perm(e.Perm)
	}
	mask = cmp.Or(mask, r.other)                           // with an empty mask, the kernel reads no entry
	if len(named) == 0 || mine+theirs == "" || mask == 0 { // the file system may have no ACLs
		for _, e := range named {
			r.other &= Perm(e.Perm)
		}
		a.Attrs = a.Attrs.with(AccessACL, "")
		return a.withPerm(own | group<<3 | r.other)
	}
	list := append(named, aclEntry{aclOwner, 0, aclNoID}, aclEntry{aclOwnGroup, uint16(group), aclNoID},
		aclEntry{aclMask, 0, aclNoID}, aclEntry{aclOther, 0, aclNoID})
	slices.SortStableFunc(list, func(a, b aclEntry) int { return int(a.Tag) - int(b.Tag) })
	a.Attrs = a.Attrs.with(AccessACL, list.String())
	return a.withPerm(own | mask<<3 | r.other)
}

// entries are the named ones that a file of the group gid needs.
func (r rights) entries(gid int) (list acl) {
	most := r.other
	for _, id := range slices.Sorted(maps.Keys(r.groups)) {
		most |= r.groups[id]
		if id != gid && id != Self && r.groups[id] != r.other {
			list = append(list, aclEntry{aclGroup, uint16(r.groups[id]), uint32(id)})
		}
	}
	for _, id := range slices.Sorted(maps.Keys(r.users)) {
		if may := r.users[id]; may != most || may != r.least() {
			list = append(list, aclEntry{aclUser, uint16(may), uint32(id)})
		}
	}
	return list
}

// gate is a directory as a limit on the files in it: all for those who may pass
// through, and nothing for the others.
func (a Access) gate() Access {
	list := parseACL(a.Attrs.get(AccessACL))
	for i, e := range list {
		list[i].Perm = e.Perm & 1 * 7
	}
	gate := Access{GID: a.GID, Attrs: Attrs("").with(AccessACL, list.String())}
	return gate.withPerm(0o700 | a.Perm&0o011*7)
}

// inherit adds what the kernel gives to something new in the directory parent:
// its group if it is set-group-ID, and its default ACL. Unless the mode is
// fixed, that ACL narrows it.
func (a Access) inherit(parent Access, isDir, fixed bool) Access {
	if parent.Perm&setGID != 0 && a.GID == Self {
		a.GID = parent.GID
	}
	inherited := parent.Attrs.get(DefaultACL)
	if inherited != "" && !fixed {
		a.Perm &= parseACL(inherited).perm() | 0o700
	}
	a.Attrs = a.Attrs.with(AccessACL, inherited)
	if isDir {
		a.Perm, a.Attrs = a.Perm|parent.Perm&setGID, a.Attrs.with(DefaultACL, inherited)
	}
	return a.withPerm(a.Perm)
}
