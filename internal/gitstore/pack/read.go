package pack

import (
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/objfile"
)

// Object is an open object. Its content has not been hashed.
type Object struct {
	Type plumbing.ObjectType
	Size int64
	io.Reader
	Release func()
}

func (s *Set) cursor() *cursor {
	if c, ok := s.cursors.Get().(*cursor); ok {
		return c
	}
	return newCursor()
}

// Open streams a whole object, and rebuilds one that is a delta.
func (s *Set) Open(at Place) (*Object, error) {
	if at.Pack == nil {
		return openLoose(at.Loose)
	}
	if b := s.bases.get(at); b != nil {
		return b.object(), nil
	}
	c := s.cursor()
	if err := c.seekIn(at.Pack, at.At); err != nil {
		return nil, err
	}
	if !c.Type.IsDelta() {
		return &Object{c.Type, c.Length, c, func() { s.cursors.Put(c) }}, nil
	}
	defer s.cursors.Put(c)
	b, err := s.rebuild(c, at)
	if err != nil {
		return nil, err
	}
	return b.object(), nil
}

func (b *body) object() *Object { return &Object{b.kind, b.size, b.section(0, b.size), b.close} }

// rebuild follows a chain of deltas down to a cached or whole object, and
// applies them on the way back. The cursor stands at the first.
func (s *Set) rebuild(c *cursor, at Place) (b *body, err error) {
	var chain []Place
	in := room{memory: MaxInMemory, dir: s.Scratch}
	for b == nil && err == nil {
		switch {
		case !c.Type.IsDelta():
			b, err = in.hold(c.Type, c.Length, c.copyTo)
		case len(chain) == maxDeltaDepth:
			err = errDeepDelta
		default:
			chain, at.At = append(chain, at), c.OffsetReference
			b = s.bases.get(at)
			if b == nil {
				err = c.seekIn(at.Pack, at.At)
			}
		}
	}
	if err != nil {
		return nil, err
	}
	s.bases.put(at, b)
	for _, at := range slices.Backward(chain) {
		base := b
		b, err = c.applyDelta(at.Pack.data, at.At, base, in)
		base.close()
		if err != nil {
			return nil, err
		}
		s.bases.put(at, b)
	}
	return b, nil
}

// Stat returns an object's type and size, from headers alone.
func (s *Set) Stat(at Place) (plumbing.ObjectType, int64, error) {
	if at.Pack == nil {
		o, err := openLoose(at.Loose)
		if err != nil {
			return 0, 0, err
		}
		o.Release()
		return o.Type, o.Size, nil
	}
	c := s.cursor()
	defer s.cursors.Put(c)
	if err := c.seekIn(at.Pack, at.At); err != nil {
		return 0, 0, err
	} else if !c.Type.IsDelta() {
		return c.Type, c.Length, nil
	}
	_, size, err := c.deltaSizes()
	for depth := 0; err == nil && depth <= maxDeltaDepth; depth++ {
		if !c.Type.IsDelta() {
			return c.Type, size, nil
		}
		err = c.seekIn(at.Pack, c.OffsetReference)
	}
	return 0, 0, cmp.Or(err, errDeepDelta)
}

type loose struct {
	input
	content *objfile.Reader
}

func (l *loose) Read(p []byte) (int, error) {
	n, err := l.content.Read(p)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, l.explain(err)
}

func openLoose(path string) (*Object, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	l := &loose{input: input{Reader: f}}
	o := &Object{Reader: l, Release: func() { l.content.Close(); f.Close() }}
	l.content, err = objfile.NewReader(&l.input)
	if err == nil {
		o.Type, o.Size, err = l.content.Header()
	}
	if err != nil || o.Size < 0 || o.Type.IsDelta() {
		f.Close()
		return nil, l.explain(cmp.Or(err, objfile.ErrHeader))
	}
	return o, nil
}

// baseCache keeps the objects that deltas were last applied to. When the newer
// half is full, it becomes the older one.
type baseCache struct {
	mu           sync.Mutex
	newer, older map[Place]*body
	size         int
}

func (c *baseCache) get(at Place) *body {
	c.mu.Lock()
	defer c.mu.Unlock()
	return cmp.Or(c.newer[at], c.older[at])
}

func (c *baseCache) put(at Place, b *body) {
	const half, overhead = 2 << 20, 128
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.newer == nil || c.size > half {
		c.newer, c.older, c.size = map[Place]*body{}, c.newer, 0
	}
	if b.file == nil {
		c.newer[at], c.size = b, c.size+cap(b.data)+overhead
	}
}
