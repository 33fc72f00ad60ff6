package remote

import (
	"strings"
	"testing"
)

func goodURLs() map[string]URL {
	return map[string]URL{
		"git@Example.com:o/r.git":        {SSH, "git", "example.com", 22, "o/r.git"},
		"git@example.com:22:o/r":         {SSH, "git", "example.com", 22, "22:o/r"},
		"git@example.com:~ops/r":         {SSH, "git", "example.com", 22, "~ops/r"},
		"git@[2001:db8::1]:r.git":        {SSH, "git", "2001:db8::1", 22, "r.git"},
		"ssh://git@[2001:db8::1]:2222/r": {SSH, "git", "2001:db8::1", 2222, "/r"},
		"ssh://example.com/~/r%20s.git":  {SSH, "", "example.com", 22, "~/r s.git"},
		"SSH://a%40b@example.com/r":      {SSH, "a@b", "example.com", 22, "/r"},
		"https://example.com/o/r.git/":   {HTTPS, "", "example.com", 443, "/o/r.git"},
		"https://[2001:db8::1]:8443/r":   {HTTPS, "", "2001:db8::1", 8443, "/r"},
		"https://name@example.com/r":     {HTTPS, "name", "example.com", 443, "/r"},
		"https://a%40b.c@example.com/r":  {HTTPS, "a@b.c", "example.com", 443, "/r"},
		"example.com:o/r@2":              {SSH, "", "example.com", 22, "o/r@2"},
		"a@b@example.com:r":              {SSH, "a@b", "example.com", 22, "r"},
		`CORP\ops@example.com:r`:         {SSH, `CORP\ops`, "example.com", 22, "r"},
		"[git@example.com:2222]:r":       {SSH, "git", "example.com", 2222, "r"},
		"git@[example.com:2222]:r":       {SSH, "git", "example.com", 2222, "r"},
		"git+ssh://git@example.com/r":    {SSH, "git", "example.com", 22, "/r"},
		"ssh://git@example.com:/r":       {SSH, "git", "example.com", 22, "/r"},
		"/srv/a@b:c/r.git/":              {Scheme: Local, Path: "/srv/a@b:c/r.git"},
		"file:///srv/r.git":              {Scheme: Local, Path: "/srv/r.git"},
	}
}

func badURLs() map[string]string {
	return map[string]string{
		"": "no URL", "rel/r": "neither", "-oProxyCommand=x": "neither", "ext::sh -c x": "neither",
		" /srv/r": "space", "/srv/r\x1bx": "control", "/" + strings.Repeat("x", 3000): "longer",
		"git@example.com:-x": "starts with -", "git@example.com:": "names no repo", "ssh://git@example.com": "names no repo",
		"git@-oX=y:r": "valid host", "ssh:///r": "valid host", "-x@example.com:r": "valid user",
		"ssh://git@example.com:0/r": "valid port", "ssh://git@example.com:99999999999999999999/r": "valid port",
		"ssh://git@example.com:o/r": "malformed", "ssh://git@example.com/r%0a": "control",
		"ssh://git:hunter2@example.com/r": "credentials", "https://" + strings.Repeat("hunter2", 6) + "@example.com/r": "credentials",
		"git:hunter2@example.com:r": "credentials", "ssh://a%20b@example.com/r": "valid user", "[example.com:0]:r": "valid port",
		"https://u:hunter2@example.com:x/r": "malformed", "https://example.com/r?token=hunter2": "query",
		"http://example.com/r": "does not prove", "git://example.com/r": "does not prove", "ftp://example.com/r": "scheme",
		"file://relative/r": "absolute",
	}
}

func TestParseURL(t *testing.T) {
	for raw, want := range goodURLs() {
		if got, err := ParseURL(raw); got != want {
			t.Errorf("ParseURL(%q) = %+v, %v", raw, got, err)
		}
	}
	for raw, words := range badURLs() {
		_, err := ParseURL(raw)
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Fatalf("ParseURL(%q): %v", raw, err)
		}
		wantError(t, err, "repo.url", words)
	}
}

func TestCheckBranch(t *testing.T) {
	for _, name := range []string{"", "-x", "a..b", "a/../b", "a//b", "a/", "a/.b", "a.lock", "a.", "a b", "a\n", "é", strings.Repeat("x", 256)} {
		wantError(t, CheckBranch(name), "repo.branch")
	}
	check(t, CheckBranch("Release/v1.2_x-3"))
}
