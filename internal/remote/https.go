package remote

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"

	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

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

func (r Remote) checkUsername() error {
	if strings.Contains(r.Username, ":") || plain.Clean(r.Username) != r.Username {
		return problem.New(keyUsername, "the user name holds a colon or a control character", "give the name alone; the token goes in token_file")
	}
	return nil
}

// authorities is nil where the system's certificates count.
func (r Remote) authorities() (*x509.CertPool, error) {
	if r.CAFile == "" {
		return nil, nil
	}
	data, err := safefs.ReadFile(r.CAFile, maxGateFile)
	if err != nil {
		return nil, AsProblem(keyCAFile, err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(tidyPEM(data)) {
		return nil, problem.New(keyCAFile, r.CAFile+" holds no certificate", "put the authority's certificate in it, in PEM format")
	}
	return pool, nil
}

// httpsTransport is git's smart HTTP protocol.
type httpsTransport struct {
	ctx             context.Context
	url             URL
	base, service   string
	username, token string
	client          http.Client
	body            io.ReadCloser // of the last answer
	asked           bool
}

func (r Remote) dialHTTPS(ctx context.Context, u URL, service string) (transport, error) {
	token, tokenErr := r.token()
	roots, rootsErr := r.authorities()
	if err := cmp.Or(tokenErr, rootsErr, r.checkUsername()); err != nil {
		return nil, err
	}
	t := &httpsTransport{ctx: ctx, url: u, service: service, username: cmp.Or(r.Username, "git"), token: token, body: http.NoBody,
		base: (&url.URL{Scheme: "https", Host: strings.TrimSuffix(u.Address(), ":443"), Path: u.Path}).String()}
	t.client = http.Client{CheckRedirect: t.checkRedirect, Transport: &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:        &tls.Config{RootCAs: roots},
		TLSHandshakeTimeout:    connectTimeout,
		MaxResponseHeaderBytes: maxChatter,
	}}
	return t, nil
}

func (t *httpsTransport) checkRedirect(to *http.Request, via []*http.Request) error {
	same := to.URL.Scheme == "https" && strings.EqualFold(to.URL.Hostname(), t.url.Host) &&
		cmp.Or(to.URL.Port(), "443") == fmt.Sprint(t.url.Port) && to.URL.User == nil
	switch {
	case !same:
		return problem.New(keyURL, "the server redirects to another host: "+Foreign(t.redact(to.URL.Scheme+"://"+to.URL.Host)),
			"if the repo has really moved there, put its new address in url under [repo]")
	case len(via) > 5:
		return problem.New(keyURL, "the server redirects more than 5 times", "put the repo's final address in url under [repo]")
	}
	return nil
}

func (t *httpsTransport) greeting() (io.Reader, error) {
	refs := "/info/refs?service=" + t.service
	answer, err := t.do(http.MethodGet, refs, nil, "application/x-"+t.service+"-advertisement")
	if err != nil {
		return nil, err
	}
	if moved, ok := strings.CutSuffix(answer.Request.URL.String(), refs); ok {
		t.base = moved
	}
	return answer.Body, nil
}

func (t *httpsTransport) send(request []byte) (io.Reader, error) {
	t.asked = true
	answer, err := t.do(http.MethodPost, "/"+t.service, request, "application/x-"+t.service+"-result")
	if err != nil {
		return nil, err
	}
	return answer.Body, nil
}

func (t *httpsTransport) do(method, path string, body []byte, accept string) (*http.Response, error) {
	_, _ = t.body.Read(make([]byte, 1)) // meeting its end frees the connection for this request
	t.body.Close()
	request, err := http.NewRequestWithContext(t.ctx, method, t.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"User-Agent": {"git/2.0 (pullgate)"}, "Git-Protocol": {"version=2"}}
	if body != nil {
		request.Header.Set("Content-Type", "application/x-"+t.service+"-request")
		request.Header.Set("Accept", accept)
	}
	if t.token != "" {
		request.SetBasicAuth(t.username, t.token)
	}
	answer, err := t.client.Do(request)
	if err != nil {
		return nil, t.noAnswer(err)
	}
	t.body = answer.Body
	return answer, t.judge(answer, accept)
}

func (t *httpsTransport) noAnswer(err error) error {
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		return p
	}
	if e, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return problem.New(keyCAFile, fmt.Sprintf("the certificate of %s is not trusted: %s", t.url.Address(), Foreign(e.Err.Error())),
			"for a private authority, set ca_file under [repo]; else see that the host name and this host's clock are right")
	}
	return unreachable(t.url, errors.New(t.redact(cmp.Or(errors.Unwrap(err), err).Error())))
}

func (t *httpsTransport) judge(answer *http.Response, accept string) error {
	status := fmt.Sprintf("%s answers %d %s", t.url.Address(), answer.StatusCode, http.StatusText(answer.StatusCode))
	switch code := answer.StatusCode; {
	case (code == http.StatusUnauthorized || code == http.StatusForbidden) && t.token == "":
		return Fail(ErrRefused, keyToken, status+", and no token is set",
			"set token_file under [repo], or give the unit the systemd credential https-token")
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return Fail(ErrRefused, keyToken, status+": it refused the token",
			"see that the token may read this repo and has not expired, and that username under [repo] goes with it")
	case code == http.StatusNotFound:
		return Fail(ErrNoRepo, keyURL, status+" for "+t.url.Path, "see that the repo's path is right, and that the token may read this repo")
	case code != http.StatusOK:
		return Fail(ErrUnreachable, keyURL, status, "if this lasts, look at the server's log")
	case !strings.HasPrefix(answer.Header.Get("Content-Type"), accept):
		return Fail(ErrNoRepo, keyURL, t.url.Address()+" answers, but not in git's smart HTTP protocol",
			"use the URL that the server gives for git clone")
	}
	return nil
}

// redact takes the token out of the server's words, should it echo a request.
func (t *httpsTransport) redact(words string) string {
	if t.token == "" {
		return words
	}
	header := base64.StdEncoding.EncodeToString([]byte(t.username + ":" + t.token))
	return strings.NewReplacer(t.token, "[token]", header, "[token]").Replace(words)
}

func (t *httpsTransport) close(err error) error {
	t.body.Close()
	t.client.CloseIdleConnections()
	if words, spoke := errors.AsType[said](err); spoke || errors.Is(err, io.ErrUnexpectedEOF) {
		return brokeOff(t.url, !t.asked, t.redact(string(words)))
	}
	if err == nil || t.redact(err.Error()) == err.Error() {
		return err
	}
	return errors.New(t.redact(err.Error()))
}
