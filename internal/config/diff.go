package config

import (
	"strings"

	"pullgate/internal/gate"
)

func (c *Instance) watchSection() section {
	return section{keys: []key{
		{"watch.paths", added, list(&c.Rules.Watch, glob), "A change to one of these paths gets a warning in the question."},
	}}
}

func (c *Instance) diffSection() section {
	r := &c.Rules
	return section{keys: []key{
		{"diff.show", allowed, choice(&r.Show, gate.ShowStat, gate.ShowNames, gate.ShowPatch), "What the question shows of each file: line counts, the name alone, or the diff."},
		{"diff.hide", added, list(&r.Hide, glob), "The contents of these paths stay out of every diff that is sent."},
		{"diff.url", patterns, text(&r.DiffURL, "", diffURL), "A link to the forge, with `{old}` and `{new}` for the two SHAs."},
	}}
}

func diffURL(s string) (string, *mistake) {
	filled := strings.NewReplacer("{old}", "0", "{new}", "0").Replace(s)
	u, ok := plainURL(filled)
	if !ok || u.Scheme != "https" && u.Scheme != "http" || !strings.Contains(s, "{new}") || strings.ContainsAny(filled, "{}") || len(s) > 1024 {
		return "", &mistake{"is not a web address of at most 1024 bytes with {new}, perhaps {old}, and no credentials",
			`write it like "https://git.example.com/ops/web/compare/{old}...{new}"`}
	}
	return s, nil
}
