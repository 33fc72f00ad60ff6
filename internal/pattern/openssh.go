package pattern

import (
	"path"
	"strings"
)

// MatchSSH reads a pattern as OpenSSH does: it knows only * and ?.
func MatchSSH(pattern, s string) bool {
	// For path.Match, a slash would stop a * and a bracket would start a class.
	literal := strings.NewReplacer("/", "\x00", "[", `\[`, `\`, `\\`)
	matched, _ := path.Match(literal.Replace(pattern), strings.ReplaceAll(s, "/", "\x00"))
	return matched
}

// SSHList is OpenSSH's pattern list: joined by commas, and with ! before what
// must not match.
type SSHList string

func (list SSHList) Match(s string) (found bool) {
	for entry := range strings.SplitSeq(string(list), ",") {
		entry, negated := strings.CutPrefix(entry, "!")
		if !MatchSSH(entry, s) {
			continue
		}
		if negated {
			return false
		}
		found = true
	}
	return found
}
