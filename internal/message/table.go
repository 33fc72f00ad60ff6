package message

import (
	"fmt"
	"strings"

	"pullgate/internal/fleet"
	"pullgate/internal/plain"
	"pullgate/internal/spool"
)

// listRoom is how many characters of a line a list may take.
const listRoom = 80

// firstFew names the first of a list, and counts the others.
func firstFew[S ~string](names []S) string { return firstOf(names, len(names)) }

// firstOf is firstFew for the start of a list of so many.
func firstOf[S ~string](names []S, count int) string {
	var shown []string
	for room := listRoom; len(shown) < len(names) && (len(shown) == 0 || len(names[len(shown)]) <= room); {
		name := plain.Shorten(string(names[len(shown)]), listRoom)
		shown, room = append(shown, name), room-len(name)-len(", ")
	}
	if more := count - len(shown); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), more)
	}
	return strings.Join(shown, ", ")
}

// Hosts is a short list for the history or a terminal.
func Hosts(hosts []fleet.Host) string { return firstFew(hosts) }

// groups gathers hosts under labels, in the order in which those first come.
type groups struct {
	labels []string
	hosts  map[string][]fleet.Host
}

func (g *groups) add(label string, host fleet.Host) {
	if g.hosts == nil {
		g.hosts = map[string][]fleet.Host{}
	}
	if g.hosts[label] == nil {
		g.labels = append(g.labels, label)
	}
	g.hosts[label] = append(g.hosts[label], host)
}

// table has a row for each label, as far as room goes.
func (g *groups) table(room int) spool.HTML {
	var rows []spool.HTML
	for _, label := range g.labels {
		rows = append(rows, escape(fmt.Sprintf("%s: %s", label, firstFew(g.hosts[label]))))
	}
	return preWithin(rows, room)
}

func preWithin(rows []spool.HTML, room int) spool.HTML {
	for i, row := range rows {
		room -= size(row) + 1
		if room < 0 {
			return pre(append(rows[:i], format("… and %d more lines", len(rows)-i)))
		}
	}
	return pre(rows)
}
