package fleet

import (
	"slices"
	"time"

	"pullgate/internal/repo"
	"pullgate/internal/spool"
)

// RollBack undoes every commit that was rolled out after goal, on all hosts at
// once. goal takes the place of the standing order, if there is one, under an
// attempt that repeats no failure. question is 0 for the Roll back button.
func (l *Lead) RollBack(goal repo.SHA, terms Terms, question spool.QuestionID, now time.Time) {
	finishedSince := !l.Standing.IsZero() && l.Standing.Commit != goal
	if finishedSince {
		l.Standing, l.CatchUp = Target{Move: Move{Commit: goal}, Terms: terms}, CatchUp{}
	}
	terms.Undo = slices.Clone(l.Commits[slices.Index(l.Commits, goal)+1:])
	l.Back = Target{Move: Move{goal, l.nextAttempt(), true}, Terms: terms}
	ro := &Rollout{Target: l.Back, Phase: Running}
	for _, host := range l.hosts() {
		seat := l.Seats[host]
		if finishedSince {
			seat.Again, seat.Passed, seat.Stumble = 0, 0, 0
		}
		if cover := seat.takeCover(question); question != 0 {
			seat.Cover = cover
		}
		seat.Owes = seat.Owes || finishedSince || seat.Reached || slices.Contains(terms.Undo, seat.Applied)
		seat.Reached, seat.BackFiles = false, ""
		if seat.Owes && (!seat.Applied.IsZero() || seat.Unclean) {
			ro.Places = append(ro.Places, Place{Host: host, Touched: true, Ordered: true, Since: now, LeftOut: seat.Excused != ""})
		}
	}
	l.Rollout = ro
}

// moveBack names the newest commit that the host ran itself and that is not
// undone. It follows the reports, as the host may have been offline.
func (s *Seat) moveBack(back Target) Move {
	if !s.Owes || !back.Rollback {
		return Move{}
	}
	for _, commit := range append([]repo.SHA{s.Applied}, s.Past...) {
		if !commit.IsZero() && !slices.Contains(back.Undo, commit) {
			return Move{commit, back.Attempt, true}
		}
	}
	return Move{}
}
