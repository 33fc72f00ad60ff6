package message

import (
	"pullgate/internal/review/render"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// explainTemplate words a flaw in a template or in its values, and else nothing.
func explainTemplate(v *verdict.Verdict) (what, detail, way spool.HTML) {
	switch v.Flaw {
	case verdict.UnknownName:
		detail = format("uses %s, and no file of <code>sync.vars</code> sets it", Mono(v.Name))
		literal := Mono(`{{ "{{" }} ` + v.Name + " }}")
		way = format("Push the value. If the braces are meant for another program, write %s.", literal)
	case verdict.NoVars:
		detail = "is named in <code>sync.vars</code>, but is no file of the commit"
		way = "Push that file. It may be empty."
	case verdict.NameClash:
		detail, way = "would get the name of another file or directory", "Push a commit with only one of the two."
	case verdict.TwoResults:
		detail = "goes to two sync entries, whose <code>vars</code> would make different files of it"
		way = "Give each entry a template of its own, or both the same <code>vars</code>."
	case verdict.NotText:
		detail, way = "is a link, a submodule or not text", "Push it as a plain file in UTF-8."
	case verdict.LargeText:
		detail = format("is too large: a template and its result may have %d MiB, and a file of values %d MiB",
			render.MaxText>>20, render.MaxVars>>20)
		way = "Push a smaller one."
	case verdict.ManyResults:
		detail = format("takes the results of all templates past %d MiB", render.MaxResults>>20)
		way = "Push large files as they are, without <code>.tmpl</code>."
	case verdict.BadVars:
		detail = "is not flat TOML"
		way = `Write <code>name = "text"</code> or <code>name = 80</code>, with straight quotes, plain spaces ` +
			"and LF or CRLF at the end. Lists and tables are not taken."
	case verdict.NameTwice:
		detail, way = format("sets %s a second time", Mono(v.Name)), "Push it with one of the two."
	case verdict.BadVarName:
		detail = format("sets %s, which cannot be a name", Mono(v.Name))
		way = "Start with a letter, and go on with letters, digits, _ and -. The words <code>host</code>, " +
			"<code>end</code>, <code>else</code>, <code>break</code> and <code>continue</code> are taken."
	default:
		return "", "", ""
	}
	where := Mono(v.Path)
	if v.Line > 0 {
		where += format(", line %d,", v.Line)
	}
	if v.Host != "" {
		where = format("For %s, %s", Mono(v.Host), where)
	}
	return "refused a commit whose templates cannot be filled in", format("%s %s.", where, detail), way
}
