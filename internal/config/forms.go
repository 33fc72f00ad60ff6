package config

import (
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"pullgate/internal/pattern"
)

const (
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits  = "0123456789"
)

func only(s, allowed string) bool { return strings.Trim(s, allowed) == "" }

func climbs(p string) bool { return slices.Contains(strings.Split(p, "/"), "..") }

func absolutePath(s string) (string, *mistake) {
	if !path.IsAbs(s) || climbs(s) {
		return "", &mistake{`is not an absolute path without ".."`, "write the whole path, from / on; ~ and variables are not expanded"}
	}
	return path.Clean(s), nil
}

func pathPattern(s string) (string, *mistake) {
	if _, err := pattern.Parse(s); err != nil {
		return "", &mistake{fmt.Sprintf("%.80q is not a pattern: %v", s, err), `write it like "policy/**" or "hosts/*/nginx.conf"`}
	}
	return s, nil
}

func userName(s string) (string, *mistake) {
	if len(s) > 32 || s[0] == '-' || !only(s, letters+digits+"_.-$@") {
		return "", &mistake{fmt.Sprintf("%.24q is not a user name", s), "write the name that /etc/passwd has"}
	}
	return s, nil
}

func profileName(s string) (string, *mistake) {
	if s == "" || len(s) > 64 || !only(s[:1], letters+digits) || !only(s, letters+digits+"_.-") {
		return "", &mistake{"has a name that no profile can have", "use 1 to 64 letters, digits, _, . and -, with a letter or a digit first"}
	}
	return s, nil
}

func atMost(n int) form {
	return func(s string) (string, *mistake) {
		if len(s) > n {
			return "", &mistake{fmt.Sprintf("is longer than %d bytes", n), "shorten it"}
		}
		return s, nil
	}
}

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
