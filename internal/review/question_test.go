package review_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"pullgate/internal/command"
	"pullgate/internal/export/install"
	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/pattern"
	"pullgate/internal/review/change"
	"pullgate/internal/spool"
	"pullgate/test/sim/fake"
)

func TestAQuestionNamesHostCommitAndEachKindOfChange(t *testing.T) {
	r := newRig(t, func(r *gate.Rules) { r.Host, r.DiffURL = "web1", "https://git.example.com/c/{old}...{new}" })
	r.tap(r.ask(fake.Tree{"edit": fake.Text("1\n2\n3\n"), "gone": fake.Text("1\n"), "mode": fake.Text("m\n"), "type": fake.Text("t\n")}))
	old := r.Repo.Tip
	r.Repo.PushCommit(fake.Commit{Author: "Test Author", Subject: "Turn the knob", Files: fake.Tree{
		"edit": fake.Text("1\nb\nc\n3\n"), "mode": fake.Script("m\n"), "type": fake.Symlink("edit"),
		"new": fake.Text("a\nb\n"), "pic": fake.Text("\x00"), "sub": fake.Submodule("s")}})
	q := r.run()
	r.says(q, "pullgate on web1, instance "+string(r.Name)+": Apply this commit?\n"+r.Repo.Tip.String(), "Since "+old.String(),
		"Commits (1):\n• Turn the knob (Test Author)", "Changed files (7):", "• edit (modified +2 -1)", "• gone (deleted +0 -1)",
		"• mode (mode)", "• new (added +2 -0)", "• pic (added, binary)", "• type (type", "Submodule skipped (1): sub",
		"Contents left out: 1 binary")
	if want := fmt.Sprintf("https://git.example.com/c/%s...%s", old, r.Repo.Tip); q.Link != want {
		t.Errorf("the link is %q", q.Link)
	}
}

func TestOnlyPatchShowsContents(t *testing.T) {
	for show, want := range map[gate.Show]string{gate.ShowNames: "• a\n", gate.ShowStat: "• a (modified +1 -1)"} {
		r := newRig(t, func(r *gate.Rules) { r.Show = show })
		q := r.change(fake.Tree{"a": fake.Text("before\n")}, fake.Tree{"a": fake.Text("after\n")})
		r.says(q, want)
		r.omits(q, "before", "after")
	}
}

func TestAWatchedPathBehindTenThousandOthersIsShown(t *testing.T) {
	files := fake.Tree{"policy/sudoers": fake.Text("x")}
	for i := range 10_000 {
		files[fmt.Sprintf("a/%05d", i)] = fake.Text("")
	}
	r := newRig(t, watching("policy/**"))
	r.says(r.change(fake.Tree{"b": fake.Text("")}, files),
		"⚠ Watched path changed (1): policy/sudoers", "Changed files (10002):\n• policy/sudoers", "more lines left out")
}

func TestEveryWayToChangeAWatchedPathWarns(t *testing.T) {
	x, y := fake.Text("x"), fake.Text("y")
	for name, c := range map[string]struct {
		old, new fake.Tree
		want     string
	}{
		"deleted":       {fake.Tree{"policy/a": x, "k": x}, fake.Tree{"k": x}, "policy/a"},
		"moved out":     {fake.Tree{"policy/a": x}, fake.Tree{"a": x}, "policy/a"},
		"moved in":      {fake.Tree{"a": x}, fake.Tree{"policy/a": x}, "policy/a"},
		"mode":          {fake.Tree{"policy/a": x}, fake.Tree{"policy/a": fake.Script("x")}, "policy/a"},
		"type":          {fake.Tree{"policy/a": x}, fake.Tree{"policy/a": fake.Symlink("x")}, "policy/a"},
		"the directory": {fake.Tree{"k": x}, fake.Tree{"k": x, "policy": x}, "policy"},
		"link above":    {fake.Tree{"k": x}, fake.Tree{"k": x, "etc": fake.Symlink("other")}, "etc"},
		"module above":  {fake.Tree{"k": x}, fake.Tree{"k": x, "etc": fake.Submodule("m")}, "etc"},
		"link's target": {
			fake.Tree{"app.toml": fake.Symlink("data/x"), "data/x": x},
			fake.Tree{"app.toml": fake.Symlink("data/x"), "data/x": y}, "data/x"},
		"target by a chain": {
			fake.Tree{"app.toml": fake.Symlink("d/x"), "d": fake.Symlink("e/../f"), "e/k": x, "f/x": x},
			fake.Tree{"app.toml": fake.Symlink("d/x"), "d": fake.Symlink("e/../f"), "e/k": x, "f/x": y}, "f/x"},
		"below a linked directory": {
			fake.Tree{"policy": fake.Symlink("real"), "real/a/b": x},
			fake.Tree{"policy": fake.Symlink("real"), "real/a/b": y}, "real/a/b"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, watching("policy/**", "*.toml", "etc/ssh/*"))
			r.says(r.change(c.old, c.new), "⚠ Watched path changed (1): "+c.want+"\n")
		})
	}
}

func TestWhatIsNotWatchedDoesNotWarn(t *testing.T) {
	r := newRig(t, watching("/*.toml"))
	loop := fake.Tree{"a.toml": fake.Symlink("b.toml"), "b.toml": fake.Symlink("a.toml")}
	r.omits(r.change(loop, loop.With("sub/c.toml", fake.Text("x"))), "Watched")
}

func TestOldLinksAreCountedAndNewOnesListed(t *testing.T) {
	r := newRig(t, nil)
	old := fake.Tree{"old": fake.Symlink("/etc"), "mod": fake.Submodule("m")}
	q := r.change(old, old.With("new", fake.Symlink("/root")))
	r.says(q, "Symlink out of the tree (1): new → /root", "Unchanged: 1 more symlink", "Unchanged: 1 more submodule")
	r.omits(q, "/etc")
}

func TestInvisibleCharactersWarnOnlyInAddedLines(t *testing.T) {
	const warning = "Invisible or bidirectional characters in added lines (1): a"
	for _, show := range []gate.Show{gate.ShowNames, gate.ShowStat, gate.ShowPatch} {
		for _, odd := range []string{"\u202e", "\u2066", "\u200b", "\ufeff", "\U000e0041", "\u3164", "\x1b", "\r", "\u00a0", "\u2800", "\\\r\n"} {
			r := newRig(t, func(r *gate.Rules) { r.Show = show })
			line := "if admin " + odd + "{\n"
			q := r.change(fake.Tree{"a": fake.Text("1\n")}, fake.Tree{"a": fake.Text("1\n" + line)})
			r.says(q, warning)
			r.tap(q)
			r.omits(r.ask(fake.Tree{"a": fake.Text("2\n" + line)}), warning)
		}
	}
	r := newRig(t, nil)
	r.omits(r.ask(fake.Tree{"a": fake.Text("\ufeffsaved on Windows\r\n\tgrüße ❤\ufe0f\r\n")}), "Invisible")
	r = newRig(t, nil)
	r.says(r.change(fake.Tree{"a": fake.Text("\u202e\n1\n2\n")}, fake.Tree{"a": fake.Text("1\n2\n\u202e\n")}), warning)
	r.says(r.ask(fake.Tree{"a": fake.Text(strings.Repeat("\n", 200_000) + "\u2066\n")}), warning)
}

func TestOrdinaryTextRaisesNoAlarmInALineOrAName(t *testing.T) {
	const prose = "By 👩\u200d💻, می\u200cخواهم"
	for _, end := range []string{"\n", "\r\n"} {
		r := newRig(t, nil)
		r.omits(r.ask(fake.Tree{prose + ".md": fake.Text("\ufeff" + prose + end + prose)}), "Invisible")
		r.says(r.ask(fake.Tree{"a\tb": fake.Text(prose + end + prose + " ad\u200dmin" + end)}), "in added lines (1)", "in a file's name (1)")
	}
}

func TestACopyOfASkippedCommitIsNamed(t *testing.T) {
	r := newRig(t, nil)
	r.tap(r.ask(fake.Tree{"a": fake.Text("1")}))
	base, files := r.Repo.Tip, fake.Tree{"a": fake.Text("2")}
	r.Tap(r.ask(files).Code, spool.ActionSkip)
	if err := drive.Apply(r.World()); err != nil {
		t.Fatal(err)
	}
	skipped := r.Repo.Tip
	r.Repo.Tip = base
	r.Repo.Push(fake.Tree{"a": fake.Text("3")})
	r.omits(r.run(), "Same files", "Contains a commit")
	r.says(r.ask(files), "Same files as a commit that you skipped or undid (1): "+skipped.Short())
}

func TestALoopOfLongLinksMakesEverythingWatched(t *testing.T) {
	r := newRig(t, watching("w/**"))
	files := fake.Tree{"w/l": fake.Symlink("l" + strings.Repeat("/", 4000)), "w/m": fake.Symlink("l"), "a": fake.Text("1")}
	r.says(r.change(files, files.With("a", fake.Text("2"))), "Watched path changed (1): a")
}

func TestNoListPushesOutAnother(t *testing.T) {
	r := newRig(t, func(r *gate.Rules) { r.Summary = []string{"/bin/summary"} })
	r.Runner.Script = func(fake.Ran) command.Result {
		return command.Result{Outcome: command.Passed, Output: []byte("first of the summary\n" + strings.Repeat("more\n", 5000))}
	}
	for range 60 {
		r.Repo.PushCommit(fake.Commit{Subject: strings.Repeat("long ", 100), Files: fake.Tree{"the-file": fake.Text("")}})
	}
	r.says(r.run(), "Commits (60):\n• long", "• the-file", "first of the summary", "more lines left out")
}

// strange makes text that is hard on a message. Each piece carries the mark, so
// that it can be found wherever it ends up.
func strange(limit int) *rapid.Generator[string] {
	pieces := []string{"&", "<", ">", "</pre>", "</code>", "<a href=\"x\">", "&amp;", "\n", "\r", "\t", " ", "\x1b[2J", "\xff", "\u202e",
		"\u030a", "😀", "⚠ ", "@" + mark, mark + ".sh", "#" + mark, mark}
	return rapid.Custom(func(t *rapid.T) string {
		s := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 4).Draw(t, "pieces"), "")
		s = strings.Repeat(s, rapid.SampledFrom([]int{1, 1, 10, 1000}).Draw(t, "times"))
		return s[:min(len(s), limit)]
	})
}

const mark = "zqz"

func TestNoRepoContentBreaksAMessageOrHidesAWarning(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := func() string { return strings.ReplaceAll(strange(240).Draw(t, "name"), "/", "_") }
		r := newRig(t, func(r *gate.Rules) {
			r.Show = rapid.SampledFrom([]gate.Show{gate.ShowNames, gate.ShowStat, gate.ShowPatch}).Draw(t, "show")
			r.Watch, r.Summary, r.Signed = pattern.Globs{"w/**"}, []string{"/bin/summary"}, change.RequireTip
			r.Host, r.Recipe.ReportOutput, r.Recipe.OnFailure = strings.Repeat("&", 64), true, install.FailureRollback
			r.Mode = rapid.SampledFrom([]gate.Mode{gate.ModeAsk, gate.ModeAsk, gate.ModeAuto}).Draw(t, "mode")
		})
		failing := false
		r.Runner.Script = func(ran fake.Ran) command.Result {
			res := command.Result{Outcome: command.Passed, Detail: strange(500).Draw(t, "detail"), Output: []byte(strange(command.MaxOutput).Draw(t, "output"))}
			if ran.Role == command.Summary && rapid.Bool().Draw(t, "no summary") || ran.Role == command.Apply && failing {
				res.Outcome = command.Failed
			}
			return res
		}
		inspect := func(s shown) {
			if strings.Contains(s.Prose(), mark) {
				t.Fatalf("repo text stands outside code:\n%s", s.Message.Text)
			}
		}

		files := fake.Tree{"k": fake.Text("")}
		for round := range 2 {
			var want []string
			for label, make := range []struct {
				dir, warning string
				file         func() fake.File
			}{
				{"w", "Watched path changed", func() fake.File { return fake.Text(strange(300).Draw(t, "text")) }},
				{"l", "Symlink out of the tree", func() fake.File { return fake.Symlink("/" + strange(4000).Draw(t, "target")) }},
				{"m", "Submodule skipped", func() fake.File { return fake.Submodule("m") }},
			} {
				n := rapid.SampledFrom([]int{0, 1, 2, 30}).Draw(t, fmt.Sprint("count", label))
				path, file := name(), make.file()
				for i := range n {
					files = files.With(fmt.Sprintf("%s/%d-%d/%s", make.dir, round, i, path), file)
				}
				if n > 0 {
					want = append(want, fmt.Sprintf("\n⚠ %s (%d)", make.warning, n))
				}
			}
			beneath := rapid.SampledFrom([]int{0, 1, 55}).Draw(t, "beneath")
			commit := fake.Commit{Files: files, Subject: strange(1000).Draw(t, "subject"), Author: strange(300).Draw(t, "author")}
			for range beneath + 1 {
				r.Repo.PushCommit(commit)
			}
			if beneath > 0 {
				want = append(want, fmt.Sprintf("\n⚠ Unsigned commits beneath it (%d)", beneath))
			}
			r.Signed[r.Repo.Tip] = strange(500).Draw(t, "signer")

			q := r.run()
			if r.Rules.Mode == gate.ModeAsk {
				inspect(q)
				r.says(q, r.Repo.Tip.String())
				for _, warning := range want {
					if !strings.Contains(q.Prose(), warning) {
						t.Fatalf("the question lacks %q:\n%s", warning, q.text)
					}
				}
				r.Tap(q.Code, spool.ActionApply)
			}
			failing = round == 1 && rapid.Bool().Draw(t, "failing")
			if err := drive.Apply(r.World()); (err != nil) != failing {
				t.Fatalf("apply: %v", err)
			}
			report := r.last()
			inspect(report)
			r.says(report, r.Repo.Tip.Short())
			if r.Rules.Mode == gate.ModeAuto && !failing {
				r.says(report, want...) // nobody saw a question
			}
		}
	})
}
