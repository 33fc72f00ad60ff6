package review

import (
	"errors"
	"strings"

	"pullgate/internal/pattern"
	"pullgate/internal/repo"
)

// ConfigEntry is one pattern of a list in the config.
type ConfigEntry struct{ Key, Text string }

// Unmatched lists the patterns that match no file of a commit, in scope or not.
// Of a tree that is too large to search it says nothing.
func Unmatched(store repo.Reader, sha repo.SHA, scope, auto pattern.List,
	watch, hide pattern.Globs) (all []ConfigEntry, err error) {
	for _, list := range []struct {
		matcher *pattern.Matcher
		entries []ConfigEntry
	}{
		{scope.Matcher(), entriesOf("repo.paths", scope)},
		{auto.Matcher(), entriesOf("auto.paths", auto)},
		{watch.Matcher(), entriesOf("watch.paths", watch)},
		{hide.Matcher(), entriesOf("diff.hide", hide)},
	} {
		if len(list.entries) == 0 {
			continue
		}
		files, err := newScan(store, list.matcher).files(sha)
		if errors.Is(err, repo.ErrOversized) {
			continue
		} else if err != nil {
			return nil, err
		}
		matched := map[int]bool{}
		for _, file := range files {
			result := strings.TrimSuffix(file.path, repo.TemplateSuffix)
			for _, i := range append(list.matcher.Matching(file.path), list.matcher.Matching(result)...) {
				matched[i] = true
			}
		}
		for i, entry := range list.entries {
			if !matched[i] {
				all = append(all, entry)
			}
		}
	}
	return all, nil
}

func entriesOf[S ~string](key string, patterns []S) (entries []ConfigEntry) {
	for _, p := range patterns {
		entries = append(entries, ConfigEntry{key, string(p)})
	}
	return entries
}
