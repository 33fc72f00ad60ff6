package message_test

import (
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pullgate/internal/message"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/test/fakebot"
)

var update = flag.Bool("update", false, "write the files of testdata/golden afresh")

// The cast of the golden files.
var (
	oldSHA = repo.SHA{0x9c, 0x1f, 0x07, 0xbe, 0x55, 0xd2, 0x40, 0xaa, 0x13, 0x6e, 0x81, 0xf4, 0x2b, 0x77, 0xc0, 0x3d, 0x58, 0x9e, 0x06, 0xb1}
	newSHA = repo.SHA{0x4e, 0x19, 0xa4, 0xad, 0x22, 0x1b, 0x51, 0xb5, 0xa4, 0x05, 0xd7, 0x33, 0x56, 0xbe, 0x02, 0x9d, 0x7c, 0xfc, 0x02, 0xc9}
	noon   = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)
	web    = message.Writer{Host: "web1", Instance: "web", Applied: oldSHA,
		Subjects: repo.Subjects{oldSHA: "Serve shop.example.com", newSHA: "Raise the upload limit"}}
)

var backticks = strings.NewReplacer("<code>", "`", "</code>", "`", "<pre>", "```\n", "</pre>", "\n```")

// golden holds one kind of message to testdata/golden/NAME.txt. Telegram must
// take it, and make no link of a subject or a path in it.
func golden(t *testing.T, name string, m spool.Message) {
	t.Helper()
	show := func(h spool.HTML) string {
		parsed, err := fakebot.ParseHTML(string(h))
		if err != nil {
			t.Fatalf("%s: Telegram refuses it: %v", name, err)
		}
		for _, link := range parsed.AutoLinks() {
			if strings.Contains(link, ".") {
				t.Errorf("%s: Telegram makes a link of %q", name, link)
			}
		}
		return message.Plain(spool.HTML(backticks.Replace(string(h)))) + "\n"
	}
	text := show(m.Text)
	for _, b := range m.Buttons {
		text += fmt.Sprintf("[%s]\n", b.Label)
	}
	if m.Ending != "" {
		text += "\n--- under the question\n" + show(message.Lines(m.Answered, m.Ending))
	}
	if m.Level != slog.LevelInfo {
		text += fmt.Sprintf("\n--- in a log: %s\n", m.Level)
	}
	goldenText(t, name, text)
}

// goldenText is golden for what is no chat message.
func goldenText(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", "golden", name+".txt")
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(path); err != nil || got != string(want) {
		t.Errorf("%s (%v) has:\n%s\nand the message is:\n%s\nIf that is meant: go test ./internal/message -update", path, err, want, got)
	}
}
