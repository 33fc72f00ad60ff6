package config

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"pullgate/internal/pattern"
)

// ownFiles are the paths on the host that decide what the gate does: the config
// directory, and each program and file that a key names.
func (c *Instance) ownFiles() []string {
	own := []string{filepath.Dir(c.Path), DefaultDirs().Config}
	for _, e := range c.all {
		switch {
		case e.typ == typeCommand && e.value.list != nil:
			own = append(own, e.value.list[0])
		case e.namesFile:
			own = append(own, e.value.text)
		}
	}
	if l := c.site.Listener; l != nil {
		own = append(own, l.TokenFile)
	}
	return slices.DeleteFunc(own, func(p string) bool { return !path.IsAbs(p) })
}

// ownPaths are the paths of the repo that a sync takes to one of the gate's own
// files, by whichever name the host's symlinks give either.
func (c *Instance) ownPaths() (own pattern.Globs) {
	if len(c.Rules.Sync) == 0 {
		return nil
	}
	var files []string
	for _, file := range slices.Compact(slices.Sorted(slices.Values(c.ownFiles()))) {
		files = append(files, c.site.names(file)...)
	}
	for _, place := range c.Rules.Sync {
		for _, to := range c.site.names(place.To) {
			for _, file := range files {
				if rest, inPlace := strings.CutPrefix(file+"/", to+"/"); inPlace {
					own = append(own, pattern.Glob(path.Join(place.From, rest, "**")))
				} else if strings.HasPrefix(to, file+"/") {
					own = append(own, pattern.Glob(path.Join(place.From, "**")))
				}
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(own)))
}

// names lists a path as it is written, and as it reads after each symlink on its way.
func (at Site) names(p string) []string {
	const maxLinks = 40 // the kernel's
	all := []string{path.Clean(p)}
	for at.here && len(all) <= maxLinks {
		next, found := followFirstLink(all[len(all)-1])
		if !found {
			break
		}
		all = append(all, next)
	}
	return all
}

// followFirstLink also works where the end of the path does not exist yet.
func followFirstLink(p string) (next string, found bool) {
	parts, dir := strings.Split(p, "/"), "/"
	for i, part := range parts {
		if target, err := os.Readlink(path.Join(dir, part)); err == nil {
			if path.IsAbs(target) {
				dir = "/"
			}
			return path.Join(dir, target, path.Join(parts[i+1:]...)), true
		}
		dir = path.Join(dir, part)
	}
	return "", false
}
