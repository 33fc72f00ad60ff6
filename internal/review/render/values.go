package render

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"pullgate/internal/export/syncplan"
	"pullgate/internal/repo"
	"pullgate/internal/review/verdict"
)

const (
	hostName = "host"
	nameForm = `[A-Za-z_][A-Za-z0-9_-]*`
)

var (
	// mark is {{ name }}, or {{ "{{" }} for the two braces themselves.
	mark = regexp.MustCompile(`\{\{[\t\p{Zs}]*(` + nameForm + `|"\{\{")[\t\p{Zs}]*\}\}`)
	// goWords stand alone in the braces of Go's templates, and so of Prometheus's.
	goWords = []string{"end", "else", "break", "continue"}

	validName = regexp.MustCompile(`^` + nameForm + `$`)
	// statement is an empty line, a comment, or one key with a value that does not
	// nest. Only such a piece reaches the decoder, in which 16 kB of nested tables
	// take a gigabyte.
	statement = regexp.MustCompile(`^[ \t]*(?:([\w-]+|"[^"\\\n]*"|'[^'\n]*')[ \t]*=[ \t]*(` +
		`(?s:"""(?:\\.|[^\\])*?"{3,5}|'''.*?'{3,5})|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|[\w+-][\w+.: -]*?` +
		`))?[ \t]*(?:#[^\r\n]*)?(?:\n|$)`)
)

// values is what one place fills in.
type values struct {
	host   string
	layers []layer // the one that wins comes first
	key    string  // is the same for the same host and files
}

type layer struct {
	file   string
	byName map[string]string
}

func (r *Renderer) values(t *repo.Tree, vars syncplan.Vars) (*values, error) {
	v := &values{host: vars.Host, key: vars.Host}
	for _, file := range slices.Backward(vars.Files.List()) {
		e := t.Find(file)
		if e == nil {
			continue
		}
		if r.files[e.ID] == nil || !e.Regular() {
			byName, err := readValues(r.store, e)
			if err != nil {
				return nil, err
			}
			r.files[e.ID] = byName
		}
		v.layers, v.key = append(v.layers, layer{file, r.files[e.ID]}), v.key+"\n"+e.ID.String()+file
	}
	return v, nil
}

// readValues reads flat TOML. Its verdicts quote no value, as one may be a secret.
func readValues(store repo.Reader, e *repo.Entry) (map[string]string, error) {
	if e.Size > MaxVars {
		return nil, flawed(verdict.LargeText, e.Path, 0, "", "")
	}
	data, err := readText(store, e)
	if err != nil {
		return nil, err
	}
	byName := map[string]string{}
	rest := strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n")
	for line := 1; rest != ""; {
		found := statement.FindStringSubmatch(rest)
		if found == nil {
			return nil, flawed(verdict.BadVars, e.Path, line, "", "")
		}
		if name, written := strings.Trim(found[1], `"'`), found[2]; written != "" {
			value, ok := decode(written)
			_, twice := byName[name]
			switch {
			case !ok:
				return nil, flawed(verdict.BadVars, e.Path, line, "", "")
			case twice:
				return nil, flawed(verdict.NameTwice, e.Path, line, name, "")
			case !validName.MatchString(name) || name == hostName || slices.Contains(goWords, name):
				return nil, flawed(verdict.BadVarName, e.Path, line, name, "")
			}
			byName[name] = value
		}
		rest, line = rest[len(found[0]):], line+strings.Count(found[0], "\n")
	}
	return byName, nil
}

// decode gives a string's text, and any other value as it is written: the
// version 1.10 must not arrive as 1.1.
func decode(written string) (string, bool) {
	var one map[string]any
	if _, err := toml.Decode("value = "+written, &one); err != nil {
		return "", false
	}
	if text, ok := one["value"].(string); ok {
		return text, true
	}
	return strings.ReplaceAll(written, "_", ""), true
}

// readText refuses a NUL: in UTF-16, no name would be found.
func readText(store repo.Reader, e *repo.Entry) ([]byte, error) {
	if !e.Regular() {
		return nil, flawed(verdict.NotText, e.Path, 0, "", "")
	}
	sized, data := *e, []byte(nil)
	var err error
	if sized.Size == 0 { // the look for drift reads no sizes
		sized.Size, err = store.Size(e.ID)
	}
	if err == nil {
		data, err = repo.ReadBlob(store, &sized)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %.200q: %w", e.Path, err)
	} else if bytes.IndexByte(data, 0) >= 0 {
		return nil, flawed(verdict.NotText, e.Path, 0, "", "")
	}
	return data, nil
}

// lookup gives what stands for a word in braces, and the file that says so.
func (v *values) lookup(word string) (value, file string, ok bool) {
	switch word {
	case `"{{"`:
		return "{{", "", true
	case hostName:
		return v.host, "", true
	}
	for _, l := range v.layers {
		if value, ok := l.byName[word]; ok {
			return value, l.file, true
		}
	}
	return "", "", false
}

// fill returns a template's result, and the files whose values are in it. It
// goes through the template once, so a value is never read again.
func (v *values) fill(store repo.Reader, template *repo.Entry) (text []byte, used []string, err error) {
	source, err := readText(store, template)
	if err != nil {
		return nil, nil, err
	}
	text, rest := make([]byte, 0, len(source)), source
	for at := mark.FindSubmatchIndex(rest); at != nil && len(text) <= MaxText; at = mark.FindSubmatchIndex(rest) {
		word := string(rest[at[2]:at[3]])
		value, file, ok := v.lookup(word)
		switch {
		case slices.Contains(goWords, word):
			value = string(rest[at[0]:at[1]])
		case !ok:
			line := 1 + bytes.Count(source[:len(source)-len(rest)+at[0]], []byte("\n"))
			return nil, nil, flawed(verdict.UnknownName, template.Path, line, word, v.host)
		case file != "" && !slices.Contains(used, file):
			used = append(used, file)
		}
		text, rest = append(append(text, rest[:at[0]]...), value...), rest[at[1]:]
	}
	if len(text)+len(rest) > MaxText {
		return nil, nil, flawed(verdict.LargeText, template.Path, 0, "", v.host)
	}
	return append(text, rest...), used, nil
}
