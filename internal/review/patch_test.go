package review_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pullgate/internal/command"
	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/message"
	"pullgate/internal/pattern"
	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/test/sim/fake"
	"pullgate/test/tools"
)

// git is a scratch repo of the real git command.
type git struct {
	t   *testing.T
	dir string
}

func newGit(t *testing.T) git {
	tools.Need(t, "git")
	g := git{t, t.TempDir()}
	g.run("", "init", "-q", "-b", "main")
	return g
}

func (g git) run(input string, args ...string) string {
	g.t.Helper()
	cmd := exec.Command("git", args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stderr = g.dir, strings.NewReader(input), &stderr
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null"}
	out, err := cmd.Output()
	if err != nil {
		g.t.Fatalf("git %s: %v: %s\ninput:\n%s", args, err, &stderr, input)
	}
	return string(out)
}

// commit makes the branch hold just these files.
func (g git) commit(branch string, files fake.Tree) {
	in := "commit refs/heads/" + branch + "\ncommitter Test Author <ops@example.com> 0 +0000\ndata 0\n"
	for path, f := range files {
		quoted := ""
		for _, c := range []byte(path) {
			quoted += fmt.Sprintf(`\%03o`, c)
		}
		if f.Mode == repo.ModeSubmodule {
			in += fmt.Sprintf("M 160000 %s \"%s\"\n", f.ID(), quoted)
		} else {
			in += fmt.Sprintf("M %o inline \"%s\"\ndata %d\n%s\n", f.Mode, quoted, len(f.Data), f.Data)
		}
	}
	g.run(in, "fast-import", "--quiet", "--force")
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func randomLines(r *rand.Rand, n int) (lines []string) {
	for range r.IntN(n + 1) {
		lines = append(lines, pick(r, "a", "b", "c", "", "}", "-- x", "++ y", "@@ z", `\ w`, "crlf\r", "\ttab", "\xff", fmt.Sprint(r.Int()))+"\n")
	}
	return lines
}

// evolve edits, moves, retypes, deletes and adds files.
func evolve(r *rand.Rand, old fake.Tree) fake.Tree {
	next := fake.Tree{}
	put := func(path string, f fake.File) {
		maps.DeleteFunc(next, func(p string, _ fake.File) bool {
			return strings.HasPrefix(p, path+"/") || strings.HasPrefix(path, p+"/")
		})
		next[path] = f
	}
	somePath := func() string {
		parts := make([]string, 1+r.IntN(3))
		for i := range parts {
			parts[i] = pick(r, "a", "a.b", "a0", "b", "with space", "tab\t", "new\nline", "ü", "\xfe", `q"\`, "-x")
		}
		return strings.Join(parts, "/")
	}
	someFile := func() fake.File {
		text := strings.Join(randomLines(r, 30), "") + pick(r, "", "", "no newline")
		return pick(r, fake.Text(text), fake.Text(text), fake.Text(text), fake.Script(text), fake.Text(""),
			fake.Symlink(pick(r, "a", "b/c")), fake.Submodule(pick(r, "m", "n")))
	}
	for _, path := range slices.Sorted(maps.Keys(old)) {
		switch f, regular := old[path], old[path].Mode == repo.ModeFile || old[path].Mode == repo.ModeExec; r.IntN(8) {
		case 0:
		case 1:
			put(somePath(), f)
		case 2:
			put(path, someFile())
		case 3, 4, 5:
			if lines := slices.Collect(strings.Lines(f.Data)); regular {
				for range r.IntN(4) {
					at := r.IntN(len(lines) + 1)
					lines = slices.Replace(lines, at, min(at+r.IntN(3), len(lines)), randomLines(r, 2)...)
				}
				f = fake.File{Mode: pick(r, f.Mode, f.Mode, repo.ModeExec, repo.ModeFile), Data: strings.Join(lines, "")}
			}
			fallthrough
		default:
			put(path, f)
		}
	}
	for range 1 + r.IntN(6) {
		put(somePath(), someFile())
	}
	return next
}

func TestChangedFilesCountsAndPatchesAgreeWithGit(t *testing.T) {
	g := newGit(t)
	for seed := range uint64(60) {
		rnd := rand.New(rand.NewPCG(seed, 0))
		old := evolve(rnd, evolve(rnd, nil))
		new := evolve(rnd, old)
		g.commit("old", old)
		g.commit("new", new)

		r := newRig(t, withPatch)
		q := r.change(old, new)
		plan, err := drive.Plan(r.World())
		if err != nil || len(plan.Omitted) > 0 {
			t.Fatalf("seed %d: plan: %v, omitted %q", seed, err, plan.Omitted)
		}
		if q.Attachment != nil && !bytes.Equal(q.Attachment.Data, plan.Diff) {
			t.Fatalf("seed %d: the attachment is not the plan's diff", seed)
		}
		g.run("", "read-tree", "old")
		g.run(string(plan.Diff), "apply", "--cached", "--whitespace=nowarn")
		if got, want := g.run("", "write-tree"), g.run("", "rev-parse", "new^{tree}"); got != want {
			t.Fatalf("seed %d: the patch does not lead to the new tree:\n%s", seed, plan.Diff)
		}

		r.tap(q)
		var changed []string
		for _, row := range strings.Split(g.run("", "diff-tree", "-r", "-z", "--no-renames", "--minimal", "--numstat", "old", "new"), "\x00") {
			cells := strings.SplitN(row, "\t", 3)
			if len(cells) < 3 {
				continue
			}
			changed = append(changed, cells[2])
			counts := regexp.MustCompile(`• ` + regexp.QuoteMeta(plain.Clean(cells[2])) + ` \((mode\)|[a-z, ]+ \+` + cells[0] + ` -` + cells[1] + `\))`)
			renamed := strings.Contains(q.text, "• "+plain.Clean(cells[2])+" → ") || strings.Contains(q.text, " → "+plain.Clean(cells[2])+" (renamed")
			if !counts.MatchString(q.text) && !renamed {
				t.Fatalf("seed %d: git counts %q:\n%s", seed, row, q.text)
			}
		}
		if slices.Sort(changed); !slices.Equal(r.Runner.Ran[1].Changed, changed) {
			t.Fatalf("seed %d: changed files are %q; git says %q", seed, r.Runner.Ran[1].Changed, changed)
		}
	}
}

func TestASmallDiffIsFoldedAndALargeOneAttachedWatchedFirst(t *testing.T) {
	r := newRig(t, func(r *gate.Rules) { r.Show, r.Watch = gate.ShowPatch, pattern.Globs{"z"} })
	q := r.change(fake.Tree{"a": fake.Text("before\n")}, fake.Tree{"a": fake.Text("after\n")})
	if !strings.Contains(q.text, "-before\n+after") || strings.Contains(q.Unfolded(), "+after") || q.Attachment != nil {
		t.Fatalf("the small diff is not folded into:\n%s", q.Message.Text)
	}
	q = r.ask(fake.Tree{"a": fake.Text(strings.Repeat("a line\n", 1000)), "z": fake.Text("watched\n")})
	r.says(q, "The diff follows as a file")
	if a := q.Attachment; !strings.HasSuffix(a.Name, ".diff") || !bytes.HasPrefix(a.Data, []byte("diff --git a/z b/z\n")) {
		t.Fatalf("the attachment is %s: %.50q", a.Name, a.Data)
	}
}

func TestWhatIsLeftOutOfADiffIsSaid(t *testing.T) {
	var up, down strings.Builder
	for i := range 20_000 {
		fmt.Fprintln(&up, i)
		fmt.Fprintln(&down, 19_999-i)
	}
	r := newRig(t, withPatch)
	q := r.change(fake.Tree{"shuffled": fake.Text(up.String())}, fake.Tree{
		"shuffled": fake.Text(down.String()), "binary": fake.Text("a\x00"), "huge": fake.Text(strings.Repeat("x", 2<<20+1)),
		"past the room": fake.Text(strings.Repeat("0123456789abcde\n", 70_000)), "small": fake.Text("still shown\n")})
	r.says(q, "Contents left out: 1 binary, 3 too large.", "• shuffled (modified, too large)", "• huge (added, too large)")
	if !strings.Contains(q.text, "+still shown") {
		t.Fatalf("the small file is missing from:\n%s", q.text)
	}
}

func TestAFoldedDiffShowsCarriageReturns(t *testing.T) {
	r := newRig(t, withPatch)
	if q := r.ask(fake.Tree{"a": fake.Text("echo \\\r\nreboot\r\n")}); !strings.Contains(q.text, "+echo \\^M\n+reboot^M") {
		t.Fatal(q.text)
	}
}

func TestWhatTelegramWouldDropOrChangeIsSpelledOut(t *testing.T) {
	for _, odd := range "\u030a\u0333\u033f\u2028\u202e\u200e\x01\f\r\u00a0" {
		r := newRig(t, withPatch)
		r.Repo.PushCommit(fake.Commit{Subject: "Deny admin\u0333", Files: fake.Tree{"a\u030a" + string(odd): fake.Text("\tdeny admin" + string(odd) + ";\n")}})
		q := r.run()
		r.says(q, "Deny admin<U+0333>", "characters in added lines (1): a<U+030A>", "characters in a file's name (1): a<U+030A>")
		r.shows(q, fmt.Sprintf("+⇥   deny admin<%U>;", odd))
	}
}

func TestPlanChecksButAsksAndMarksNothing(t *testing.T) {
	r := newRig(t, func(r *gate.Rules) { r.Check = []string{"/bin/check"} })
	r.Repo.Push(fake.Tree{"a": fake.Text("contents\n")})
	for _, c := range []struct {
		check      command.Result
		text, diff string
	}{{fake.Fail("bad syntax"), "bad syntax", ""}, {fake.Pass(), "Apply this commit?", "+contents"}} {
		r.Runner.Script = func(fake.Ran) command.Result { return c.check }
		plan, err := drive.Plan(r.World())
		if err != nil || !strings.Contains(message.Plain(plan.Text), c.text) || !strings.Contains(string(plan.Diff), c.diff) {
			t.Fatalf("plan: %v\n%s\n%s", err, plan.Text, plan.Diff)
		}
		if st := r.Store.State(); len(st.Marks)+len(st.Questions)+len(st.Asks)+len(r.Spool.Outbox) > 0 || r.Runner.Exported != nil {
			t.Fatalf("plan left a trace: %s", r.Store.Data)
		}
	}
}
