package main

import "flag"

func doctorCommand() command {
	return command{name: "doctor", bind: func(*flag.FlagSet) action {
		return func(*console, []string) error { return usageError("not written yet") }
	}}
}
