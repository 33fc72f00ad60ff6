package message

import (
	"fmt"
	"strings"

	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/internal/review"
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

func short(sha repo.SHA) spool.HTML { return Mono(sha.Short()) }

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
		}
	}
	return rows
}

// Warnings is the head of a question. In auto mode it goes into the report.
func (w Writer) Warnings(q Question) spool.HTML {
	all := []spool.HTML{w.heldLine()}
	warn := func(when bool, text spool.HTML) {
		if when {
			all = append(all, "⚠ "+text)
		}
	}
	warn(q.Unsure, "What is on the host is not known, so every file counts as changed.")
	warn(q.Older, "This commit is not a descendant of the applied commit.")
	warn(q.ScopeChanged, "The scope changed: files that it adds or removes are listed.")
	warn(q.SyncChanged, "The sync settings changed.")

	unsigned := spool.HTML("Unsigned commits beneath it")
	if q.PartUnsigned {
		unsigned += format(", of the newest %d", review.MaxBeneath)
	}
	all = append(all, counted(
		listed("Watched path changed", q.Watched, Mono),
		listed("Would overwrite files edited on the host", review.Warning[string]{Count: q.Drift.Count, Examples: q.Drift.Paths}, Mono),
		listed("Invisible or bidirectional characters in added lines", q.Invisible, Mono),
		listed("Symlink out of the tree", q.OutOfTree, link),
		listed("Symlink out of the scope", q.OutOfScope, link),
		listed("Submodule skipped", q.Submodules, Mono),
		listed("Contains a commit that you skipped", q.Skipped, short),
		listed("Same files as a commit that you skipped or undid", q.Alike, short),
		listed("Not in diff.hide, but hidden for repeating a file that is", q.Withheld, Mono),
		listed(unsigned, q.Unsigned, short),
	)...)

	warn(q.PartUnsigned && q.Unsigned.Count == 0, format("Only the newest %d commits were checked for signatures.", review.MaxBeneath))
	warn(q.UnchangedLinks > 0, format("Unchanged: %d more symlinks that lead out, or submodules.", q.UnchangedLinks))
	warn(q.Unchecked > 0, format("Unchecked for edits on the host: %d paths that cannot be read before the tap.", q.Unchecked))
	warn(q.Restores > 0, format("Brings back %d files as they were edited on the host.", q.Restores))
	warn(q.NoSummary != "", "The summary is missing: "+brief(q.NoSummary))
	warn(q.Unsearched, "The hidden content could not be searched in full, so no diff is shown.")

	var omitted []string
	for _, why := range []review.Omission{review.Binary, review.Hidden, review.TooLarge} {
		if n := q.Omitted[why]; n > 0 && (!q.NamesOnly || why != review.Hidden) {
			omitted = append(omitted, fmt.Sprint(n, " ", why))
		}
	}
	if len(omitted) > 0 {
		all = append(all, format("Contents left out: %s.", strings.Join(omitted, ", ")))
	}
	return Lines(all...)
}
