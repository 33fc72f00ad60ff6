// Package frozen keeps samples of all that pullgate stores as JSON, a line each.
// The simulators fail on a key that no sample has, and -freeze then adds one.
// Lines are only ever added: every later pullgate must open them whole.
package frozen

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"testing"

	"pullgate/internal/gate"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

var freeze = flag.Bool("freeze", false, "add a sample for each stored key that has none")

// Format names a file of samples.
type Format string

const (
	State    Format = "state"
	History  Format = "history"
	Outbox   Format = "outbox"
	Inbox    Format = "inbox"
	Requests Format = "requests"
	Listener Format = "listener"
	Order    Format = "order"
	Report   Format = "report"
)

func (f Format) path() string {
	_, self, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(self), "testdata", string(f)+".jsonl")
}

func (f Format) samples(t testing.TB) [][]byte {
	t.Helper()
	data, err := os.ReadFile(f.path())
	if err != nil {
		t.Fatal(err)
	}
	return slices.Collect(bytes.Lines(data))
}

// OpensWhole requires that what open makes of each sample, stored again, has
// every value that the sample had.
func OpensWhole[T any](t *testing.T, f Format, open func([]byte) (T, error)) {
	t.Helper()
	samples := f.samples(t)
	if len(samples) == 0 {
		t.Errorf("%s is empty", f.path())
	}
	for i, sample := range samples {
		if f == State && earlier(sample) { // it is converted, which has a test of its own
			continue
		}
		opened, err := open(sample)
		if err != nil {
			t.Errorf("%s:%d: %v", f.path(), i+1, err)
			continue
		}
		if again := encode(t, opened); !within(decode(t, sample), decode(t, again)) {
			t.Errorf("%s:%d lost a value. It is now:\n%s", f.path(), i+1, again)
		}
	}
}

// earlier reports a state of an earlier version.
func earlier(state []byte) bool {
	return !bytes.HasPrefix(state, fmt.Appendf(nil, `{"version":%d,`, gate.StateVersion))
}

// within reports that now has all that old has. It may have more keys.
func within(old, now any) bool {
	switch old := old.(type) {
	case map[string]any:
		now, _ := now.(map[string]any)
		for key, value := range old {
			if !within(value, now[key]) {
				return false
			}
		}
		return true
	case []any:
		now, _ := now.([]any)
		return slices.EqualFunc(old, now, within)
	}
	return reflect.DeepEqual(old, now)
}

// Watcher compares what a simulator stores with the samples.
type Watcher struct {
	t     *testing.T
	known map[Format]map[string]bool
	seen  map[string]bool
}

// Watch starts a Watcher.
func Watch(t *testing.T) *Watcher {
	return &Watcher{t, map[Format]map[string]bool{}, map[string]bool{}}
}

// Host looks at the host's files before each call that writes.
func (w *Watcher) Host(h *fake.Host) {
	next := h.Intercept
	h.Intercept = func(c fake.Call) fake.Way {
		if c.Writes {
			w.look(h)
		}
		return next(c)
	}
}

func (w *Watcher) look(h *fake.Host) {
	w.See(State, h.Store.Data)
	w.See(Listener, h.ListenerState)
	for _, e := range h.Store.History[max(0, len(h.Store.History)-3):] {
		w.See(History, encode(w.t, e))
	}
	for _, letter := range h.Spool.Outbox {
		w.See(Outbox, encode(w.t, letter.Message))
	}
	for _, file := range h.Spool.Inbox {
		if _, err := spool.ParseApproval(file.Data); err == nil { // a story may forge one
			w.See(Inbox, file.Data)
		}
	}
	for _, file := range h.Spool.Requests {
		w.See(Requests, file.Data)
	}
}

// See looks at one file. It passes over one that a story damaged, or dressed up as old.
func (w *Watcher) See(f Format, data []byte) {
	if w.seen[string(data)] || !json.Valid(data) || f == State && earlier(data) {
		return
	}
	w.seen[string(data)] = true
	if w.known[f] == nil {
		w.known[f] = map[string]bool{}
		for _, sample := range f.samples(w.t) {
			learn(w.known[f], "", decode(w.t, sample))
		}
	}
	switch news := learn(w.known[f], "", decode(w.t, data)); {
	case len(news) == 0:
	case *freeze:
		samples := append(f.samples(w.t), encode(w.t, json.RawMessage(data)), []byte("\n"))
		if err := os.WriteFile(f.path(), slices.Concat(samples...), 0o644); err != nil {
			w.t.Fatal(err)
		}
	default:
		w.t.Errorf("no sample in %s has %q; to add one, run this test with -freeze", f.path(), news)
	}
}

// word is a key or a value of a fixed list, unlike a path, a SHA or a host.
var word = regexp.MustCompile(`^[a-z_]+$`)

// learn adds the keys of a value to known, and gives those that are new. At the
// top, where a file says what it is, each word counts as a key.
func learn(known map[string]bool, path string, value any) (news []string) {
	if !known[path] {
		known[path], news = true, []string{path}
	}
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			if text, _ := inner.(string); !word.MatchString(key) {
				key = "*"
			} else if path == "" && word.MatchString(text) {
				key += "=" + text
			}
			news = append(news, learn(known, path+"."+key, inner)...)
		}
	case []any:
		for _, inner := range value {
			news = append(news, learn(known, path, inner)...)
		}
	}
	return news
}

func encode(t testing.TB, value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func decode(t testing.TB, data []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatal(err)
	}
	return value
}
