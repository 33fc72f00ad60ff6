// Package systemd holds the units and what goes with them, so that "pullgate
// init" and the packages install the very same files. The units name the
// program without a path: systemd looks in /usr/local/bin, then in /usr/bin.
package systemd

import "embed"

// Units has one file per unit.
//
//go:embed *.service *.timer *.path
var Units embed.FS

// Users is the input of systemd-sysusers.
//
//go:embed sysusers.conf
var Users string

// Needrestart keeps that program from restarting the units of an instance.
//
//go:embed needrestart.conf
var Needrestart string

// Listener is the one unit that all instances share.
const Listener = "pullgate-listen.service"

// Run, Apply and Requests are the services of an instance.
func Run(instance string) string      { return "pullgate-run@" + instance + ".service" }
func Apply(instance string) string    { return "pullgate-apply@" + instance + ".service" }
func Requests(instance string) string { return "pullgate-requests@" + instance + ".service" }

// Pace is the path unit and the service that start runs ahead of the timer. They
// are not enabled, since every run starts the first.
func Pace(instance string) (path, service string) {
	return "pullgate-pace@" + instance + ".path", "pullgate-pace@" + instance + ".service"
}

// Triggers lists the units that start those services. These get enabled.
func Triggers(instance string) []string {
	return []string{
		"pullgate-run@" + instance + ".timer",
		"pullgate-run@" + instance + ".path",
		"pullgate-apply@" + instance + ".path",
		"pullgate-apply@" + instance + ".timer",
		"pullgate-requests@" + instance + ".path",
	}
}
