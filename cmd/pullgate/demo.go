package main

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/term"

	"pullgate/internal/config"
	"pullgate/internal/gate"
	"pullgate/internal/host"
	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

func demoCommand() subcommand {
	return subcommand{name: "demo", what: "try the real gate, with no root, bot, git or network",
		help: `It makes a sample repo, asks, applies, rolls a bad commit back, refuses a force
push, and cleans up. Answers come from standard input, whose end means Skip.`,
		bind: func(flags *flag.FlagSet) action {
			yes := flags.Bool("yes", false, "answer every question with Apply")
			repo := flags.String("repo", "", "ask about your own repo at `PATH` instead; nothing from it runs")
			branch := flags.String("branch", "", "follow `BRANCH` of that repo, not the one that its HEAD names")
			return func(c *console, _ []string) error {
				if *repo == "" && *branch != "" {
					return usageError("demo: --branch needs --repo")
				}
				dir, err := os.MkdirTemp("", "pullgate-demo-")
				if err != nil {
					return fmt.Errorf("%w\n  fix: set TMPDIR to a directory that you can write", err)
				}
				d := &demo{console: c, yes: *yes, answers: bufio.NewScanner(c.stdin)}
				if d.dir, err = filepath.Abs(dir); err == nil && *repo == "" {
					err = d.tour()
				} else if err == nil {
					err = byFlags(d.ownRepo(*repo, *branch))
				}
				if err = errors.Join(err, os.RemoveAll(dir)); err == nil {
					c.printf("\nThe scratch folder is removed. For a real host, run as root: pullgate init NAME\n")
				}
				return err
			}
		}}
}

// demo is an instance in a scratch folder whose chat is the terminal.
type demo struct {
	*console
	dir     string
	yes     bool
	answers *bufio.Scanner
	world   gate.World
}

func (d *demo) path(name string) string { return filepath.Join(d.dir, name) }

func (d *demo) step(title string) { d.printf("\n== %s\n", title) }

// open makes the instance. It copies each commit to the folder "live".
func (d *demo) open(url, branch, commands string) error {
	dirs := config.Dirs{Config: d.dir, State: d.path("state"), Spool: d.path("spool")}
	text := fmt.Sprintf("on_failure = \"rollback\"\n[repo]\nurl = %q\nbranch = %q\n[sync]\nto = %q\n[listener]\nenabled = false\n%s",
		url, branch, d.path("live"), commands)
	h := host.Open(d.ctx, dirs, "demo", func(string) {})
	h.AnyOwner = true
	d.world = h.World()
	d.world.Spool = terminalChat{d.world.Spool, d.console}
	load := d.world.Config
	d.world.Config = func() (gate.Rules, error) {
		rules, err := load()
		rules.Chat = true
		return rules, err
	}
	return os.WriteFile(dirs.ConfigOf("demo"), []byte(text), 0o600)
}

// terminalChat prints what the listener would post.
type terminalChat struct {
	gate.Spool
	*console
}

func (t terminalChat) Put(_ spool.Seq, m spool.Message) error {
	if m.Kind != spool.Edit {
		t.printf("\n")
		for line := range strings.SplitSeq(gate.Plain(m.Text), "\n") {
			t.printf("%s\n", strings.TrimRight("  | "+line, " "))
		}
	}
	return nil
}

// ask runs the gate, and takes the answer to its question. It reports whether
// that was Apply; the apply itself is still to run.
func (d *demo) ask() (approved bool, err error) {
	if err := gate.Run(d.world); err != nil {
		return false, err
	}
	s, err := gate.ReadStatus(d.world, false)
	if err != nil || s.Question == nil {
		return false, err
	}
	button, err := d.choose()
	if err == nil {
		_, err = gate.Answer(d.world, button, repo.Prefix(s.Question.SHA.String()), caller())
	}
	return err == nil && button == spool.ActionApply, err
}

func (d *demo) choose() (spool.Action, error) {
	for {
		d.printf("\n[a]pply or [s]kip? ")
		word, err := d.word()
		if err != nil {
			return "", err
		}
		switch strings.ToLower(word) {
		case "a", "apply", "y", "yes":
			return spool.ActionApply, nil
		case "s", "skip", "n", "no":
			return spool.ActionSkip, nil
		}
		d.printf("Type a or s.")
	}
}

// word reads one answer, and shows it if the terminal did not.
func (d *demo) word() (string, error) {
	word, typed := "apply", false
	if !d.yes {
		read := make(chan bool, 1)
		go func() { read <- d.answers.Scan() }()
		select {
		case <-d.ctx.Done():
			return "", errors.New("interrupted")
		case more := <-read:
			if word, typed = strings.TrimSpace(d.answers.Text()), more && term.IsTerminal(int(d.stdin.Fd())); !more {
				word = "skip"
			}
		}
	}
	if !typed {
		d.printf("%.80s\n", plain.Clean(word))
	}
	return word, nil
}
