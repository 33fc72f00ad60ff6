package tg_test

import (
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pullgate/internal/plain"
	"pullgate/internal/spool"
	"pullgate/internal/tg"
	"pullgate/test/fakebot"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func replying(t *testing.T, status int, body string) *tg.Client {
	return client(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
}

func secureBot(t *testing.T) *httptest.Server {
	server := httptest.NewUnstartedServer(fakebot.New(nil))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

func TestNoErrorHoldsTheToken(t *testing.T) {
	raw := func(format string) string {
		return serve(t, func(w http.ResponseWriter, r *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			_, _ = io.Copy(io.Discard, io.LimitReader(r.Body, r.ContentLength))
			_, _ = io.WriteString(conn, strings.ReplaceAll(format, "PATH", r.URL.Path))
		})
	}
	for name, api := range map[string]string{
		"a hang-up":               raw(""),
		"a reply that is no HTTP": raw("PATH\r\n\r\n"),
		"a bad redirect":          raw("HTTP/1.1 302 Found\r\nLocation: :PATH\r\n\r\n"),
		"an error page":           raw("HTTP/1.1 404 Not Found\r\n\r\nno such page: PATH"),
		"a bad api_url":           raw("") + "/\x7f",
		"an unknown authority":    secureBot(t).URL,
		"an echo": serve(t, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, `{"error_code":400,"description":"\u001b[2J %s %s"}`, url.QueryEscape(r.URL.Path), strings.Repeat(r.URL.Path, 99))
		}),
	} {
		_, err := client(t, api).Me(background)
		if err == nil {
			t.Errorf("%s gives no error", name)
		}
		for ; err != nil; err = errors.Unwrap(err) {
			if text := fmt.Sprintf("%v %+[1]v", err); strings.Contains(text, secret[:10]) || plain.Clean(text) != text || len(text) > 1000 {
				t.Errorf("%s gives %q", name, text)
			}
		}
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	var followed atomic.Bool
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { followed.Store(true) })
	_, err := client(t, serve(t, http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect).ServeHTTP)).Me(background)
	if followed.Load() || err == nil || !strings.Contains(err.Error(), "307") {
		t.Errorf("followed: %v, error: %v", followed.Load(), err)
	}
}

func TestAnEndlessReplyIsCutOff(t *testing.T) {
	_, err := client(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for chunk, err := make([]byte, 1<<16), error(nil); err == nil; {
			_, err = w.Write(chunk)
		}
	})).Me(background)
	if err == nil || !strings.Contains(err.Error(), "larger than the limit") {
		t.Errorf("got %v", err)
	}
}

func TestAFullBatchOfTheLargestMessagesCanBeRead(t *testing.T) {
	bot := fakebot.New(nil)
	large := func(m *fakebot.Message) {
		m.Text = strings.Repeat("<", fakebot.MaxText) // six bytes each in JSON
		for range 1000 {
			m.Entities = append(m.Entities, fakebot.Entity{Type: "bot_command", Offset: 4000, Length: 2})
		}
		m.ReplyTo = new(*m)
	}
	for range 100 {
		bot.SayAs(fakebot.Said{From: fakebot.Stranger, Alter: large})
	}
	if updates, err := client(t, bot.Start(t)).Updates(background, tg.Poll{Messages: true}); err != nil || len(updates) == 0 {
		t.Errorf("%d updates, %v", len(updates), err)
	}
}

func TestOnlyTheBotAPIsOwnWordIsAVerdict(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
	}{
		{400, "<html>Bad Request</html>"}, {413, ""}, {400, `{"error":"denied"}`}, {200, "<html>Log in</html>"},
		{200, `{"ok":true}`}, {200, `{"ok":true,"result":true}`}, {200, `{"ok":true,"result":{}}`}, {500, `{"ok":true,"result":{"message_id":1}}`},
	} {
		r := newRig(t, func(r *rig) { r.set.Bot = replying(t, c.status, c.body) })
		r.put(r.ask(1))
		r.send()
		r.check(len(r.outboxes["web"]) == 1 && r.logged("sending failed") == 1, "after %d %q the ask is gone", c.status, c.body)
	}
}

func TestAnUpdateOfAnUnknownFormIsPassedOver(t *testing.T) {
	updates, err := replying(t, 200, `{"ok":true,"new":1,"result":[
		{"callback_query":{"id":"1","data":"a:x","message":{"edit_date":"yesterday"}},"update_id":7},
		{"update_id":8,"poll":{}},
		{"update_id":9,"callback_query":{"id":"2","new":[],"from":{"id":4503599627370495}}}]}`).Updates(background, tg.Poll{})
	if err != nil || len(updates) != 3 || updates[0] != (tg.Update{ID: 7}) || updates[1] != (tg.Update{ID: 8}) || updates[2].Tap.From.ID != 1<<52-1 {
		t.Errorf("got %+v, %v", updates, err)
	}
}

func TestBytesThatAreNotUTF8CannotSpoilAMessage(t *testing.T) {
	m, err := client(t, fakebot.New(nil).Start(t)+"/").Send(background, tg.Post{Chat: fakebot.Owner, Text: "a\xffb"})
	if err != nil || m.Text != "a\uFFFDb" {
		t.Errorf("got %q, %v", m.Text, err)
	}
}

func TestAMessageInFlightOutlivesTheStop(t *testing.T) {
	bot := fakebot.New(nil)
	ctx, stop := context.WithCancel(background)
	c := client(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		stop()
		bot.ServeHTTP(w, r)
	}))
	post := tg.Post{Chat: fakebot.Owner, Text: "hello"}
	if _, err := c.Send(ctx, post); err != nil {
		t.Errorf("the reply was thrown away: %v", err)
	}
	if _, err := c.Send(ctx, post); err == nil || len(bot.Messages()) != 1 {
		t.Errorf("a message was begun after the stop")
	}
}

// Go reads the system's roots and the proxy variables once in a process.
func inChild(t *testing.T, env ...string) {
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
	child.Env = append(env, "IN_CHILD=1", "GORACE=atexit_sleep_ms=0")
	if out, err := child.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestTheSystemsRootsAloneCountWhenThereAreAny(t *testing.T) {
	if os.Getenv("IN_CHILD") == "" {
		server := secureBot(t)
		cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
		inChild(t, "API="+server.URL, "SSL_CERT_DIR="+t.TempDir(), "SSL_CERT_FILE="+writeFile(t, filepath.Join(t.TempDir(), "ca.pem"), string(cert), 0o600))
		return
	}
	c := client(t, os.Getenv("API"))
	if me, err := c.Me(background); err != nil || me.Username != fakebot.Username || c.CountRoots() != 1 {
		t.Errorf("%d roots; got %v, %v", c.CountRoots(), me, err)
	}
}

func TestWithoutSystemRootsThoseInTheBinaryCount(t *testing.T) {
	if os.Getenv("IN_CHILD") == "" {
		inChild(t, "API="+secureBot(t).URL, "SSL_CERT_DIR="+t.TempDir(), "SSL_CERT_FILE="+filepath.Join(t.TempDir(), "missing"))
		return
	}
	c := client(t, os.Getenv("API"))
	if _, err := c.Me(background); err == nil || !strings.Contains(err.Error(), "unknown authority") || c.CountRoots() < 50 {
		t.Errorf("%d roots; a server that none of them signed gives %v", c.CountRoots(), err)
	}
}

// Loopback is never proxied, so the two halves are tried apart: which proxy the
// variables give for a name, and a call through a proxy.
func TestTheProxyVariablesChooseTheProxy(t *testing.T) {
	if os.Getenv("IN_CHILD") == "" {
		inChild(t, "HTTPS_PROXY=http://proxy.invalid:3128", "NO_PROXY=near.invalid")
		return
	}
	choose := client(t, "http://127.0.0.1").Transport().Proxy
	for host, want := range map[string]string{"far.invalid": "http://proxy.invalid:3128", "near.invalid": "<nil>", "127.0.0.1": "<nil>"} {
		if got, err := choose(&http.Request{URL: &url.URL{Scheme: "https", Host: host}}); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%s goes through %v (%v), want %s", host, got, err, want)
		}
	}
}

func TestAProxySeesTheHostButNotTheToken(t *testing.T) {
	server := secureBot(t)
	seen := make(chan string, 1)
	proxy, _ := url.Parse(serve(t, func(w http.ResponseWriter, r *http.Request) {
		seen <- fmt.Sprint(r.Method, " ", r.RequestURI, " ", r.Header)
		far, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near) }()
		_, _ = io.Copy(near, far)
	}))
	c := client(t, server.URL)
	c.Transport().Proxy = http.ProxyURL(proxy)
	c.Transport().TLSClientConfig.RootCAs = server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	if _, err := c.Me(background); err != nil {
		t.Fatal(err)
	}
	if got := <-seen; !strings.HasPrefix(got, "CONNECT "+server.Listener.Addr().String()) || strings.Contains(got, secret) {
		t.Errorf("the proxy saw %s", got)
	}
}

// roundTrip answers in memory.
type roundTrip func(*http.Request) (*http.Response, error)

func (f roundTrip) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestEveryCallHasADeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := client(t, "http://127.0.0.1")
		c.SetTransport(roundTrip(func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		}))
		stopping := func() context.Context {
			ctx, stop := context.WithTimeout(background, time.Second)
			t.Cleanup(stop)
			return ctx
		}
		for want, call := range map[time.Duration]func() error{
			40: func() error { _, err := c.Updates(background, tg.Poll{Wait: 25 * time.Second}); return err },
			15: func() error { _, err := c.Send(background, tg.Post{}); return err },
			60: func() error { _, err := c.Send(background, tg.Post{File: &spool.Attachment{}}); return err },
			5:  func() error { return c.Answer(background, tg.Answer{Tap: "1"}) },
			3:  func() error { _, err := c.Send(stopping(), tg.Post{}); return err },
		} {
			start := time.Now() // the bubble's clock
			if err := call(); err == nil || time.Since(start) != want*time.Second {
				t.Errorf("%v after %v, want a failure after %d s", err, time.Since(start), want)
			}
		}
	})
}

// Whatever the server replies, the listener goes on, logs no secret and saves a
// state that it can open.
func FuzzReply(f *testing.F) {
	for _, seed := range []string{
		`{"ok":true,"result":{"message_id":1,"text":"x","reply_markup":{"inline_keyboard":[[{}],null]}}}`,
		`{"ok":true,"result":[null,{"update_id":9223372036854775807,"callback_query":{"from":{"id":5000000042},"message":{"chat":{"id":5000000042}}}}]}`,
		`{"ok":true,"result":[{"message":{"text":"/pause","date":-1,"from":{"id":5000000042},"chat":{"id":5000000042}}}]}`,
		`{"description":"\n` + fakebot.Token + `","error_code":429,"parameters":{"retry_after":-2147483648}}`,
		`{"description":"<webhook>","error_code":409}`, `{"description":"x","error_code":400}`, "null", "",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		c := client(t, "http://127.0.0.1")
		c.SetTransport(roundTrip(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(body))}, nil
		}))
		r := newRig(t, func(r *rig) { r.set.Bot = c })
		r.put(r.ask(1))
		for _, r.set.Commands = range []bool{false, true} {
			poll, send := r.poll(), r.send()
			r.check(poll >= 0 && poll <= 30*time.Second && send > 0, "pauses of %v and %v", poll, send)
		}
		r.restart()
		r.wantApprovals()
	})
}
