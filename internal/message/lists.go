package message

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/internal/review"
	"pullgate/internal/spool"
)

// section is a list of foreign text in a question.
type section struct {
	title spool.HTML
	rows  []spool.HTML
	total int // with the rows that were never made
}

func (q Question) sections() (all []section) {
	all = q.Tag.sections()
	if q.CommitCount+q.OtherCommits > 0 {
		all = append(all, q.commitList())
	}
	if !q.Again || len(q.Changes) > 0 {
		all = append(all, q.fileList())
	}
	all = append(all, q.Fleet.sections()...)
	if links := q.linkList(); links.total > 0 {
		all = append(all, links)
	}
	if rows := textRows(string(q.Summary)); len(rows) > 0 {
		all = append(all, section{"Summary:", rows, len(rows)})
	}
	return all
}

func (q Question) commitList() section {
	name, count, others := "Commits", fmt.Sprint(q.CommitCount), ""
	if q.Rollback {
		name = "Commits undone"
	}
	if q.OtherCommits > 0 {
		others = fmt.Sprintf(", besides %d outside this host's scope", q.OtherCommits)
	}
	if q.MoreCommits && q.OtherCommits > 0 {
		count += fmt.Sprintf(" of the newest %d", review.MaxBeneath)
	} else if q.MoreCommits {
		count = "more than " + count
	}
	list := section{title: format("%s (%s)%s:", name, count, others), total: q.CommitCount}
	for _, c := range q.Commits {
		list.rows = append(list.rows, Lines(escape("• "+plain.Shorten(c.Subject, 150)+" ("+plain.Shorten(c.Author, 40)+")"), bodyStart(c)))
	}
	return list
}

// bodyStart is how a commit's message goes on after its subject, in one line.
func bodyStart(c repo.Commit) spool.HTML {
	const most = 160
	body := []rune(strings.Join(strings.Fields(c.Body), " "))
	if len(body) == 0 {
		return ""
	} else if len(body) > most {
		body = append(body[:most], '…')
	}
	return "  " + escape(string(body))
}

func (q Question) fileList() section {
	if len(q.Changes) == 0 {
		return section{title: "Changed files: none."}
	}
	list, scope := section{title: format("Changed files (%d):", len(q.Changes)), total: len(q.Changes)}, q.Scope.Matcher()
	for i, s := range q.Stats {
		c := q.Changes[i]
		row, note := "• "+escape(c.Path), string(c.Kind())
		if c.Moved() {
			row = "• " + escape(c.Old.Path) + " → " + escape(c.Path)
		}
		if c.New == nil && !scope.Match(c.Path) {
			note = "removed from the scope"
		}
		if s.Counted {
			note += fmt.Sprintf(" +%d -%d", s.Added, s.Removed)
		}
		if s.Omitted != "" {
			note += ", " + string(s.Omitted)
		}
		if !q.NamesOnly {
			row += format(" (%s)", note)
		}
		list.rows = append(list.rows, row)
	}
	return list
}

func (q Question) linkList() (list section) {
	for _, c := range q.Changes {
		if c.New == nil || c.New.Mode != repo.ModeSymlink {
			continue
		}
		if list.total++; list.total <= review.MaxListed {
			list.rows = append(list.rows, "• "+escape(c.Path)+" -&gt; "+escape(c.New.Target))
		}
	}
	list.title = format("New or changed symlinks (%d):", list.total)
	return list
}

// fit gives the next row to the section that has had the least room, so that
// no list pushes out another. It returns how many rows it left out.
func fit(sections []section, room int) (text spool.HTML, left int) {
	taken, used := make([]int, len(sections)), make([]int, len(sections))
	var open []int
	for i, s := range sections {
		room -= size(s.title + "\n\n\n<pre></pre>")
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
		text += "\n\n" + Lines(s.title, pre(s.rows[:taken[i]]))
		left += s.total - taken[i]
	}
	return text, left
}

// fold is a patch as a folded quote, or empty if a line would have to be cut. It
// shows a mark for each character that Telegram would drop or change.
func fold(patch []byte) spool.HTML {
	if len(patch) > maxMessage {
		return ""
	}
	var rows []spool.HTML
	for line := range strings.Lines(strings.NewReplacer("\r\n", "^M\n", "\t", "⇥   ").Replace(string(patch))) {
		line = plain.SpellOut(strings.TrimSuffix(line, "\n"), plain.Misleading)
		if utf8.RuneCountInString(line) > maxLine {
			return ""
		}
		rows = append(rows, escape(line))
	}
	return "\n\nDiff:\n<blockquote expandable>" + pre(rows) + "</blockquote>"
}
