package tg

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"strings"
	"time"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// newHTTP speaks HTTP/1 only, which gives a poll and a message a connection
// each: one that went dead cannot hold up both.
func newHTTP(apiURL string) *http.Client {
	transport := &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		IdleConnTimeout:        30 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
	}
	if strings.HasPrefix(strings.ToLower(apiURL), "https:") {
		transport.TLSClientConfig = &tls.Config{RootCAs: roots()}
	}
	return &http.Client{
		Transport: transport,
		// A redirect would carry the token along, in the Referer.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// roots are the system's or, on a host that has none, those in the binary.
// Importing package fallback would parse them at every start of every command.
func roots() *x509.CertPool {
	pool := x509.NewCertPool()
	if system, err := x509.SystemCertPool(); err == nil && !system.Equal(pool) {
		return system
	}
	for root := range bundle.Roots() {
		if cert, err := x509.ParseCertificate(root.Certificate); err == nil {
			pool.AddCertWithConstraint(cert, root.Constraint)
		}
	}
	return pool
}
