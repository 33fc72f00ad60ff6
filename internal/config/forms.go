package config

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

func climbs(p string) bool { return slices.Contains(strings.Split(p, "/"), "..") }

func absolutePath(s string) (string, *mistake) {
	if !path.IsAbs(s) || climbs(s) {
		return "", &mistake{`is not an absolute path without ".."`, "write the whole path, from / on; ~ and variables are not expanded"}
	}
	return path.Clean(s), nil
}

func matching(expr, cause, fix string) form {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
	return func(s string) (string, *mistake) {
		if !compiled().MatchString(s) {
			return "", &mistake{cause, fix}
		}
		return s, nil
	}
}

var (
	userName    = matching(`^[\w.$@][\w.$@-]{0,31}$`, "is not a user name", "write the name that /etc/passwd has")
	profileName = matching(`^[[:alnum:]][\w.-]{0,63}$`, "has a name that no profile can have",
		"use 1 to 64 letters, digits, _, . and -, with a letter or a digit first")
)

func plainURL(s string) (*url.URL, bool) {
	u, err := url.Parse(s)
	return u, err == nil && u.Hostname() != "" && u.User == nil && !strings.Contains(s, " ")
}

func httpsURL(s string) (string, *mistake) {
	if u, ok := plainURL(s); !ok || u.Scheme != "https" || strings.ContainsAny(s, "?#") {
		return "", &mistake{"is not an https URL without credentials or a query", "write it like https://host/path"}
	}
	return s, nil
}

func formOf[T ~string](parse func(string) (T, error)) form {
	return func(s string) (string, *mistake) {
		if _, err := parse(s); err != nil {
			return "", &mistake{err.Error(), "correct it"}
		}
		return s, nil
	}
}
