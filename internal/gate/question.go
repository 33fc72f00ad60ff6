package gate

import (
	"fmt"
	"slices"
	"strings"

	"pullgate/internal/plain"
	"pullgate/internal/spool"
)

// The budget of a question, in UTF-16 units of escaped text. Telegram takes
// 4096, and silently drops formatting past 100 entities, which would let it
// link text from the repo: so each list is one <pre>, and examples are counted.
const (
	maxMessage     = 3800
	maxHeadSamples = 1200
	maxSampleCount = 40
)

// message is the ask for a candidate, but for what State.ask fills in.
func (c *candidate) message(st *State, r *Rules, q *Question) spool.Message {
	m := spool.Message{}
	answer := format("Tap Apply or Skip by %s.", clockTime(q.Expires))
	if !r.Chat {
		answer = format("Answer by %s with %s or %s.", clockTime(q.Expires), st.command("approve", c.SHA.Short()), st.command("skip", c.SHA.Short()))
	}
	var attached bool
	if m.Text, attached = c.text(st, r, answer, true); attached {
		m.Attachment = &spool.Attachment{Name: fmt.Sprintf("%s-%s.diff", st.Instance, c.SHA.Short()), Data: c.patch}
	}
	if !st.Applied.SHA.IsZero() {
		m.Link = strings.NewReplacer("{old}", st.Applied.SHA.String(), "{new}", c.SHA.String()).Replace(r.DiffURL)
	}
	return m
}

// text lays the question out. The head always stays whole; the lists share what
// is left; the patch stands in it only if all else fits too.
func (c *candidate) text(st *State, r *Rules, last spool.HTML, withPatch bool) (text spool.HTML, attached bool) {
	what, since := spool.HTML("Apply this commit?"), format("Since %s:", mono(st.Applied.SHA))
	if c.back {
		what, since = "Rollback: go back to this commit?", format("A rollback from %s:", mono(st.Applied.SHA))
	} else if st.Applied.SHA.IsZero() {
		since = "First apply: there is no applied commit yet. Every file is new."
	}
	var signed, window spool.HTML
	if c.signer != "" {
		signed = "Signed by " + brief(c.signer)
	}
	if keep := r.Recipe.KeepWithin; keep > 0 {
		if window = st.noWindow(&Question{Release: c.Release, Return: c.back}); window == "" {
			window = format("After the apply you have %s to tap Keep, or it is reverted.", span(keep))
		}
	}
	top := lines(st.heading(what, c.SHA), signed, c.head(st, r), window, since)

	const asFile = "\nThe diff follows as a file."
	cut := func(n int) spool.HTML {
		return format("… %d more lines left out; %s shows them. ", n, st.command("plan"))
	}
	room := maxMessage - size((top + asFile + cut(1<<31-1) + last)) - 2
	body, left := fit(c.sections(r), room)
	if withPatch && len(c.patch) > 0 {
		if folded := fold(c.patch); left == 0 && folded != "" && size((body+folded)) <= room {
			body += folded
		} else {
			body, attached = body+asFile, true
		}
	}
	if left > 0 {
		last = cut(left) + last
	}
	return top + body + "\n\n" + last, attached
}

// head is every warning: each kind with its count, then examples from each
// kind in turn, as many as fit.
func (c *candidate) head(st *State, r *Rules) spool.HTML {
	unsigned := spool.HTML("Unsigned commits beneath it")
	if c.partUnsigned {
		unsigned += format(", of the newest %d", maxBeneath)
	}
	kinds := []struct {
		label spool.HTML
		warning
		shown spool.HTML
	}{
		{label: "Watched path changed", warning: c.watched},
		{label: "Would overwrite files edited on the host", warning: c.edited},
		{label: "Invisible or bidirectional characters in added lines", warning: c.invisible},
		{label: "Symlink out of the tree", warning: c.escaping},
		{label: "Symlink out of the scope", warning: c.outside},
		{label: "Submodule skipped", warning: c.submodules},
		{label: "Contains a commit that you skipped", warning: c.skipped},
		{label: "Same files as a commit that you skipped or undid", warning: c.alike},
		{label: "Not in diff.hide, but hidden for repeating a file that is", warning: c.withheld},
		{label: unsigned, warning: c.unsigned},
	}
	room, samples := maxHeadSamples, 0
	for turn := range maxExamples {
		for i, k := range kinds {
			if turn < len(k.examples) && size(k.examples[turn])+2 <= room && samples < maxSampleCount {
				room, samples = room-size(k.examples[turn])-2, samples+1
				separator := spool.HTML(", ")
				if k.shown == "" {
					separator = ": "
				}
				kinds[i].shown += separator + k.examples[turn]
			}
		}
	}

	var all []spool.HTML
	warn := func(when bool, text spool.HTML) {
		if when {
			all = append(all, "⚠ "+text)
		}
	}
	applied := !st.Applied.SHA.IsZero()
	warn(!st.Held.IsZero(), format("The last apply (%s) failed.", mono(st.Held)))
	warn(st.Unsure, "What is on the host is not known, so every file counts as changed.")
	warn(c.older, "This commit is not a descendant of the applied commit.")
	warn(applied && !c.sameScope(st.Applied), "The scope changed: files that it adds or removes are listed.")
	warn(applied && c.Sync != st.Applied.Sync, "The sync settings changed.")
	for _, k := range kinds {
		warn(k.count > 0, format("%s (%d)%s", k.label, k.count, k.shown))
	}
	warn(c.partUnsigned && c.unsigned.count == 0, format("Only the newest %d commits were checked for signatures.", maxBeneath))
	warn(c.unchangedLinks > 0, format("Unchanged: %d more symlinks that lead out, or submodules.", c.unchangedLinks))
	warn(c.unchecked > 0, format("Unchecked for edits on the host: %d paths that cannot be read before the tap.", c.unchecked))
	warn(c.restored > 0, format("Brings back %d files as they were edited on the host.", c.restored))
	warn(c.noSummary != "", "The summary is missing: "+brief(c.noSummary))
	warn(c.unsearched, "The hidden content could not be searched in full, so no diff is shown.")

	var omitted []string
	for _, why := range []omission{omitBinary, omitHidden, omitTooLarge} {
		if n := c.omitted[why]; n > 0 && (r.Show != ShowNames || why != omitHidden) {
			omitted = append(omitted, fmt.Sprint(n, " ", why))
		}
	}
	if len(omitted) > 0 {
		all = append(all, format("Contents left out: %s.", strings.Join(omitted, ", ")))
	}
	return lines(all...)
}

// section is a list of foreign text.
type section struct {
	title spool.HTML
	rows  []spool.HTML
	total int // with the rows that were never made
}

func (c *candidate) sections(r *Rules) []section {
	commits := section{title: format("Commits (%d):", c.allCount), total: c.allCount}
	if c.back {
		commits.title = format("Commits undone (%d):", c.allCount)
	} else if c.partCount {
		commits.title = format("Commits (more than %d):", c.allCount)
	}
	for _, commit := range c.commits {
		commits.rows = append(commits.rows, Escape("• "+plain.Shorten(commit.Subject, 150)+" ("+plain.Shorten(commit.Author, 40)+")"))
	}

	files := section{title: format("Changed files (%d):", len(c.changes)), total: len(c.changes)}
	for i, s := range c.stats {
		ch := c.changes[i]
		note := ch.kind()
		if ch.new == nil && len(c.Scope) > 0 && !c.Scope.Match(ch.path) {
			note = "removed from the scope"
		}
		if s.counted {
			note += fmt.Sprintf(" +%d -%d", s.added, s.removed)
		}
		if s.omitted != "" {
			note += ", " + string(s.omitted)
		}
		row := "• " + Escape(ch.path)
		if r.Show != ShowNames {
			row += format(" (%s)", note)
		}
		files.rows = append(files.rows, row)
	}

	all := []section{commits, files}
	if rows := textRows(string(c.summary)); len(rows) > 0 {
		all = append(all, section{"Summary:", rows, len(rows)})
	}
	return all
}

// fit gives the next row to the section that has had the least room, so that
// no list pushes out another. It returns how many rows it left out.
func fit(sections []section, room int) (text spool.HTML, left int) {
	taken, used := make([]int, len(sections)), make([]int, len(sections))
	var open []int
	for i, s := range sections {
		room -= size((s.title + "\n\n\n<pre></pre>"))
		open = append(open, i)
	}
	for len(open) > 0 {
		i := slices.MinFunc(open, func(a, b int) int { return used[a] - used[b] })
		if rest := sections[i].rows[taken[i]:]; len(rest) > 0 && size(rest[0]) < room {
			n := size(rest[0]) + 1
			taken[i], used[i], room = taken[i]+1, used[i]+n, room-n
		} else {
			open = slices.DeleteFunc(open, func(o int) bool { return o == i })
		}
	}
	for i, s := range sections {
		text += "\n\n" + lines(s.title, pre(s.rows[:taken[i]]))
		left += s.total - taken[i]
	}
	return text, left
}

// fold is a patch as a folded quote, or empty if a line would have to be cut.
func fold(patch []byte) spool.HTML {
	if len(patch) > maxMessage {
		return ""
	}
	text := strings.ReplaceAll(string(patch), "\r\n", "^M\n") // a shell reads it as part of the line
	for line := range strings.Lines(text) {
		if len(line)+3*strings.Count(line, "\t") > maxLine {
			return ""
		}
	}
	return "\n\nDiff:\n<blockquote expandable>" + pre(textRows(text)) + "</blockquote>"
}
