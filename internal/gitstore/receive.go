package gitstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"pullgate/internal/gitstore/pack"
	"pullgate/internal/gitstore/remote"
	"pullgate/internal/problem"
	"pullgate/internal/repo"
)

// incomplete is an answer that does not add up to the tip.
type incomplete struct{ error }

func (i incomplete) Unwrap() error { return i.error }

// terms are what a pack must meet. Always, the parents of its commits must be there.
type terms struct {
	alone   bool // it may not count on the store
	thin    bool // its deltas may lean on the store
	partial bool // files may be missing
	check   func(*guard) error
}

// takeHistory publishes a pack if it completes the tip.
func (f *fetch) takeHistory(ctx context.Context, src source, r remote.Request) error {
	alone, known := len(r.Haves) == 0, f.old
	if alone {
		known = repo.SHA{}
	}
	// A server leaves out the files that it once sent, and the store may have dropped.
	partial := r.NoBlobs || !alone && f.isPartial()
	checkTip := func(g *guard) (err error) {
		f.tip, err = g.peel(f.chosen)
		if err != nil {
			return err
		}
		return g.checkTip(ctx, f.tip, known)
	}
	var tip repo.Scoped // once its files are found to be there
	whole := terms{alone, r.Thin, partial, func(g *guard) error {
		err := checkTip(g)
		if err != nil || partial {
			return err
		}
		tip = repo.Scoped{SHA: f.tip, Scope: f.keep.Scope}
		if alone {
			return g.checkFiles(ctx, tip, repo.SHA{})
		}
		return g.checkFiles(ctx, tip, f.receipt.like(tip))
	}}
	// git sends the files last, so a pack that is cut off may have all else.
	cut := terms{alone, r.Thin, true, func(g *guard) error {
		if _, all, err := g.reach(ctx, r.Wants, isFile); !all {
			return cmp.Or(err, io.ErrUnexpectedEOF)
		}
		return checkTip(g)
	}}
	err := f.take(ctx, src, r, whole, cut)
	if err == nil && !partial {
		f.receipt.addWhole(tip)
	}
	return err
}

// takeFiles publishes a pack for each batch. Files need nothing else to be there.
func (f *fetch) takeFiles(ctx context.Context, src source, files []repo.DirEntry) error {
	var ids []repo.SHA
	asked := map[repo.SHA]bool{}
	for _, e := range files {
		if !asked[e.ID] {
			asked[e.ID], ids = true, append(ids, e.ID)
		}
	}
	none := terms{check: func(*guard) error { return nil }}
	for batch := range slices.Chunk(ids, maxWants) {
		if err := f.take(ctx, src, remote.Request{Wants: batch}, none, none); err != nil {
			return err
		}
	}
	return nil
}

// take asks for a pack and publishes it. Of one that is cut off, it keeps the
// start if that meets its terms, and the server can send the rest by itself.
func (f *fetch) take(ctx context.Context, src source, r remote.Request, whole, cut terms) error {
	stream, err := src.pack(r, f.objects.Has)
	if err != nil {
		return err
	}
	defer f.objects.Refresh()
	defer stream.Close()
	packs, err := f.objects.Packs()
	if err != nil {
		return err
	}
	in := f.intake(ctx, packs, whole)
	if f.filters {
		in.Cut = func(why error, start func() io.Reader) {
			if errors.Is(why, io.ErrUnexpectedEOF) || errors.Is(why, remote.ErrBroken) {
				_, err := f.intake(ctx, packs, cut).Admit(ctx, start())
				f.added = f.added || err == nil
			}
		}
	}
	f.meter.Reader, f.meter.room = stream, f.maxBytes()
	for _, p := range packs {
		f.meter.room -= p.Size
	}
	_, err = in.Admit(ctx, f.capped)
	f.added = f.added || err == nil
	if errors.Is(err, errStoreFull) {
		return problem.New("limits.max_store_bytes", fmt.Sprintf("with this fetch, %s would hold more than the limit of %d bytes", f.dir, f.maxBytes()),
			"pullgate now drops what it no longer needs; if this lasts, narrow repo.paths, or raise max_store_bytes under [limits]")
	}
	return err
}

func (f *fetch) intake(ctx context.Context, store []*pack.Pack, t terms) pack.Intake {
	if t.alone {
		store = nil
	}
	commits, promisor := &lineage{arrived: map[repo.SHA]bool{}}, t.partial || f.isPartial()
	accept := func(p *pack.Pack) error {
		g := &guard{Set: pack.Over(f.packDir(), append([]*pack.Pack{p}, store...)...), plain: f.objects.plain}
		if err := cmp.Or(commits.check(ctx, g), t.check(g)); err != nil {
			return incomplete{err}
		}
		if promisor {
			return f.allowPromisors()
		}
		return nil
	}
	in := pack.Intake{Dir: f.packDir(), Foreign: true, Accept: accept, Promisor: promisor,
		Commit: commits.add, Plain: f.objects.plain.add}
	if t.thin {
		in.Bases, in.Grow = f.objects.Set, f.meter.spend
	}
	return in
}

// maxBytes bounds all packs together.
func (s *Store) maxBytes() int64 { return cmp.Or(s.MaxBytes, max(8<<30, 4*s.remote.MaxBytes)) }

// meter reads one pack after another, each within the room that the store has.
type meter struct {
	io.Reader
	room, bytes int64
	full        bool
}

var errStoreFull = errors.New("the store is full")

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	m.bytes += int64(n)
	if err := m.spend(int64(n)); err != nil {
		return 0, err
	}
	return n, err
}

func (m *meter) spend(bytes int64) error {
	if m.room -= bytes; m.room < 0 {
		m.full = true
		return errStoreFull
	}
	return nil
}
