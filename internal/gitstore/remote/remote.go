package remote

import (
	"strings"
	"time"

	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

// Remote is the repo and the branch to follow, and what it takes to get there.
type Remote struct {
	URL, Branch string

	// For SSH.
	DeployKey  Secret
	KnownHosts string
	Jump       string // user@host:port to go through, with the same key and pins

	// For HTTPS.
	AllowHTTPS bool
	Token      Secret // optional
	Username   string // to go with the token; else the URL's, or "git"
	CAFile     string // replaces the system's certificates

	// AnyOwner waives the ownership check of a local repo.
	AnyOwner bool

	MaxBytes int64         // of one pack; 2 GiB if zero
	Timeout  time.Duration // from connecting to indexing; 10 minutes if zero

	Listener string // the listener's user, whom the child must not run as

	silence time.Duration // maxSilence if zero
}

// Secret is where a key or a token is read from.
type Secret struct {
	Path string
	// Credential marks a systemd credential. Only the unit that fetches has
	// it, so it is read when it is used and never by Check.
	Credential bool
}

func (s Secret) read() ([]byte, error) {
	if s.Credential {
		return safefs.ReadCredential(s.Path, maxGateFile)
	}
	return safefs.ReadSecret(s.Path, maxGateFile)
}

// text takes off what an editor adds to a file.
func text(data []byte) string {
	return strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
}

// tidyPEM also takes off the indentation that a paste brings.
func tidyPEM(data []byte) (pem []byte) {
	for line := range strings.Lines(text(data)) {
		pem = append(append(pem, strings.TrimSpace(line)...), '\n')
	}
	return pem
}

// Check lists what is wrong with the URL, the branch and the files that they
// call for, without using the network. Each Place is a config key.
func (r Remote) Check() []*problem.Problem {
	found := findings(r.CheckText())
	note := found.note
	u, _ := r.Parse() // CheckText has named the errors of both
	jump, _ := r.jump(u)
	var err error
	switch u.Scheme {
	case SSH:
		if !r.DeployKey.Credential {
			_, err = r.PublicKey()
			note(keyDeployKey, err)
		}
		err = checkPins(r.KnownHosts, u)
		if err == nil && jump.Host != "" {
			err = checkPins(r.KnownHosts, jump)
		}
		note(keyKnownHosts, err)
	case HTTPS:
		if !r.Token.Credential {
			_, err = r.token()
			note(keyToken, err)
		}
		_, err = r.authorities()
		note(keyCAFile, err)
	}
	return found
}

// CheckText is the part of Check that reads no file.
func (r Remote) CheckText() []*problem.Problem {
	var found findings
	u, err := r.Parse()
	found.note(keyURL, err)
	found.note(keyBranch, CheckBranch(r.Branch))
	_, err = r.jump(u)
	found.note(keyJump, err)
	if u.Scheme == HTTPS {
		_, err = r.username(u)
		found.note(keyUsername, err)
	}
	return found
}

type findings []*problem.Problem

func (f *findings) note(place string, err error) {
	if err != nil {
		*f = append(*f, AsProblem(place, err))
	}
}

// Parse is ParseURL, and refuses HTTPS where that is not allowed.
func (r Remote) Parse() (URL, error) {
	u, err := ParseURL(r.URL)
	if u.Scheme == HTTPS && !r.AllowHTTPS {
		return URL{}, problem.New(keyAllowHTTPS, "is not true, but repo.url is an https URL",
			"use the repo's SSH URL, whose host key is pinned; or set allow_https = true under [repo]")
	}
	return u, err
}

// jump is the zero URL where there is no jump host.
func (r Remote) jump(u URL) (URL, error) {
	switch {
	case r.Jump == "":
		return URL{}, nil
	case u.Scheme == HTTPS || u.Scheme == Local:
		return URL{}, problem.New(keyJump, "is set, but repo.url is not an SSH URL", "take it out, or use the repo's SSH URL")
	}
	return ParseJump(r.Jump)
}
