package tags

import (
	"regexp"
	"strings"

	"golang.org/x/mod/semver"
)

var formerStart = regexp.MustCompile(`[0-9]*\*|[0-9]+(\.|$)`)

// WasHigher reports whether a pullgate that took only semantic versions would have
// gone from the applied release to this one. Any other is news of the upgrade's making.
func (r Rule) WasHigher(name, applied string) bool {
	at := formerStart.FindStringIndex(r.Pattern)
	read := func(name string) string {
		if at == nil || !strings.HasPrefix(name, r.Pattern[:at[0]]) {
			return ""
		}
		return "v" + strings.TrimPrefix(name[at[0]:], "v")
	}
	return semver.Compare(read(name), read(applied)) > 0 && (r.Prereleases || semver.Prerelease(read(name)) == "")
}
