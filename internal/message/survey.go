package message

import (
	"fmt"
	"maps"
	"slices"

	"pullgate/internal/fleet"
	"pullgate/internal/review"
	"pullgate/internal/spool"
)

// Fleet is the part of a lead's question that is about its members.
type Fleet struct {
	Name    fleet.Name
	Rows    []fleet.Row
	Touched map[fleet.Host]bool
	// Beyond are the files that some members get beside the lead's own change.
	Beyond []Finding
	// What the members' own configs make of the commit.
	Watched, Own, Links, Hidden Finding
	// OnChange has the members on which that command runs, by its place.
	OnChange map[string][]fleet.Host
}

// NoteOnChange adds a member to each of the places.
func (f *Fleet) NoteOnChange(host fleet.Host, places []string) {
	if f.OnChange == nil {
		f.OnChange = map[string][]fleet.Host{}
	}
	for _, place := range places {
		f.OnChange[place] = append(f.OnChange[place], host)
	}
}

// Finding is some paths, and the members that they concern.
type Finding struct {
	Hosts []fleet.Host
	Paths []string
}

// Add names one more member.
func (f *Finding) Add(host fleet.Host) { f.Hosts = append(f.Hosts, host) }

// Note adds a member's paths, if it has any.
func (f *Finding) Note(host fleet.Host, paths []string) {
	if len(paths) == 0 {
		return
	}
	f.Add(host)
	if !slices.Equal(f.Paths, paths) {
		f.Paths = slices.Compact(slices.Sorted(slices.Values(slices.Concat(f.Paths, paths))))
	}
}

func (f Finding) warning(label string) warning {
	on := format(label, Mono(firstFew(f.Hosts)))
	return listed(on, review.Warning[string]{Count: len(f.Paths), Examples: f.Paths}, Mono)
}

func (q Question) fleetWarnings() []warning {
	f := q.Fleet
	if f == nil {
		return nil
	}
	hidden := f.Hidden.warning("The diff leaves out what %s may not show")
	hidden.always = len(f.Hidden.Hosts) > 0 && q.Omitted[review.Hidden] > 0 && !q.NamesOnly
	return []warning{
		f.Own.warning("Changes pullgate's own config on %s, or a program or key that it names"),
		f.Watched.warning("Watched path changed on %s"),
		f.Links.warning("Symlink out of what %s gets"),
		hidden,
	}
}

// fleetPart stays under a third of a message, however large the fleet. The hosts that
// change come first.
func fleetPart(f *Fleet, q About) spool.HTML {
	if f == nil {
		return ""
	}
	var changes, others, warnings groups
	changing := 0
	for _, row := range slices.SortedStableFunc(slices.Values(f.Rows), func(a, b fleet.Row) int { return a.Wave - b.Wave }) {
		switch touched := f.Touched[row.Host]; {
		case row.LeftOut:
			others.add("Left out until you resume it", row.Host)
		case !touched:
			others.add("No change", row.Host)
		case q.Rollback && !row.AllowRollback:
			warnings.add("⚠ Will not go back, without allow_rollback", row.Host)
		case q.Rollback:
			changes.add("Go back, all at once", row.Host)
			changing++
		default:
			changes.add(fmt.Sprint("Changes, wave ", row.Wave), row.Host)
			changing++
		}
		warn := func(when bool, label string) {
			if when {
				warnings.add("⚠ "+label, row.Host)
			}
		}
		warn(row.State == fleet.Silent, "Silent")
		warn(row.Paused, "Paused")
		warn(row.Unclean, "Held, or part way to a commit")
		warn(row.Reshaped, "New repo.paths or [[sync]]")
		warn(row.Edited > 0, "Files edited by hand")
		warn(row.State == fleet.Undone || row.State == fleet.Skipped, "Undid or skipped its last order")
		warn(row.Unseen != "", "Stopped, as it found more than was shown")
	}
	head := format("Fleet <b>%s</b>: this changes %d of %d members.", escape(string(f.Name)), changing, len(f.Rows))
	return Lines(head, changes.table(300), others.table(200), warnings.table(350))
}

// sections list what only some members get, the edits that they lose, and what they reload.
func (f *Fleet) sections() (all []section) {
	if f == nil {
		return nil
	}
	edits := section{title: "Edited by hand, and to be overwritten:"}
	for _, row := range f.Rows {
		if f.Touched[row.Host] && row.Edited > 0 {
			for _, name := range row.EditedFiles {
				edits.rows = append(edits.rows, escape(fmt.Sprintf("• %s: %s", row.Host, name)))
			}
			if more := row.Edited - len(row.EditedFiles); more > 0 {
				edits.rows = append(edits.rows, escape(fmt.Sprintf("• %s: %d more, which pullgate diff lists there", row.Host, more)))
			}
		}
	}
	beyond := section{title: "Some members also get changes to:"}
	for _, b := range f.Beyond {
		if len(b.Hosts) > 0 {
			beyond.rows = append(beyond.rows, escape("On "+firstFew(b.Hosts)+":"))
			for _, path := range b.Paths {
				beyond.rows = append(beyond.rows, "• "+escape(path))
			}
		}
	}
	onChange := section{title: "After the sync, on_change runs for:"}
	for _, place := range slices.Sorted(maps.Keys(f.OnChange)) {
		onChange.rows = append(onChange.rows, escape(fmt.Sprintf("• %s on %s", place, firstFew(f.OnChange[place]))))
	}
	for _, s := range []section{edits, beyond, onChange} {
		if s.total = len(s.rows); s.total > 0 {
			all = append(all, s)
		}
	}
	return all
}

// unasked is what auto mode's report says of them.
func (f *Fleet) unasked() (rows []spool.HTML) {
	if f == nil {
		return nil
	}
	for _, b := range f.Beyond[:min(len(f.Beyond), maxUnaskedFiles)] {
		if len(b.Hosts) > 0 {
			rows = append(rows, format("On %s also: %s", Mono(firstFew(b.Hosts)), Mono(firstFew(b.Paths))))
		}
	}
	return rows
}
