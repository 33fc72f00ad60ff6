package setup

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/BurntSushi/toml"

	"pullgate/internal/config"
	"pullgate/internal/instance"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

// instanceList is the listener's config, cut around its list of instances.
type instanceList struct {
	Instances        []instance.Name
	head, list, tail string
}

var (
	listStart = regexp.MustCompile(`(?m)^\x{FEFF}?[ \t]*["']?instances["']?[ \t]*=[ \t]*`)
	comment   = regexp.MustCompile(`#.*\n`)
)

// readInstanceList leaves it to the TOML decoder to say where the list ends.
func readInstanceList(path string) (l instanceList, err error) {
	text, err := safefs.ReadFile(path, config.MaxSize)
	if at := listStart.FindIndex(text); at != nil {
		for end := at[1] + 1; end <= len(text); end++ {
			if text[end-1] == ']' && toml.Unmarshal(text[at[0]:end], &l) == nil {
				return instanceList{l.Instances, string(text[:at[1]]), string(text[at[1]:end]), string(text[end:])}, nil
			}
		}
	}
	return l, cmp.Or(err, problem.Refuse(path, "has no plain list of instances", `write it like: instances = ["web", "db"]`))
}

// with is the file with other names. Comments within the list move to its start.
func (l instanceList) with(names []instance.Name) []byte {
	return []byte(l.head + "[" + strings.Join(comment.FindAllString(l.list, -1), "") + literal(names)[1:] + l.tail)
}
