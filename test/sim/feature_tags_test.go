package sim

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"pullgate/internal/gate"
	"pullgate/internal/gate/follow"
	"pullgate/internal/gate/marks"
	"pullgate/internal/gate/saved"
	"pullgate/internal/gate/turn"
	"pullgate/internal/repo"
	"pullgate/internal/review/tags"
	"pullgate/internal/review/verdict"
	"pullgate/test/sim/fake"
)

// tagsFeature is repo.tags. In its stories each move of the branch is released
// under the next version, beside the tags that its own moves get wrong.
func tagsFeature() feature {
	t := &tagAccount{seen: map[string]repo.SHA{}, on: map[repo.SHA]tags.Tag{}, offers: map[*offer]tags.Tag{}}
	return feature{
		choose: func(a *author, r *gate.Rules) {
			t.releasing = a.chance(15)
			if t.releasing {
				tagged(r)
			}
		},
		moves: func(a *author) []move {
			if !t.releasing {
				return nil
			}
			some := func() string { return pick(a.dice, append(slices.Sorted(maps.Keys(a.Repo.Tags)), "v999.0.0")...) }
			return slices.Repeat([]move{
				func() { a.tag("v999.0.0", pick(a.dice, a.commits...)); a.deploy() },
				func() { a.tag(some(), pick(a.dice, a.commits...)); a.runOnly() },
				func() { name := some(); a.note("tag %s is deleted", name); delete(a.Repo.Tags, name); a.deploy() },
			}, 5)
		},
		states:  []string{"applied: a tag", "a tag moved"},
		watch:   func(p *process, w *turn.World) { w.Tags = watchedTags{w.Tags, p, t} },
		offered: t.offered,
		saved: func(p *process, before *saved.File) {
			p.m.reach("a tag moved", slices.ContainsFunc(p.m.state.Tags, func(f follow.Followed) bool { return f.Moved }))
			if p.asksAgain || p.m.everReplaced {
				clear(t.seen)
			}
			if left := before.Applied; left.SHA != p.m.applied && t.on[left.SHA] != left.Tag {
				delete(p.m.blocked, left.SHA) // a rollback left it under another name
			}
			if p.asksAgain && p.m.w.Rules.Tags.On() {
				clear(p.m.blocked)
			}
		},
		applying: func(p *process, o *offer) {
			if tag := t.offers[o]; tag.Name != "" {
				p.m.reached["applied: a tag"] = true
				got := p.m.state.InProgress.Tag
				p.m.w.require(got == tag || o.sha == p.m.applied, "%v is applied on an approval of %v", got, tag)
			}
		},
		marks: map[verdict.Kind]func(*process, marks.Mark) bool{
			verdict.Unchanged: func(p *process, mark marks.Mark) bool {
				return mark.Tag != "" && slices.ContainsFunc(p.m.state.Marks, func(higher marks.Mark) bool {
					return (higher.Why == verdict.Unchanged || higher.Why == verdict.Alike) && higher.SHA != mark.SHA &&
						slices.Compare(versionOf(higher.Tag), versionOf(mark.Tag)) > 0 && p.m.descends(higher.SHA, mark.SHA)
				})
			},
			verdict.Unsigned: func(p *process, mark marks.Mark) bool {
				id := t.on[mark.SHA].ID
				return p.rules.Signed != "" && (id == mark.SHA || p.m.w.Repo.Misnamed(id))
			},
		},
		// The owner knows of each tag that is passed over, or of the repo having none.
		waits: func(w *world) bool {
			return t.releasing && w.model.state.InProgress == nil && w.model.state.Approved == nil
		},
		doAsTold: func(w *world) (moved bool) {
			if t.releasing && t.major < 1000 {
				t.major = 1000
				w.push(good)
				return true
			}
			return false
		},
	}
}

// tagAccount is the model's own account of the tags.
type tagAccount struct {
	releasing    bool
	major, minor int
	released     repo.SHA

	seen   map[string]repo.SHA   // what each tag was when it was offered
	on     map[repo.SHA]tags.Tag // the tag under which each commit was last fetched
	offers map[*offer]tags.Tag
}

func (t *tagAccount) name() string { return fmt.Sprintf("v%d.%d.0", t.major, t.minor) }

func versionOf(name string) []int {
	v := []int{-1, 0, 0}
	_, _ = fmt.Sscanf(name, "v%d.%d.%d", &v[0], &v[1], &v[2]) // as far as it goes
	if _, label, found := strings.Cut(name, "-"); found {
		n, _ := strconv.Atoi(strings.TrimLeft(label, "rc."))
		return append(v, 0, n)
	}
	return append(v, 1) // above its pre-releases
}

func (t *tagAccount) offered(p *process, o *offer) {
	if o.isRollback || o.isWindow || p.rules == nil || !p.rules.Tags.On() {
		return
	}
	w, tag, applied := p.m.w, t.on[o.sha], p.m.state.Applied
	t.offers[o] = tag
	if o.sha == applied.SHA && (tag.Name == "" || tag == applied.Tag) {
		return
	}
	w.require(slices.Compare(versionOf(tag.Name), versionOf(applied.Tag.Name)) > 0, "%q is offered to a host at %q", tag.Name, applied.Tag.Name)
	first, seen := t.seen[tag.Name]
	w.require(!seen || first == tag.ID, "%s is offered though it has moved", tag.Name)
	t.seen[tag.Name] = tag.ID
}

type watchedTags struct {
	turn.Tags
	p *process
	t *tagAccount
}

func (v watchedTags) FetchTag(keep repo.Pins, choose func([]tags.Tag) (repo.SHA, error)) (tip repo.SHA, err error) {
	t, m, server := v.t, v.p.m, v.p.m.w.Repo
	m.fetching(v.p)
	if t.releasing && v.p.command == "adopt" { // which finds only what the highest release reaches
		delete(server.Tags, "v999.0.0")
		t.released = repo.SHA{}
	}
	if t.releasing && t.released != server.Tip {
		t.minor++
		t.released = server.Tip
		server.SetTag(t.name(), fake.Tag{Commit: server.Tip, Message: "Notes"})
		m.w.note("%s is released as %s", server.Tip.Short(), t.name())
	}
	var chosen tags.Tag
	v.p.tip, err = v.Tags.FetchTag(keep, func(releases []tags.Tag) (repo.SHA, error) {
		id, err := choose(releases)
		if i := slices.IndexFunc(releases, func(r tags.Tag) bool { return r.ID == id }); i >= 0 {
			chosen = releases[i]
		}
		v.p.stillTagged = func(o *offer) bool { return o.sha == m.applied || slices.Contains(releases, t.offers[o]) }
		return id, err
	})
	last := m.offer(func(o *offer) bool { return o.sha == v.p.tip && !o.isWindow && !o.isRollback })
	if err == nil && (t.on[v.p.tip] != chosen || last != nil && t.offers[last] != chosen) {
		t.on[v.p.tip] = chosen
		delete(m.blocked, v.p.tip) // it was blocked under another name
	}
	return v.p.tip, err
}
