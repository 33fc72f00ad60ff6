package config

import "pullgate/internal/gitstore/remote"

// Repo is where commits come from. An empty DeployKey or TokenFile means the
// systemd credential, if Secrets allows that.
type Repo struct {
	URL, Branch           string
	DeployKey, KnownHosts string
	TokenFile, Username   string
	CAFile, Jump          string
	AllowHTTPS            bool
}

func (c *Instance) repoSection() section {
	r := &c.Rules
	return section{check: c.checkRepo, keys: []key{
		{"repo.url", patterns, text(&c.Repo.URL, "", repoURL).must(), "The repo: `ssh://…`, `user@host:path`, `https://…`, `file://…` or an absolute path."},
		{"repo.branch", patterns, text(&c.Repo.Branch, "main", nil), "The branch to follow."},
		// A higher version need not descend from the applied commit, so a bound on allow_older shuts tags too.
		{"repo.tags", allowed, text(&r.Tags.Pattern, "", tagPattern).offUnder("repo.branch", "limits.allow_older"), "In place of `branch`: follow the highest version among the [tags](tags.md) that match, such as `v*`."},
		{"repo.prereleases", ceiling, flag(&r.Tags.Prereleases, false), "With `tags`: count versions such as `v2.0.0-rc.1` too."},
		{"repo.paths", entries, scope(r), "The scope: only these paths reach the host. Unset: the whole repo."},
		{"repo.deploy_key", patterns, ownFile(&c.Repo.DeployKey).secret(), "The SSH private key. Unset: the systemd credential `deploy-key`."},
		{"repo.known_hosts", patterns, ownFile(&c.Repo.KnownHosts), "The file that pins the SSH server's host key. SSH needs it."},
		{"repo.jump", patterns, text(&c.Repo.Jump, "", jumpHost).offUnder("repo.url"), "An SSH server to go through, as `user@host:port`, with the same key and known hosts."},
		{"repo.allow_https", ceiling, flag(&c.Repo.AllowHTTPS, false), "Accept an `https://` URL."},
		{"repo.token_file", patterns, ownFile(&c.Repo.TokenFile).secret(), "The file with the HTTPS token. Unset: the systemd credential `https-token`, or none."},
		{"repo.username", allowed, text(&c.Repo.Username, "", nil).upTo(255), "The user name that goes with the HTTPS token."},
		{"repo.ca_file", patterns, ownFile(&c.Repo.CAFile), "The PEM certificates to trust for HTTPS. Unset: the system's."},
	}}
}

// repoURL lets no value pass that may hold a secret, since messages repeat it.
func repoURL(s string) (string, *mistake) {
	if _, err := remote.ParseURL(s); err != nil {
		return "", mistakeOf(err)
	}
	return s, nil
}

func jumpHost(s string) (string, *mistake) {
	if _, err := remote.ParseJump(s); err != nil {
		return "", mistakeOf(err)
	}
	return s, nil
}

// scheme is empty if the URL is refused.
func (r Repo) scheme() remote.Scheme {
	url, _ := remote.ParseURL(r.URL)
	return url.Scheme
}

// Credential names the systemd credential that a fetch would use, if any.
func (c *Instance) Credential() string {
	switch via := c.Repo.scheme(); {
	case c.Secrets.Systemd && via == remote.SSH && c.Repo.DeployKey == "":
		return DeployKey
	case c.Secrets.Systemd && via == remote.HTTPS && c.Repo.TokenFile == "":
		return HTTPSToken
	}
	return ""
}

func (c *Instance) checkRepo() {
	c.Rules.URL, c.Rules.Branch = c.Repo.URL, c.Repo.Branch
	c.checkTags()
	switch c.Repo.scheme() {
	case remote.HTTPS:
		if e := c.get("repo.allow_https"); e.bound != nil && !e.allows(*e.bound, flagValue(true)) {
			c.violation(e, "the https URL of repo.url")
		} else if !c.Repo.AllowHTTPS {
			c.missing("repo.allow_https", "is not true, but repo.url is an https URL", "use an SSH URL, whose host key is pinned, or set allow_https = true under [repo]")
		}
		url, _ := remote.ParseURL(c.Repo.URL)
		if e := c.get("repo.username"); e.bound != nil && url.User != "" && !e.allows(*e.bound, value{text: url.User}) {
			c.violation(e, "the user name in repo.url")
		}
	case remote.SSH:
		if c.Repo.KnownHosts == "" {
			c.missing("repo.known_hosts", "is missing, and an SSH URL needs it", "name a file with the server's host key; pullgate init "+string(c.Name)+" makes one")
		}
		c.needSecretFile(c.Secrets, "repo.deploy_key", "key")
	}
}
