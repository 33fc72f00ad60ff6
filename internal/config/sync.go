package config

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"pullgate/internal/export/install"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
)

const (
	maxPlaces = 100
	maxVars   = 20 // files of one entry
)

// SyncKey names a key of an entry of [[sync]], counted from 0. The first has the
// names of a single [sync].
func SyncKey(entry int, leaf string) string {
	return syncTable(entry) + "." + leaf
}

func syncTable(entry int) string {
	if entry == 0 {
		return "sync"
	}
	return fmt.Sprintf("sync[%d]", entry+1)
}

func (c *Instance) syncSection() (s section) {
	if c.places == nil {
		c.places = make(syncplan.Places, 1)
	}
	c.hooks = append(c.hooks, make(install.Hooks, len(c.places)-len(c.hooks))...)
	for i := range c.places {
		p, hook := &c.places[i], &c.hooks[i]
		s.keys = append(s.keys,
			key{SyncKey(i, "to"), patterns, text(&p.To, "", syncTarget), "The directory, or the file, that is brought to the commit before `apply`."},
			key{SyncKey(i, "from"), patterns, text(&p.From, "", repoPath).perHost(), "The directory or file of the repo that goes there. Unset: its top."},
			key{SyncKey(i, "owner"), allowed, text(&p.Owner.Name, "", ownerName), "`\"user\"` or `\"user:group\"`, for the files and new directories. Unset: a file keeps its owner."},
			key{SyncKey(i, "mode"), allowed, perm(&p.Mode, 0o400), "The files' mode, such as `\"0640\"`. Unset: a file keeps its mode."},
			key{SyncKey(i, "dir_mode"), allowed, perm(&p.DirMode, 0o700), "The directories' mode. Unset: 0750 for `to` and 0755 below it, if they are new."},
			key{SyncKey(i, "vars"), entries, varsField(&p.Vars).perHost().offUnder("sync.from"),
				"Files of [values](services.md#per-host-values) in the repo. With this key, `NAME.tmpl` arrives filled in as `NAME`."},
			key{SyncKey(i, "validate"), allowed, argvField(&hook.Validate).offUnder("commands.apply"),
				"[Judges the new files](services.md#validate) at their paths before they go live, as root, if the entry changes."},
			key{SyncKey(i, "on_change"), allowed, argvField(&hook.OnChange).offUnder("commands.apply"),
				"[Runs after the sync](services.md#on_change), as root, if the entry has changed."})
	}
	s.check = c.checkSync
	return s
}

// takeSync takes a file's entries out of its table, be they [sync] or [[sync]].
func (r *reader) takeSync(top table) (entries []table) {
	switch raw := top["sync"].(type) {
	case []table:
		entries = raw
	case []any:
		for _, inline := range raw {
			entry, _ := inline.(table) // anything else lacks "to"
			entries = append(entries, entry)
		}
	default:
		if entry := r.take("", top, "sync"); len(entry) > 0 {
			entries = []table{entry}
		}
	}
	delete(top, "sync")
	return entries
}

// spreadSync gives each entry of [[sync]] a table of its own, and returns the
// policy with all that it says of [sync] said of each.
func (c *Instance) spreadSync(r *reader, top table, entries []table, managed layers) layers {
	if len(entries) > maxPlaces {
		r.refuse("sync", fmt.Sprintf("has more than %d entries", maxPlaces), "sync whole directories instead")
		entries = entries[:1] // the others would only add noise
	}
	c.places = make(syncplan.Places, max(len(entries), 1))
	for i, entry := range entries {
		top[syncTable(i)] = entry
	}
	managed.bounds, managed.defaults = forEachPlace(managed.bounds, len(entries)), forEachPlace(managed.defaults, len(entries))
	managed.profiles = maps.Clone(managed.profiles)
	for name, profile := range managed.profiles {
		managed.profiles[name] = forEachPlace(profile, len(entries))
	}
	return managed
}

func forEachPlace[M ~map[string]V, V any](byKey M, places int) M {
	all := maps.Clone(byKey)
	for name, v := range byKey {
		leaf, ofSync := strings.CutPrefix(name, "sync.")
		for i := 1; ofSync && i < places; i++ {
			all[SyncKey(i, leaf)] = v
		}
	}
	return all
}

func (c *Instance) checkSync() {
	r, scope := &c.Rules, c.Rules.Scope.Matcher()
	for i, p := range c.places {
		to, withVars := SyncKey(i, "to"), c.withVars(i, p, scope)
		templates := withVars.Vars.On() || c.refused[SyncKey(i, "vars")]
		leaves := []string{"from", "owner", "mode", "dir_mode", "vars", "validate", "on_change"}
		written := slices.ContainsFunc(leaves, func(leaf string) bool {
			e := c.get(SyncKey(i, leaf))
			return e.origin == FromFile && !e.value.isZero()
		})
		switch {
		case p.To == "" && (written || len(c.places) > 1):
			c.missing(to, "is missing", "name the directory that should hold the files")
		case p.To == "":
			continue
		case slices.ContainsFunc(r.Sync, func(other syncplan.Place) bool { return other.To == p.To }):
			c.refuse(to, "is the same as in an earlier entry", "give each entry a place of its own; one may lie inside another")
		case p.From != "" && !c.refused["host"] && !scope.Below(p.From) && !scope.Match(p.From) &&
			(!templates || !scope.Match(p.From+repo.TemplateSuffix)):
			c.refuse(SyncKey(i, "from"), fmt.Sprintf("%q lies outside repo.paths", p.From), fmt.Sprintf("add %q to repo.paths", p.From))
		}
		r.Sync = append(r.Sync, withVars)
		if hook := c.hooks[i]; hook.Validate != nil || hook.OnChange != nil {
			hook.To = p.To
			r.Recipe.Hooks = append(r.Recipe.Hooks, hook)
		}
	}
}

func varsField(to *syncplan.Vars) field {
	f := list(new([]string), func(s string) (string, *mistake) {
		file, bad := repoPath(s)
		if bad == nil && file == "" {
			bad = &mistake{"names the top of the repo, which is no file", `name files, such as ["common/vars.toml"]`}
		}
		return file, bad
	})
	f.ordered = true
	f.set = func(v value) { to.Files = syncplan.JoinPaths(v.list...) }
	return f
}

// withVars gives a place that has the key vars, even as an empty list, the host's name.
func (c *Instance) withVars(i int, p syncplan.Place, scope *pattern.Matcher) syncplan.Place {
	key, files := SyncKey(i, "vars"), p.Vars.Files.List()
	if origin := c.get(key).origin; origin == FromBuiltIn || origin == FromBound {
		return p
	}
	if len(files) > maxVars {
		c.refuse(key, fmt.Sprintf("has more than %d files", maxVars), "put the values into fewer files")
	}
	for _, file := range files {
		if !scope.Match(file) && !c.refused["host"] {
			c.refuse(key, fmt.Sprintf("%q lies outside repo.paths", file), fmt.Sprintf("add %q to repo.paths", file))
		}
	}
	p.Vars.Host, p.From = c.Rules.Host, strings.TrimSuffix(p.From, repo.TemplateSuffix) // from may name a template, or its result
	return p
}

func syncTarget(s string) (string, *mistake) {
	if path.Clean(s) == "/" {
		return "", &mistake{"is the root directory", "name the directory that should hold the files, such as /srv/stack"}
	}
	return absolutePath(s)
}

func repoPath(s string) (string, *mistake) {
	if path.IsAbs(s) || climbs(s) || strings.Contains(s, "*") {
		return "", &mistake{fmt.Sprintf("%.80q is not a file or a directory of the repo", s),
			`write it from the top of the repo, without "..", * or a / in front, such as "hosts/web1"`}
	}
	return path.Clean("/" + s)[1:], nil
}

func ownerName(s string) (string, *mistake) {
	for _, name := range strings.SplitN(s, ":", 2) {
		_, bad := field{form: userName}.parseText(name)
		if bad != nil {
			return "", &mistake{fmt.Sprintf("%.40q is not an owner", s), `write "user" or "user:group", by name or by number`}
		}
	}
	return s, nil
}

// perm is a mode that has at least the bits of least.
func perm(to *syncplan.Perm, least uint64) field {
	f := text(new(string), "", func(s string) (string, *mistake) {
		bits, err := strconv.ParseUint(s, 8, 32)
		switch {
		case err != nil || bits > 0o777:
			return "", &mistake{fmt.Sprintf("%.24q is not a mode without set-ID and sticky bits", s), `write three octal digits after a 0, such as "0640"`}
		case bits&least != least:
			return "", &mistake{fmt.Sprintf("%q locks the owner out", s), fmt.Sprintf(`write at least "%04o"`, least)}
		case bits&0o002 != 0:
			return "", &mistake{fmt.Sprintf("%q lets every user write", s), fmt.Sprintf(`write "%04o"`, bits&^0o002)}
		}
		return fmt.Sprintf("%04o", bits), nil
	})
	f.set = func(v value) {
		bits, _ := strconv.ParseUint(v.text, 8, 32) // 0 if it is unset
		*to = syncplan.Perm(bits)
	}
	return f
}
