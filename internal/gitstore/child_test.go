package gitstore

import (
	"os"
	"syscall"

	"pullgate/internal/gitstore/remote"
)

// The test binary is also the child that talks to a server.
func init() {
	if status, isChild := remote.Main(os.Args[1:]); isChild {
		syscall.Exit(status) // under the race detector, os.Exit waits for a second
	}
}
