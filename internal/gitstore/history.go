package gitstore

import "pullgate/internal/repo"

// Ancestry goes by parents alone: the server chooses the dates.

type idSet map[repo.SHA]struct{}

// add reports whether id is new.
func (s idSet) add(id repo.SHA) bool {
	before := len(s)
	s[id] = struct{}{}
	return len(s) > before
}

// walk visits the history of tip, nearer commits first, until visit returns
// false. It passes over what is in seen, and adds to it what it finds.
func (o *objects) walk(tip repo.SHA, seen idSet, visit func(repo.SHA, commit) bool) error {
	if !seen.add(tip) {
		return nil
	}
	for queue := []repo.SHA{tip}; len(queue) > 0; queue = queue[1:] {
		c, err := o.commit(queue[0])
		if err != nil || !visit(queue[0], c) {
			return err
		}
		for _, parent := range c.parents {
			if seen.add(parent) {
				queue = append(queue, parent)
			}
		}
	}
	return nil
}

// IsAncestor reports whether id is of, or lies in its history.
func (s *Store) IsAncestor(id, of repo.SHA) (found bool, err error) {
	if _, err = s.objects.commit(id); err == nil {
		err = s.objects.walk(of, idSet{}, func(at repo.SHA, _ commit) bool {
			found = at == id
			return !found
		})
	}
	return found, s.blame(err)
}

// Range lists the commits that tip reaches and base does not, nearer ones first.
func (s *Store) Range(base, tip repo.SHA, limit int) (ids []repo.SHA, err error) {
	behind := idSet{}
	if !base.IsZero() {
		if behind, err = s.objects.border(base, tip); err != nil {
			return nil, s.blame(err)
		}
	}
	err = s.objects.walk(tip, behind, func(id repo.SHA, _ commit) bool {
		ids = append(ids, id)
		return len(ids) != limit
	})
	if err != nil {
		return nil, s.blame(err)
	}
	return ids, nil
}

// border returns enough of base's history to stop every walk from tip at it.
func (o *objects) border(base, tip repo.SHA) (idSet, error) {
	if _, err := o.commit(base); err != nil {
		return nil, err
	}
	// Usually every path from the tip soon ends at base. Then each commit on
	// the way descends from base, and so cannot lie behind it.
	const soon = 256
	seen, onTop := idSet{base: {}}, true
	err := o.walk(tip, seen, func(_ repo.SHA, c commit) bool {
		onTop = len(c.parents) > 0 && len(seen) < soon
		return onTop
	})
	if err != nil || onTop {
		return idSet{base: {}}, err
	}
	behind := idSet{}
	return behind, o.walk(base, behind, func(repo.SHA, commit) bool { return true })
}
