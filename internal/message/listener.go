package message

import (
	"errors"
	"fmt"
	"html"
	"strings"

	"pullgate/internal/gate/quorum"
	"pullgate/internal/instance"
	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/spool"
)

// Listener words what the listener says about itself.
type Listener struct {
	Host      string
	Instances []instance.Name
}

func (l Listener) heading() spool.HTML { return "pullgate on <b>" + escape(l.Host) + "</b>" }

// About is for a message of root's with that title, which may be empty.
func (l Listener) About(name instance.Name, title spool.HTML) Relayed {
	if title == "" {
		title = l.heading() + ", instance <b>" + escape(string(name)) + "</b>"
	}
	return Relayed{name, title}
}

// under puts what happened at the end of a title's first line.
func under(title, what spool.HTML, body ...spool.HTML) spool.HTML {
	first, commit, _ := strings.Cut(string(title), "\n")
	return Lines(spool.HTML(first)+": "+what, spool.HTML(commit), Lines(body...))
}

// Verbatim shows the start of a foreign text, with no line cut short.
func Verbatim(text string) spool.HTML {
	return spool.HTML("<pre>" + html.EscapeString(plain.CleanLines(fmt.Sprintf("%.1000s", text))) + "</pre>")
}

func (l Listener) Refused(cause error) spool.HTML {
	what := spool.HTML("the listener takes no taps, as its config is refused")
	if r, ok := errors.AsType[*problem.Refusal](cause); ok && r.Policy {
		what = "the listener takes no taps, as the managed policy refuses it"
	}
	return under(l.heading(), what, Verbatim(cause.Error()), "Fix that on the host. The listener then recovers by itself.")
}

func (l Listener) Recovered() spool.HTML {
	return under(l.heading(), "the listener has recovered, and takes taps again", "If you tapped meanwhile, tap again.")
}

func (l Listener) Rival() spool.HTML {
	return under(l.heading(), "a second poller is using this bot's token",
		"That is another host on the same bot, or a stolen token. It can swallow your taps.",
		"Give each host a bot of its own. If no other host has this one, revoke the token at @BotFather.")
}

func (l Listener) Webhook() spool.HTML {
	return under(l.heading(), "a webhook was set on this bot's token",
		"That is another host or program on the same bot, or a stolen token. The listener removes it; taps made meanwhile are lost.",
		"If you did not set it, revoke the token at @BotFather.")
}

// MenuEntry is a chat command and what it does.
type MenuEntry struct {
	Word spool.Word
	Does string
}

func Menu() []MenuEntry {
	return []MenuEntry{
		{spool.WordStatus, "what is applied, and what the host waits for"},
		{spool.WordHistory, "the latest answers and results"},
		{spool.WordFetch, "look for a new commit now"},
		{spool.WordPause, "stop fetching and applying; or leave one host of a fleet out"},
		{spool.WordResume, "lift a pause that was made here; or let one host of a fleet go on"},
		{spool.WordAskAgain, "ask again about a skipped or failed commit"},
		{spool.WordRollback, "ask to go back to the previous commit"},
		{"help", "list these commands"},
	}
}

func (l Listener) names() spool.HTML { return Verbatim(strings.Trim(fmt.Sprint(l.Instances), "[]")) }

func (l Listener) Help() spool.HTML {
	var rows []spool.HTML
	for _, entry := range Menu() {
		rows = append(rows, escape("/"+string(entry.Word)+": "+entry.Does))
	}
	return under(l.heading(), "commands", Lines(rows...),
		"An approver may use /status and /history. The others are the owner's.",
		"Each instance takes only those in its <code>listener.chat_commands</code>.",
		"A command goes to every instance, unless one of these names follows it: "+l.names(),
		"For one host of a fleet, add its name after the lead's: <code>/pause NAME HOST</code>.")
}

func (l Listener) ignored(word spool.Word, why spool.HTML) spool.HTML {
	return under(l.heading(), "ignored the "+spool.HTML(word)+" command", why)
}

func (l Listener) CommandTooOld(word spool.Word) spool.HTML {
	return l.ignored(word, "It is older than ten minutes by the host's clock. Send it again if you still want it.")
}

func (l Listener) CommandWhileRefused(word spool.Word) spool.HTML {
	return l.ignored(word, "The listener's config or the managed policy is refused. Fix that on the host, then send it again.")
}

func (l Listener) CommandByAnonymous(word spool.Word) spool.HTML {
	return l.ignored(word, "It was sent in the name of a group or a channel, so Telegram does not say by whom. "+
		"Send it as yourself; as an admin, turn Remain Anonymous off first.")
}

func (l Listener) CommandOfTheOwner(word spool.Word) spool.HTML {
	return l.ignored(word, "Only the owner may use it. An approver may use /status and /history.")
}

func (l Listener) CommandByStranger(word spool.Word, who quorum.UserID) spool.HTML {
	return l.ignored(word, "It came from "+escape(who.String())+", who is neither the owner nor an approver.")
}

func (l Listener) CommandNeedsName(word spool.Word) spool.HTML {
	if word.TakesHost() {
		return l.ignored(word,
			"Follow it with one of these names, and for a member of a fleet then with that host: "+l.names())
	}
	return l.ignored(word, "Follow it with one of these names, and nothing else: "+l.names())
}

// Relayed words what went wrong between an instance and the chat.
type Relayed struct {
	Instance instance.Name
	Title    spool.HTML
}

func (r Relayed) command(verb string) spool.HTML { return Writer{Instance: r.Instance}.command(verb) }

func (r Relayed) CommandLost(word spool.Word, cause error) spool.HTML {
	return under(r.Title, "the "+spool.HTML(word)+" command may not have reached it", Verbatim(cause.Error()),
		"Run <code>pullgate doctor</code> on the host.")
}

func (r Relayed) TapUnverified(why Doubt) spool.HTML {
	return under(r.Title, "your tap did not count", "The question could not be verified: "+escape(string(why))+".",
		"A fresh copy follows within a minute. Read it, and tap there.")
}

func (r Relayed) TapLost(cause error) spool.HTML {
	return under(r.Title, "your tap may not have reached the host", Verbatim(cause.Error()),
		"If no report follows, tap again, or run "+r.command("doctor")+".")
}

func (r Relayed) ExpiredUnsent() spool.HTML {
	return under(r.Title, "a question expired before it could be sent", "See what the host waits for now with "+r.command("status")+".")
}

// Unsent stands in for a message that will never be sent.
func (r Relayed) Unsent(m spool.Message, cause error) spool.HTML {
	why := Verbatim(cause.Error())
	switch {
	case m.Kind == spool.Ask && m.Window:
		return under(r.Title, "applied, but the keep-or-revert question could not be sent", why,
			"Run "+r.command("keep")+" now, or the commit is reverted.")
	case m.Kind == spool.Ask:
		return under(r.Title, "a question could not be sent", why,
			"Read it with "+r.command("plan")+"; "+r.command("status")+" shows how to answer at the terminal.")
	}
	if first := plain.FirstLine(Plain(m.Text)); first != "" {
		why += "\nIt began: " + Mono(first)
	}
	return under(r.Title, "a message could not be sent", why, "See "+r.command("status")+" and "+r.command("history")+".")
}

func (r Relayed) NoDiff(cause error) spool.HTML {
	return under(r.Title, "the diff could not be sent", Verbatim(cause.Error()), "Read it with "+r.command("plan")+" before you answer.")
}

func (r Relayed) NoLink(link string, cause error) spool.HTML {
	return under(r.Title, "the question went out without its link button", Verbatim(cause.Error()), Verbatim(link),
		"Open the link by hand. A button needs a <code>diff.url</code> that Telegram accepts.")
}
