package main

import "flag"

func managedCommand() command {
	return command{name: "managed", bind: func(*flag.FlagSet) action {
		return func(*console, []string) error { return usageError("not written yet") }
	}}
}
