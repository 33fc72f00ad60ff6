package main

import "flag"

func listenCommand() command {
	return command{name: "listen", bind: func(*flag.FlagSet) action {
		return func(*console, []string) error { return usageError("not written yet") }
	}}
}
