// Package render gives the templates of a commit one host's values. It turns a
// tree into the one that the host gets, in which NAME stands for NAME.tmpl. So
// the question, the sync, drift and going back all see a file like any other.
//
// It reads commits that nobody has approved. Nothing is evaluated, everything
// has a limit, and it makes no system call.
package render

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pjbgf/sha1cd"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
)

// The limits, in bytes.
const (
	MaxVars    = 1 << 20  // one file of values
	MaxText    = 4 << 20  // one template, and its result
	MaxResults = 64 << 20 // all results of a tree
)

// Renderer remembers its work, so that a template which several trees share is
// read once. It keeps no result's text.
type Renderer struct {
	store   repo.Reader
	files   map[repo.SHA]map[string]string
	results map[recipe]repo.Entry
}

// recipe is all that a result depends on.
type recipe struct {
	template repo.SHA
	values   string
}

type byPlace map[*syncplan.Place]*values

// New returns a Renderer that reads from store.
func New(store repo.Reader) *Renderer {
	return &Renderer{store, map[repo.SHA]map[string]string{}, map[recipe]repo.Entry{}}
}

// Complete gives the verdict on a tree that lacks a file of values. Tree does
// without one, so that a file which the config names only since does not bar the
// way back to an older commit.
func Complete(t *repo.Tree, places syncplan.Places) error {
	for _, p := range places {
		for _, file := range p.Vars.Files.List() {
			if t.Find(file) == nil {
				return flawed(verdict.NoVars, file, 0, "", p.Vars.Host)
			}
		}
	}
	return nil
}

// Tree returns t as the places get it, or the verdict on it. t stays as it is.
func (r *Renderer) Tree(t *repo.Tree, places syncplan.Places) (*repo.Tree, error) {
	made, total := map[string]repo.Entry{}, int64(0)
	given := byPlace{}
	for i := range places {
		if p := &places[i]; p.Vars.On() {
			v, err := r.values(t, p.Vars)
			if err != nil {
				return nil, err
			}
			given[p] = v
		}
	}
	for _, template := range templates(t, places) {
		result, err := r.forAll(template, users(places, template.Path), given)
		if err != nil {
			return nil, err
		} else if result.Made == nil {
			continue
		}
		made[template.Path] = result
		if total += result.Size; total > MaxResults {
			return nil, &verdict.Verdict{Kind: verdict.BadTree, Flaw: verdict.ManyResults, Path: template.Path}
		}
	}
	if len(made) == 0 {
		return t, nil
	}
	return replace(t, made)
}

// templates lists, by path, those that lie in a place with values.
func templates(t *repo.Tree, places syncplan.Places) (all []repo.Entry) {
	for _, p := range places {
		if !p.Vars.On() {
			continue
		}
		if e := t.Find(p.From + repo.TemplateSuffix); e != nil && p.From != "" {
			all = append(all, *e)
		}
		for _, e := range t.Under(p.From) {
			if strings.HasSuffix(e.Path, repo.TemplateSuffix) {
				all = append(all, e)
			}
		}
	}
	slices.SortFunc(all, byPath)
	return slices.Compact(all)
}

func byPath(a, b repo.Entry) int { return strings.Compare(a.Path, b.Path) }

// users are the places that get a template's result. None do if it lies in an
// inner place without values, which takes it as it is.
func users(places syncplan.Places, template string) (all []*syncplan.Place) {
	// Where an inner place puts another file at NAME, NAME.tmpl must not arrive beside it.
	for _, source := range []string{strings.TrimSuffix(template, repo.TemplateSuffix), template} {
		all = nil
		for _, target := range places.Targets(source) {
			all = append(all, places.At(target))
		}
		if slices.ContainsFunc(all, func(p *syncplan.Place) bool { return p.Vars.On() }) {
			return all
		}
	}
	return nil
}

// forAll is the one result that all users get: a tree has room for no second.
func (r *Renderer) forAll(template repo.Entry, users []*syncplan.Place, given byPlace) (first repo.Entry, _ error) {
	for i, p := range users {
		if given[p] == nil {
			return first, flawed(verdict.TwoResults, template.Path, 0, "", "")
		}
		result, err := r.result(template, given[p])
		switch {
		case err != nil:
			return first, err
		case i == 0:
			first = result
		case result.ID != first.ID:
			return first, flawed(verdict.TwoResults, template.Path, 0, "", p.Vars.Host)
		default:
			first.Made = &repo.Made{Vars: slices.Concat(first.Made.Vars, result.Made.Vars), Text: first.Made.Text}
		}
	}
	return first, nil
}

func (r *Renderer) result(template repo.Entry, v *values) (repo.Entry, error) {
	name := strings.TrimSuffix(path.Base(template.Path), repo.TemplateSuffix)
	switch {
	case name == "" || name == "." || name == ".." || strings.EqualFold(name, ".git"):
		return repo.Entry{}, flawed(verdict.BadName, template.Path, 0, "", "")
	case !template.Regular():
		return repo.Entry{}, flawed(verdict.NotText, template.Path, 0, "", "")
	case template.Size > MaxText:
		return repo.Entry{}, flawed(verdict.LargeText, template.Path, 0, "", "")
	}
	e, known := r.results[recipe{template.ID, v.key}]
	if !known {
		text, used, err := v.fill(r.store, &template)
		if err != nil {
			return repo.Entry{}, err
		}
		e = repo.Entry{ID: blobID(text), Size: int64(len(text)), Made: &repo.Made{Vars: used}}
		store := r.store
		e.Made.Text = func() ([]byte, error) {
			text, _, err := v.fill(store, &template)
			return text, err
		}
		r.results[recipe{template.ID, v.key}] = e
	}
	e.Path, e.Mode, e.Pointer = strings.TrimSuffix(template.Path, repo.TemplateSuffix), template.Mode, template.Pointer
	return e, nil
}

// blobID names a text as git would.
func blobID(text []byte) repo.SHA {
	h := sha1cd.New()
	fmt.Fprintf(h, "blob %d\x00", len(text))
	h.Write(text)
	return repo.SHA(h.Sum(nil))
}

// replace puts each result in the place of its template.
func replace(t *repo.Tree, made map[string]repo.Entry) (*repo.Tree, error) {
	entries := slices.Clone(t.Under(""))
	for i, e := range entries {
		if result, ok := made[e.Path]; ok {
			entries[i] = result
		}
	}
	slices.SortFunc(entries, byPath)
	out := repo.NewTree(t.SHA, entries)
	for i, e := range entries {
		if i > 0 && entries[i-1].Path == e.Path || e.Made != nil && out.Holds(e.Path) {
			return nil, flawed(verdict.NameClash, e.Path+repo.TemplateSuffix, 0, "", "")
		}
	}
	return out, nil
}

func flawed(flaw verdict.Flaw, file string, line int, name, host string) error {
	return &verdict.Verdict{Kind: verdict.BadTree, Flaw: flaw, Path: file, Line: line, Name: name, Host: host}
}
