package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pullgate/internal/problem"
	"pullgate/internal/safefs"
	"pullgate/internal/spool"
	"pullgate/test/fakebot"
	"pullgate/test/tools"
)

// listenerHost is a listener's real files, and a fake Telegram.
type listenerHost struct {
	t    testing.TB
	bot  *fakebot.Bot
	dir  string
	api  string
	last spool.Seq
}

func newListenerHost(t testing.TB) *listenerHost {
	h := &listenerHost{t: t, bot: fakebot.New(nil), dir: tools.Dir(t)}
	h.api = h.bot.Start(t)
	h.write("token", fakebot.Token+"\n")
	h.must(os.Mkdir(h.path("spool"), 0o700))
	h.configure()
	return h
}

func (h *listenerHost) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *listenerHost) path(name string) string { return filepath.Join(h.dir, name) }

func (h *listenerHost) write(name, content string) {
	h.must(os.MkdirAll(filepath.Dir(h.path(name)), 0o700))
	h.must(safefs.WriteFile(h.path(name), []byte(content), 0o600, safefs.Self()))
}

// configure writes listener.toml, with pairs of old and new text replaced.
func (h *listenerHost) configure(replace ...string) {
	h.write("listener.toml", strings.NewReplacer(replace...).Replace(fmt.Sprintf(`token_file = %q
owner_id = %d
chat_id = %[2]d
instances = ["absent", "web"]
chat_commands = true
spool_dir = %q
state_file = %q
api_url = %q
`, h.path("token"), int64(fakebot.Owner), h.path("spool"), h.path("state/state.json"), h.api)))
}

func (h *listenerHost) listen(ctx context.Context) error {
	return listen(&console{ctx: ctx, log: slog.New(slog.NewTextHandler(h.t.Output(), nil))}, h.path("listener.toml"))
}

func (h *listenerHost) start() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := h.listen(ctx); err != nil {
			h.t.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	h.t.Cleanup(stop)
	return stop
}

// put plays root, which makes the spool at its first run.
func (h *listenerHost) put(m spool.Message) {
	h.must(errors.Join(os.MkdirAll(h.path("spool/web/inbox"), 0o700), os.MkdirAll(h.path("spool/web/requests"), 0o700)))
	data, err := json.Marshal(m)
	h.must(err)
	h.last++
	h.write("spool/web/outbox/"+h.last.File(), string(data))
}

func (h *listenerHost) ask(id int) fakebot.Message {
	text := fmt.Sprintf("question %d?", id)
	h.put(spool.Message{Kind: spool.Ask, Question: spool.QuestionID(id), Code: spool.Code{1, byte(id)}, Expires: time.Now().Add(time.Hour), Text: spool.HTML(text)})
	return h.bot.WaitQuestion(h.t, text)
}

// tap returns the answer, which comes after the approval.
func (h *listenerHost) tap(m fakebot.Message) string {
	return h.bot.WaitAnswer(h.t, h.bot.Tap(m, "Apply")).Text
}

func (h *listenerHost) want(dir string, want ...string) {
	h.t.Helper()
	files, err := filepath.Glob(h.path("spool/web/" + dir + "/*.json"))
	for i, file := range files {
		data, _ := os.ReadFile(file)
		files[i] = string(data)
	}
	// Whether the first start finds a spool to ask in depends on who is quicker.
	files = slices.DeleteFunc(files, func(f string) bool { return f == `{"command":"resend"}` })
	if err != nil || fmt.Sprint(files) != fmt.Sprint(want) {
		h.t.Fatalf("%s holds %q, want %q", dir, files, want)
	}
}

const firstApproval = `{"code":"AQEAAAAAAAAAAAAAAAAAAA","action":"apply","user":5000000042}`

func TestListenCarriesAQuestionACommandAndATapAcrossARestart(t *testing.T) {
	h := newListenerHost(t)
	credentials := h.path("credentials")
	h.write("credentials/bot-token", fakebot.Token)
	t.Setenv("CREDENTIALS_DIRECTORY", credentials)
	h.must(os.Remove(h.path("token")))
	h.configure("token_file", "# token_file")

	stop := h.start()
	h.bot.Wait(t, "a poll", h.bot.Polling)
	q := h.ask(1)
	stop()
	h.want("outbox")
	h.bot.Say("/status web")
	h.start()
	h.tap(q)
	h.want("requests", `{"command":"status","user":5000000042}`)
	h.want("inbox", firstApproval)
	h.bot.WaitText(t, "question 1?", "Apply tapped by")
}

func TestListenTakesATapWhileSendingHangs(t *testing.T) {
	h := newListenerHost(t)
	h.start()
	q := h.ask(1)
	h.bot.Fail(fakebot.Fault{Method: "sendMessage", Err: fakebot.Hang(), Kept: true})
	h.put(spool.Message{Kind: spool.Notice, Text: "hangs"})
	h.bot.WaitText(t, "hangs")
	h.tap(q)
	h.want("inbox", firstApproval)
	if n := len(h.bot.Messages()); n != 2 || len(h.bot.Questions()) != 1 {
		t.Errorf("the tap waited for the sender:\n%s", h.bot.Transcript())
	}
}

func TestListenSendsWhilePollingHangs(t *testing.T) {
	h := newListenerHost(t)
	h.bot.Fail(fakebot.Fault{Method: "getUpdates", Err: fakebot.Hang()})
	polls := func() (n int) {
		for _, call := range h.bot.Calls() {
			if call.Method == "getUpdates" {
				n++
			}
		}
		return n
	}
	h.start()
	h.bot.Wait(t, "a poll", func() bool { return polls() > 0 })
	h.ask(1)
	if polls() != 1 {
		t.Error("the question waited for the poll")
	}
}

func TestListenTakesNoTapWhileItsFilesAreRefusedAndRecovers(t *testing.T) {
	const policy = "version = 1\norganisation = \"Example Ltd\"\n"
	for want, spoil := range map[string]func(*listenerHost){
		"owner_id": func(h *listenerHost) { h.write("managed/managed.toml", policy+"[listener.bounds]\nowner_id = [17]\n") },
		"credentials": func(h *listenerHost) {
			h.write("managed/managed.toml", policy+"[require]\ncredentials = [\"systemd\"]\n")
		},
		"managed.toml":      func(h *listenerHost) { h.write("managed/managed.toml", "version = ") },
		"chat_comands":      func(h *listenerHost) { h.configure("chat_commands", "chat_comands") },
		"not a bot token":   func(h *listenerHost) { h.write("token", "x") },
		"systemctl restart": func(h *listenerHost) { h.configure("state.json", "other.json") },
	} {
		t.Run(want, func(t *testing.T) {
			h := newListenerHost(t)
			h.start()
			q := h.ask(1)
			spoil(h)
			if got := h.tap(q); !strings.HasPrefix(got, "Not counted") {
				t.Errorf("the answer is %q", got)
			}
			h.bot.WaitText(t, "takes no taps", want)
			h.want("inbox")

			h.write("managed/managed.toml", policy)
			h.write("token", fakebot.Token)
			h.configure()
			h.tap(q)
			h.want("inbox", firstApproval)
			h.bot.WaitText(t, "recovered")
		})
	}
}

func TestListenFollowsANewTokenAndServer(t *testing.T) {
	h := newListenerHost(t)
	h.write("token", fakebot.Token+"-revoked")
	old, refused := h.bot, make(chan struct{})
	once := sync.OnceFunc(func() { close(refused) })
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		once()
		old.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	h.configure(h.api, server.URL)
	h.start()
	<-refused
	h.write("token", fakebot.Token)
	h.ask(1)

	h.bot = fakebot.New(nil)
	h.api = h.bot.Start(t)
	h.configure()
	old.Say("ends the waiting poll")
	h.bot.Wait(t, "a poll of the new server", h.bot.Polling)
	h.ask(2)
}

func TestListenDoesNotStartOnBadFiles(t *testing.T) {
	for want, c := range map[string]struct {
		file, content string
		refusal       bool // so that the exit status is 2
	}{
		"listener.toml: token_file": {"token", "", true},
		"managed.toml":              {"managed/managed.toml", "version = 2", true},
		"from a newer pullgate":     {"state/state.json", `{"version":99}`, false},
	} {
		h := newListenerHost(t)
		h.write(c.file, c.content)
		err := h.listen(t.Context())
		_, refusal := errors.AsType[*problem.Refusal](err)
		kept, _ := os.ReadFile(h.path(c.file))
		if err == nil || !strings.Contains(err.Error(), want) || refusal != c.refusal || len(h.bot.Calls()) > 0 || string(kept) != c.content {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
