package tg

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"pullgate/internal/instance"
)

// blindRound is how often the outboxes are read when they cannot be watched.
const blindRound = 500 * time.Millisecond

// Run polls and sends side by side until ctx ends. It watches the outboxes
// below dir, so a message goes out at once and waiting costs nothing.
func (l *Listener) Run(ctx context.Context, dir SpoolDir) {
	woken := make(chan struct{}, 1)
	wake := func() {
		select {
		case woken <- struct{}{}:
		default:
		}
	}
	var others sync.WaitGroup
	defer others.Wait()
	others.Go(func() {
		for ctx.Err() == nil {
			wait := l.Poll(ctx)
			wake()
			pause(ctx, wait, nil)
		}
	})

	// If this fails, so does every watch.
	fd, _ := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if events := os.NewFile(uintptr(fd), "inotify"); events != nil {
		defer events.Close()
		others.Go(func() {
			for buf := make([]byte, 4096); ; wake() {
				if _, err := events.Read(buf); err != nil {
					return
				}
			}
		})
	}
	for ctx.Err() == nil {
		names := l.Instances()
		watched := dir.watch(fd, names) // before the round, so that no file slips between
		wait := l.Send(ctx)
		if !watched || !slices.Equal(names, l.Instances()) {
			wait = min(wait, blindRound)
		}
		pause(ctx, wait, woken)
	}
}

// Instances lists those of the last good config.
func (l *Listener) Instances() []instance.Name {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.set.Instances
}

// watch covers each outbox and the directories in which it may yet appear. It
// reports whether the kernel will tell of every new message.
func (s SpoolDir) watch(fd int, names []instance.Name) bool {
	add := func(dir string, events uint32) error {
		_, err := unix.InotifyAddWatch(fd, dir, events|unix.IN_ONLYDIR)
		return err
	}
	const appears = unix.IN_CREATE | unix.IN_MOVED_TO | unix.IN_ATTRIB
	ok := add(s.Path, appears) == nil
	for _, name := range names {
		outbox := s.outbox(name)
		for _, err := range []error{add(filepath.Dir(outbox), appears), add(outbox, unix.IN_MOVED_TO|unix.IN_CLOSE_WRITE)} {
			ok = ok && (err == nil || errors.Is(err, unix.ENOENT))
		}
	}
	return ok
}

// pause waits for d, unless ctx ends or it is woken first.
func pause(ctx context.Context, d time.Duration, woken <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-woken:
	case <-time.After(d):
	}
}
