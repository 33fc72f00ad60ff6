package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"pullgate/internal/gate/quorum"
)

const (
	// maxID is above Telegram's IDs, which have at most 52 significant bits.
	maxID = 1<<53 - 1

	peopleExample = "[approvers] on a line of its own, and below it lines such as: oncall = 123456789"
)

// people is a table of NAME = USER_ID. Its value lists each line as JSON spells
// it, so that a policy's bound holds the name and the ID together.
func people(to *[]quorum.Person) field {
	return field{typ: typePeople, set: func(v value) {
		*to = nil
		for _, line := range v.list {
			name, digits, _ := strings.Cut(line, ": ")
			id, _ := strconv.ParseInt(digits, 10, 64) // parsePeople wrote it
			*to = append(*to, quorum.Person{Name: strings.Trim(name, `"`), ID: quorum.UserID(id)})
		}
	}}
}

func parsePeople(lines table) (v value, bad *mistake) {
	if len(lines) > quorum.MaxApprovers {
		return v, &mistake{fmt.Sprintf("lists %d people, and the limit is %d", len(lines), quorum.MaxApprovers), "shorten the list"}
	}
	named := map[int64]string{}
	for _, name := range slices.Sorted(maps.Keys(lines)) {
		id, _ := lines[name].(int64)
		if _, bad := personName(name); bad != nil {
			return value{}, bad
		}
		switch {
		case slices.ContainsFunc(new(Listener).keys(), func(k key) bool { return k.name == name }):
			return value{}, &mistake{"holds the key " + name + ", which is no person", "move that line above [approvers]"}
		case name == quorum.OwnerName:
			return value{}, &mistake{"has the name owner, which always means owner_id", "take that line out, or choose another name"}
		case id < 1 || id > maxID:
			return value{}, &mistake{"gives " + name + " no Telegram user ID", "write a positive number without quotes, such as: " + name + " = 123456789"}
		case named[id] != "":
			return value{}, &mistake{fmt.Sprintf("gives %s and %s the same user ID", named[id], name), "list each person once"}
		}
		named[id] = name
		v.list = append(v.list, fmt.Sprintf(`"%s": %d`, name, id))
	}
	return v, nil
}

// With the length in it, compiling this would cost every process a megabyte.
var personNames = regexp.MustCompile(`^[\pL\pN][\pL\pN_-]*$`)

func personName(s string) (string, *mistake) {
	if !personNames.MatchString(s) || utf8.RuneCountInString(s) > 32 {
		return "", &mistake{fmt.Sprintf("%.24q is not a person's name", s), "use up to 32 letters, digits, - and _, such as oncall"}
	}
	return s, nil
}

// Team is the owner and the approvers.
func (c *Listener) Team() quorum.Team { return quorum.NewTeam(quorum.UserID(c.OwnerID), c.Approvers) }

func (c *Listener) checkApprovers() {
	if c.ChatID > 0 && len(c.Team()) > 1 {
		c.refuse("chat_id", "is a private chat, in which the people under [approvers] see no question",
			"make a group with them and the bot, and give its ID, such as: chat_id = -1001234567890")
	}
}
