package config

import (
	"fmt"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	"pullgate/internal/instance"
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

func program(s string) (string, *mistake) {
	if !path.IsAbs(s) {
		return "", &mistake{fmt.Sprintf("the program %.40q is not an absolute path", strings.Fields(s)[0]),
			`write its whole path and then each argument as a string of its own, such as ["/usr/bin/make", "install"]`}
	}
	return s, nil
}

// botTokenFile takes the credential's own path for what an unset key means.
func botTokenFile(s string) (string, *mistake) {
	if s == "$CREDENTIALS_DIRECTORY/"+BotToken {
		return "", nil
	}
	return absolutePath(s)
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
	if s = path.Clean(s); s == "." {
		return "", nil
	}
	return s, nil
}

func pathPattern(s string) (string, *mistake) {
	if _, err := pattern.Parse(s); err != nil {
		return "", &mistake{fmt.Sprintf("%.80q is not a pattern: %v", s, err), `write it like "policy/**" or "hosts/*/nginx.conf"`}
	}
	return s, nil
}

func instanceName(s string) (string, *mistake) {
	if _, err := instance.ParseName(s); err != nil {
		return "", &mistake{err.Error(), "write the name of the instance's config file, without .toml"}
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

// transport is how a repo is reached, as far as the start of its URL tells.
type transport int

const (
	viaOther transport = iota
	viaSSH
	viaHTTPS
)

func transportOf(url string) transport {
	scheme, _, hasScheme := strings.Cut(strings.ToLower(url), "://")
	host, _, hasColon := strings.Cut(url, ":")
	switch {
	case hasScheme && scheme == "https":
		return viaHTTPS
	case hasScheme && scheme == "ssh", !hasScheme && hasColon && !strings.Contains(host, "/"):
		return viaSSH
	}
	return viaOther
}

// repoURL keeps secrets out of a value that messages repeat. The object store
// judges the rest of the URL.
func repoURL(s string) (string, *mistake) {
	scheme, rest, _ := strings.Cut(strings.ToLower(s), "://")
	authority, _, _ := strings.Cut(rest, "/")
	at := strings.LastIndex(authority, "@")
	web := strings.HasPrefix(scheme, "http")
	if at >= 0 && (web || strings.Contains(authority[:at], ":")) || web && strings.Contains(rest, "?") {
		return "", &mistake{"the URL holds credentials or a query", "take them out; use repo.deploy_key, or repo.username and repo.token_file"}
	}
	return s, nil
}

func plainURL(s string) (*url.URL, bool) {
	u, err := url.Parse(s)
	return u, err == nil && u.Hostname() != "" && u.User == nil && !strings.Contains(s, " ")
}

func diffURL(s string) (string, *mistake) {
	filled := strings.NewReplacer("{old}", "0", "{new}", "0").Replace(s)
	u, ok := plainURL(filled)
	if !ok || u.Scheme != "https" && u.Scheme != "http" || !strings.Contains(s, "{new}") || strings.ContainsAny(filled, "{}") || len(s) > 1024 {
		return "", &mistake{"is not a web address of at most 1024 bytes with {new}, perhaps {old}, and no credentials",
			`write it like "https://git.example.com/ops/web/compare/{old}...{new}"`}
	}
	return s, nil
}

func httpsURL(s string) (string, *mistake) {
	if u, ok := plainURL(s); !ok || u.Scheme != "https" || strings.ContainsAny(s, "?#") {
		return "", &mistake{"is not an https URL without credentials or a query", "write it like https://host/path"}
	}
	return s, nil
}

// apiURL allows plain http only where the bot token cannot leave the host.
func apiURL(s string) (string, *mistake) {
	s = strings.TrimRight(s, "/")
	if u, ok := plainURL(s); ok && u.Scheme == "http" && !strings.ContainsAny(s, "?#") {
		if addr, _ := netip.ParseAddr(u.Hostname()); addr.IsLoopback() || u.Hostname() == "localhost" {
			return s, nil
		}
		return "", &mistake{"is plain http, which would show the bot token to the network", "use https; http is for loopback only"}
	}
	return httpsURL(s)
}
