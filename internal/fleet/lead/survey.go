package lead

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"

	"pullgate/internal/fleet"
	"pullgate/internal/gate/ask"
	"pullgate/internal/message"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/review"
	"pullgate/internal/review/change"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// maxCompared bounds the commits that members can make the lead read.
const maxCompared = 16

// Survey works out a candidate for each member, from that member's own commit and
// by the code that it will use itself. What any member watches, hides or has refused
// counts for the question. It gives the verdict Unchanged if none would change,
// unless a stopped commit is to be put right.
func (d *Driver) Survey(c *ask.Candidate) error {
	l, r := d.Lead, d.Rules()
	s := &surveyor{Driver: d, c: c, judge: d.Judge(), known: map[repo.SHA]baseKind{}, views: map[viewKey]*view{},
		fleet: &message.Fleet{Name: l.Fleet, Rows: l.Rows(r.Fleet, d.Now()), Touched: map[fleet.Host]bool{}}}
	s.judge.Trees = new(change.NewTrees(d.Repo))
	s.listed, s.warned = c.Paths(), review.WatchedPaths(c.Subject(), r.Watched())
	for _, row := range s.fleet.Rows {
		if err := s.add(row.Host, l.Seats[row.Host]); err != nil {
			return err
		}
	}
	if len(s.fleet.Touched) == 0 && !c.Back && (len(c.Host.Dirty) == 0 || c.SHA == c.Host.Applied.SHA) {
		return &verdict.Verdict{Kind: verdict.Unchanged}
	}
	var more []string
	for _, beyond := range s.fleet.Beyond {
		more = append(more, beyond.Paths...)
	}
	c.Effect, c.Fleet = d.Effect(c.Change, more...), s.fleet
	c.Effect.Watched += len(s.fleet.Watched.Paths)
	c.Effect.NoElsewhere = len(c.Noes) > 0 || s.needsPerson
	c.Effect.Routine = c.Effect.Routine && more == nil && !s.unusual
	return nil
}

// Offered keeps what an offer has shown of each member, for its order.
func (d *Driver) Offered(id spool.QuestionID, c *ask.Candidate) {
	oldest := id
	for _, o := range d.State().Offers() {
		oldest = min(oldest, o.ID)
	}
	d.Lead.NoteAsked(id, oldest, c.Fleet.Touched)
}

type surveyor struct {
	*Driver
	c     *ask.Candidate
	judge change.Judge
	fleet *message.Fleet
	// listed are the paths of the lead's own change, and warned those that it watches.
	listed, warned []string
	// needsPerson and unusual are what keeps auto mode, and auto.paths, from approving.
	needsPerson, unusual bool

	known    map[repo.SHA]baseKind
	history  []repo.SHA // of the candidate, once needed
	compared int        // commits of that history
	views    map[viewKey]*view
}

// viewKey is all that a view depends on. Most members share one.
type viewKey struct {
	layout                fleet.Layout
	base, dirty, standing repo.SHA
	unsure                bool
}

// view is the candidate as one kind of member gets it.
type view struct {
	changed, watched, own, links []string
	hide                         pattern.Globs
	onChange                     []string // the places whose command runs
	// whole is a member with no scope, which applies every commit.
	whole bool
	// beyond is its place in the fleet's list, from 1.
	beyond int
}

func (s *surveyor) add(host fleet.Host, seat *fleet.Seat) error {
	profile, f := seat.Profile, s.fleet
	key := viewKey{layout: profile.Layout, base: seat.Base(), dirty: profile.Dirty, unsure: profile.Unsure}
	if profile.Files == "" { // it has not reported, or is too old to describe itself
		key.layout, key.unsure = fleet.LayoutOf(seat.Scope), seat.Unclean
	}
	if s.Lead.CatchesUp(host) { // it may get there before this order comes
		key.standing = s.Lead.Standing.Commit
	}
	kind, err := s.kindOf(key.base)
	if err != nil {
		return err
	}
	stays := kind == later || seat.Excused != ""
	if stays { // only what it hides counts
		key = viewKey{layout: key.layout, base: s.c.SHA}
	}
	v, err := s.view(key)
	if v, refused := errors.AsType[*verdict.Verdict](err); refused {
		v.Host = cmp.Or(v.Host, string(host))
	}
	if err != nil {
		return err
	}
	if len(v.hide) > 0 {
		f.Hidden.Add(host)
	}
	changes := len(v.changed) > 0 || profile.Reshaped || seat.Unclean || seat.Unseen != "" || v.whole && key.base != s.c.SHA
	if stays || !changes {
		return nil
	}
	f.Touched[host] = true
	f.Watched.Note(host, v.watched)
	f.Own.Note(host, v.own)
	f.Links.Note(host, v.links)
	f.NoteOnChange(host, v.onChange)
	if v.beyond > 0 {
		f.Beyond[v.beyond-1].Add(host)
	}
	s.unusual = s.unusual || seat.Edited > 0 || seat.Unclean || profile.Reshaped || len(v.own) > 0
	failed := seat.State == fleet.Failed && seat.Commit == s.c.SHA // while it caught up
	unseen := seat.Unseen != "" && seat.Unseen != fleet.UnseenChange && seat.Unseen != fleet.UnseenFiles
	s.needsPerson = s.needsPerson || failed || unseen
	if no := seat.No; no.Kind != "" && !s.c.Back {
		paths := v.changed
		if len(no.Paths) > 0 {
			paths = pattern.Set{Sums: no.Paths}.Among(paths)
		}
		if len(paths) > 0 || no.Commit == s.c.SHA {
			s.c.Noes = append(s.c.Noes, message.No{Kind: no.Kind, SHA: no.Commit, Paths: paths, Host: host})
		}
	}
	return nil
}

func (s *surveyor) view(key viewKey) (*view, error) {
	if v := s.views[key]; v != nil {
		return v, nil
	}
	setup, fits := key.layout.Setup()
	from := key
	if all := (pattern.Globs{"**"}); !fits {
		setup, from.unsure = fleet.Setup{Watch: all, Hide: all}, key.unsure || key.base != s.c.SHA
	}
	c, err := s.compare(from, setup)
	if err != nil {
		return nil, err
	}
	subject, r := c.Subject(), s.Rules()
	subject.OnlyCopied = setup.OnlySync
	v := &view{changed: c.Paths(), hide: setup.Hide, whole: len(c.Scope) == 0, own: review.WatchedPaths(subject, setup.Own),
		watched: without(review.WatchedPaths(subject, slices.Concat(r.Watched(), setup.Watch, setup.Own)), s.warned)}
	v.onChange = changedPlaces(c, setup.OnChange)
	for _, link := range review.LinksOut(subject) {
		v.links = append(v.links, link.Path+" → "+link.Target)
	}
	for _, g := range setup.Hide { // the lead sees a template, not what is made from it
		s.c.Hide = append(s.c.Hide, g, g+repo.TemplateSuffix)
	}
	s.c.Hide = slices.Compact(slices.Sorted(slices.Values(s.c.Hide)))
	if beyond := without(v.changed, s.listed); len(beyond) > 0 {
		i := slices.IndexFunc(s.fleet.Beyond, func(b message.Finding) bool { return slices.Equal(b.Paths, beyond) })
		if i < 0 {
			i, s.fleet.Beyond = len(s.fleet.Beyond), append(s.fleet.Beyond, message.Finding{Paths: beyond})
		}
		v.beyond = i + 1
	}
	s.views[key] = v
	return v, nil
}

// changedPlaces are those of the places in or below which a changed file lands.
func changedPlaces(c *change.Change, places []string) (changed []string) {
	if len(places) == 0 {
		return nil
	}
	touched := map[string]bool{}
	for _, f := range c.Files {
		for _, at := range c.Sync.Targets(f.Path) {
			for ; !touched[at]; at = path.Dir(at) {
				touched[at] = true
			}
		}
	}
	for _, place := range c.Sync {
		if touched[place.To] && slices.Contains(places, place.To) {
			changed = append(changed, place.To)
		}
	}
	return changed
}

// without takes the sorted paths of known out of paths.
func without(paths, known []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		_, found := slices.BinarySearch(known, path)
		return found
	})
}

// compare is the member's own comparison, on as much of its scope as the lead has. Of
// a commit that the lead cannot read, every file counts as changed.
func (s *surveyor) compare(key viewKey, setup fleet.Setup) (*change.Change, error) {
	was := *cmp.Or(setup.Was, &setup.Now)
	judge := s.judge
	judge.Host = change.Host{Unsure: key.unsure}
	for i, sha := range []repo.SHA{key.base, key.dirty, key.standing} {
		switch kind, err := s.kindOf(sha); {
		case err != nil:
			return nil, err
		case sha.IsZero():
		case kind == unknown:
			judge.Host.Unsure = true
		case i == 0:
			judge.Host.Applied = s.held(was, sha)
		default:
			judge.Host.Dirty = append(judge.Host.Dirty, s.held(setup.Now, sha))
		}
	}
	want, limits := s.held(setup.Now, s.c.SHA), review.NoLimits()
	if !s.c.Back && key.base != s.c.SHA {
		limits = s.Rules().TreeLimits()
		limits.Copied, limits.OnlyCopied = want.Sync.Sources(), setup.OnlySync
	}
	c, err := judge.Compare(want, limits)
	if _, judged := errors.AsType[*verdict.Verdict](err); judged || errors.Is(err, repo.ErrNotFetched) || judge.Lost(err) {
		judge.Host = change.Host{}
		c, err = judge.Compare(want, limits)
	}
	if err != nil {
		return nil, err
	}
	now, before := setup.Now.Scope.Matcher(), was.Scope.Matcher()
	c.Files = slices.DeleteFunc(c.Files, func(f review.Change) bool {
		return !slices.ContainsFunc(f.Names(), now.Match) && !slices.ContainsFunc(f.Names(), before.Match)
	})
	if setup.Was != nil && !want.Scope.Equal(setup.Now.Scope) { // a wider scope adds files that both commits have
		changed := c.Paths()
		for _, e := range c.Tree.Under("") {
			if _, listed := slices.BinarySearch(changed, e.Path); !listed && now.Match(e.Path) && !before.Match(e.Path) {
				c.Files = append(c.Files, review.Change{Path: e.Path, New: &e})
			}
		}
		slices.SortFunc(c.Files, func(a, b review.Change) int { return strings.Compare(a.Path, b.Path) })
	}
	return c, nil
}

// held is a commit in a member's shape. A scope that reaches beyond the lead's gives
// way to that, as the lead has no other files.
func (s *surveyor) held(shape fleet.Shape, sha repo.SHA) change.Release {
	r, leads := shape.Release(sha), s.c.Scope
	beyond := func(p pattern.Pattern) bool { return !p.Within(leads) }
	if len(leads) > 0 && (len(r.Scope) == 0 || slices.ContainsFunc(r.Scope, beyond)) {
		r.Scope = leads
	}
	return r
}

// baseKind is how a member's commit stands to the candidate.
type baseKind int

const (
	unknown baseKind = iota
	readable
	later // it descends from the candidate, so the member stays where it is
)

// kindOf keeps a member's word from making the lead read an object that it lacks,
// which would count as damage.
func (s *surveyor) kindOf(sha repo.SHA) (kind baseKind, err error) {
	if kind, done := s.known[sha]; done || sha.IsZero() {
		return kind, nil
	}
	kept := sha == s.c.SHA || slices.ContainsFunc(s.State().Releases(), func(r change.Release) bool { return r.SHA == sha })
	if !kept && s.history == nil {
		if s.history, err = s.Repo.Range(repo.SHA{}, s.c.SHA, 0); err != nil {
			return unknown, err
		}
	}
	if !kept && s.compared < maxCompared && slices.Contains(s.history, sha) {
		kind = readable
		s.compared++
	} else if kept {
		kind = readable
	}
	if kept && sha != s.c.SHA && !s.c.Back {
		descends, err := s.Repo.IsAncestor(s.c.SHA, sha)
		if err != nil && !s.judge.Lost(err) {
			return unknown, err
		} else if descends {
			kind = later
		}
	}
	s.known[sha] = kind
	return kind, nil
}
