package main

import "flag"

func removeCommand() command {
	return command{name: "remove", bind: func(*flag.FlagSet) action {
		return func(*console, []string) error { return usageError("not written yet") }
	}}
}
