package install

import (
	"cmp"
	"errors"
	"io"
	"strings"

	"pullgate/internal/digest"
	"pullgate/internal/pattern"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/review/change"
	"pullgate/internal/review/verdict"
)

// OwnConfig is the instance's config, which an apply may change. Neither method
// writes anything, and a refusal is a *problem.Refusal.
type OwnConfig interface {
	// Reach reads it afresh, and gives what Recipe.Reach would now be.
	Reach() (digest.Sum, error)
	// Try judges its text as it would be with these files on the host. A nil
	// content stands for what is no regular file.
	Try(files map[string][]byte) error
}

// ErrNewWay is a change of how the host reaches its servers that no run has tried.
var ErrNewWay = errors.New("it changes how this host reaches its repo or its fleet, and no run has worked with that")

// Lockout says why the next commit might not reach the host, after an apply that
// began with this recipe: ErrNewWay, or the config's refusal.
func (h Host) Lockout(began Recipe) error {
	reach, err := h.Config.Reach()
	if err == nil && reach != began.Reach && !began.Reach.IsZero() {
		return ErrNewWay
	}
	return err
}

// WithLockout adds a lockout to a failure, or makes one of it. Either may be nil.
func WithLockout(f *Failure, lockout error) *Failure {
	if lockout != nil {
		f = cmp.Or(f, new(Failure))
		f.Lockout = lockout
	}
	return f
}

// maxShipped is more than a config may have, so that Try names the limit.
const maxShipped = 1 << 20

// FirstConfig refuses a first commit whose own files would leave the config
// refused. Any later one is undone for that; of this one, only the files could be.
func (t Trial) FirstConfig(store repo.Reader, c *change.Change, own pattern.Globs) error {
	if len(own) == 0 || !c.Host.Applied.SHA.IsZero() {
		return nil
	}
	files, matcher := map[string][]byte{}, own.Matcher()
	for _, e := range c.Tree.Under("") {
		if !matcher.Match(e.Path) {
			continue
		}
		for _, to := range c.Sync.Targets(e.Path) {
			if !strings.HasSuffix(to, ".toml") {
				continue
			}
			data, err := readShipped(store, &e)
			if err != nil {
				return err
			}
			files[to] = data
		}
	}
	err := t.host.Config.Try(files)
	if _, refused := errors.AsType[*problem.Refusal](err); refused {
		return &verdict.Verdict{Kind: verdict.CheckFailed, Flaw: verdict.BreaksConfig, Detail: err.Error()}
	}
	return err
}

func readShipped(store repo.Reader, e *repo.Entry) ([]byte, error) {
	if !e.Regular() {
		return nil, nil
	}
	blob, err := e.Open(store.Blob)
	if err != nil {
		return nil, err
	}
	defer blob.Close()
	return io.ReadAll(io.LimitReader(blob, maxShipped))
}
