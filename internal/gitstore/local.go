package gitstore

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"pullgate/internal/gitstore/pack"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/safefs"
)

// local is a repo on this host, read in process. go-git would start
// git-upload-pack for it.
type local struct {
	ctx     context.Context
	dir     string // the git directory
	objects guard
}

func openLocal(ctx context.Context, path string, anyOwner bool, scratch string) (source, error) {
	look := func(name string) error {
		_, err := os.Lstat(filepath.Join(path, name))
		return err
	}
	exists := func(name string) bool { return look(name) == nil }
	absent := func(name string) bool { return errors.Is(look(name), fs.ErrNotExist) } // unlike unreadable
	if exists(".git") {
		path = filepath.Join(path, ".git")
	}
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, remote.Fail(remote.ErrNoRepo, keyURL, path+" does not exist", "correct the path, or make the repo")
	case err == nil && !info.IsDir() && filepath.Base(path) == ".git":
		return nil, remote.Fail(remote.ErrNoRepo, keyURL, filepath.Dir(path)+" is a linked work tree or a submodule", "name the main repo instead")
	case err == nil && (!info.IsDir() || absent("objects") || absent("HEAD")):
		return nil, remote.Fail(remote.ErrNoRepo, keyURL, path+" is not a git repo", "name a bare repo, or the top of a work tree")
	}
	if !anyOwner {
		if err := safefs.CheckTree(path); err != nil {
			p := remote.AsProblem(keyURL, err)
			if p.Kind == problem.Foreign { // a chown would take a home or a repo from its owner
				p.Fix = "follow a clone that root owns, in a directory of root's such as /srv, or reach this repo over SSH"
			}
			return nil, p
		}
	}
	switch {
	case exists("objects/info/alternates"):
		return nil, problem.New(keyURL, path+" borrows objects from another repo, whose owner pullgate cannot vouch for",
			"in it, run: git repack -a -d && rm objects/info/alternates")
	case exists("reftable"):
		return nil, problem.New(keyURL, path+" keeps its refs in a reftable, which pullgate cannot read",
			"in it, run: git refs migrate --ref-format=files")
	}
	return &local{ctx, path, guard{Set: &pack.Set{Dir: filepath.Join(path, "objects"), Scratch: scratch}}}, nil
}

// value follows symbolic refs as far as git does.
func (l *local) value(ref string) (value string, found bool, err error) {
	for range 5 {
		value, found, err = readRef(l.dir, ref)
		target, symbolic := strings.CutPrefix(value, "ref: ")
		ref = target
		if !symbolic || !filepath.IsLocal(target) {
			break
		}
	}
	return value, found, err
}

func (l *local) List(prefixes []string, visit func(remote.Ref) error) (err error) {
	seen := map[string]bool{} // a loose ref hides a packed one
	add := func(ref remote.Ref, value string) {
		if err == nil && !seen[ref.Name] && remote.Under(prefixes, ref.Name) {
			ref.ID, err = remote.ParseID(ref.Name, value)
			if err == nil {
				err = visit(ref)
			}
		}
	}
	loose := func(name string) error {
		if !remote.Under(prefixes, name) {
			return nil
		}
		value, found, err := l.value(name)
		if found {
			text, _, _ := readRef(l.dir, name)
			_, target, _ := strings.Cut(text, "ref: ")
			add(remote.Ref{Name: name, Target: target}, value)
		}
		seen[name] = true
		return err
	}
	headErr := loose("HEAD")
	walkErr := fs.WalkDir(os.DirFS(l.dir), "refs", func(name string, d fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) { // git is packing its refs
			return nil
		}
		if err != nil || !d.Type().IsRegular() || d.Name()[0] == '.' || strings.HasSuffix(name, ".lock") {
			return err
		}
		return loose(name)
	})
	packedErr := packedRefs(l.dir, func(name, value string) { add(remote.Ref{Name: name}, value) })
	return cmp.Or(err, headErr, walkErr, packedErr)
}

func (*local) Offers() remote.Offer { return remote.Offer{Filter: true, ByID: true} }

// pack leaves out what is missing. That shows when the pack is checked.
func (l *local) pack(r remote.Request, has func(repo.SHA) bool) (io.ReadCloser, error) {
	ids := slices.DeleteFunc(slices.Clone(r.Wants), func(id repo.SHA) bool { return !l.objects.Has(id) })
	if kind, _, _ := l.objects.stat(r.Wants[0]); kind == plumbing.CommitObject || kind == plumbing.TagObject {
		skip := func(l link) bool { return r.NoBlobs && isFile(l) || len(r.Haves) > 0 && has(l.id) }
		reached, _, err := l.objects.reach(l.ctx, r.Wants, skip)
		if err != nil {
			return nil, err
		}
		ids = reached
	}
	return l.objects.Stream(ids), nil
}

func (l *local) Close(err error) error {
	l.objects.Close()
	return err
}
