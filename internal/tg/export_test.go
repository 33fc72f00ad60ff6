package tg

import "net/http"

func (c *Client) Transport() *http.Transport       { return c.http.Transport.(*http.Transport) }
func (c *Client) SetTransport(t http.RoundTripper) { c.http.Transport = t }

func (c *Client) CountRoots() int {
	return len(c.Transport().TLSClientConfig.RootCAs.Subjects()) //nolint:staticcheck // it lists every root on Linux
}
