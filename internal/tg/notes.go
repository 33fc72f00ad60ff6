package tg

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"strings"
	"time"

	"pullgate/internal/gate"
	"pullgate/internal/instance"
	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/spool"
)

// As in root's messages, the first line says what happened on which host, and
// the last what to do.

func (l *Listener) heading() spool.HTML { return "pullgate on <b>" + gate.Escape(l.w.Host) + "</b>" }

// title stands in where root gave none.
func (l *Listener) title(name instance.Name) spool.HTML {
	return l.heading() + ", instance <b>" + gate.Escape(string(name)) + "</b>"
}

func (l *Listener) tell(title, what spool.HTML, body ...spool.HTML) {
	first, commit, _ := strings.Cut(string(title), "\n")
	text := spool.HTML(first) + ": " + what
	for _, line := range append([]spool.HTML{spool.HTML(commit)}, body...) {
		if line != "" {
			text += "\n" + line
		}
	}
	l.queueNote(note{Text: text})
}

// removeButtons owes the edit that takes the buttons off a message of a question.
func (l *Listener) removeButtons(q *question, message int64, why spool.HTML) {
	if message != 0 {
		l.queueNote(note{Text: q.Title + "\n" + why, Edit: message})
	}
}

// quote shows the start of a foreign text, with no line cut short.
func quote(text string) spool.HTML {
	return spool.HTML("<pre>" + html.EscapeString(plain.CleanLines(fmt.Sprintf("%.1000s", text))) + "</pre>")
}

func command(verb string, name instance.Name) spool.HTML {
	return gate.Mono("pullgate " + verb + " " + string(name))
}

const toDoctor = "Run <code>pullgate doctor</code> on the host."

func (l *Listener) tellRefusal(cause error) {
	what := spool.HTML("the listener takes no taps, as its config is refused")
	if r, ok := errors.AsType[*problem.Refusal](cause); ok && r.Policy {
		what = "the listener takes no taps, as the managed policy refuses it"
	}
	l.tell(l.heading(), what, quote(cause.Error()), "Mend that on the host; the listener then recovers by itself.")
}

func (l *Listener) tellRecovered() {
	l.tell(l.heading(), "the listener has recovered, and takes taps again", "If you tapped meanwhile, tap again.")
}

func (l *Listener) tellRival() {
	l.tellIntruder(&l.st.Rival, "a second poller is using this bot's token",
		"That is another host on the same bot, or a stolen token. It can swallow your taps.",
		"Give each host a bot of its own. If no other host has this one, revoke the token at @BotFather.")
}

func (l *Listener) tellWebhook() {
	l.tellIntruder(&l.st.Webhook, "a webhook was set on this bot's token",
		"That is another host or program on the same bot, or a stolen token. The listener removes it; taps made meanwhile are lost.",
		"If you did not set it, revoke the token at @BotFather.")
}

func (l *Listener) tellIntruder(told *time.Time, what spool.HTML, body ...spool.HTML) {
	if now := l.w.Now(); !recent(*told, remindAfter, now) {
		*told = now
		l.logf("%s", what)
		l.tell(l.heading(), what, body...)
	}
}

func (l *Listener) tellDoubt(q *question, why string) {
	l.tell(q.Title, "your tap did not count", "The question could not be verified: "+gate.Escape(why)+".",
		"A fresh copy follows within a minute. Read it, and tap there.")
}

func (l *Listener) tellTapLost(name instance.Name, q *question, cause error) {
	l.tell(q.Title, "your tap may not have reached the host", quote(cause.Error()),
		"If no report follows, tap again, or run "+command("doctor", name)+".")
}

// tellUnsent stands in for a message that will never be sent.
func (l *Listener) tellUnsent(name instance.Name, m spool.Message, cause error) {
	title, why := cmp.Or(m.Title, l.title(name)), quote(cause.Error())
	switch {
	case errors.Is(cause, errExpired):
		l.tell(title, "a question expired before it could be sent", "See what is awaited now with "+command("status", name)+".")
	case m.Kind == spool.Ask && m.Window:
		l.tell(title, "applied, but the keep-or-revert question could not be sent", why,
			"Run "+command("keep", name)+" now, or the commit is reverted.")
	case m.Kind == spool.Ask:
		l.tell(title, "a question could not be sent", why,
			"Read it with "+command("plan", name)+"; "+command("status", name)+" shows how to answer at the terminal.")
	default:
		if first, _, _ := strings.Cut(gate.Plain(m.Text), "\n"); first != "" {
			why += "\nIt began: " + gate.Mono(first)
		}
		l.tell(title, "a message could not be sent", why, "See "+command("status", name)+" and "+command("history", name)+".")
	}
}

func (l *Listener) tellNoDiff(name instance.Name, q *question, cause error) {
	l.tell(q.Title, "the diff could not be sent", quote(cause.Error()), "Read it with "+command("plan", name)+" before you answer.")
}

func (l *Listener) tellNoLink(q *question, link string, cause error) {
	l.tell(q.Title, "the question went out without its link button", quote(cause.Error()), quote(link),
		"Open the link by hand. A button needs a <code>diff.url</code> that Telegram accepts.")
}

func (l *Listener) instanceList() spool.HTML {
	return quote(strings.Trim(fmt.Sprint(l.set.Instances), "[]"))
}

func (l *Listener) tellHelp() {
	var body []spool.HTML
	for _, c := range menu() {
		body = append(body, gate.Escape("/"+c.Command+": "+c.Description))
	}
	l.tell(l.heading(), "commands", append(body, "Each instance honours those in its <code>listener.chat_commands</code>.",
		"A command goes to every instance, unless one of these names follows it: "+l.instanceList())...)
}

func (l *Listener) tellNotPassed(word spool.Word, why spool.HTML) {
	l.tell(l.heading(), "ignored the "+spool.HTML(word)+" command", why)
}

func (l *Listener) tellRequestLost(name instance.Name, word spool.Word, cause error) {
	l.tell(l.title(name), "the "+spool.HTML(word)+" command may not have reached it", quote(cause.Error()), toDoctor)
}
