package config

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// parseEnv reads KEY=value lines. The file may hold secrets, so a problem
// names the line and repeats nothing from it but a well-formed name.
func (r *reader) parseEnv(f File) (env []string) {
	const key = "commands.env_file"
	if len(f.Data) > MaxSize {
		r.add(key, fmt.Sprintf("%s is larger than the limit of %d bytes", f.Path, MaxSize), "see that it is the right file, and shorten it")
		return nil
	}
	text := strings.TrimPrefix(string(f.Data), "\ufeff")
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		r.add(key, f.Path+" is not UTF-8 text", "save it as UTF-8")
		return nil
	}
	seen := map[string]bool{}
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' && !strings.Contains(line, "\r") {
			continue
		}
		name, value, bad := parseEnvLine(line)
		if bad == nil && seen[name] {
			bad = &mistake{"sets " + name + " a second time", "keep one of the lines"}
		}
		if bad != nil {
			r.add(key, fmt.Sprintf("%s, line %d, %s", f.Path, i+1, bad.cause), bad.fix)
			continue
		}
		seen[name], env = true, append(env, name+"="+value)
	}
	return env
}

var variableName, trailingComment = regexp.MustCompile(`^[A-Za-z_]\w*$`), regexp.MustCompile(`[\s\pZ]#`)

func parseEnvLine(line string) (name, value string, bad *mistake) {
	name, value, ok := strings.Cut(line, "=")
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	switch {
	case strings.ContainsFunc(line, func(c rune) bool { return unicode.IsControl(c) && c != '\t' }):
		bad = &mistake{"has a control character, or a carriage return without a line feed", "take it out, and end lines with LF or CRLF"}
	case strings.HasPrefix(name, "export "):
		bad = &mistake{`starts with "export"`, "take that word out: no shell reads this file"}
	case !ok || !variableName.MatchString(name):
		bad = &mistake{"is not KEY=value", "write a name of letters, digits and _, then = and the value, on one line"}
	case strings.HasPrefix(strings.ToUpper(name), "PULLGATE_"):
		bad = &mistake{"sets " + name + ", but only pullgate sets PULLGATE_ variables", "choose another name"}
	case strings.HasPrefix(value, `"`), strings.HasPrefix(value, "'"):
		if len(value) < 2 || value[len(value)-1] != value[0] {
			return "", "", &mistake{"has a quote that does not close at the end of the line", "keep the value on one line, and put comments on lines of their own"}
		}
		value = value[1 : len(value)-1]
	case trailingComment.MatchString(line): // a shell would drop it, and systemd keep it
		bad = &mistake{"has a # that may start a comment", "put the comment on a line of its own, or the value in quotes"}
	}
	return name, value, bad
}
