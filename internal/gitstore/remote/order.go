package remote

import (
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"io/fs"
	"strings"
	"time"

	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

// order is all that a child is given. It can read no file of root's, so the
// caller reads each one, and checks who owns it.
type order struct {
	As      User
	URL     URL
	Service string // the program to talk to; empty asks only for the host keys
	Kill    int    // instead of all else: the child of this ID is to be ended

	// For SSH.
	Jump       URL // none if its Host is empty
	Key        deployKey
	KnownHosts knownHosts
	Me         string // the running user, who logs in where a URL names none

	// For HTTPS.
	Username, Token string
	Authorities     []byte // in PEM; nil for the system's

	silence time.Duration
}

func (r Remote) order(u URL, service string) (*order, error) {
	o := &order{As: r.User(), URL: u, Service: service, silence: cmp.Or(r.silence, maxSilence)}
	var errs [4]error
	if u.Scheme == HTTPS {
		o.Token, errs[0] = r.token()
		o.Authorities, errs[1] = r.authorities()
		o.Username, errs[2] = r.username(u)
	} else if service != "" || r.Jump != "" {
		o.Jump, errs[0] = r.jump(u)
		o.Key, errs[1] = r.deployKey()
		o.KnownHosts, errs[2] = readKnownHosts(r.KnownHosts)
		o.Me, errs[3] = runningUser(u, o.Jump)
	}
	return o, cmp.Or(errs[:]...)
}

// token is empty where the repo is fetched without one.
func (r Remote) token() (string, error) {
	if r.Token.Path == "" {
		return "", nil
	}
	data, err := r.Token.read()
	if r.Token.Credential && errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", AsProblem(keyToken, err)
	}
	token := text(data)
	if token == "" || plain.Clean(token) != token {
		return "", problem.New(keyToken, r.Token.Path+" is empty, or holds more than one line of text", "put the token in it, and nothing else")
	}
	return token, nil
}

func (r Remote) username(u URL) (string, error) {
	switch {
	case strings.Contains(r.Username, ":") || plain.Clean(r.Username) != r.Username:
		return "", problem.New(keyUsername, "the user name holds a colon or a control character", "give the name alone; the token goes in token_file")
	case r.Username != "" && u.User != "" && r.Username != u.User:
		return "", problem.New(keyUsername, "is not the user name that repo.url holds", "give the name in only one of the two")
	}
	return cmp.Or(r.Username, u.User, "git"), nil
}

func (r Remote) authorities() ([]byte, error) {
	if r.CAFile == "" {
		return nil, nil
	}
	data, err := safefs.ReadFile(r.CAFile, maxGateFile)
	if err != nil {
		return nil, AsProblem(keyCAFile, err)
	}
	if !x509.NewCertPool().AppendCertsFromPEM(tidyPEM(data)) {
		return nil, problem.New(keyCAFile, r.CAFile+" holds no certificate", "put the authority's certificate in it, in PEM format")
	}
	return tidyPEM(data), nil
}

// redact takes the token out of the server's words, should it echo a request.
func (o *order) redact(words string) string {
	if o.Token == "" {
		return words
	}
	header := base64.StdEncoding.EncodeToString([]byte(o.Username + ":" + o.Token))
	return strings.NewReplacer(o.Token, "[token]", header, "[token]").Replace(words)
}
