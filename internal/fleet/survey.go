package fleet

import (
	"fmt"
	"slices"
	"time"

	"pullgate/internal/repo"
)

// Difference is the way from a commit that members run to the one in question.
type Difference struct {
	// Paths differ in the lead's scope, and Scoped says that it has one.
	Paths  []string
	Scoped bool
	// Later says that the commit descends from the one in question.
	Later bool
}

// Survey is what a commit would mean for the fleet.
type Survey struct {
	Rows    []Row
	Touched map[Host]bool
	// Others are the commits that members run, but for the standing one.
	Others []Other
}

// Other is such a commit. Its Difference is nil if the lead cannot read it.
type Other struct {
	Commit repo.SHA
	Hosts  []Host
	*Difference
}

// Survey goes by the reports. In doubt, a member counts as touched: it is then
// asked about, and is no part of a wave that is taken to change nothing.
func (l *Lead) Survey(r Rules, commit repo.SHA, from func(repo.SHA) (*Difference, error), now time.Time) (s Survey, err error) {
	s = Survey{Rows: l.Rows(r, now), Touched: map[Host]bool{}}
	// A report may be from before the member caught up.
	var standing *Difference
	if !l.Standing.IsZero() {
		standing, err = from(l.Standing.Commit)
	}
	differences, matched := map[repo.SHA]*Difference{}, map[string]bool{}
	touches := func(seat *Seat, base repo.SHA, d *Difference) bool {
		key := fmt.Sprintf("%s %q", base, seat.Scope) // most members share both
		if _, done := matched[key]; !done {
			whole := d != nil && !d.Scoped && len(seat.Scope) == 0 // without a scope, every commit is applied
			matched[key] = base != commit && (d == nil || whole || slices.ContainsFunc(d.Paths, seat.Scope.Matcher().Match))
		}
		return matched[key]
	}
	for _, host := range l.hosts() {
		seat := l.Seats[host]
		base := seat.Base()
		if _, done := differences[base]; !done && !base.IsZero() && err == nil {
			differences[base], err = from(base)
		}
		d := differences[base]
		if d != nil && d.Later {
			continue // it stays where it is
		}
		if seat.Unclean || touches(seat, base, d) || !l.Standing.IsZero() && touches(seat, l.Standing.Commit, standing) {
			s.Touched[host] = true
		}
		if !base.IsZero() && base != l.Standing.Commit && base != commit {
			s.addOther(base, host, d)
		}
	}
	return s, err
}

func (s *Survey) addOther(commit repo.SHA, host Host, d *Difference) {
	i := slices.IndexFunc(s.Others, func(o Other) bool { return o.Commit == commit })
	if i < 0 {
		i, s.Others = len(s.Others), append(s.Others, Other{Commit: commit, Difference: d})
	}
	s.Others[i].Hosts = append(s.Others[i].Hosts, host)
}
