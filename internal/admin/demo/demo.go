// Package demo takes commits through the real gate in a scratch folder, with
// the terminal for a chat. It needs no root, bot, git or network.
package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"pullgate/internal/admin/prompt"
	"pullgate/internal/config"
	"pullgate/internal/gate"
	"pullgate/internal/gate/drive"
	"pullgate/internal/gate/turn"
	"pullgate/internal/host"
	"pullgate/internal/instance"
	"pullgate/internal/message"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// Options are the demo's flags.
type Options struct {
	Yes          bool   // every question is answered with Apply
	Fleet        bool   // five hosts in place of one
	Repo, Branch string // the user's own; without them, a sample
	Caller       string // who answers
}

// Run removes the scratch folder however the demo ends.
func Run(ctx context.Context, term *prompt.Terminal, o Options) error {
	tmp, _ := filepath.Abs(os.TempDir()) // else MkdirTemp says why
	dir, err := os.MkdirTemp(tmp, "pullgate-demo-")
	if err != nil {
		return problem.New("the scratch folder", err.Error(), "set TMPDIR to a directory that you can write")
	}
	d := &demo{Options: o, Terminal: term, ctx: ctx, dir: dir}
	switch {
	case o.Fleet:
		err = d.fleetTour()
	case o.Repo == "":
		err = d.tour()
	default:
		err = byFlags(d.ownRepo(o.Repo, o.Branch))
	}
	err = errors.Join(err, os.RemoveAll(dir))
	if err == nil {
		d.Say("\nThe scratch folder is removed. For a real host, run as root: pullgate init NAME")
	}
	return err
}

// demo is an instance in a scratch folder whose chat is the terminal.
type demo struct {
	Options
	*prompt.Terminal
	ctx   context.Context
	dir   string
	world turn.World
}

func (d *demo) path(name string) string { return filepath.Join(d.dir, name) }

func (d *demo) step(title string) { d.Say("\n== %s", title) }

// open makes the one instance. It copies each commit to the folder "live".
func (d *demo) open(url, branch, sections string) error {
	world, err := d.instance("demo", fmt.Sprintf("on_failure = \"rollback\"\nsync.to = %q\n", d.path("live")), url, branch, sections)
	d.chatOn(world)
	return err
}

// instance writes a config: the keys of top, the repo, and further sections.
func (d *demo) instance(name instance.Name, top, url, branch, sections string) (turn.World, error) {
	dirs := config.Dirs{Config: d.path("etc"), State: d.path("state"), Spool: d.path("spool")}
	text := fmt.Sprintf("%s[repo]\nurl = %q\nbranch = %q\n[listener]\nenabled = false\n%s", top, url, branch, sections)
	h := host.Open(d.ctx, dirs, name)
	h.AnyOwner = true
	if err := os.MkdirAll(dirs.Config, 0o700); err != nil {
		return turn.World{}, err
	}
	return h.World(), os.WriteFile(dirs.ConfigOf(name), []byte(text), 0o600)
}

// chatOn makes w the instance that asks, with the terminal for its chat.
func (d *demo) chatOn(w turn.World) {
	d.world = w
	d.world.Spool = terminalChat{w.Spool, d.Terminal}
	d.world.Config = func() (gate.Rules, error) {
		rules, err := w.Config()
		rules.Chat = true
		return rules, err
	}
}

// applyOrRollBack takes a clean rollback for success: the failure is the point.
func applyOrRollBack(w turn.World) error {
	failure := drive.Apply(w)
	s, err := drive.ReadStatus(w, drive.WithoutDrift)
	if err == nil && (s.InProgress != nil || s.Held != nil || s.Fault != nil) {
		return failure
	}
	return err
}

// terminalChat prints what the listener would post.
type terminalChat struct {
	turn.Spool
	*prompt.Terminal
}

func (t terminalChat) Put(_ spool.Seq, m spool.Message) error {
	if m.Kind != spool.Edit {
		t.Say("")
		for line := range strings.SplitSeq(message.Plain(m.Text), "\n") {
			t.Say("%s", strings.TrimRight("  | "+line, " "))
		}
	}
	return nil
}

// ask runs the gate, and takes the answer to its question. It reports whether
// that was Apply; the apply itself is still to run.
func (d *demo) ask() (approved bool, err error) {
	if err := drive.Run(d.world); err != nil {
		return false, err
	}
	s, err := drive.ReadStatus(d.world, drive.WithoutDrift)
	if err != nil || s.Question == nil {
		return false, err
	}
	button, err := d.choose()
	if err == nil {
		_, err = drive.Answer(d.world, button, repo.Prefix(s.Question.SHA.String()), d.Caller)
	}
	return err == nil && button == spool.ActionApply, err
}

// choose takes the end of the input for Skip.
func (d *demo) choose() (spool.Action, error) {
	const question = "[a]pply or [s]kip?"
	d.Say("")
	if d.Yes {
		d.Say(question + " apply")
		return spool.ActionApply, nil
	}
	for {
		word, err := d.Ask(d.ctx, question)
		if err != nil {
			return spool.ActionSkip, d.ctx.Err()
		} else if !d.Attended() {
			d.Say("%.80s", word)
		}
		switch strings.ToLower(word) {
		case "a", "apply", "y", "yes":
			return spool.ActionApply, nil
		case "s", "skip", "n", "no":
			return spool.ActionSkip, nil
		}
		d.Say("Type a or s.")
	}
}
