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
	Target string // of a symbolic ref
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
	if c.v2 {
		return c.listV2(listing{prefixes, visit})
	}
	return c.listV0(listing{prefixes, visit})
}

func (c *Conn) listV2(l listing) error {
	args := []string{"symrefs"}
	for _, prefix := range l.prefixes {
		args = append(args, "ref-prefix "+prefix)
	}
	in, err := c.command("ls-refs", args, maxListing)
	if err != nil {
		return err
	}
	return in.lines(l.add)
}

func (c *Conn) listV0(l listing) error {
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
}

func (l listing) add(line string) error {
	words := strings.Split(line, " ")
	switch {
	case len(words) < 2:
		return fmt.Errorf("its list of refs holds other text: %s", line)
	case !Under(l.prefixes, words[1]), strings.HasSuffix(words[1], "^{}"): // we read for ourselves what a tag leads to
		return nil
	}
	id, err := ParseID(words[1], words[0])
	if err != nil {
		return err
	}
	ref := Ref{Name: words[1], ID: id}
	for _, attribute := range words[2:] {
		if target, ok := strings.CutPrefix(attribute, "symref-target:"); ok {
			ref.Target = target
		}
	}
	return l.visit(ref)
}
