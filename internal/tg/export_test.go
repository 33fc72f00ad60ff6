package tg

import (
	"net/http"

	"pullgate/internal/instance"
)

func (c *Client) Transport() *http.Transport       { return c.http.Transport.(*http.Transport) }
func (c *Client) SetTransport(t http.RoundTripper) { c.http.Transport = t }

func (s SpoolDir) Watch(fd int, names ...instance.Name) bool { return s.watch(fd, names) }

func (c *Client) CountRoots() int {
	return len(c.Transport().TLSClientConfig.RootCAs.Subjects()) //nolint:staticcheck // it lists every root on Linux
}
