//go:build e2e

package gitstore

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pullgate/internal/repo"
	"pullgate/test/tools"
)

// scene is a store just before a fetch that has much to write.
type scene struct {
	job
	tip  repo.SHA
	want map[repo.SHA]files
}

func scenes(t *testing.T) map[string]scene {
	source := sampleRepo(t)
	first := scene{job: job{Dir: filepath.Join(t.TempDir(), "repo.git"), Remote: localRemote(source)}, tip: push(source, repo.SHA{}, files{"a": "a"})}
	first.want = map[repo.SHA]files{first.tip: {"a": "a"}}

	of := func(f forsaken) scene {
		return scene{job{f.dir, f.remote, f.keep}, f.tip, map[repo.SHA]files{f.tip: f.tipFiles, f.keep.Applied: f.appliedFiles}}
	}
	damaged := newForsaken(t)
	rot(t, damaged.pack+".pack", cut(0.8))
	rot(t, damaged.pack+".idx", cut(0))

	full := newForsaken(t)
	for i := range maxPacks - 1 {
		wantFetch(t, full.Store, full.keep, full.tip)
		full.tipFiles = files{"a": prose(i)}
		full.tip = push(full.remote.URL, full.tip, full.tipFiles)
	}
	return map[string]scene{"first fetch": first, "repair": of(damaged), "compaction": of(full)}
}

// replay does the scene's job on a copy of its store, under strace.
func (s scene) replay(t *testing.T, straceArgs ...string) (dir, trace string, err error) {
	scratch := t.TempDir()
	if _, err := os.Stat(s.Dir); err == nil {
		check(t, exec.Command("cp", "-a", s.Dir, scratch).Run())
	}
	s.Dir = scratch + "/repo.git"
	err = s.command(append([]string{tools.Need(t, "strace"), "-y", "-o", scratch + "/trace"}, straceArgs...)...).Run()
	return s.Dir, string(must(os.ReadFile(scratch + "/trace"))), err
}

func TestE2EAKillAtAnyStepCostsNothing(t *testing.T) {
	for name, scene := range scenes(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kills := 0
			for _, call := range []string{"mkdirat", "fsync", "/^renameat", "unlinkat", "utimensat"} {
				for n := 1; ; n++ {
					dir, trace, err := scene.replay(t, "-e", "trace="+call, "-e", fmt.Sprintf("inject=%s:signal=KILL:when=%d", call, n))
					if err == nil {
						break
					} else if !strings.Contains(trace, "killed by SIGKILL") {
						t.Fatalf("%v\n%s", err, trace)
					}
					if kills++; call == "unlinkat" && n > 20 {
						n += 10 // each of the old packs goes in the same way
					}
					s := openStore(t, dir, scene.Remote)
					wantFetch(t, s, scene.Keep, scene.tip)
					check(t, s.Pin(scene.Keep))
					for id, want := range scene.want {
						wantFiles(t, s, id, want)
					}
					wantFsck(t, s)
				}
			}
			if t.Log(kills, "kills"); kills < 15 {
				t.Error("too few steps were tried")
			}
		})
	}
}

// A kill leaves the page cache in place, so what a power cut would spare is
// checked by the order of the calls.
func TestE2ENothingIsPublishedOrDroppedBeforeItsSync(t *testing.T) {
	var (
		synced  = regexp.MustCompile(`^fsync\(\d+<(.*)>\)`)
		renamed = regexp.MustCompile(`^renameat2?\(\d+<(.*?)>, "(.*?)", \d+<.*?>, "(.*?)"`)
		dropped = regexp.MustCompile(`^unlinkat\(.*/pack-\w+\.pack".* = 0`)
	)
	_, trace, err := scenes(t)["compaction"].replay(t, "-e", "trace=fsync,/^renameat,unlinkat")
	check(t, err)
	var steps []string
	durable, pending := map[string]bool{}, ""
	for line := range strings.Lines(trace) {
		if m := synced.FindStringSubmatch(line); m != nil {
			if durable[m[1]] = true; m[1] == pending {
				pending = ""
			}
		} else if m := renamed.FindStringSubmatch(line); m != nil {
			if !durable[m[1]+"/"+m[2]] || pending != "" {
				t.Errorf("the file, or the step before, is not synced: %s", line)
			}
			pending, steps = m[1], append(steps, regexp.MustCompile(`-?[0-9a-f]{40}`).ReplaceAllString(m[3], ""))
		} else if dropped.MatchString(line) && pending == "" {
			steps = append(steps, "drop")
		}
	}
	if got := strings.Join(slices.Compact(steps), " "); !strings.HasPrefix(got, "pack.pack pack.idx tip config pack.pack pack.idx drop") || pending != "" {
		t.Errorf("the steps are: %s", got)
	}
}

func TestE2EAFullDiskDuringARepairLosesNothing(t *testing.T) {
	scene := scenes(t)["repair"]
	for n := 1; ; n++ {
		dir, trace, err := scene.replay(t, "-e", "trace=fsync", "-e", fmt.Sprintf("inject=fsync:error=ENOSPC:when=%d", n))
		if !strings.Contains(trace, "INJECTED") {
			if check(t, err); n < 5 {
				t.Error("too few steps were tried")
			}
			return
		}
		s := openStore(t, dir, scene.Remote)
		wantFetch(t, s, scene.Keep, scene.tip)
		wantFiles(t, s, scene.Keep.Applied, scene.want[scene.Keep.Applied])
	}
}
