package setup

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"pullgate/internal/config"
	"pullgate/internal/instance"
	"pullgate/internal/safefs"
)

// instanceList is the listener's config, cut at its list of instances, so that
// a name can come or go while every other byte stays.
type instanceList struct {
	head, tail string
	items      []string // quoted names, commas, comments and spaces
}

var (
	listStart = regexp.MustCompile(`(?m)^\x{FEFF}?[ \t]*["']?instances["']?[ \t]*=[ \t]*\[`)
	listItem  = regexp.MustCompile(`^("[^"\\\n]+"|'[^'\n]+'|,|#[^\n]*|\s+)`)
)

func readInstanceList(dirs config.Dirs) (*instanceList, error) {
	text, err := safefs.ReadFile(dirs.Listener(), config.MaxSize)
	if err != nil {
		return nil, err
	}
	list, err := parseInstanceList(string(text))
	if err != nil {
		return nil, refuse(dirs.Listener(), err.Error(), `write it like: instances = ["web", "db"]`)
	}
	return list, nil
}

func parseInstanceList(text string) (*instanceList, error) {
	start := listStart.FindStringIndex(text)
	if start == nil {
		return nil, errors.New("it has no line instances = [...]")
	}
	l := &instanceList{head: text[:start[1]], tail: text[start[1]:]}
	for !strings.HasPrefix(l.tail, "]") {
		item := listItem.FindString(l.tail)
		if item == "" {
			return nil, errors.New("instances is not a plain list of names")
		}
		l.items, l.tail = append(l.items, item), l.tail[len(item):]
	}
	return l, nil
}

func (l *instanceList) text() []byte { return []byte(l.head + strings.Join(l.items, "") + l.tail) }

func nameIn(item string) instance.Name {
	if item[0] != '"' && item[0] != '\'' {
		return ""
	}
	return instance.Name(item[1 : len(item)-1])
}

func (l *instanceList) index(name instance.Name) int {
	return slices.IndexFunc(l.items, func(item string) bool { return nameIn(item) == name })
}

// last is the index of the last name, or -1.
func (l *instanceList) last() int {
	for i, item := range slices.Backward(l.items) {
		if nameIn(item) != "" {
			return i
		}
	}
	return -1
}

func (l *instanceList) add(name instance.Name) {
	if last := l.last(); last < 0 {
		l.items = slices.Insert(l.items, 0, quote(string(name)))
	} else if l.index(name) < 0 {
		l.items = slices.Insert(l.items, last+1, ",", " ", quote(string(name)))
	}
}

// drop takes one comma along with the name. A last one may stay: TOML allows it.
func (l *instanceList) drop(name instance.Name) {
	for i := l.index(name); i >= 0; i = l.index(name) {
		switch after := slices.Index(l.items[i:], ","); {
		case i >= 2 && l.items[i-2] == "," && l.items[i-1] == " ":
			l.items = slices.Delete(l.items, i-2, i+1)
		case after > 0:
			l.items = slices.Delete(slices.Delete(l.items, i+after, i+after+1), i, i+1)
			if i < len(l.items) && l.items[i] == " " {
				l.items = slices.Delete(l.items, i, i+1)
			}
		default:
			l.items = slices.Delete(l.items, i, i+1)
		}
	}
}
