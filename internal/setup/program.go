// Package setup puts an instance on a host, takes it off again, and finds what
// is wrong with it.
//
// Init keeps no record of its own. Each step looks at the host and does what is
// missing, so it can be cut off anywhere and run again, and it replaces nothing
// that the owner wrote. Doctor changes nothing.
package setup

import (
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

// Where the program is, by package and by "pullgate init".
const (
	packagedProgram = "/usr/bin/pullgate"
	localProgram    = "/usr/local/bin/pullgate"
)

// programs lists the copies of pullgate that systemd can find, the one that it
// takes first.
func programs() (found []string) {
	for _, path := range []string{"/usr/local/sbin/pullgate", localProgram, "/usr/sbin/pullgate", packagedProgram} {
		if exists(path) {
			found = append(found, path)
		}
	}
	return found
}

// installedProgram is the pullgate that the units start.
func installedProgram() (string, error) {
	found := programs()
	if len(found) == 0 {
		return "", &problem.Problem{Place: localProgram, Cause: "is missing, so the units have no program to start", Fix: "pullgate init NAME"}
	}
	return found[0], safefs.CheckProgram(found[0])
}
