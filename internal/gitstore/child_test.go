package gitstore

import (
	"os"

	"pullgate/internal/remote"
)

// The test binary is also the child that talks to a server.
func init() {
	if status, isChild := remote.Main(os.Args[1:]); isChild {
		os.Exit(status)
	}
}
