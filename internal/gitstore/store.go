package gitstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing"

	"pullgate/internal/gitstore/pack"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
	"pullgate/internal/safefs"
)

// Store is one instance's repo.git.
type Store struct {
	// Log is told of each pack that a repair finds damaged, which may be the
	// only sign of a failing disk.
	Log func(string)
	// MaxBytes bounds the packs. Zero is four times the limit of a fetch, and at least 8 GiB.
	MaxBytes int64

	ctx     context.Context
	dir     string
	remote  remote.Remote
	objects guard
	damaged atomic.Bool
	last    *fetch // for Compact
	fetched bool   // and so may write
	shelf   *shelf
}

// Open checks the ownership of the store at dir, if there is one, and reads
// and writes nothing yet. When ctx ends, so do a fetch and the reads after it.
func Open(ctx context.Context, dir string) (*Store, error) {
	if err := safefs.CheckTree(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	s := &Store{Log: func(string) {}, ctx: ctx, dir: dir}
	s.objects.Set = &pack.Set{Dir: filepath.Join(dir, "objects"), Scratch: s.packDir()}
	s.objects.plain = plainBlobs{}
	return s, nil
}

// SetRemote says where Fetch goes. Nothing else needs it.
func (s *Store) SetRemote(r remote.Remote) { s.remote = r }

// Close stores what is new on the shelf, and releases the open packs.
func (s *Store) Close() error {
	if s.fetched && s.shelf != nil {
		s.shelf.save(filepath.Join(s.dir, shelfFile))
	}
	s.shelf = nil
	s.objects.Close()
	return nil
}

func (s *Store) packDir() string { return filepath.Join(s.dir, "objects", "pack") }

// RawCommit returns a commit object as it was signed.
func (s *Store) RawCommit(id repo.SHA) ([]byte, error) { return s.raw(id, plumbing.CommitObject) }

func (s *Store) raw(id repo.SHA, kind plumbing.ObjectType) ([]byte, error) {
	data, err := s.objects.read(id, kind)
	if err != nil {
		return nil, s.noteDamage(err)
	}
	return data, nil
}

// Commit reads one commit.
func (s *Store) Commit(id repo.SHA) (repo.Commit, error) {
	c, err := s.objects.commit(id)
	if err != nil {
		return repo.Commit{}, s.noteDamage(err)
	}
	return describe(c), nil
}

// Dir lists one tree object as it is stored.
func (s *Store) Dir(id repo.SHA) ([]repo.DirEntry, error) {
	entries, err := s.objects.tree(id)
	if isUnfit(err) {
		// A large tree may lie far back in a sound history; or its size is damaged.
		size, _ := s.objects.size(id, plumbing.TreeObject)
		if size > pack.MaxInMemory && verify(s.objects.open(id, plumbing.TreeObject)) == nil {
			return nil, fmt.Errorf("%w: %s", repo.ErrOversized, err.Error())
		}
	}
	return entries, s.noteDamage(err)
}

// Size is the length of a blob. It reads headers only; Blob checks the hash,
// which covers the length.
func (s *Store) Size(id repo.SHA) (int64, error) {
	size, err := s.objects.size(id, plumbing.BlobObject)
	return size, s.fileError(id, err)
}

// Plain reports a blob that arrived in this process, as printable ASCII, tabs and newlines.
func (s *Store) Plain(id repo.SHA) bool {
	_, ok := s.objects.plain[id]
	return ok
}

// Blob streams a blob. Wrong bytes end in an error instead of io.EOF.
func (s *Store) Blob(id repo.SHA) (io.ReadCloser, error) {
	h, err := s.objects.open(id, plumbing.BlobObject)
	if err != nil {
		return nil, s.fileError(id, err)
	}
	return blob{h, s}, nil
}

// fileError tells a file that was left out from one that is lost.
func (s *Store) fileError(id repo.SHA, err error) error {
	if errors.Is(err, pack.ErrMissing) && s.isPartial() {
		return fmt.Errorf("object %s: %w", id, repo.ErrNotFetched)
	}
	return s.noteDamage(err)
}

type blob struct {
	io.ReadCloser
	store *Store
}

func (b blob) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	return n, b.store.noteDamage(err)
}

// Resolve finds the one fetched commit whose SHA starts with prefix.
func (s *Store) Resolve(prefix repo.Prefix) (found repo.SHA, err error) {
	ids, err := s.objects.Starting(prefix)
	if err != nil {
		return repo.SHA{}, s.noteDamage(err)
	}
	for _, id := range ids {
		switch _, err := s.objects.size(id, plumbing.CommitObject); {
		case isUnfit(err):
		case err != nil:
			return repo.SHA{}, s.noteDamage(err)
		case !found.IsZero() && found != id:
			return repo.SHA{}, problem.New(string(prefix), "several commits start with these digits", "give all 40 digits")
		default:
			found = id
		}
	}
	if found.IsZero() {
		return found, problem.New(string(prefix), "no fetched commit starts with these digits", "name a commit of the branch")
	}
	return found, nil
}
