package message

import (
	"path"
	"slices"
	"strings"

	"pullgate/internal/command"
	"pullgate/internal/plain"
	"pullgate/internal/spool"
)

// What the owner reads about validate and on_change.

// commandLine is a command without its program's directory.
func commandLine(argv []string) string {
	return strings.Join(slices.Concat([]string{path.Base(argv[0])}, argv[1:]), " ")
}

// willRun is the question's lines on the commands of the entries that change.
func (q Question) willRun() spool.HTML {
	line := func(lead spool.HTML, commands [][]string) spool.HTML {
		const most = 5
		var shown []string
		for _, argv := range commands[:min(len(commands), most)] {
			shown = append(shown, string(shortMono(commandLine(argv))))
		}
		if shown == nil {
			return ""
		} else if len(commands) > most {
			shown[most-1] += string(format(" and %d more", len(commands)-most))
		}
		return lead + spool.HTML(strings.Join(shown, ", ")) + "."
	}
	return Lines(line("Nothing goes live unless it passes: ", q.Validates),
		line("After the sync it runs: ", q.OnChanges))
}

// shortMono stays small once escaped, as the head of a question is never cut.
func shortMono(s string) spool.HTML {
	for limit := 50; ; limit /= 2 {
		if h := Mono(plain.Shorten(s, limit)); size(h) < 70 {
			return h
		}
	}
}

// HookResult is Result for one of several commands that share a role.
func HookResult(role command.Role, argv []string, res command.Result) spool.HTML {
	return Lines(format("%s, %s: %s", role, shortMono(commandLine(argv)), brief(res.Detail)), quoteEnd(res.Output))
}

// Rejected is the report of an apply that validate has stopped.
func (w Writer) Rejected(a Apply, cause spool.HTML) spool.Message {
	way := "Push a fix. " + w.toAskAgain()
	switch {
	case a.Again:
		way = "Fix the cause on the host. " + w.afresh(a.About)
	case !a.LastTry:
		way = "Fix the cause on the host, or push a fix. This commit gets another try."
	}
	m := w.report(a, "the apply failed before it changed anything", cause, "Nothing on the host was changed.", way)
	return asWarning(ending("⚠ It did not pass validate, and nothing was changed.", m))
}
