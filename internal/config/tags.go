package config

import (
	"fmt"

	"pullgate/internal/review/tags"
)

func tagPattern(s string) (string, *mistake) {
	if err := tags.CheckPattern(s); err != nil {
		return "", &mistake{fmt.Sprintf("%.60q %v", s, err), `write it like "v*", "v2.*" or "web/v*"`}
	}
	return s, nil
}

func (c *Instance) checkTags() {
	switch on := c.Rules.Tags.On(); {
	case on && c.get("repo.branch").demanded():
		c.refuse("repo.tags", "is set together with repo.branch, and an instance follows only one of the two", "take one of them out")
	case !on && c.get("repo.prereleases").demanded() && !c.refused["repo.tags"]:
		c.refuse("repo.prereleases", "is true, but the instance follows a branch", `take it out, or set tags = "v*" in place of branch`)
	}
}
