package message

import (
	"cmp"
	"fmt"
	"strings"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/internal/review"
	"pullgate/internal/spool"
)

// What the owner reads about synced files.

// SyncFailed is the cause of an apply that could not write its files.
func SyncFailed(err error) spool.HTML { return "The sync failed:\n" + Quote(err.Error()) }

// StaleMounts is the cause of an apply whose files some process does not see.
func StaleMounts(mounts []syncplan.Mount) spool.HTML {
	const most = 3
	var rows []spool.HTML
	for _, m := range mounts[:min(len(mounts), most)] {
		rows = append(rows, format("The process %s (PID %d) still sees the old %s, as it has mounted that one file.",
			Mono(m.Program), m.PID, Mono(plain.Shorten(m.Path, 200))))
	}
	return Lines(Lines(rows...), andMore(len(mounts)-most),
		"Restart it in <code>on_change</code> or <code>apply</code>, or mount the directory in place of the file.")
}

// AfterUndo leads to what failed once the files of a first apply were back.
const AfterUndo spool.HTML = "⚠ With the files back, this failed too:"

// FirstUndone reports a first apply that failed, and whose files went back.
func (w Writer) FirstUndone(a Apply) spool.Message {
	way := w.toFixForward()
	if !a.LastTry {
		way = "Fix that on the host. " + w.afresh(a.About)
	}
	m := w.report(a, "the first apply failed, and its files were rolled back", a.Cause,
		"The synced files are as they were before. What the commands did stays, as no earlier commit can undo it.", way)
	return asFailure(ending("⚠ The apply failed, and its files were rolled back.", m))
}

// SyncCutOff is the note on a sync that had to be begun again.
const SyncCutOff spool.HTML = "The sync was cut off before any command ran, so pullgate began it again."

// SyncBlocked is the trouble of a commit whose files could not be written.
const SyncBlocked Trouble = "the new commit cannot be synced, so it is not offered yet"

// someFiles names the first few files of count.
func someFiles(names []string, count int) spool.HTML {
	const most = 3
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, string(Mono(plain.Shorten(name, 100))))
	}
	text := spool.HTML(strings.Join(shown, ", "))
	if count > most {
		text += format(" and %d more", count-most)
	}
	return text
}

// SyncNotes says what a sync replaced, and what it could not. copies is the
// directory that holds the edited files.
func SyncNotes(s syncplan.Survey, copies string) spool.HTML {
	var edited, deleted []string
	for _, d := range s.Differences {
		if d.Found.Presence == syncplan.Present {
			edited = append(edited, d.Name)
		} else if d.How == syncplan.Deleted {
			deleted = append(deleted, d.Name)
		}
	}
	note := func(names []string, text spool.HTML) spool.HTML {
		if len(names) == 0 {
			return ""
		}
		return text + someFiles(names, len(names)) + "."
	}
	return Lines(
		note(s.Left, format("⚠ Files in another user's directory (%d) stay as they are: ", len(s.Left))),
		note(edited, format("Files edited on the host (%d) were first copied to %s: ", len(edited), Mono(copies))),
		note(deleted, format("Files deleted on the host (%d) were brought back: ", len(deleted))),
		note(s.Restored, "Restored your hand edit of "),
		note(s.GivenBack, "Put back the host's own "))
}

// EditedDuringSync is the note on files that changed under the sync's hands.
func EditedDuringSync(names []string, copies string) spool.HTML {
	if len(names) == 0 {
		return ""
	}
	return format("⚠ Files edited on the host during the sync (%d) were replaced, and first copied to %s: %s.",
		len(names), Mono(copies), someFiles(names, len(names)))
}

// syncWarnings are the question's lines on the files of the host.
func (q Question) syncWarnings() []warning {
	all := func(names []string) review.Warning[string] {
		return review.Warning[string]{Count: len(names), Examples: names}
	}
	drifted := func(name string) spool.HTML {
		if how := q.Drift.How[name]; how != "" {
			return format("%s (%s)", Mono(name), how)
		}
		return Mono(name)
	}
	return []warning{
		listed("Would overwrite files edited on the host",
			review.Warning[string]{Count: q.Drift.Count, Examples: q.Drift.Paths}, drifted),
		listed("Restores your hand edits", all(q.Restores), Mono),
		listed("Puts back the host's own files", all(q.Notices.GivenBack), Mono),
		listed("Deletes files that a commit once took over. The host's own versions are kept", all(q.Notices.Originals),
			Mono),
		listed("Files that lose a set-ID bit or a capability", all(q.Notices.Unprivileged), Mono),
		listed("Renamed files that become root's, so that their owner may lose access", all(q.Notices.Disowned), Mono),
		listed("Files that come back with default access, as there is no record of theirs", all(q.Notices.Unrecorded),
			Mono),
		listed("Changes that land nowhere, as no sync entry takes them and no apply command is set", all(q.Nowhere),
			Mono),
	}
}

// Drifted is the notice of drift that no push brought to light.
func (w Writer) Drifted(d syncplan.Drift) spool.Message {
	return asWarning(w.message("files on the host differ from the applied commit", w.Applied,
		format("Changed on the host (%d): %s.", d.Count, someFiles(d.Labels(), d.Count)),
		format("See how with %s. To keep the change, commit it. To undo it, run %s.", w.command("diff"),
			w.command("reapply"))))
}

// driftLine is the row of /status on drift.
func driftLine(d syncplan.Drift) spool.HTML {
	if d.Count == 0 {
		return ""
	}
	return format("⚠ Changed on the host (%d): %s.", d.Count, someFiles(d.Labels(), d.Count))
}

// HostDiff is the head of "pullgate diff": a line for each path that differs.
func HostDiff(d review.HostDiff) string {
	if len(d.Files)+len(d.Unchecked) == 0 {
		return "The synced files are as in the applied commit.\n"
	}
	var text strings.Builder
	for _, f := range d.Files {
		what := howDiffers(f.Step)
		if f.Omitted != "" {
			what += fmt.Sprintf("; left out of the diff (%s)", f.Omitted)
		}
		fmt.Fprintf(&text, "%s: %s\n", plain.Clean(f.Path), what)
	}
	for _, at := range d.Unchecked {
		fmt.Fprintf(&text, "%s: cannot be read\n", plain.Clean(at.Path))
	}
	return text.String()
}

func howDiffers(s syncplan.Step) string {
	was, want := s.Was, s.Place.DirAccess(s.Path)
	switch {
	case s.Entry == nil && was.Presence == syncplan.Present:
		return "not in the commit"
	case s.Entry != nil && was.Presence != syncplan.Present:
		return "deleted"
	case s.Entry != nil:
		want = s.Place.FileAccess(s.Entry.Mode, was)
	}
	var ways []string
	if s.Entry != nil && s.Entry.ID != was.ID {
		ways = append(ways, "edited")
	}
	if was.Perm != want.Perm && was.Mode != repo.ModeSymlink && (ways == nil || s.Place.Mode != 0) {
		ways = append(ways, fmt.Sprintf("mode %04o, not %04o", was.Perm, want.Perm))
	}
	if s.Place.Owner.Name != "" && (was.UID != want.UID || was.GID != want.GID) {
		ways = append(ways, fmt.Sprintf("owner %d:%d, not %s", was.UID, was.GID, s.Place.Owner.Name))
	}
	return cmp.Or(strings.Join(ways, "; "), "edited")
}
