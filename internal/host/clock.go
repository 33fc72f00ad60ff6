package host

import (
	"context"
	"crypto/rand"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"pullgate/internal/spool"
)

// clock is turn.Clock.
type clock struct{ ctx context.Context }

// Now is the wall clock alone: the state keeps times across processes.
func (clock) Now() time.Time   { return time.Now().Round(0) }
func (c clock) Stopping() bool { return c.ctx.Err() != nil }

func (c clock) Sleep(d time.Duration) {
	select {
	case <-c.ctx.Done():
	case <-time.After(d):
	}
}

func (clock) NewCode() (code spool.Code) {
	rand.Read(code[:]) // never fails
	return code
}

// Uptime counts from the start of PID 1, which is right in a container too. If
// that cannot be read, the boot counts as long ago.
func (clock) Uptime() time.Duration {
	const startField, tick = 19, time.Second / 100 // after the name, which may hold spaces
	var now unix.Timespec
	stat, _ := os.ReadFile("/proc/1/stat")
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) > startField && unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) == nil {
		if ticks, err := strconv.ParseInt(fields[startField], 10, 64); err == nil {
			return time.Duration(now.Nano()) - time.Duration(ticks)*tick
		}
	}
	return math.MaxInt64 / 2
}
