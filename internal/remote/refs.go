package remote

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"

	"pullgate/internal/repo"
)

// Ref is one ref of a repo. Its names are the server's text, and not clean.
type Ref struct {
	Name   string
	ID     repo.SHA
	Peeled repo.SHA // what an annotated tag leads to, where that is known
	Target string   // of a symbolic ref
}

// Lister is a repo whose refs can be listed.
type Lister interface {
	// List visits each ref whose name starts with one of the prefixes.
	List(prefixes []string, visit func(Ref) error) error
}

// Under reports whether a ref's name starts with one of the prefixes.
func Under(prefixes []string, name string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// ParseID reads the value of a ref.
func ParseID(ref, value string) (repo.SHA, error) {
	if len(value) == 64 {
		return repo.SHA{}, sha256Repo()
	}
	id, err := repo.ParseSHA(value)
	if err != nil || id.IsZero() {
		return id, fmt.Errorf("a ref points to no SHA: %s", ref)
	}
	return id, nil
}

// List keeps no ref, so that any number of them takes the same memory.
func (c *Conn) List(prefixes []string, visit func(Ref) error) error {
	l := &listing{prefixes: prefixes, visit: visit}
	list := c.listV0
	if c.v2 {
		list = c.listV2
	}
	if err := list(l); err != nil {
		return err
	}
	return l.release()
}

func (c *Conn) listV2(l *listing) error {
	args := []string{"peel", "symrefs"}
	for _, prefix := range l.prefixes {
		args = append(args, "ref-prefix "+prefix)
	}
	in, err := c.command("ls-refs", args, maxListing)
	if err != nil {
		return err
	}
	return in.lines(l.add)
}

func (c *Conn) listV0(l *listing) error {
	if c.rest == nil {
		if err := c.connect(); err != nil {
			return err
		}
		if c.v2 { // another server behind the same name
			return c.listV2(l)
		}
	}
	in := c.rest
	c.rest = nil
	if c.first == "" {
		return nil
	}
	for _, symref := range c.caps.Get(capability.SymRef) {
		if target, ok := strings.CutPrefix(symref, "HEAD:"); ok && strings.HasSuffix(c.first, " HEAD") {
			c.first += " symref-target:" + target
		}
	}
	if err := l.add(c.first); err != nil {
		return err
	}
	return in.lines(l.add)
}

// listing reads the lines of either version's list.
type listing struct {
	prefixes []string
	visit    func(Ref) error
	held     Ref // until the next line, which in version 0 may peel it
}

func (l *listing) add(line string) (err error) {
	words := strings.Split(line, " ")
	switch {
	case len(words) < 2:
		return fmt.Errorf("its list of refs holds other text: %s", line)
	case !Under(l.prefixes, words[1]):
		return nil
	case words[1] == l.held.Name+"^{}":
		l.held.Peeled, err = ParseID(words[1], words[0])
		return err
	}
	if err := l.release(); err != nil {
		return err
	}
	l.held = Ref{Name: words[1]}
	l.held.ID, err = ParseID(words[1], words[0])
	for _, attribute := range words[2:] {
		switch key, value, _ := strings.Cut(attribute, ":"); {
		case key == "symref-target":
			l.held.Target = value
		case key == "peeled" && err == nil:
			l.held.Peeled, err = ParseID(words[1], value)
		}
	}
	return err
}

func (l *listing) release() error {
	if l.held.Name == "" {
		return nil
	}
	return l.visit(l.held)
}
