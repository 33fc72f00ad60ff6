package remote

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"pullgate/internal/problem"
)

// What a Remote gets where it sets no limit of its own.
const (
	defaultMaxBytes = 2 << 30
	defaultTimeout  = 10 * time.Minute
)

// The fixed limits. docs/store.md lists them.
const (
	maxListing    = 128 << 20 // bytes of the server's list of refs
	maxChatter    = 1 << 20   // bytes of an answer that are neither refs nor pack
	maxServerText = 300       // bytes of the server's words in an error
	maxChildText  = 2000      // characters of each part of a child's error, which may hold an RSA key
	maxGateFile   = 1 << 20   // of a key, a token, known hosts or certificates

	connectTimeout = time.Minute
	maxSilence     = 2 * time.Minute // git sends a sign of life every five seconds
)

// TimeLimit is how long one fetch may take.
func (r Remote) TimeLimit() time.Duration { return cmp.Or(r.Timeout, defaultTimeout) }

// Deadline ends at the time limit, with a cause that names it.
func (r Remote) Deadline(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, r.TimeLimit(), Fail(context.DeadlineExceeded, keyTimeout,
		fmt.Sprintf("the fetch did not end within %s", r.TimeLimit()),
		"see that the server answers; for a large repo or a slow line, raise fetch_timeout under [limits]"))
}

// Capped fails once a pack is larger than MaxBytes.
func (r Remote) Capped(pack io.Reader) io.Reader {
	return &capped{from: pack, limit: cmp.Or(r.MaxBytes, defaultMaxBytes)}
}

type capped struct {
	from        io.Reader
	read, limit int64
}

func (c *capped) Read(p []byte) (int, error) {
	n, err := c.from.Read(p)
	c.read += int64(n)
	if c.read > c.limit {
		return 0, problem.New(keyMaxBytes, fmt.Sprintf("the fetch is larger than the limit of %d bytes", c.limit),
			"if the repo is really that large, raise max_fetch_bytes under [limits]")
	}
	return n, err
}
