package config

import (
	"fmt"
	"path"
	"strings"
)

func (c *Instance) syncSection() section {
	r := &c.Rules
	return section{check: c.checkSync, keys: []key{
		{"sync.to", patterns, text(&r.Sync.To, "", syncTarget), "A directory that is brought to the commit before `apply`."},
		{"sync.from", patterns, text(&r.Sync.From, "", repoDir), "The directory of the repo that goes there. Unset: its top."},
	}}
}

func (c *Instance) checkSync() {
	r := &c.Rules
	if c.get("sync.from").origin == FromFile && r.Sync.From != "" && r.Sync.To == "" {
		c.missing("sync.to", "is missing, but sync.from is set", "name the directory that should hold the files")
	}
	if r.Sync.To == "" {
		r.Sync.From = ""
	}
	if r.Sync.From != "" && r.Scope != nil && !r.Scope.Below(r.Sync.From) {
		c.refuse("sync.from", fmt.Sprintf("%q lies outside repo.paths", r.Sync.From), fmt.Sprintf("add %q to repo.paths", r.Sync.From+"/**"))
	}
}

func syncTarget(s string) (string, *mistake) {
	if path.Clean(s) == "/" {
		return "", &mistake{"is the root directory", "name the directory that should hold the files, such as /srv/stack"}
	}
	return absolutePath(s)
}

func repoDir(s string) (string, *mistake) {
	if path.IsAbs(s) || climbs(s) || strings.Contains(s, "*") {
		return "", &mistake{fmt.Sprintf("%.80q is not a directory of the repo", s), `write it from the top of the repo, without "..", * or a / in front, such as "hosts/web1"`}
	}
	return path.Clean("/" + s)[1:], nil
}
