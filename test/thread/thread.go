// Package thread puts one test into a harder world, by changing the thread that
// it runs on. The thread ends with the test, and processes that the test starts
// inherit the change. Other goroutines, subtests too, see nothing of it.
package thread

import (
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"pullgate/test/tools"
)

// Keep leaves root only the given capabilities, as a hardened unit does. With
// none, permissions bind root like any owner. Without root it does nothing.
func Keep(t testing.TB, capabilities ...int) {
	t.Helper()
	if os.Geteuid() != 0 {
		return
	}
	runtime.LockOSThread()
	var mask uint32
	for _, c := range capabilities {
		mask |= 1 << c
	}
	for c := range 64 {
		if mask>>c&1 == 0 {
			_ = unix.Prctl(unix.PR_CAPBSET_DROP, uintptr(c), 0, 0, 0) // fails past the kernel's last
		}
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var before [2]unix.CapUserData
	must(t, unix.Capget(&header, &before[0]))
	after := before
	after[0].Effective, after[1].Effective = before[0].Effective&mask, 0
	must(t, unix.Capset(&header, &after[0]))
	t.Cleanup(func() { must(t, unix.Capset(&header, &before[0])) }) // for the removal of TempDir
}

// Tmpfs mounts a file system of the given size, such as "64k", where only this
// test sees it.
func Tmpfs(t testing.TB, dir, size string) {
	t.Helper()
	tools.NeedRoot(t)
	runtime.LockOSThread()
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		tools.Need(t, "the right to mount")
	}
	must(t, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	must(t, unix.Mount("tmpfs", dir, "tmpfs", 0, "mode=755,size="+size))
	t.Cleanup(func() { must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
