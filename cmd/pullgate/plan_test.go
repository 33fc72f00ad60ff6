package main

import "testing"

func TestADiffSendsATerminalNoControlCode(t *testing.T) {
	t.Setenv("NO_COLOR", "1")
	const want = "+\ta<U+001B>[2J<U+009B>\ufffd<U+202E>^M\n"
	if got := forTerminal([]byte("+\ta\x1b[2J\u009b\x9b\u202e\r\n")); got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}
