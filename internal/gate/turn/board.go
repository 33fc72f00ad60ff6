package turn

import (
	"errors"
	"maps"

	"pullgate/internal/fleet"
	"pullgate/internal/gate/fault"
	"pullgate/internal/repo"
)

// Reader says which of the board's branches are new to a lead or a member.
type Reader func(fleet.Rules, fleet.Look) (orders, reports map[fleet.Ref]repo.SHA)

// LookAtBoard lists the board's branches, and reads those that unread names, if it is set.
func (t *Turn) LookAtBoard(r fleet.Rules, unread Reader) (look fleet.Look, err error) {
	look.Posts = map[fleet.Ref]fleet.Post{}
	read := func(branches map[fleet.Ref]repo.SHA, limit int) error {
		if len(branches) == 0 {
			return nil
		}
		posts, err := t.Board.Read(branches, limit)
		maps.Copy(look.Posts, posts)
		return err
	}
	err = t.atBoard(func() (err error) {
		look.Branches, err = t.Board.List(r.Refs())
		if err != nil || unread == nil {
			return err
		}
		orders, reports := unread(r, look)
		return errors.Join(read(orders, fleet.MaxOrderBytes), read(reports, fleet.MaxReportBytes))
	})
	return look, err
}

// Publish saves out's serial or counter first.
func (t *Turn) Publish(out *fleet.Outgoing) error {
	if out == nil {
		return nil
	}
	if err := t.Save(); err != nil {
		return err
	}
	if err := t.Witness(); err != nil {
		return err
	}
	return t.atBoard(func() error { return t.Board.Publish(out.Ref, out.Files) })
}

// atBoard does work without the lock. If it returns nil, the config is as before.
func (t *Turn) atBoard(work func() error) error {
	failed, err := t.Unlocked(work)
	if failed != nil {
		return fault.Of(fault.Board, failed)
	}
	return err
}
