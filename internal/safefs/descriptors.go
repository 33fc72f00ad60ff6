package safefs

import (
	"os"
	"strconv"
	"syscall"
)

// PassNoDescriptor keeps every descriptor above the standard three from the
// programs that this process starts. Go sees to its own, but not to those that
// the process was given.
func PassNoDescriptor() error {
	fds, err := os.ReadDir("/proc/self/fd")
	for _, fd := range fds {
		if n, _ := strconv.Atoi(fd.Name()); n > 2 {
			syscall.CloseOnExec(n)
		}
	}
	return err
}
