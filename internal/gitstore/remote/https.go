package remote

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"pullgate/internal/problem"
)

// This file runs in the child.

// overHTTPS speaks git's smart HTTP protocol: the greeting, then one answer to
// each request.
func (o *order) overHTTPS(requests <-chan []byte, out relay) error {
	var roots *x509.CertPool // nil is the system's
	if o.Authorities != nil {
		roots = x509.NewCertPool()
		roots.AppendCertsFromPEM(o.Authorities)
	}
	w := web{order: o, out: out, client: &http.Client{CheckRedirect: o.checkRedirect, Transport: &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:        &tls.Config{RootCAs: roots},
		MaxResponseHeaderBytes: maxChatter,
	}}}
	base := (&url.URL{Scheme: "https", Host: strings.TrimSuffix(o.URL.Address(), ":443"), Path: o.URL.Path}).String()
	refs := "/info/refs?service=" + o.Service
	reached, err := w.exchange(base+refs, nil)
	if err != nil {
		return err
	}
	if moved, ok := strings.CutSuffix(reached, refs); ok {
		base = moved
	}
	for request := range requests {
		if _, err := w.exchange(base+"/"+o.Service, request); err != nil {
			return err
		}
	}
	return nil
}

type web struct {
	*order
	client *http.Client
	out    relay
}

// exchange passes on one answer, and returns the address that gave it.
func (w web) exchange(address string, body []byte) (reached string, err error) {
	method, media := http.MethodGet, "application/x-"+w.Service
	header, accept := http.Header{"User-Agent": {"git/2.0 (pullgate)"}, "Git-Protocol": {"version=2"}}, media+"-advertisement"
	if body != nil {
		method, accept = http.MethodPost, media+"-result"
		header.Set("Content-Type", media+"-request")
		header.Set("Accept", accept)
	}
	request, err := http.NewRequest(method, address, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header = header
	if w.Token != "" {
		request.SetBasicAuth(w.Username, w.Token)
	}
	answer, err := w.client.Do(request)
	if err != nil {
		return "", w.noAnswer(err)
	}
	defer answer.Body.Close()
	if err := w.judge(answer, accept); err != nil {
		return "", err
	}
	if err := w.out.pass(answer.Body); err != nil {
		return "", broken(w.URL, errors.New(w.redact(err.Error())))
	}
	w.out.end(ending{})
	return answer.Request.URL.String(), nil
}

func (o *order) checkRedirect(to *http.Request, via []*http.Request) error {
	same := to.URL.Scheme == "https" && strings.EqualFold(to.URL.Hostname(), o.URL.Host) &&
		cmp.Or(to.URL.Port(), "443") == fmt.Sprint(o.URL.Port) && to.URL.User == nil
	switch {
	case !same:
		return problem.New(keyURL, "the server redirects to another host: "+Foreign(o.redact(to.URL.Scheme+"://"+to.URL.Host)),
			"if the repo has really moved there, put its new address in url under [repo]")
	case len(via) > 5:
		return problem.New(keyURL, "the server redirects more than 5 times", "put the repo's final address in url under [repo]")
	}
	return nil
}

func (o *order) noAnswer(err error) error {
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		return p
	}
	if e, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return problem.New(keyCAFile, fmt.Sprintf("the certificate of %s is not trusted: %s", o.URL.Address(), Foreign(e.Err.Error())),
			"for a private authority, set ca_file under [repo]; else see that the host name and this host's clock are right")
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return problem.New(keyURL, o.URL.Address()+" answers, but not in TLS", "name the server's port for HTTPS")
	}
	if e, ok := errors.AsType[*net.OpError](err); ok && e.Op == "remote error" { // how crypto/tls gives the server's alert
		return problem.New(keyURL, o.URL.Address()+" and pullgate do not agree on TLS: "+Foreign(e.Err.Error()),
			"have the server offer TLS 1.2 or later with a current cipher for this host name, and ask for no client certificate")
	}
	return unreachable(o.URL, errors.New(o.redact(cmp.Or(errors.Unwrap(err), err).Error())))
}

func (o *order) judge(answer *http.Response, accept string) error {
	code, media := answer.StatusCode, answer.Header.Get("Content-Type")
	if code == http.StatusOK && strings.HasPrefix(media, accept) {
		return nil
	}
	var reason []byte
	if !strings.Contains(media, "html") { // a page says little in its first lines
		reason, _ = io.ReadAll(io.LimitReader(answer.Body, 64<<10))
	}
	status := fmt.Sprintf("%s answers %d %s", o.URL.Address(), code, http.StatusText(code))
	says := itSays(Foreign(o.redact(string(reason))))
	const setToken = "set token_file under [repo], or give the unit the systemd credential https-token"
	const forbidden = "the server, or a proxy before it, forbids this: see that it lets in this host's address, and "
	switch {
	case code == http.StatusOK:
		return Fail(ErrNoRepo, keyURL, o.URL.Address()+" answers, but not in git's smart HTTP protocol",
			"use the URL that the server gives for git clone")
	case code == http.StatusUnauthorized && o.Token == "":
		return Fail(ErrRefused, keyToken, status+", and no token is set"+says, setToken)
	case code == http.StatusUnauthorized:
		return Fail(ErrRefused, keyToken, status+": it refused the token"+says,
			"see that the token may read this repo and has not expired, and that username under [repo] goes with it")
	case code == http.StatusForbidden && o.Token == "":
		return Fail(ErrRefused, keyURL, status+says, forbidden+"if the repo is private, "+setToken)
	case code == http.StatusForbidden:
		return Fail(ErrRefused, keyURL, status+says, forbidden+"that the account may read this repo")
	case code == http.StatusNotFound:
		return Fail(ErrNoRepo, keyURL, status+" for "+o.URL.Path+says, "see that the repo's path is right, and that the token may read this repo")
	}
	return Fail(ErrUnreachable, keyURL, status+says, "if this lasts, look at the server's log")
}
