package gitstore

import (
	"context"
	"fmt"
	"syscall"
	"time"

	"pullgate/internal/gitstore/remote"
)

// allowance bounds the reads that follow a fetch. A sound pack can make a tiny
// file cost seconds to read, and name it 100,000 times, while the lock is held.
// It counts processor time, so that waiting for a check uses none of it. The
// zero value has no bound, as a rollback must not run out of time.
type allowance struct {
	ctx   context.Context
	limit time.Duration
	since time.Time
	spent time.Duration // by the process, before since
}

func allow(ctx context.Context, limit time.Duration) allowance {
	return allowance{ctx, limit, time.Now(), processorTime()}
}

func (a allowance) check() error {
	switch {
	case a.ctx == nil:
		return nil
	case a.ctx.Err() != nil:
		return fmt.Errorf("told to stop while reading the store: %w", a.ctx.Err())
	case time.Since(a.since) < a.limit || processorTime()-a.spent < a.limit:
		return nil
	}
	return remote.Fail(context.DeadlineExceeded, keyTimeout, fmt.Sprintf("reading what was fetched took more than %s of processor time", a.limit),
		"if the repo is really that large, raise fetch_timeout under [limits]")
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
