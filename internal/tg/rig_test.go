package tg_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pullgate/internal/instance"
	"pullgate/internal/plain"
	"pullgate/internal/spool"
	"pullgate/internal/tg"
	"pullgate/test/fakebot"
	"pullgate/test/fakebot/direct"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

const sha = "0123456789abcdef0123456789abcdef01234567"

var background = context.Background()

// tb is what testing.T and rapid.T share.
type tb interface {
	Helper()
	Fatalf(string, ...any)
}

// rig is a listener on an in-memory host, stepped by hand. It plays root too.
type rig struct {
	t   tb
	l   *tg.Listener
	bot *fakebot.Bot
	// Time passed. Over HTTP the fake reads it from goroutines of its own.
	clock atomic.Int64

	set     tg.Settings
	refusal error
	// around runs every call that the listener makes to the outside.
	around func(call string, do func() error) error
	trace  []string
	log    []string

	state     []byte
	seq       spool.Seq
	outboxes  map[instance.Name]map[spool.Seq][]byte
	refused   []spool.Seq
	approvals []approval
	requests  []string
	resends   []instance.Name
}

type approval struct {
	name instance.Name
	seq  spool.Seq
	spool.Approval
}

func newRig(t tb, change ...func(*rig)) *rig {
	r := &rig{t: t, outboxes: map[instance.Name]map[spool.Seq][]byte{"web": {}, "db": {}}}
	r.bot = fakebot.New(r.now)
	r.set = tg.Settings{Bot: direct.Bot{Fake: r.bot, Around: r.call}, Owner: fakebot.Owner, Chat: fakebot.Owner, Instances: []instance.Name{"web", "db"}}
	for _, c := range change {
		c(r)
	}
	r.restart()
	return r
}

func withCommands(r *rig) { r.set.Commands = true }

// overHTTP puts the real client in. Its poll waits unless something is pending.
func overHTTP(t *testing.T) func(*rig) {
	return func(r *rig) { r.set.Bot = client(t, r.bot.Start(t)) }
}

func client(t testing.TB, url string) *tg.Client {
	token, err := tg.ParseToken(fakebot.Token)
	if err != nil {
		t.Fatal(err)
	}
	return tg.NewClient(url, token)
}

func (r *rig) world() tg.World {
	return tg.World{Host: "host1", Spool: r, Store: r,
		Config: func() (tg.Settings, error) { return r.set, r.refusal },
		Now:    r.now,
		Log: func(level slog.Level, line string) {
			if strings.Contains(line, fakebot.Token) || strings.Contains(line, code(1).Reveal()) || plain.Clean(line) != line {
				r.t.Fatalf("a secret or a control character in the log: %q", line)
			}
			r.log = append(r.log, level.String()+" "+line)
		}}
}

func (r *rig) restart() {
	r.t.Helper()
	var err error
	r.l, err = tg.Open(r.world())
	if err != nil {
		r.t.Fatalf("%v", err)
	}
}

func (r *rig) call(name string, do func() error) error {
	r.trace = append(r.trace, name)
	if r.around == nil {
		return do()
	}
	return r.around(name, do)
}

// failing makes one kind of call fail with no effect.
func (r *rig) failing(name string, err error) {
	r.around = func(call string, do func() error) error {
		if call == name {
			return err
		}
		return do()
	}
}

// during lets something happen while the next call of a kind is under way.
func (r *rig) during(name string, meanwhile func()) {
	r.around = func(call string, do func() error) error {
		if call == name {
			r.around = nil
			meanwhile()
		}
		return do()
	}
}

func (r *rig) do(name string, effect func()) error {
	return r.call(name, func() error { effect(); return nil })
}

func (r *rig) Path() string           { return "/state.json" }
func (r *rig) Load() ([]byte, error)  { return r.state, nil }
func (r *rig) Save(data []byte) error { return r.do("save", func() { r.state = data }) }

func (r *rig) Outbox(name instance.Name) (seqs []spool.Seq, err error) {
	if r.outboxes[name] == nil {
		return nil, fs.ErrNotExist
	}
	err = r.do("list", func() { seqs = slices.Sorted(maps.Keys(r.outboxes[name])) })
	return seqs, err
}

func (r *rig) Read(name instance.Name, seq spool.Seq) (data []byte, err error) {
	err = r.do("read", func() { data = r.outboxes[name][seq] })
	if err == nil && data == nil {
		err = fs.ErrNotExist
	}
	return data, err
}

func (r *rig) Remove(name instance.Name, seq spool.Seq) error {
	return r.do("remove", func() { delete(r.outboxes[name], seq) })
}

func (r *rig) Refuse(name instance.Name, seq spool.Seq) error {
	return r.do("refuse", func() {
		delete(r.outboxes[name], seq)
		r.refused = append(r.refused, seq)
	})
}

func (r *rig) Approve(name instance.Name, seq spool.Seq, a spool.Approval) error {
	return r.do("approve", func() { r.approvals = append(r.approvals, approval{name, seq, a}) })
}

func (r *rig) Request(name instance.Name, _ spool.Seq, req spool.Request) error {
	if req.Command == spool.WordResend {
		return r.do("resend", func() { r.resends = append(r.resends, name) })
	}
	return r.do("request", func() {
		r.requests = append(r.requests, strings.TrimSpace(fmt.Sprint(name, " ", req.Command, " ", req.Host)))
	})
}

func code(id spool.QuestionID) spool.Code { return spool.Code{0xc0, 0xde, byte(id >> 8), byte(id)} }

const title spool.HTML = "pullgate on <b>host1</b>, instance <b>web</b>\n<code>" + sha + "</code>"

func askAt(id spool.QuestionID, now time.Time) spool.Message {
	return spool.Message{Kind: spool.Ask, Question: id, Code: code(id), Expires: now.Add(time.Hour), Title: title,
		Text: title + spool.HTML(fmt.Sprintf("\nQuestion %d: apply?\t&lt;ü😀&gt; ", id))}
}

func (r *rig) ask(id spool.QuestionID) spool.Message { return askAt(id, r.now()) }

func about(kind spool.Kind, id spool.QuestionID, text spool.HTML) spool.Message {
	return spool.Message{Kind: kind, Question: id, Title: title, Text: text}
}

func notice(text spool.HTML) spool.Message { return about(spool.Notice, 0, text) }

func encode(m spool.Message) []byte {
	data, err := json.Marshal(m)
	if err != nil {
		panic(err)
	}
	return data
}

func (r *rig) putFor(name instance.Name, m spool.Message) spool.Seq {
	r.seq++
	r.outboxes[name][r.seq] = encode(m)
	return r.seq
}

func (r *rig) put(m spool.Message) spool.Seq { return r.putFor("web", m) }

func (r *rig) now() time.Time {
	return time.Date(2030, 1, 2, 3, 0, 0, 0, time.UTC).Add(time.Duration(r.clock.Load()))
}

func (r *rig) pass(d time.Duration) { r.clock.Add(int64(d)) }

func (r *rig) send() time.Duration { return r.l.Send(background) }

// poll comes a second later, as Telegram throttles a quick repeat.
func (r *rig) poll() time.Duration {
	r.pass(time.Second)
	return r.l.Poll(background)
}

// settle gives every pause time to end.
func (r *rig) settle() {
	for range 3 {
		r.poll()
		r.send()
		r.pass(time.Minute)
	}
}

// post delivers a message, and returns the newest one with buttons.
func (r *rig) post(m spool.Message) fakebot.Message {
	r.t.Helper()
	r.put(m)
	r.send()
	return r.question()
}

func (r *rig) question() fakebot.Message {
	r.t.Helper()
	all := r.bot.Questions()
	r.check(len(all) > 0, "no message has buttons")
	return all[len(all)-1]
}

// tap presses a button as the owner, and returns the answer's text.
func (r *rig) tap(m fakebot.Message, label string) string { return r.answer(r.bot.Tap(m, label)) }

func (r *rig) answer(query string) string {
	r.poll()
	a, _ := r.bot.Answer(query)
	return a.Text
}

// said lists the messages that hold every part.
func (r *rig) said(parts ...string) []fakebot.Message {
	return slices.DeleteFunc(r.bot.Messages(), func(m fakebot.Message) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(m.Text, part) })
	})
}

func (r *rig) texts() (texts []string) {
	for _, m := range r.bot.Messages() {
		texts = append(texts, m.Text)
	}
	return texts
}

func (r *rig) logged(part string) (n int) {
	for _, line := range r.log {
		if strings.Contains(line, part) {
			n++
		}
	}
	return n
}

func (r *rig) check(ok bool, format string, args ...any) {
	r.t.Helper()
	if !ok {
		r.t.Fatalf("%s\nthe chat:\n%s\nthe log:\n%s", fmt.Sprintf(format, args...), r.bot.Transcript(), strings.Join(r.log, "\n"))
	}
}

func (r *rig) wantSaid(n int, parts ...string) []fakebot.Message {
	r.t.Helper()
	found := r.said(parts...)
	r.check(len(found) == n, "%d messages hold %q, want %d", len(found), parts, n)
	return found
}

func (r *rig) wantApprovals(want ...spool.Action) {
	r.t.Helper()
	var got []spool.Action
	for _, a := range r.approvals {
		got = append(got, a.Action)
	}
	r.check(slices.Equal(got, want), "the approvals are %q, want %q", got, want)
}

func (r *rig) wantWaiting(n int) {
	r.t.Helper()
	r.check(len(r.outboxes["web"]) == n, "%d files wait in the outbox, want %d", len(r.outboxes["web"]), n)
}

// wantOrder checks the calls since the last time, but for the reads.
func (r *rig) wantOrder(want string) {
	r.t.Helper()
	got := strings.Join(slices.DeleteFunc(r.trace, func(c string) bool { return c == "list" || c == "read" || c == "resend" }), " ")
	r.trace = nil
	r.check(got == want, "the calls were: %s\nwant: %s", got, want)
}
