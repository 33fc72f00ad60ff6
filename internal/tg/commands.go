package tg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/fleet"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/instance"
	"pullgate/internal/message"
	"pullgate/internal/spool"
)

// commandLife keeps a command that waited out an outage from surprising the
// owner: Telegram holds a message for a day.
const commandLife = 10 * time.Minute

// typedCommand is a text of the form "/word@bot instance host".
type typedCommand struct {
	word spool.Word
	bot  string
	args []string
}

func parseCommand(text string) (typedCommand, bool) {
	fields := strings.Fields(strings.ToLower(text))
	if len(fields) == 0 || fields[0][0] != '/' {
		return typedCommand{}, false
	}
	word, bot, _ := strings.Cut(fields[0][1:], "@")
	return typedCommand{spool.Word(word), bot, fields[1:]}, true
}

// addressees are the instances that a command is for, and the member that it
// names. A host needs its lead's name before it, unless there is only one instance.
func (c typedCommand) addressees(all []instance.Name) (names []instance.Name, host fleet.Host, ok bool) {
	names, args := all, c.args
	if len(args) > 0 && slices.Contains(all, instance.Name(args[0])) {
		names, args = []instance.Name{instance.Name(args[0])}, args[1:]
	}
	if len(args) == 0 {
		return names, "", len(names) <= 1 || c.word != spool.WordAskAgain && c.word != spool.WordRollback
	}
	host, err := fleet.ParseHost(args[0])
	return names, host, err == nil && len(args) == 1 && len(names) == 1 && c.word.TakesHost()
}

// command passes a word on to root, and perhaps a member's name. Nothing else of
// the text leaves the listener.
func (l *Listener) command(m *Message) {
	set := l.set
	typed, ok := parseCommand(m.Text)
	if !ok || !set.Commands || m.Chat.ID != set.Chat || m.topic() != set.Topic || !m.typed() ||
		typed.bot != "" && !strings.EqualFold(typed.bot, l.username) {
		return
	}
	names, host, understood := typed.addressees(set.Instances)
	switch {
	case !slices.Contains(spool.Words(), typed.word):
		switch {
		case typed.word != "help" && typed.bot == "" && m.Chat.ID != set.Owner:
			// It may be for another bot of the group.
		case l.mayUse(m, spool.WordStatus):
			l.tell(l.own().Help())
		default:
			l.turnAwayCommand(m, "help")
		}
	case !l.mayUse(m, typed.word):
		l.turnAwayCommand(m, typed.word)
	case l.w.Now().Sub(time.Unix(m.Date, 0)) >= commandLife:
		l.tell(l.own().CommandTooOld(typed.word))
	case l.refused:
		l.tell(l.own().CommandWhileRefused(typed.word))
	case !understood:
		l.tell(l.own().CommandNeedsName(typed.word))
	default:
		request := spool.Request{Command: typed.word, User: quorum.UserID(m.From.ID), Host: string(host)}
		for _, name := range names {
			if err := l.request(name, request); err != nil {
				l.logf(slog.LevelError, "%s: the %s command could not be passed on: %v", name, typed.word, err)
				l.tell(l.own().About(name, "").CommandLost(typed.word, err))
			}
		}
	}
}

// request saves the offset first: a command that is lost can be sent again,
// but one that is done twice cannot be undone.
func (l *Listener) request(name instance.Name, r spool.Request) error {
	seq := l.nextSeq()
	l.save()
	if l.dirty {
		return errors.New("the listener cannot write " + l.w.Store.Path())
	}
	return l.w.Spool.Request(name, seq, r)
}

// askForResend has root send the open questions again, of an instance that is
// new to the state: that may have been lost.
func (l *Listener) askForResend(in *instanceState) {
	if !in.Unknown {
		return
	}
	err := l.w.Spool.Request(in.Name, l.nextSeq(), spool.Request{Command: spool.WordResend})
	if errors.Is(err, fs.ErrNotExist) { // it has never run
		err = nil
	}
	l.logTrouble(string(in.Name)+": asking for the open questions", err)
	in.Unknown = err != nil
}

// sendMenu gives the chat its menu, or takes it away. Telegram rations this
// call, so it is made only for a change.
func (l *Listener) sendMenu(ctx context.Context) (bool, error) {
	var commands []Command
	var want digest.Sum
	if l.set.Commands {
		for _, entry := range message.Menu() {
			commands = append(commands, Command{string(entry.Word), entry.Does})
		}
		want = digest.Of(fmt.Append(nil, commands))
	}
	if l.st.Menu == l.set.Commands && l.st.MenuDigest == want {
		return false, nil
	}
	err := l.call(func(set Settings) error { return set.Bot.SetMenu(ctx, set.Chat, commands) })
	if permanent(err) {
		l.warn("the command menu is left as it is: %v", err)
	} else if err != nil {
		return false, err
	}
	l.st.Menu, l.st.MenuDigest, l.dirty = commands != nil, want, true
	return true, nil
}
