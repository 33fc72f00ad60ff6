package message

import (
	"fmt"
	"slices"
	"strings"

	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/internal/review"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// The most examples in the head of a question: in size, and in number, as each
// is one of Telegram's 100 entities.
const (
	maxHeadSamples = 1200
	maxSampleCount = 40
)

// warning is one kind of line in the head.
type warning struct {
	label    spool.HTML
	count    int
	examples []spool.HTML
	always   bool // also with a count of 0
}

func listed[T any](label spool.HTML, w review.Warning[T], show func(T) spool.HTML) warning {
	kind := warning{label: label, count: w.Count}
	for _, example := range w.Examples[:min(len(w.Examples), review.MaxExamples)] {
		kind.examples = append(kind.examples, show(example))
	}
	return kind
}

func link(e repo.Entry) spool.HTML {
	return Mono(plain.Shorten(e.Path, maxLine/2-2) + " → " + plain.Shorten(e.Target, maxLine/2-1))
}

// counted gives each kind its count, then examples from each kind in turn, as
// many as fit.
func counted(kinds ...warning) (rows []spool.HTML) {
	shown := make([]spool.HTML, len(kinds))
	room, samples := maxHeadSamples, 0
	for turn := range review.MaxExamples {
		for i, k := range kinds {
			if turn >= len(k.examples) || size(k.examples[turn])+2 > room || samples == maxSampleCount {
				continue
			}
			room, samples = room-size(k.examples[turn])-2, samples+1
			separator := spool.HTML(", ")
			if shown[i] == "" {
				separator = ": "
			}
			shown[i] += separator + k.examples[turn]
		}
	}
	for i, k := range kinds {
		if k.count > 0 {
			rows = append(rows, format("⚠ %s (%d)%s", k.label, k.count, shown[i]))
		} else if k.always {
			rows = append(rows, format("⚠ %s.", k.label))
		}
	}
	return rows
}

func unchanged(n int, one, many string) spool.HTML {
	if n == 1 {
		many = one
	}
	return format("Unchanged: %d more %s.", n, many)
}

func (q Question) submodules() warning { return listed("Submodule skipped", q.Submodules, Mono) }

func (q Question) pointers() warning {
	return listed("LFS pointer in place of the real file", q.Pointers, Mono)
}

// Incomplete is the warnings that the report repeats, as they hold for the host
// from then on.
func (q Question) Incomplete() spool.HTML { return Lines(counted(q.submodules(), q.pointers())...) }

// Warnings is the head of a question. In auto mode it goes into the report.
func (w Writer) Warnings(q Question) spool.HTML {
	all := []spool.HTML{w.heldLine()}
	warn := func(when bool, text spool.HTML) {
		if when {
			all = append(all, "⚠ "+text)
		}
	}
	warn(q.Unsure, "What is on the host is not known, so every file counts as changed.")
	warn(q.Tag.LackCount > 0, format("This release lacks commits that the applied one has (%d).", q.Tag.LackCount))
	warn(q.Older, "This commit is not a descendant of the applied commit.")
	widened := slices.ContainsFunc(q.Noes, func(n No) bool { return n.Kind == verdict.Widened })
	warn(widened, "Since pullgate was upgraded, <code>repo.paths</code> takes in all of each directory that it names. Those files are listed as added.")
	warn(q.ScopeChanged && !widened, "The scope changed: files that it adds or removes are listed.")
	warn(q.SyncChanged, "The sync settings changed.")

	unsigned := spool.HTML("Unsigned commits beneath it")
	if q.PartUnsigned {
		unsigned += format(", of the newest %d", review.MaxBeneath)
	}
	kinds := []warning{
		listed("Watched path changed", q.Watched, Mono),
		listed("Changes pullgate's own config, or a program or key that it names", q.Own, Mono),
		listed("Invisible or bidirectional characters in added lines", q.Invisible, Mono),
		listed("Invisible or bidirectional characters in a file's name", q.OddNames, Mono),
		listed("Symlink out of the tree", q.OutOfTree, link),
		listed("Symlink out of the scope", q.OutOfScope, link),
		q.submodules(), q.pointers(),
		listed("Contains a commit that you skipped", q.Skipped, shortSHA),
		listed("Same files as a commit that you skipped or undid", q.Alike, shortSHA),
		listed("Hidden as a copy of a file in <code>diff.hide</code>", q.Copies, Mono),
		listed(unsigned, q.Unsigned, shortSHA),
	}
	all = append(all, counted(slices.Insert(kinds, 2, slices.Concat(q.fleetWarnings(), q.syncWarnings(), noWarnings(q.Noes))...)...)...)

	warn(q.PartUnsigned && q.Unsigned.Count == 0, format("Only the newest %d commits were checked for signatures.", review.MaxBeneath))
	warn(q.OldLinks > 0, unchanged(q.OldLinks, "symlink that leads out", "symlinks that lead out"))
	warn(q.OldIncomplete > 0, unchanged(q.OldIncomplete, "submodule or LFS pointer", "submodules or LFS pointers"))
	warn(q.Unchecked > 0, format("Unchecked for edits on the host: %d paths that cannot be read before the tap.", q.Unchecked))
	warn(q.NoSummary != "", "The summary is missing: "+brief(q.NoSummary))
	warn(q.Omitted[review.Withheld] > 0, "The added files are not shown: one may be a file from <code>diff.hide</code> that this host cannot read.")

	var omitted []string
	for _, why := range []review.Omission{review.Binary, review.Hidden, review.Withheld, review.TooLarge} {
		if n := q.Omitted[why]; n > 0 && (!q.NamesOnly || why != review.Hidden) {
			omitted = append(omitted, fmt.Sprint(n, " ", why))
		}
	}
	if len(omitted) > 0 {
		all = append(all, format("Contents left out: %s.", strings.Join(omitted, ", ")))
	}
	return Lines(all...)
}
