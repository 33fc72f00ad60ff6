package host

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/history"
	"pullgate/internal/gate/saved"
	"pullgate/internal/gate/status"
	"pullgate/internal/gitstore"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// Each archive in testdata holds the state directory and the spool as a released
// pullgate left them. Every later one must open them whole. Add one with each new
// format, and never change or remove one.
var freeze = flag.String("freeze", "", "write what this pullgate stores to a new archive `FILE`")

// The archives name their scratch directory so.
const frozenRoot = "/FROZEN-ROOT"

// frozenClock keeps the questions in the archives from expiring.
type frozenClock struct {
	clock
	now *time.Time
}

func (c frozenClock) Now() time.Time {
	*c.now = c.now.Add(time.Second)
	return *c.now
}

// frozenRig has a config whose digest does not depend on the scratch directory or
// the user; package config holds the real digest still.
func frozenRig(t *testing.T, minute int) rig {
	r := newRig(t, "on_failure = 'rollback'\nsync.to = '$ROOT/live'\nlimits.keep_within = '1h'\ndiff.show = 'patch'")
	r.w.Clock = frozenClock{clock{t.Context()}, new(time.Date(2026, 1, 2, 10, minute, 0, 0, time.UTC))}
	r.w.Config = func() (gate.Rules, error) {
		rules, err := r.configure()
		rules.Digest, rules.URL, rules.Host = digest.Sum{1}, "ssh://git@git.example.com/ops/web", "web1"
		return rules, err
	}
	return r
}

func (r rig) status(t *testing.T) status.Status {
	t.Helper()
	s, err := drive.ReadStatus(r.w, true)
	must(t, err)
	return s
}

// tap answers the newest ask in the outbox.
func (r rig) tap(t *testing.T, action spool.Action) {
	t.Helper()
	var code spool.Code
	for _, m := range r.outbox(t) {
		if m.Kind == spool.Ask {
			code = m.Code
		}
	}
	data, err := json.Marshal(spool.Approval{Code: code, Action: action})
	must(t, err, os.WriteFile(r.inSpool("inbox/"+spool.Seq(0).Next(r.w.Clock.Now()).File()), data, 0o600))
}

func (r rig) outbox(t *testing.T) (all []spool.Message) {
	t.Helper()
	waiting, err := r.w.Spool.Outbox()
	must(t, err)
	for _, w := range waiting {
		data, err := os.ReadFile(r.inSpool("outbox/" + w.Seq.File()))
		m, parseErr := spool.ParseMessage(data)
		must(t, err, parseErr)
		all = append(all, m)
	}
	return all
}

func (r rig) live(t *testing.T) string {
	t.Helper()
	data, err := os.ReadFile(r.root + "/live/file")
	must(t, err)
	return string(data)
}

// story leaves an instance with a past, a skipped commit, a saved edit, a
// keep-or-revert window, a tap on Revert and a chat command.
func (r rig) story(t *testing.T) {
	var tip repo.SHA
	push := func(text string, answers ...spool.Action) {
		var err error
		tip, err = gitstore.WriteCommit(r.root+"/repo.git", "main", gitstore.Sample{Parent: tip, Author: "Test Author", Message: text,
			Time: r.w.Clock.Now(), Files: map[string]gitstore.SampleFile{"file": {Data: []byte(text)}, "long": {Data: bytes.Repeat([]byte(text+"\n"), 600)}}})
		must(t, err, drive.Run(r.w))
		for _, action := range answers {
			r.tap(t, action)
			must(t, drive.Apply(r.w))
		}
	}
	push("first", spool.ActionApply)
	push("second", spool.ActionApply, spool.ActionKeep)
	push("skipped", spool.ActionSkip)
	must(t, os.WriteFile(r.root+"/live/file", []byte("by hand"), 0o644))
	push("third", spool.ActionApply)
	r.tap(t, spool.ActionRevert)
	must(t, os.WriteFile(r.inSpool("requests/"+spool.Seq(1).File()), []byte(`{"command":"status"}`), 0o600),
		r.w.Store.SetServed([]time.Time{r.w.Clock.Now()}), r.w.Store.Pause(gate.PausedByChat), os.RemoveAll(r.root+"/repo.git"))
}

// sequel goes on from the story, with the server gone.
func (r rig) sequel(t *testing.T) {
	events, err := r.History()
	served, servedErr := r.w.Store.Served()
	paused, pausedErr := r.w.Store.Paused()
	must(t, err, servedErr, pausedErr)
	var applied []repo.SHA
	for _, e := range events {
		if e.Event == history.Applied {
			applied = append(applied, e.SHA)
		}
	}
	s, outbox := r.status(t), r.outbox(t)
	if len(events) != 17 || len(applied) != 3 || *s.Applied != applied[2] || s.KeepBy == nil || paused != gate.PausedByChat ||
		len(served) != 1 || len(outbox) != 10 || outbox[0].Attachment == nil {
		t.Fatalf("%d events, %d messages, paused by %q, status %+v", len(events), len(outbox), paused, s)
	}

	must(t, drive.Requests(r.w))
	if outbox = r.outbox(t); len(outbox) != 11 {
		t.Fatalf("the chat command got no answer: %d messages", len(outbox))
	}
	must(t, drive.Apply(r.w))
	if s := r.status(t); *s.Applied != applied[1] || r.live(t) != "by hand" {
		t.Fatalf("the revert left %q and %+v", r.live(t), s)
	}
	must(t, drive.Resume(r.w, "root"))
	_, err = drive.Rollback(r.w, "")
	must(t, err)
	r.tap(t, spool.ActionApply)
	must(t, drive.Apply(r.w))
	data, err := r.w.Store.Load()
	state, stateErr := saved.Read(data, r.w)
	must(t, err, stateErr)
	if state.Applied.SHA != applied[0] || r.live(t) != "first" || state.Marks[0].Why != verdict.Skipped {
		t.Fatalf("the rollback left %q and %s", r.live(t), data)
	}
	r.unbroken(t, state.LastEvent)
}

func TestWhatThisVersionStoresOpensWhole(t *testing.T) {
	r := frozenRig(t, 0)
	r.story(t)
	if *freeze != "" {
		r.pack(t, *freeze)
	}
	r.sequel(t)
}

func TestWhatEveryReleaseStoredOpensWhole(t *testing.T) {
	archives, _ := filepath.Glob("testdata/*.tar.gz")
	if len(archives) == 0 {
		t.Fatal("no archives")
	}
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			r := frozenRig(t, 30)
			r.unpack(t, archive)
			r.sequel(t)
		})
	}
}

func (r rig) pack(t *testing.T, archive string) {
	f, err := os.OpenFile(archive, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	must(t, err)
	zip := gzip.NewWriter(f)
	out := tar.NewWriter(zip)
	for _, top := range []string{"state", "spool", "live"} {
		must(t, fs.WalkDir(os.DirFS(r.root), top, func(name string, e fs.DirEntry, err error) error {
			info, infoErr := e.Info()
			must(t, err, infoErr)
			// A copy of an edited file lies under that file's whole path.
			frozenName := strings.ReplaceAll(name, r.root, frozenRoot)
			if _, below, copied := strings.Cut(frozenName, ".host/"); copied && !strings.HasPrefix("/"+below, frozenRoot) {
				return nil
			}
			if e.IsDir() {
				return out.WriteHeader(&tar.Header{Name: frozenName + "/", Mode: int64(info.Mode().Perm())})
			}
			data, err := os.ReadFile(filepath.Join(r.root, name))
			data = bytes.ReplaceAll(data, []byte(r.root), []byte(frozenRoot))
			must(t, err, out.WriteHeader(&tar.Header{Name: frozenName, Mode: int64(info.Mode().Perm()), Size: int64(len(data))}))
			_, err = out.Write(data)
			return err
		}))
	}
	must(t, out.Close(), zip.Close(), f.Close())
}

func (r rig) unpack(t *testing.T, archive string) {
	packed, err := os.ReadFile(archive)
	must(t, err)
	zip, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	for in := tar.NewReader(zip); ; {
		h, err := in.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		data, readErr := io.ReadAll(in)
		must(t, err, readErr)
		path := filepath.Join(r.root, strings.ReplaceAll(h.Name, frozenRoot, r.root))
		if strings.HasSuffix(h.Name, "/") {
			err = os.MkdirAll(path, 0o700)
		} else {
			err = os.WriteFile(path, bytes.ReplaceAll(data, []byte(frozenRoot), []byte(r.root)), 0o600)
		}
		must(t, err, os.Chmod(path, fs.FileMode(h.Mode)))
	}
}
