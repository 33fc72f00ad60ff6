package gitstore

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"pullgate/internal/gate"
	"pullgate/internal/problem"
	"pullgate/internal/remote"
	"pullgate/internal/repo"
	"pullgate/internal/safefs"
)

// Store is one instance's repo.git. It implements gate.Repo.
type Store struct {
	// Log is told of each pack that a repair finds damaged, which may be the
	// only sign of a failing disk.
	Log func(string)

	ctx     context.Context
	dir     string
	remote  remote.Remote
	objects objects
	damaged atomic.Bool
}

var _ gate.Repo = (*Store)(nil)

// Open checks the ownership of the store at dir, if there is one, and reads
// and writes nothing yet. When ctx ends, so do a fetch and the reads after it.
func Open(ctx context.Context, dir string) (*Store, error) {
	if err := safefs.CheckTree(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	s := &Store{Log: func(string) {}, ctx: ctx, dir: dir}
	s.objects.dir, s.objects.scratch = filepath.Join(dir, "objects"), s.packDir()
	return s, nil
}

// SetRemote says where Fetch goes. Nothing else needs it.
func (s *Store) SetRemote(r remote.Remote) { s.remote = r }

// Close releases the open packs.
func (s *Store) Close() error {
	s.objects.reset()
	return nil
}

func (s *Store) packDir() string { return filepath.Join(s.dir, "objects", "pack") }

// blame turns an error of the data into repo.ErrDamaged, and orders a repair.
func (s *Store) blame(err error) error {
	if !unsound(err) {
		return err
	}
	if !s.damaged.Load() {
		_ = s.markDamaged() // without the mark, the next process finds the damage by its own read
	}
	return fmt.Errorf("%w: %s: %w", repo.ErrDamaged, s.dir, err)
}

// RawCommit returns a commit object as it was signed.
func (s *Store) RawCommit(id repo.SHA) ([]byte, error) {
	data, err := s.objects.read(id, kindCommit)
	return data, s.blame(err)
}

// Commit reads one commit. An author or a subject is cut at 4 KiB.
func (s *Store) Commit(id repo.SHA) (repo.Commit, error) {
	c, err := s.objects.commit(id)
	if err != nil {
		return repo.Commit{}, s.blame(err)
	}
	return repo.Commit{Tree: c.tree, Author: c.author(), Subject: c.subject()}, nil
}

// Dir lists one tree object as it is stored.
func (s *Store) Dir(id repo.SHA) ([]repo.DirEntry, error) {
	data, err := s.objects.read(id, kindTree)
	if isFlaw(err) && s.objects.oversized(id) {
		return nil, fmt.Errorf("%w: %w", repo.ErrOversized, err)
	} else if err != nil {
		return nil, s.blame(err)
	}
	const usualEntry = 36
	entries := make([]repo.DirEntry, 0, len(data)/usualEntry+1)
	for e, err := range treeEntries(id, data) {
		if err != nil {
			return nil, s.blame(err)
		}
		entries = append(entries, repo.DirEntry{Name: string(e.name), Mode: e.mode, ID: e.id})
	}
	return entries, nil
}

// oversized tells a large tree, which may lie far back in a sound history, from
// one whose size is damaged.
func (o *objects) oversized(tree repo.SHA) bool {
	size, err := o.stat(tree, kindTree)
	return err == nil && size > maxInMemory && o.verify(tree) == nil
}

// Size is the length of a blob. It reads headers only; Blob checks the hash,
// which covers the length.
func (s *Store) Size(id repo.SHA) (int64, error) {
	size, err := s.objects.stat(id, kindBlob)
	return size, s.blame(err)
}

// Blob streams a blob. Wrong bytes end in an error instead of io.EOF.
func (s *Store) Blob(id repo.SHA) (io.ReadCloser, error) {
	r, err := s.objects.open(id)
	if err != nil {
		return nil, s.blame(err)
	}
	if r.kind != kindBlob {
		r.Close()
		return nil, s.blame(wrongKind(id, r.kind, kindBlob))
	}
	return blob{r, s}, nil
}

type blob struct {
	*object
	store *Store
}

func (b blob) Read(p []byte) (int, error) {
	n, err := b.object.Read(p)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, os.ErrClosed) {
		err = b.store.blame(err)
	}
	return n, err
}

// Resolve finds the one fetched commit whose SHA starts with prefix.
func (s *Store) Resolve(prefix repo.Prefix) (repo.SHA, error) {
	ids, err := s.objects.startingWith(prefix)
	if err != nil {
		return repo.SHA{}, s.blame(err)
	}
	var commits []repo.SHA
	for _, id := range ids {
		if _, err := s.objects.stat(id, kindCommit); err != nil && !isFlaw(err) {
			return repo.SHA{}, s.blame(err)
		} else if err == nil && !slices.Contains(commits, id) {
			commits = append(commits, id)
		}
	}
	switch len(commits) {
	case 0:
		return repo.SHA{}, problem.New(string(prefix), "no fetched commit starts with these digits", "name a commit of the branch")
	case 1:
		return commits[0], nil
	}
	return repo.SHA{}, problem.New(string(prefix), "several commits start with these digits", "give all 40 digits")
}

func (o *objects) startingWith(prefix repo.Prefix) (ids []repo.SHA, err error) {
	first, err := hex.DecodeString(string(prefix[:min(len(prefix), 2)]))
	if err != nil || len(first) == 0 {
		return nil, nil
	}
	if err := o.list(); err != nil {
		return nil, err
	}
	packs, err := o.all()
	if err != nil {
		return nil, err
	}
	for _, p := range packs {
		names, _, err := p.bucket(first[0])
		if err != nil {
			return nil, err
		}
		for name := range slices.Chunk(names, idSize) {
			ids = append(ids, repo.SHA(name))
		}
	}
	loose, _ := os.ReadDir(filepath.Join(o.dir, string(prefix[:2]))) // there only if git wrote here
	for _, file := range loose {
		if id, err := repo.ParseSHA(string(prefix[:2]) + file.Name()); err == nil {
			ids = append(ids, id)
		}
	}
	return slices.DeleteFunc(ids, func(id repo.SHA) bool { return !prefix.Names(id) }), nil
}
