package tg

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unique"

	"pullgate/internal/plain"
	"pullgate/internal/problem"
	"pullgate/internal/safefs"
)

// MaxTokenBytes is the largest token file.
const MaxTokenBytes = 4096

// Token is a bot's secret. It prints redacted; only Reveal gives it away.
type Token struct {
	bot int64
	// A handle, since fmt prints a string in an unexported field without
	// asking Format.
	text unique.Handle[string]
}

// A count of 200 in the expression would cost every process 150 kB.
var tokenForm = regexp.MustCompile(`^([0-9]{1,18}):([A-Za-z0-9_-]+)$`)

// ParseToken reads a token as it was typed or saved. Its error does not echo it.
func ParseToken(text string) (Token, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
	match := tokenForm.FindStringSubmatch(text)
	switch {
	case text == "":
		return Token{}, errors.New("the bot token is empty")
	case strings.ContainsRune(text, 0):
		return Token{}, errors.New("the bot token is not plain text: it may be saved as UTF-16")
	case match == nil || len(match[2]) > 200:
		return Token{}, errors.New(`not a bot token, which is digits, a colon and letters, with no quotes, no "bot" and nothing else around it`)
	}
	bot, err := strconv.ParseInt(match[1], 10, 64)
	return Token{bot, unique.Make(text)}, err
}

// ReadToken reads the token from file or, if that is empty, from the systemd
// credential bot-token. Its error is a *problem.Problem.
func ReadToken(file string) (Token, error) {
	read, credentials := safefs.ReadSecret, os.Getenv("CREDENTIALS_DIRECTORY")
	if file == "" && credentials == "" {
		return Token{}, problem.New("token_file", "is not set, and there is no systemd credential bot-token",
			"set token_file, or start the listener with: systemctl start pullgate-listen")
	} else if file == "" {
		file = filepath.Join(credentials, "bot-token")
	}
	if filepath.Dir(file) == filepath.Clean(credentials) {
		read = safefs.ReadCredential
	}
	data, err := read(file, MaxTokenBytes)
	if bad, ok := errors.AsType[*safefs.Error](err); ok {
		return Token{}, &problem.Problem{Place: "token_file", Cause: bad.Path + " " + bad.Cause, Fix: bad.Fix, Kind: bad.Kind}
	} else if err != nil {
		return Token{}, err
	}
	token, err := ParseToken(string(data))
	if err != nil {
		return Token{}, problem.New("token_file", file+": "+err.Error(), "put the token from @BotFather there, on one line")
	}
	return token, nil
}

// Reveal is the token itself.
func (t Token) Reveal() string { return t.text.Value() }

func (Token) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "[token]") }

// scrub makes a server's or a library's words fit for a log line.
func (t Token) scrub(text string) string {
	_, secret, _ := strings.Cut(t.Reveal(), ":") // the colon may come escaped
	return plain.Clean(fmt.Sprintf("%.300s", strings.ReplaceAll(text, secret, "[token]")))
}
