// Command measure runs a command, and writes to a file when it started, how
// long it took, its CPU time (all in nanoseconds), its peak memory and the bytes
// that it wrote to a disk:
//
//	measure FILE PROGRAM [ARG...]
//
// It is a small program of its own because Linux counts the memory that the
// parent had at the start toward a child's peak.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"syscall"
	"time"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: measure FILE PROGRAM [ARG...]")
	}
	cmd := exec.Command(os.Args[2], os.Args[3:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	start := time.Now()
	err := cmd.Run()
	wall, state := time.Since(start), cmd.ProcessState
	if state == nil {
		log.Fatal(err)
	}
	usage := state.SysUsage().(*syscall.Rusage)
	peak, written := int64(usage.Maxrss)<<10, int64(usage.Oublock)*512 //nolint:unconvert // 32 bits on arm
	figures := fmt.Appendf(nil, "%d %d %d %d %d\n", start.UnixNano(), wall, state.UserTime()+state.SystemTime(), peak, written)
	if err := os.WriteFile(os.Args[1], figures, 0o644); err != nil {
		log.Fatal(err)
	}
	os.Exit(state.ExitCode())
}
