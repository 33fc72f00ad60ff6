package config

import (
	"math"
	"os"
	"regexp"
	"strings"
	"testing"
)

func row(k key) string {
	def, may := "`"+k.format(k.def)+"`", string(k.typ)
	switch {
	case k.required && k.def.isZero():
		def = "required"
	case k.def.isZero() && (k.typ == typeText || k.typ == typeList || k.typ == typeCommand || k.typ == typePeople || k.typ == typeWaves):
		def = "unset"
	}
	switch {
	case k.choices != nil && k.typ == typeList:
		may = "list of `" + strings.Join(k.choices, "`, `") + "`"
	case k.choices != nil:
		may = "`" + strings.Join(k.choices, "`, `") + "`"
	case k.max > k.min && k.max < math.MaxInt64>>11:
		may += ", " + strings.ReplaceAll(k.limits(), `"`, "")
	}
	cells := []string{"`" + k.name + "`", may, def, string(k.kind), k.doc}
	if k.kind == "" {
		cells = append(cells[:3], k.doc)
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}

func reference(t *testing.T, page string) string {
	data, err := os.ReadFile("../../docs/" + page)
	must(t, err)
	return string(data)
}

func TestTheReferenceListsEveryKeyAsItIs(t *testing.T) {
	doc := reference(t, "config.md")
	for name, keys := range map[string][]key{"instance": new(Instance).keys(), "listener": new(Listener).keys(),
		"policy": new(Policy).keys(), "signer": new(Signer).keys()} {
		var rows string
		for _, k := range keys {
			rows += row(k)
		}
		if !strings.Contains(doc, "---|\n"+rows+"\n") {
			t.Errorf("docs/config.md needs these rows for the %s:\n%s", name, rows)
		}
	}
}

// An example is a TOML block that starts with its file's name in a comment.
func TestTheExamplesInTheDocsAreAccepted(t *testing.T) {
	pages := reference(t, "config.md") + reference(t, "managed.md") + reference(t, "../README.md")
	examples := regexp.MustCompile("(?s)```toml\n(# (\\S+)\n.*?)```").FindAllStringSubmatch(pages, -1)
	if len(examples) < 5 {
		t.Fatalf("found only %d examples", len(examples))
	}
	for _, example := range examples {
		text, path := []byte(regexp.MustCompile(`/usr/(local/)?s?bin/[a-z-]+`).ReplaceAllString(example[1], "/bin/true")), example[2]
		var err error
		switch {
		case strings.HasSuffix(path, "managed.toml"):
			_, err = ParsePolicy(path, text)
		case strings.HasSuffix(path, "signer.toml"):
			_, err = ParseSigner(path, text)
		case strings.HasSuffix(path, "listener.toml"):
			_, err = ParseListener(path, text, nil)
		default:
			_, err = parse(string(text), nil)
		}
		if err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}
