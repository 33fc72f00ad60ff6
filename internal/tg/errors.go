package tg

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"pullgate/internal/problem"
)

// Error is a refusal by the Bot API.
type Error struct {
	Code        int
	Description string
	RetryAfter  time.Duration
	MigrateTo   int64
}

func (e *Error) Error() string {
	return fmt.Sprintf("Telegram answered %d (%s)", e.Code, e.Description)
}

// refusal is the *Error in err, or an empty one.
func refusal(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{}
}

// is goes by the code first, and then loosely by the wording, which has
// changed over the years.
func (e *Error) is(code int, phrases ...string) bool {
	text := strings.ToLower(e.Description)
	return e.Code == code && (len(phrases) == 0 || slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(text, p) }))
}

var floodWording = regexp.MustCompile(`(?i)(?:retry after |flood_(?:premium_)?wait_)([0-9]{1,9})`)

// floodWait is how long Telegram asks to wait. For an upload it says so only in
// the wording of a 400.
func (e *Error) floodWait() time.Duration {
	if match := floodWording.FindStringSubmatch(e.Description); e.RetryAfter == 0 && match != nil {
		seconds, _ := strconv.Atoi(match[1])
		return time.Duration(max(seconds, 1)) * time.Second
	}
	return e.RetryAfter
}

// needsOwner explains a refusal that no message would get past, or is nil.
func needsOwner(err error) *problem.Problem {
	e := refusal(err)
	at := func(key, fix string) *problem.Problem { return problem.New(key, e.Error(), fix) }
	switch {
	case e.is(http.StatusUnauthorized):
		return at("token_file", "the token is wrong or revoked: get one from @BotFather, put it in place and restart the listener")
	case e.is(http.StatusNotFound):
		return at("api_url", "check the token, and that api_url is a Bot API server")
	case e.MigrateTo != 0:
		return at("chat_id", fmt.Sprintf("the group has a new ID: set chat_id = %d", e.MigrateTo))
	case e.is(http.StatusForbidden):
		return at("chat_id", "open the bot in Telegram and press Start, or add it to the group again")
	case e.is(http.StatusBadRequest, "chat not found", "peer_id_invalid", "upgraded to a supergroup"):
		return at("chat_id", "correct chat_id; the owner must have pressed Start in the bot, or added it to the group")
	case e.is(http.StatusBadRequest, "thread not found", "topic_closed", "topic_deleted"):
		return at("topic_id", "set it to an open topic of the chat, or leave it out for General")
	case e.is(http.StatusBadRequest, "rights", "no write access", "chat_write_forbidden", "chat_send_plain_forbidden", "chat_restricted"):
		return at("chat_id", "let the bot send messages in the group")
	}
	return nil
}

// permanent reports whether Telegram will never take this very message.
func permanent(err error) bool {
	e := refusal(err)
	return (e.is(http.StatusBadRequest) || e.is(http.StatusRequestEntityTooLarge)) && needsOwner(err) == nil && e.floodWait() == 0
}

// explain adds the fix to an error, if one is known.
func explain(err error) error {
	if p := needsOwner(err); p != nil {
		return p
	}
	return err
}
