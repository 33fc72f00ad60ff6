package main

import "flag"

func initCommand() command {
	return command{name: "init", bind: func(*flag.FlagSet) action {
		return func(*console, []string) error { return usageError("not written yet") }
	}}
}
