// Package picture draws docs/question.svg from a question that the gate wrote
// and the listener posted. To draw it again: go test ./test/picture -update
package picture

import (
	"encoding/json"
	"flag"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/instance"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
	"pullgate/internal/tg"
	"pullgate/test/fakebot"
	"pullgate/test/fakebot/direct"
	"pullgate/test/sim/fake"
	"pullgate/test/tools"
)

var update = flag.Bool("update", false, "write the picture")

func TestThePictureShowsTodaysQuestion(t *testing.T) {
	const path = "../../docs/question.svg"
	svg := draw(question(t))
	if *update {
		must(t, os.WriteFile(path, []byte(svg), 0o644))
	}
	saved, err := os.ReadFile(path)
	if must(t, err); string(saved) != svg {
		t.Error("docs/question.svg is out of date\n  fix: go test ./test/picture -update")
	}
}

// question is the second one of a host, as the chat has it.
func question(t *testing.T) fakebot.Message {
	h := fake.New()
	h.Edit(func(r *gate.Rules) { r.Watch = pattern.Globs{"nginx.conf"} })
	push := func(text string, files fake.Tree) {
		subject, body, _ := strings.Cut(text, "\n\n")
		c := fake.Commit{Author: "ops", Subject: subject, Body: body, Files: files}
		if !h.Repo.Tip.IsZero() {
			c.Parents = []repo.SHA{h.Repo.Tip}
		}
		h.Repo.Tip = h.Repo.Add(c)
	}
	const site = "server {\n\tserver_name shop.example.com;\n\troot /srv/shop;\n"
	files := fake.Tree{"nginx.conf": fake.Text("client_max_body_size 1m;\n"), "shop.conf": fake.Text(site + "}\n")}
	push("Start", files)
	must(t, drive.Run(h.World()))
	h.Tap(h.Spool.Take()[0].Code, spool.ActionApply)
	must(t, drive.Apply(h.World()))
	h.Spool.Take()

	files = files.With("shop.conf", fake.File{}).With("conf.d/shop.conf", fake.Text(site+"\tgzip on;\n}\n"))
	push("Compress the shop's pages", files)
	push("Allow larger uploads\n\nNeeded before the sale on Monday.", files.With("nginx.conf", fake.Text("client_max_body_size 20m;\n")))
	must(t, drive.Run(h.World()))

	dir := tools.Dir(t)
	ask, err := json.Marshal(h.Spool.Take()[0])
	must(t, err)
	must(t, os.MkdirAll(filepath.Join(dir, "web/outbox"), 0o700))
	must(t, os.WriteFile(filepath.Join(dir, "web/outbox", spool.Seq(1).File()), ask, 0o600))
	bot, log := fakebot.New(h.Time), func(_ slog.Level, line string) { t.Log(line) }
	listener, err := tg.Open(tg.World{Host: h.Rules.Host, Now: h.Time, Log: log,
		Spool: tg.SpoolDir{Path: dir, Log: log}, Store: tg.StateFile(filepath.Join(dir, "state.json")),
		Config: func() (tg.Settings, error) {
			return tg.Settings{Bot: direct.Bot{Fake: bot}, Owner: fakebot.Owner, Chat: fakebot.Owner, Instances: []instance.Name{h.Name}}, nil
		}})
	must(t, err)
	listener.Send(t.Context())
	if len(bot.Questions()) != 1 {
		t.Fatalf("want one question in the chat:\n%s", bot.Transcript())
	}
	return bot.Questions()[0]
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
