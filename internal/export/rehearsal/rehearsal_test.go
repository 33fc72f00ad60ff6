package rehearsal_test

import (
	"crypto/sha1"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"pullgate/internal/command"
	"pullgate/internal/export/filesync"
	"pullgate/internal/export/rehearsal"
	"pullgate/internal/export/syncplan"
	"pullgate/internal/repo"
	"pullgate/test/thread"
	"pullgate/test/tools"
)

func TestMain(m *testing.M) {
	if status, handled := rehearsal.Main(os.Args[1:]); handled {
		syscall.Exit(status) // os.Exit waits a second under the race detector
	}
	m.Run()
}

type files map[string]string

// host is a file system that only the test sees.
type host struct {
	*testing.T
	rehearsal.Stage
	top     string
	places  syncplan.Places
	applied syncplan.Release
	blobs   map[repo.SHA]string
}

func newHost(t *testing.T, has files) *host {
	h := &host{T: t, top: tools.Dir(t), blobs: map[repo.SHA]string{}}
	thread.Tmpfs(t, h.top, "16m")
	h.Files = filesync.Files{Name: "web", State: h.top + "/state", Locked: func() bool { return false },
		Blob: func(id repo.SHA) (io.ReadCloser, error) {
			if text, ok := h.blobs[id]; ok {
				return io.NopCloser(strings.NewReader(text)), nil
			}
			return nil, repo.ErrDamaged
		}}
	h.must(os.Mkdir(h.Files.State, 0o700))
	h.write(has)
	return h
}

func (h *host) must(errs ...error) {
	h.Helper()
	if err := errors.Join(errs...); err != nil {
		h.Fatal(err)
	}
}

func (h *host) write(all files) {
	for path, text := range all {
		at := filepath.Join(h.top, path)
		h.must(os.MkdirAll(filepath.Dir(at), 0o755), os.WriteFile(at, []byte(text), 0o644))
	}
}

func (h *host) mount(dir string) {
	h.must(os.MkdirAll(h.top+"/"+dir, 0o755), unix.Mount("tmpfs", h.top+"/"+dir, "tmpfs", 0, "mode=755"))
}

func (h *host) place(from, to string) *syncplan.Place {
	h.places = append(h.places, syncplan.Place{From: from, To: h.top + "/" + to})
	return &h.places[len(h.places)-1]
}

// release makes a template's result of each text that starts with "made".
func (h *host) release(commit files) syncplan.Release {
	var entries []repo.Entry
	for _, path := range slices.Sorted(maps.Keys(commit)) {
		text := commit[path]
		e := repo.Entry{Path: path, Mode: repo.ModeFile, Size: int64(len(text))}
		e.ID = sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(text), text))
		if strings.HasPrefix(text, "made") {
			e.Made = &repo.Made{Text: func() ([]byte, error) { return []byte(text), nil }}
		} else {
			h.blobs[e.ID] = text
		}
		entries = append(entries, e)
	}
	return syncplan.Release{Tree: repo.NewTree(repo.SHA{}, entries), Places: h.places}
}

func (h *host) plan(commit files, failed ...syncplan.Release) syncplan.Plan {
	h.Helper()
	job := syncplan.Job{Places: h.places, Want: h.release(commit), Applied: h.applied, Failed: failed, SaveAs: 1}
	survey, err := syncplan.Make(job, h.Files.Inspect)
	h.must(err, survey.Obstacle)
	return survey.Plan
}

func (h *host) apply(commit files) {
	h.Helper()
	plan := h.plan(commit)
	h.must(h.Files.Prepare(plan))
	_, err := h.Files.Sync(plan)
	h.must(err)
	h.applied = h.release(commit)
}

// snapshot changes with any write, since that moves a ctime.
func (h *host) snapshot() files {
	all := files{}
	h.must(filepath.Walk(h.top, func(at string, info fs.FileInfo, err error) error {
		if err == nil {
			st := info.Sys().(*syscall.Stat_t)
			all[at] = fmt.Sprint(st.Ino, st.Mode, st.Size, st.Ctim)
		}
		return err
	}))
	all[h.Files.State] = "had the nameless file of blobs"
	mounts, err := os.ReadFile("/proc/thread-self/mounts")
	h.must(err)
	all["mounts"] = string(mounts)
	return all
}

func (h *host) sh(scripts ...string) (specs []command.Spec) {
	for _, script := range scripts {
		specs = append(specs, command.Spec{Role: command.Validate, Argv: []string{"/bin/sh", "-ec", script},
			Env: []string{"PATH=/usr/bin:/bin"}, Dir: h.top, Timeout: time.Minute})
	}
	return specs
}

// sees holds a script to its output in the view, and the host to what it was.
func (h *host) sees(plan syncplan.Plan, script, want string) {
	h.Helper()
	before := h.snapshot()
	h.must(h.probe(plan))
	results, err := h.Stage.Run(plan, h.sh(script))
	h.must(err)
	if got := strings.Join(strings.Fields(string(results[0].Output)), " "); got != want || results[0].Outcome != command.Passed {
		h.Errorf("%s: %s\n got: %s\nwant: %s", script, results[0].Detail, got, want)
	}
	if after := h.snapshot(); !maps.Equal(before, after) {
		h.Errorf("the rehearsal changed the host from\n%q to\n%q", before, after)
	}
}

const listing = "grep -rs '' %s | sort"

func TestTheNewFilesOfEveryPlaceLieBesideTheHostsOwn(t *testing.T) {
	h := newHost(t, files{"etc/web/own": "own", "etc/motd": "old", "etc/hosts": "own"})
	h.place("web", "etc/web")
	h.place("inner", "etc/web/inner")
	h.place("motd", "etc/motd")
	h.apply(files{"web/a": "1", "web/gone": "1", "web/edited": "1", "web/dir/x": "1", "inner/i": "1", "motd": "1"})
	h.write(files{"etc/web/edited": "by hand"})
	h.place("new", "srv/a, b:c\\/new")
	next := files{"web/a": "2", "web/edited": "1", "web/dir": "2", "web/sub/\xe9": "", "inner/i": "made", "motd": "2", "new/n": "2"}
	const want = `etc/hosts:own etc/motd:2 etc/web/a:2 etc/web/dir:2 etc/web/edited:1 etc/web/inner/i:made etc/web/own:own srv/a, b:c\/new/n:2`
	script := fmt.Sprintf(listing, "etc srv") + `; test -f "$(printf 'etc/web/sub/\351')"`
	h.sees(h.plan(next), script, want)

	h.write(files{"etc/web/.pullgate-tmp.web": "", "etc/.pullgate-tmp.web": ""})
	h.sees(h.plan(next, h.release(files{"web/a": "failed"})), script, want)
}

func TestMountsInAPlaceShowAndAreNotWritten(t *testing.T) {
	h := newHost(t, files{"etc/resolv": "", "elsewhere": "bound"})
	h.mount("etc/hidden/gone")
	for _, dir := range []string{"etc/hidden", "etc/a disk", "etc/a disk/deep", "etc/data", "etc/data/conf"} {
		h.mount(dir)
		h.write(files{dir + "/own": "own"})
	}
	h.must(unix.Mount(h.top+"/elsewhere", h.top+"/etc/resolv", "", unix.MS_BIND, ""))
	h.must(unix.Mount("", h.top, "", unix.MS_REC|unix.MS_SHARED, "")) // as under systemd
	h.place("", "etc")
	h.apply(files{"a disk/old": "1"})
	h.sees(h.plan(files{"a disk/new": "2", "data/conf/sub/new": "2"}), fmt.Sprintf(listing, "etc"),
		"etc/a disk/deep/own:own etc/a disk/new:2 etc/a disk/own:own etc/data/conf/own:own etc/data/conf/sub/new:2 "+
			"etc/data/own:own etc/hidden/own:own etc/resolv:bound")
}

func TestAPlaceBehindRootsLink(t *testing.T) {
	h := newHost(t, nil)
	h.mount("disk")
	h.must(os.Symlink(h.top+"/disk", h.top+"/srv"))
	h.place("", "srv/web")
	h.sees(h.plan(files{"a": "new"}), "cat srv/web/a", "new")
}

func TestANewPlaceInTheRootDirectory(t *testing.T) {
	h := newHost(t, files{"own": "own"})
	const to = "/pullgate-rehearsal-test"
	h.places = syncplan.Places{{To: to}}
	h.sees(h.plan(files{"a": "new "}), "cat "+to+"/a own; test -c /dev/null; test -d /proc/self", "new own")
	if _, err := os.Lstat(to); !errors.Is(err, fs.ErrNotExist) {
		t.Error("the rehearsal wrote to the real root directory", os.RemoveAll(to))
	}
}

func TestAServicesDirectoryKeepsItsOwnerAndMode(t *testing.T) {
	h := newHost(t, files{"app/own": ""})
	h.must(os.Chown(h.top+"/app", 4242, 4243), unix.Chmod(h.top+"/app", 0o2750))
	p := h.place("", "app")
	p.Owner, p.Mode = syncplan.Owner{Name: "app", UID: 4242, GID: 4243}, 0o640
	h.sees(h.plan(files{"a": "new"}), "stat -c '%a %u:%g' app app/a", "2750 4242:4243 640 4242:4243")
}

func TestTheFirstFailureEndsIt(t *testing.T) {
	h := newHost(t, nil)
	var log strings.Builder
	h.Stage = rehearsal.Stage{Files: h.Files, Output: &log}
	h.place("", "etc")
	results, err := h.Stage.Run(h.plan(files{"a": "bad"}), h.sh("true", "cat etc/a; exit 3", "echo never"))
	h.must(err)
	if len(results) != 2 || results[1].Outcome != command.Failed || log.String() != "validate: bad\n" {
		t.Errorf("got %+v, and the log has %q", results, log.String())
	}
}

func TestNothingThatValidateStartedOutlivesIt(t *testing.T) {
	h := newHost(t, files{"etc/own": ""})
	h.place("", "etc")
	h.must(unix.Mkfifo(h.top+"/fifo", 0o600))
	fifo, err := os.OpenFile(h.top+"/fifo", os.O_RDONLY|unix.O_NONBLOCK, 0)
	h.must(err)
	defer fifo.Close()
	_, err = h.Stage.Run(h.plan(files{"a": ""}), h.sh("exec 3>fifo; echo started >&3; sleep 100 &"))
	h.must(err, fifo.SetReadDeadline(time.Now().Add(30*time.Second)))
	if said, err := io.ReadAll(fifo); err != nil || string(said) != "started\n" {
		t.Errorf("got %q, %v", said, err)
	}
}

func TestAHostThatCannotRehearseRunsNothing(t *testing.T) {
	for cause, hinder := range map[string]func(*host){
		"no mount namespace": func(h *host) { thread.Keep(h.T) },
		"no overlay can be laid on": func(h *host) { // the kernel stacks only two
			for _, layer := range []string{"1", "2"} {
				at := h.top + "/" + layer
				h.write(files{layer + "/upper/" + layer: "", layer + "/work/x": ""})
				h.must(unix.Mount("overlay", h.top+"/etc", "overlay", 0,
					"lowerdir="+h.top+"/etc,upperdir="+at+"/upper,workdir="+at+"/work"))
			}
		},
	} {
		t.Run(cause, func(t *testing.T) {
			h := newHost(t, files{"etc/own": ""})
			h.place("", "etc")
			hinder(h)
			plan := h.plan(files{"a": "new"})
			results, err := h.Stage.Run(plan, h.sh("true"))
			for _, err := range []error{h.probe(plan), err} {
				if o, ok := errors.AsType[*syncplan.Obstacle](err); !ok || !strings.Contains(o.Cause, cause) || results != nil {
					t.Errorf("got %v, %v", results, err)
				}
			}
		})
	}
}

func TestADamagedBlobIsNoFailureOfValidate(t *testing.T) {
	h := newHost(t, nil)
	h.place("", "etc")
	plan := h.plan(files{"a": "new"})
	clear(h.blobs)
	if _, err := h.Stage.Run(plan, h.sh("true")); !errors.Is(err, repo.ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

// What gob leaves out, the rehearsal's sync would lack. What lies in a map is not
// searched for spots.
func TestAPlanReachesTheChildWhole(t *testing.T) {
	var check func(at string, typ reflect.Type, inMap bool)
	check = func(at string, typ reflect.Type, inMap bool) {
		switch kind := typ.Kind(); {
		case typ == reflect.TypeFor[repo.Made]():
		case kind == reflect.Func, kind == reflect.Interface, inMap && typ == reflect.TypeFor[syncplan.Spot]():
			t.Errorf("%s cannot be rehearsed", at)
		case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Array, kind == reflect.Map:
			check(at, typ.Elem(), inMap || kind == reflect.Map || kind == reflect.Array)
		case kind == reflect.Struct:
			for field := range typ.Fields() {
				if !field.IsExported() {
					t.Errorf("%s.%s is not exported", at, field.Name)
				}
				check(at+"."+field.Name, field.Type, inMap)
			}
		}
	}
	check("Plan", reflect.TypeFor[syncplan.Plan](), false)
}

func (h *host) probe(plan syncplan.Plan) error {
	_, err := h.Stage.Run(plan, nil)
	return err
}
