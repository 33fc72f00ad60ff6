package tg_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pullgate/internal/problem"
	"pullgate/internal/tg"
	"pullgate/test/fakebot"
	"pullgate/test/tools"
)

// secret is the part of the token that is not the bot's public ID.
var secret = fakebot.Token[11:]

func writeFile(t *testing.T, path, content string, perm os.FileMode) string {
	t.Helper()
	if err := errors.Join(os.WriteFile(path, []byte(content), perm), os.Chmod(path, perm)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestATokenFileWorksAsPeopleSaveItOrNamesTheCause(t *testing.T) {
	const token = fakebot.Token
	for content, want := range map[string]string{
		token:                     "",
		token + "\n":              "",
		"\uFEFF" + token + "\r\n": "",
		"\n \t" + token + " \n\n": "",
		"\n":                      "is empty",
		"bot" + token:             `no "bot"`,
		`"` + token + `"`:         "no quotes",
		"TOKEN=" + token:          "nothing else",
		token + "\n" + token:      "nothing else",
		token + "/../x":           "not a bot token",
		"\xff\xfe" + strings.Join(strings.Split(token, ""), "\x00"): "UTF-16",
		token + strings.Repeat(" ", tg.MaxTokenBytes):               "larger than the limit",
	} {
		path := writeFile(t, filepath.Join(tools.Dir(t), "token"), content, 0o600)
		got, err := tg.ReadToken(path)
		p, _ := errors.AsType[*problem.Problem](err)
		if want == "" && (err != nil || got.Reveal() != token) ||
			want != "" && (p == nil || !strings.Contains(p.Cause, want) || !strings.Contains(p.Cause, path) || strings.Contains(p.Error(), secret)) {
			t.Errorf("%.30q gives %v, want %q", content, err, want)
		}
	}
}

func TestATokenThatOthersCanReadOrSwapIsRefused(t *testing.T) {
	dir := tools.Dir(t)
	link := filepath.Join(dir, "link")
	if err := os.Symlink(writeFile(t, filepath.Join(dir, "good"), fakebot.Token, 0o600), link); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		writeFile(t, filepath.Join(dir, "open"), fakebot.Token, 0o640): "chmod 600",
		link:                          "symlink",
		filepath.Join(dir, "missing"): "does not exist",
	} {
		if _, err := tg.ReadToken(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", path, err, want)
		}
	}
}

func TestWithoutAFileTheTokenIsTheSystemdCredential(t *testing.T) {
	t.Setenv("CREDENTIALS_DIRECTORY", "")
	if _, err := tg.ReadToken(""); err == nil || !strings.Contains(err.Error(), "no systemd credential bot-token") {
		t.Errorf("with no credential: %v", err)
	}
	dir := tools.Dir(t)
	t.Setenv("CREDENTIALS_DIRECTORY", dir)
	mode := os.FileMode(0o400)
	if os.Getegid() == 0 {
		mode = 0o440 // as newer systemd presents it
	}
	path := writeFile(t, filepath.Join(dir, "bot-token"), fakebot.Token+"\n", mode)
	for _, file := range []string{"", path} {
		if token, err := tg.ReadToken(file); err != nil || token.Reveal() != fakebot.Token {
			t.Errorf("token_file = %q gives %v", file, err)
		}
	}
}

func TestATokenNeverPrints(t *testing.T) {
	token, _ := tg.ParseToken(fakebot.Token)
	c := tg.NewClient("http://127.0.0.1", token)
	var out strings.Builder
	for _, value := range []any{token, &token, c, *c, struct{ hidden tg.Token }{token}, tg.Settings{Bot: c}} {
		fmt.Fprintf(&out, "%v %+[1]v %#[1]v %[1]s %[1]q", value)
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", value)
		_ = json.NewEncoder(&out).Encode(value)
	}
	if strings.Contains(out.String(), secret) {
		t.Errorf("the token shows in:\n%s", &out)
	}
}
