package message

import (
	"slices"

	"pullgate/internal/plain"
	"pullgate/internal/repo"
	"pullgate/internal/review/tags"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// DormantTag is why a member refuses an order that nobody was asked about.
const DormantTag = "Its tag did not count on this host before pullgate was upgraded, and auto mode asked nobody."

// MaxLacking is more commits than a question has room for.
const MaxLacking = 50

// Tag is what a question says of a release. To is empty for a branch's commit.
type Tag struct {
	From, To string
	// Dormant is a tag that counts only since pullgate was upgraded.
	Dormant bool
	tags.Annotation
	// Lacks are the first of the applied release's commits that this one lacks.
	Lacks     []Lacking
	LackCount int
}

// Lacking is a commit that the host would lose.
type Lacking struct {
	SHA     repo.SHA
	Subject string
}

// head is the release's line at the top of a question.
func (t Tag) head() spool.HTML {
	if t.To == "" {
		return ""
	}
	step := plain.Shorten(t.To, 80)
	if t.From != "" && t.From != t.To {
		step = plain.Shorten(t.From, 80) + " → " + step
	}
	if t.Dormant {
		return Lines("Release "+Mono(step),
			"⚠ This tag was there before pullgate was upgraded, and did not count then.")
	}
	return "Release " + Mono(step)
}

func (t Tag) sections() (all []section) {
	if rows := textRows(t.Message); len(rows) > 0 {
		all = append(all, section{title: "The tag's message, by " + brief(t.Tagger) + ":", rows: rows, total: len(rows)})
	}
	if t.LackCount > 0 {
		lacks := section{title: format("Commits that this release lacks (%d):", t.LackCount), total: t.LackCount}
		for _, c := range t.Lacks {
			lacks.rows = append(lacks.rows, escape("• "+c.SHA.Short()+" "+plain.Shorten(c.Subject, 150)))
		}
		all = append(all, lacks)
	}
	return all
}

// TagMoved tells of a tag that no longer points where it did.
func (w Writer) TagMoved(name string, was repo.SHA, applied string) spool.Message {
	way := format("Put it back, or release the change under a higher version. If the move was meant, %s.", w.askAgain())
	if name == applied {
		way = "The host stays as it is. Put the tag back, or release the change under a higher version."
	}
	return asWarning(w.message("refused a tag that moved", was,
		format("The tag %s stood for this commit, and has been replaced on the server. If nobody meant that, check who can push tags.", Mono(name)), way))
}

// TagsIgnored tells of tags that match the pattern, and do not count.
func (w Writer) TagsIgnored(news []tags.Ignored, rule tags.Rule, applied string) spool.Message {
	what := spool.HTML("ignores a tag")
	if len(news) > 1 {
		what = format("ignores %d tags", len(news))
	}
	var lines, ways []spool.HTML
	for _, t := range news[:min(len(news), tags.MaxIgnored)] {
		lines = append(lines, format("%s %s.", Mono(t.Tag), escape(t.Why.Words())))
		if way := wayToCount(t.Why, rule, applied); !slices.Contains(ways, way) {
			ways = append(ways, way)
		}
	}
	if more := len(news) - len(lines); more > 0 {
		lines = append(lines, format("… and %d more.", more))
	}
	return w.message(what, repo.SHA{}, append(lines, ways...)...)
}

func wayToCount(why tags.Flaw, rule tags.Rule, applied string) spool.HTML {
	switch example := rule.Example(); {
	case why == tags.Prerelease:
		return "To follow pre-releases too, set <code>prereleases = true</code> under <code>[repo]</code>."
	case why == tags.NotHigher:
		return format("The host is at %s. If it is to move on, push a tag with a higher version.", Mono(applied))
	case rule.Flaw(example) == "":
		return format("If a release was meant, name it like %s.", Mono(example))
	}
	return "If a release was meant, correct <code>tags</code> under <code>[repo]</code>."
}

// explainTag words the verdicts that only a tag gets.
func explainTag(v *verdict.Verdict) (what, detail, way spool.HTML) {
	switch v.Flaw {
	case verdict.LowerVersion:
		return "refused a release that is not above the applied one", format("The host is at %s.", Mono(v.Detail)), "Push a tag with a higher version."
	case verdict.TagOnAncestor:
		return "refused a tag on an older commit", format("It is on an ancestor of the applied commit %s, and would take the host back.", shortSHA(v.SHA)),
			"Push a new tag on a later commit. Or, to take this one, set <code>allow_older = true</code> under <code>[limits]</code> for one apply."
	case verdict.UnsignedTag:
		return "refused a tag that has no good signature", format("The tag %s %s.", Mono(v.Path), Mono(v.Detail)),
			"Push a new version made with <code>git tag -s</code> and a key that this host lists, or add the key under <code>[signatures]</code>."
	}
	return "", "", ""
}
