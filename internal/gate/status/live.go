package status

import (
	"maps"
	"slices"

	"pullgate/internal/fleet"
	"pullgate/internal/gate"
	"pullgate/internal/message"
	"pullgate/internal/repo"
	"pullgate/internal/review/change"
	"pullgate/internal/review/verdict"
)

// Fate is how far a commit has come.
type Fate int

const (
	Unknown Fate = iota // it is not in what was last fetched
	Pending
	Live // or it changes nothing here
	Lost // it gets no further without a person's step or a new commit
)

// Liveness is the answer to "pullgate wait".
type Liveness struct {
	Fate Fate
	// Says is a sentence on it. Where it is empty, status has the reason.
	Says string
}

// MaxBehind is how many commits back from the applied or the newest one a SHA is looked for.
const MaxBehind = 10_000

// Liveness says what has become of a commit, or of a later one that contains it.
// The config must be read.
func (r Reader) Liveness(prefix repo.Prefix) (Liveness, error) {
	st := r.State()
	switch {
	case r.Outdated(), r.Rules() == nil && st.InProgress != nil: // which may yet mend the config
		return Liveness{Fate: Pending}, nil
	case r.Rules() == nil:
		return Liveness{}, r.Refusal()
	}
	sha, err := r.inAll(prefix, mayBeAt(st))
	if err != nil {
		return Liveness{}, err
	}
	if !sha.IsZero() && !st.Unsure && st.Applied.Same(r.Rules().Release(st.Applied.SHA, st.Applied.Tag)) {
		return r.onEveryMember(st, r.Say().IsLive(sha)), nil
	}
	sha, err = r.find(prefix, r.Tip)
	switch {
	case err != nil || st.InProgress != nil:
		return Liveness{Fate: Pending}, err
	case sha.IsZero():
		return r.offTheBranch(prefix), nil
	case !st.Unclean() && r.changesNothing(sha):
		return r.onEveryMember(st, r.Say().ChangesNothing(sha)), nil
	}
	return r.onItsWay(st, sha), nil
}

// mayBeAt lists the commits between which the host, or the fleet, may be.
func mayBeAt(st *gate.State) []repo.SHA {
	all := []repo.SHA{st.Applied.SHA}
	for _, dirty := range st.Dirty {
		all = append(all, dirty.SHA)
	}
	if st.InProgress != nil {
		all = append(all, st.InProgress.SHA)
	}
	return all
}

// inAll finds the commit if each of the histories has it.
func (r Reader) inAll(prefix repo.Prefix, histories []repo.SHA) (sha repo.SHA, err error) {
	for _, in := range histories {
		if sha, err = r.find(prefix, in); sha.IsZero() {
			break
		}
	}
	return sha, err
}

// find looks for the commit in a history. It reads nothing by the caller's word,
// since an unknown object would count as damage.
func (r Reader) find(prefix repo.Prefix, in repo.SHA) (repo.SHA, error) {
	if in.IsZero() || prefix.Names(in) {
		return in, nil
	}
	history, err := r.Repo.Range(repo.SHA{}, in, MaxBehind)
	if i := slices.IndexFunc(history, prefix.Names); i >= 0 {
		return history[i], nil
	}
	return repo.SHA{}, err
}

// changesNothing goes by the run's finding on the tip, or else by the commit's own files.
func (r Reader) changesNothing(sha repo.SHA) bool {
	if r.Marks.Tries(r.Tip, verdict.Unchanged) > 0 {
		return true
	}
	c, err := r.Judge().Forward(change.Release{SHA: sha, Scope: r.Rules().Scope, Sync: r.Rules().Sync})
	return err == nil && c.Nothing() // what cannot be judged waits for the tip
}

// offTheBranch is a commit that is yet to be fetched, or one that was tried and then pushed away.
func (r Reader) offTheBranch(prefix repo.Prefix) Liveness {
	for _, mark := range slices.Backward(r.Marks.Marks) {
		if prefix.Names(mark.SHA) && mark.Why != verdict.Unchanged {
			return Liveness{Lost, r.Say().NotLive(mark.SHA, mark.SHA, mark.Why)}
		}
	}
	return Liveness{Unknown, message.NotFetched(prefix)}
}

// onItsWay goes by the commit's own verdict, and then by that of the tip, which has it.
func (r Reader) onItsWay(st *gate.State, sha repo.SHA) Liveness {
	carriers := []repo.SHA{sha}
	offered := slices.ContainsFunc(st.Offers(), func(o gate.Offer) bool { return o.Intent == gate.Forward })
	if !offered && !st.Rolling.Running() { // else an earlier commit may yet bring it
		carriers = append(carriers, r.Tip)
	}
	for _, carrier := range carriers {
		if mark, blocked := r.Marks.Blocked(carrier); blocked && mark.Why != verdict.Unchanged {
			return Liveness{Lost, r.Say().NotLive(sha, carrier, mark.Why)}
		}
	}
	return Liveness{Fate: Pending}
}

// onEveryMember lets a lead call live only what each member has, but for those of may_miss.
func (r Reader) onEveryMember(st *gate.State, says string) Liveness {
	l := r.Lead.Lead
	if l == nil {
		return Liveness{Live, says}
	}
	var behind, missed []fleet.Host
	for _, host := range slices.Sorted(maps.Keys(l.Seats)) {
		seat := l.Seats[host]
		// At the commit, and yet not done with its order: it has a new place to fill.
		done := seat.State.Good() || seat.State == fleet.Soaking || seat.State == fleet.Paused
		owes := seat.Commit == st.Applied.SHA && (!done || seat.Unclean)
		switch {
		case (slices.Contains(mayBeAt(st), seat.Base()) || seat.State == fleet.Ahead) && !owes:
		case r.Rules().Fleet.MayMiss.Match(host):
			missed = append(missed, host)
		case seat.State.Bad() && seat.Move == seat.Given:
			return Liveness{Lost, message.NotOnMember(host, seat.State)}
		default:
			behind = append(behind, host)
		}
	}
	if behind != nil {
		return Liveness{Pending, message.NotYetOn(behind)}
	}
	return Liveness{Live, says + message.Missed(missed)}
}
