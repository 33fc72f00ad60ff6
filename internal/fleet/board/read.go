package board

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"pullgate/internal/fleet"
	"pullgate/internal/gitstore"
	"pullgate/internal/gitstore/pack"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/plain"
	"pullgate/internal/repo"
)

const (
	// batch is how many branches one request names. It bounds a pack, and so
	// what one member can make the lead inflate.
	batch = 64
	// overhead bounds a branch's commit, its tree and their framing.
	overhead = 4 << 10
)

// flaw is what is wrong with one branch, to follow "it".
type flaw string

func (f flaw) Error() string { return string(f) }

func tooLarge(limit int) flaw { return flaw(fmt.Sprintf("is larger than %d KiB", limit>>10)) }

const notFlat flaw = "is not one commit, without history, of a few plain files"

// reading is one call of Read.
type reading struct {
	Board
	branches map[fleet.Ref]repo.SHA
	limit    int
	posts    map[fleet.Ref]fleet.Post
	conn     *remote.Conn // nil until it is needed, and after a failure
}

func (b Board) Read(branches map[fleet.Ref]repo.SHA, limit int) (map[fleet.Ref]fleet.Post, error) {
	r := &reading{Board: b, branches: branches, limit: limit, posts: map[fleet.Ref]fleet.Post{}}
	return r.posts, b.retrying(func(ctx context.Context) error {
		refs := slices.DeleteFunc(slices.Sorted(maps.Keys(branches)), r.done)
		if dir, local := b.localDir(); local {
			objects := &pack.Set{Dir: filepath.Join(dir, "objects"), Scratch: b.Scratch}
			defer objects.Close()
			return r.take(objects, refs)
		}
		for some := range slices.Chunk(refs, batch) {
			if err := r.fetch(ctx, some); err != nil {
				return err
			}
		}
		return r.hangUp(nil)
	})
}

func (r *reading) done(ref fleet.Ref) bool {
	_, read := r.posts[ref]
	return read
}

func (r *reading) hangUp(err error) error {
	if r.conn != nil {
		r.conn, err = nil, r.conn.Close(err)
	}
	return err
}

// fetch halves a request that fails, until the branch at fault stands alone.
// Its error is the board's own.
func (r *reading) fetch(ctx context.Context, refs []fleet.Ref) (err error) {
	if r.conn == nil {
		r.conn, err = r.Remote.Dial(ctx)
		if err != nil {
			return err
		}
	}
	err = r.request(ctx, refs)
	if err == nil {
		return nil
	}
	bad, flawed := errors.AsType[flaw](err)
	err = r.hangUp(err)
	switch half := len(refs) / 2; {
	case ctx.Err() != nil || serverBusy(err) || ownDisk(err):
		return err
	case half > 0:
		if err := r.fetch(ctx, refs[:half]); err != nil {
			return err
		}
		return r.fetch(ctx, refs[half:])
	case flawed:
		r.posts[refs[0]] = fleet.Post{Flaw: string(bad)}
	default:
		r.Warn(fmt.Sprintf("the board did not give %s, which is tried again: %s", refs[0], plain.FirstLine(remote.Explain(ctx, err).Error())))
	}
	return nil
}

func ownDisk(err error) bool {
	_, is := errors.AsType[*fs.PathError](err)
	return is
}

// errTaken keeps a pack from being stored once it has been read.
var errTaken = errors.New("the pack has been read")

func (r *reading) request(ctx context.Context, refs []fleet.Ref) error {
	var wants []repo.SHA
	for _, ref := range refs {
		wants = append(wants, r.branches[ref])
	}
	answer, err := r.conn.Pack(remote.Request{Wants: wants})
	if err != nil {
		return err
	}
	capped := &io.LimitedReader{R: answer, N: int64(len(refs) * (r.limit + overhead))}
	// A delta counts twice toward the budget: as it is sent, and as it comes out.
	_, err = pack.Intake{Dir: r.Scratch, Foreign: true, Budget: 2 * capped.N, Accept: func(p *pack.Pack) error {
		return cmp.Or(r.take(pack.Over(r.Scratch, p), refs), errTaken)
	}}.Admit(ctx, capped)
	switch {
	case capped.N == 0 || errors.Is(err, pack.ErrOverBudget):
		return tooLarge(r.limit)
	case errors.Is(err, errTaken):
		return nil
	}
	return err
}

func (r *reading) take(objects *pack.Set, refs []fleet.Ref) error {
	for _, ref := range refs {
		files, err := r.files(objects, r.branches[ref])
		if bad, flawed := errors.AsType[flaw](err); flawed {
			r.posts[ref] = fleet.Post{Flaw: string(bad)}
		} else if pack.IsDamage(err) {
			r.Warn(fmt.Sprintf("the board lacks a part of %s, which is tried again", ref))
		} else if err != nil {
			return err
		} else {
			r.posts[ref] = fleet.Post{Files: files}
		}
	}
	return nil
}

// files checks no hash: only a signature vouches for them.
func (r *reading) files(objects *pack.Set, id repo.SHA) (fleet.Files, error) {
	read := func(id plumbing.Hash, kind plumbing.ObjectType, room int, ifLarger flaw) ([]byte, error) {
		at, err := objects.Locate(repo.SHA(id))
		if err != nil {
			return nil, err
		}
		switch is, size, err := objects.Stat(at); {
		case err != nil:
			return nil, err
		case is != kind:
			return nil, notFlat
		case size > int64(room):
			return nil, ifLarger
		}
		o, err := objects.Open(at)
		if err != nil {
			return nil, err
		}
		defer o.Release()
		return io.ReadAll(io.LimitReader(o, o.Size))
	}
	decode := func(id plumbing.Hash, into object.Object) error {
		data, err := read(id, into.Type(), overhead/4, notFlat)
		if err == nil && into.Decode(gitstore.InMemory(into.Type(), data)) != nil {
			return notFlat
		}
		return err
	}

	var head object.Commit
	var tree object.Tree
	if err := decode(plumbing.Hash(id), &head); err != nil {
		return nil, err
	}
	if len(head.ParentHashes) > 0 {
		return nil, notFlat
	}
	if err := decode(head.TreeHash, &tree); err != nil {
		return nil, err
	}
	files, room := fleet.Files{}, r.limit
	for _, e := range tree.Entries {
		if e.Mode != filemode.Regular {
			return nil, notFlat
		}
		data, err := read(e.Hash, plumbing.BlobObject, room, tooLarge(r.limit))
		if err != nil {
			return nil, err
		}
		files[e.Name], room = data, room-len(data)
	}
	return files, nil
}
