// Package message has every sentence that the owner reads, made from facts. It
// is the only place that knows Telegram's HTML, and it decides nothing.
//
// In every message the first line says what happened on which host, the second
// names the commit, and the last says what to do. Text from a repo or a server
// stands only inside <code> or <pre>.
package message

import (
	"log/slog"
	"strings"

	"pullgate/internal/instance"
	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// Writer words the messages of one instance.
type Writer struct {
	Host     string
	Instance instance.Name
	Applied  repo.SHA
	Held     repo.SHA
	Subjects repo.Subjects
	// Words are the chat commands that it takes. ChatPause says that one of them paused it.
	Words     []spool.Word
	ChatPause bool
}

// commit names a commit by 12 digits and its subject.
func (w Writer) commit(sha repo.SHA) spool.HTML { return shortSHA(sha) + w.subject(sha) }

func (w Writer) subject(sha repo.SHA) spool.HTML {
	if w.Subjects[sha] == "" {
		return ""
	}
	return " " + Mono(`"`+w.Subjects[sha]+`"`)
}

func (w Writer) firstLine(what spool.HTML) spool.HTML {
	line := format("pullgate on <b>%s</b>, instance <b>%s</b>", escape(plain.Shorten(w.Host, 64)), escape(string(w.Instance)))
	if what != "" {
		line += ": " + what
	}
	return line
}

func (w Writer) heading(what spool.HTML, sha repo.SHA) spool.HTML {
	if sha.IsZero() {
		return w.firstLine(what)
	}
	return Lines(w.firstLine(what), w.commit(sha))
}

// askHeading has the full SHA, which is what the owner approves.
func (w Writer) askHeading(what spool.HTML, sha repo.SHA) spool.HTML {
	return Lines(w.firstLine(what), fullSHA(sha))
}

// message leaves the kind and the question to the caller.
func (w Writer) message(what spool.HTML, sha repo.SHA, body ...spool.HTML) spool.Message {
	return spool.Message{Title: w.heading("", sha), Text: Lines(w.heading(what, sha), Lines(body...))}
}

// asWarning marks a message about something that did not go ahead.
func asWarning(m spool.Message) spool.Message {
	m.Level = slog.LevelWarn
	return m
}

// asFailure marks a message about something that broke.
func asFailure(m spool.Message) spool.Message {
	m.Level = slog.LevelError
	return m
}

// ending adds the line that m leaves under its question.
func ending(line spool.HTML, m spool.Message) spool.Message {
	m.Ending = line
	return m
}

// Command is a line to paste into a terminal.
func (w Writer) Command(verb string, args ...string) string {
	return strings.Join(append([]string{"pullgate", verb, string(w.Instance)}, args...), " ")
}

func (w Writer) command(verb string, args ...string) spool.HTML {
	return Mono(w.Command(verb, args...))
}

func (w Writer) heldLine() spool.HTML {
	if w.Held.IsZero() {
		return ""
	}
	return format("⚠ The last apply, of %s, failed.", w.commit(w.Held))
}
