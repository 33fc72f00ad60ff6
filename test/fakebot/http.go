package fakebot

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Start serves the bot on loopback until the test ends, and returns the api_url.
func (b *Bot) Start(t testing.TB) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Serve(l))
	return "http://" + l.Addr().String()
}

// Serve serves the bot on l in the background, until stop is called.
func (b *Bot) Serve(l net.Listener) (stop func()) {
	server := &http.Server{Handler: b}
	go func() { _ = server.Serve(l) }()
	return func() { _ = server.Close() }
}

// ServeHTTP answers /botTOKEN/method. Unlike Telegram it refuses a parameter
// that it does not know, so that a misspelt one cannot pass.
func (b *Bot) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path, isBot := strings.CutPrefix(r.URL.Path, "/bot")
	token, method, _ := strings.Cut(path, "/")
	id, _, _ := strings.Cut(token, ":")
	_, badID := strconv.ParseInt(id, 10, 64)
	p, badParams := readParams(r)
	var result any
	var err *Error
	switch {
	case !isBot || badID != nil:
		err = &Error{Code: 404, Description: "Not Found"}
	case token != Token:
		err = Unauthorized()
	case badParams != nil:
		err = BadRequest(badParams.Error())
	case method == "getUpdates":
		result, err = b.longPoll(r.Context(), p)
	default:
		result, err = b.Call(method, p)
	}
	reply(w, r, result, err)
}

func readParams(r *http.Request) (p Params, err error) {
	var body []byte
	if strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/form-data") {
		body, p.Document, err = readForm(r)
	} else if r.Header.Get("Content-Type") == "application/json" { // Telegram would not look at another
		body, err = io.ReadAll(r.Body)
	}
	if err != nil || len(body) == 0 {
		return p, err
	}
	dec := json.NewDecoder(bytes.NewReader(body))
	dec.DisallowUnknownFields()
	return p, dec.Decode(&p)
}

// readForm turns the fields of an upload into JSON.
func readForm(r *http.Request) (body []byte, doc *Document, err error) {
	if err := r.ParseMultipartForm(2 * maxDocument); err != nil {
		return nil, nil, err
	}
	fields := map[string]any{}
	for name, values := range r.MultipartForm.Value {
		fields[name] = json.RawMessage(values[0])
		if name == "caption" || name == "parse_mode" {
			fields[name] = values[0]
		}
	}
	if f, header, err := r.FormFile("document"); err == nil {
		defer f.Close()
		doc = &Document{Name: header.Filename}
		doc.Data, err = io.ReadAll(f)
		if err != nil {
			return nil, nil, err
		}
	}
	body, err = json.Marshal(fields)
	return body, doc, err
}

// longPoll waits for an update, a rival or the timeout, in real time.
func (b *Bot) longPoll(ctx context.Context, p Params) (any, *Error) {
	done := b.change()
	if b.repeated(p, 3*time.Second) {
		p.Timeout = max(p.Timeout, 3)
	}
	result, err := b.call("getUpdates", p)
	if updates, _ := result.([]Update); err != nil || len(updates) > 0 || p.Timeout <= 0 {
		done()
		return result, err
	}
	me := &waiter{}
	b.waiting = me
	done()

	ctx, cancel := context.WithTimeout(ctx, time.Duration(min(p.Timeout, 50))*time.Second)
	defer cancel()
	defer b.change()()
	for me.ended == nil && !b.revoked && ctx.Err() == nil && len(b.pending()) == 0 {
		changed := b.nextChange()
		b.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		b.mu.Lock()
	}
	if b.waiting == me {
		b.waiting = nil
	}
	if b.revoked {
		return nil, Unauthorized()
	}
	updates := b.pending()
	return updates[:min(len(updates), 100)], me.ended
}

func reply(w http.ResponseWriter, r *http.Request, result any, err *Error) {
	w.Header().Set("Content-Type", "application/json")
	body := map[string]any{"ok": true, "result": result}
	switch existed, unhooked := result.(Unhooked); {
	case unhooked:
		body["result"], body["description"] = true, "Webhook is already deleted"
		if existed {
			body["description"] = "Webhook was deleted"
		}
	case err == nil:
	case err.Code == 0:
		if err.Description == timedOut {
			<-r.Context().Done()
		}
		panic(http.ErrAbortHandler)
	case err.Description == htmlPage:
		w.Header().Set("Content-Type", "text/html")
		w.WriteHeader(err.Code)
		_, _ = io.WriteString(w, htmlPage)
		return
	default:
		body = map[string]any{"ok": false, "error_code": err.Code, "description": err.Description}
		if err.RetryAfter != 0 {
			body["parameters"] = map[string]int{"retry_after": err.RetryAfter}
			w.Header().Set("Retry-After", strconv.Itoa(err.RetryAfter))
		}
		if err.MigrateTo != 0 {
			body["parameters"] = map[string]int64{"migrate_to_chat_id": err.MigrateTo}
		}
		w.WriteHeader(err.Code)
	}
	_ = json.NewEncoder(w).Encode(body)
}
