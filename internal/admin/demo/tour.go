package demo

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"pullgate/internal/gate/drive"
	"pullgate/internal/gitstore"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
)

// The health check is the host's, never the repo's.
const demoCommands = `[commands]
health = ["/bin/sh", "-c", "read -r key port <site.conf; [ \"$port\" -lt 65536 ] || { echo \"bad port $port\"; exit 1; }"]
report_output = true
[watch]
paths = ["*.conf"]
`

// push moves the sample repo's branch to a new commit.
func (d *demo) push(parent repo.SHA, subject, port string) (repo.SHA, error) {
	return gitstore.WriteCommit(d.path("sample.git"), "main", gitstore.Sample{
		Parent: parent, Author: "pullgate demo", Message: subject, Time: time.Now(),
		Files: map[string]gitstore.SampleFile{
			"site.conf":      {Data: []byte("port " + port + "\n")},
			"www/index.html": {Data: []byte("<h1>Hello</h1>\n")},
		}})
}

// tour takes three pushes to a sample repo through the gate.
func (d *demo) tour() error {
	if err := d.open(d.path("sample.git"), "main", demoCommands); err != nil {
		return err
	}
	d.Say("This is the real gate, in the scratch folder %s.\nLines that start with | would reach you on Telegram.", d.dir)

	d.step("1. Someone pushes a commit. The host fetches it, and asks you.")
	good, err := d.push(repo.SHA{}, "Serve the site on port 8080", "8080")
	if err != nil {
		return err
	}
	approved, err := d.ask()
	if err != nil {
		return err
	} else if !approved {
		d.Say("\nNothing was applied. Answer Apply, or pass --yes, to see a rollback and a force push too.")
		return nil
	}
	if err := drive.Apply(d.world); err != nil {
		return err
	}
	if err := d.showSite(); err != nil {
		return err
	}

	d.step("2. The next commit is bad: it will fail the host's health check.")
	if _, err := d.push(good, "Move the site to port 80800", "80800"); err != nil {
		return err
	}
	approved, err = d.ask()
	if err != nil {
		return err
	} else if approved {
		if err := applyOrRollBack(d.world); err != nil {
			return err
		}
	}
	if err := d.showSite(); err != nil {
		return err
	}

	d.step("3. Someone force-pushes another history. The host does not even ask.")
	if _, err := d.push(repo.SHA{}, "Rewrite history", "31337"); err != nil {
		return err
	}
	if err := drive.Run(d.world); err != nil {
		return err
	}
	return d.showSite()
}

func (d *demo) showSite() error {
	conf, err := os.ReadFile(d.path("live/site.conf"))
	if err == nil {
		d.Say("\nOn the host, live/site.conf says: %s", bytes.TrimSpace(conf))
	}
	return err
}

// ownRepo asks about the user's repo, and copies its tip to the scratch folder.
func (d *demo) ownRepo(path, branch string) (err error) {
	path, err = filepath.Abs(path)
	if err != nil {
		return err
	}
	if branch == "" {
		branch, err = gitstore.DefaultBranch(d.ctx, remote.Remote{URL: path, AnyOwner: true})
		if err != nil {
			return err
		}
	}
	if err := d.open(path, branch, ""); err != nil {
		return err
	}
	d.Say("This is the real gate on branch %s of %s.\nNothing from it runs; Apply copies its files to %s.",
		branch, path, d.path("live"))
	if approved, err := d.ask(); err != nil || !approved {
		return err
	}
	if err := drive.Apply(d.world); err != nil {
		return err
	}
	files := 0
	err = filepath.WalkDir(d.path("live"), func(_ string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			files++
		}
		return err
	})
	d.Say("\nFiles in the scratch folder: %d.", files)
	return err
}

// byFlags words a problem with the repo for a user who has flags and no config.
func byFlags(err error) error {
	p, ok := errors.AsType[*problem.Problem](err)
	switch {
	case !ok:
	case errors.Is(err, remote.ErrNoBranch):
		return problem.New("--branch", p.Cause, "name one that git branch lists")
	case errors.Is(err, remote.ErrNoRepo):
		return problem.New("--repo", p.Cause, "name the top directory of a git repo")
	}
	return err
}
