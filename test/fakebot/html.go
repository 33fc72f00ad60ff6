package fakebot

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Telegram's limits on a text.
const (
	MaxText     = 4096 // code points, once parsed
	MaxCaption  = 1024
	MaxEntities = 100
	maxSource   = 32768 // bytes, before parsing
)

// Entity is a formatted stretch of a text, in UTF-16 units.
type Entity struct {
	Type     string `json:"type"`
	Offset   int    `json:"offset"`
	Length   int    `json:"length"`
	URL      string `json:"url,omitempty"`
	Language string `json:"language,omitempty"`
}

func (e Entity) end() int     { return e.Offset + e.Length }
func (e Entity) mono() bool   { return e.Type == "code" || e.Type == "pre" }
func (e Entity) quoted() bool { return strings.HasSuffix(e.Type, "blockquote") }

// Parsed is a text as Telegram keeps it.
type Parsed struct {
	Text     string
	Entities []Entity
	// Dropped is the formatting past MaxEntities, which is lost silently.
	Dropped []Entity
}

// ParseHTML does to a message what sendMessage does with parse_mode HTML. Its
// error is the *Error that Telegram would give.
func ParseHTML(source string) (Parsed, error) {
	p, err := parseText(source, "HTML", MaxText, "message is too long")
	if err != nil {
		return Parsed{}, err
	}
	return p, nil
}

func parseText(source, mode string, limit int, tooLong string) (Parsed, *Error) {
	html := mode == "HTML"
	switch {
	case source == "":
		return Parsed{}, BadRequest("message text is empty")
	case len(source) > maxSource:
		return Parsed{}, BadRequest("text is too long")
	case !utf8.ValidString(source) && html:
		return Parsed{}, BadRequest("text must be encoded in UTF-8")
	case !utf8.ValidString(source):
		return Parsed{}, BadRequest("strings must be encoded in UTF-8")
	}
	s := scanner{source: source, units: make([]uint16, 0, len(source))}
	if err := s.scan(html); err != nil {
		return Parsed{}, BadRequest("can't parse entities: " + err.Error())
	}
	p := s.finish()
	switch {
	case strings.TrimSpace(p.Text) == "":
		return Parsed{}, BadRequest("text must be non-empty")
	case utf8.RuneCountInString(p.Text) > limit:
		return Parsed{}, BadRequest(tooLong)
	}
	return p, nil
}

// Of is the text that an entity covers.
func (p Parsed) Of(e Entity) string {
	return string(utf16.Decode(utf16.Encode([]rune(p.Text))[e.Offset:e.end()]))
}

// Prose is the text with all that stands in code or pre blanked out.
func (p Parsed) Prose() string { return p.without(Entity.mono) }

// Unfolded is the text with all that a reader must first unfold blanked out.
func (p Parsed) Unfolded() string {
	return p.without(func(e Entity) bool { return e.Type == "expandable_blockquote" })
}

func (p Parsed) without(hide func(Entity) bool) string {
	units := utf16.Encode([]rune(p.Text))
	for _, e := range p.Entities {
		for i := e.Offset; i < e.end() && hide(e); i++ {
			units[i] = ' '
		}
	}
	return string(utf16.Decode(units))
}

// Any ending of two letters or more counts as a domain, so this finds at least
// what Telegram does.
var autoLink = regexp.MustCompile(`[a-zA-Z]+://\S+` +
	`|(?:[\w.+-]+@)?(?:[\pL\d-]+\.)+\pL{2,}\S*` +
	`|\b\d{1,3}(?:\.\d{1,3}){3}\b` +
	`|\B@\w{3,}|\B#[\pL\d_]*\pL[\pL\d_]*|\B\$[A-Z]{1,8}\b|\B/\w+/?` +
	`|\b\d(?:[ -]?\d){12,18}\b`)

// AutoLinks lists what Telegram would make tappable by itself: addresses,
// names, commands, tags and card numbers outside code and pre.
func (p Parsed) AutoLinks() []string {
	return slices.DeleteFunc(autoLink.FindAllString(p.Prose(), -1), func(s string) bool {
		return s[0] == '/' && s[len(s)-1] == '/' // a path, not a command
	})
}

type openTag struct {
	name string
	Entity
}

type scanner struct {
	source   string
	at       int
	units    []uint16
	open     []openTag
	entities []Entity
}

func (s *scanner) scan(html bool) (err error) {
	for s.at < len(s.source) && err == nil {
		rest := s.source[s.at:]
		r, size := utf8.DecodeRuneInString(rest)
		switch {
		case html && strings.HasPrefix(rest, "</"):
			err = s.endTag(rest)
		case html && r == '<':
			err = s.startTag(rest)
		default:
			if html && r == '&' {
				r, size = unescape(rest)
			}
			s.emit(r)
			s.at += size
		}
	}
	if err == nil && len(s.open) > 0 {
		err = parseError("Can't find end tag corresponding to start tag %q", s.open[len(s.open)-1].name)
	}
	return err
}

func parseError(format string, args ...any) error {
	return &Error{Description: fmt.Sprintf(format, args...)}
}

// unescape reads the escape that s starts with. Unknown ones stay as text.
func unescape(s string) (r rune, size int) {
	name, _, found := strings.Cut(s[1:min(len(s), 12)], ";")
	if !found {
		return '&', 1
	}
	if i := slices.Index([]string{"lt", "gt", "amp", "quot"}, name); i >= 0 {
		return rune(`<>&"`[i]), len(name) + 2
	}
	digits, numeric := strings.CutPrefix(name, "#")
	base := 10
	if hex, ok := strings.CutPrefix(digits, "x"); ok {
		digits, base = hex, 16
	}
	if n, err := strconv.ParseUint(digits, base, 21); numeric && err == nil && n > 0 && utf8.ValidRune(rune(n)) {
		return rune(n), len(name) + 2
	}
	return '&', 1
}

func (s *scanner) emit(r rune) {
	mark := func(r rune) bool { return r == 0x200E || r == 0x200F }
	switch last := len(s.units) - 1; {
	case r == '\r', r >= 0x2028 && r <= 0x202E, r == 0x030A, r == 0x0333, r == 0x033F:
		return
	case r < ' ' && r != '\n':
		r = ' '
	case mark(r) && last >= 0 && mark(rune(s.units[last])):
		s.units[last] = 0x200C
	}
	s.units = utf16.AppendRune(s.units, r)
}

var (
	entityTypes = map[string]string{
		"b": "bold", "strong": "bold", "i": "italic", "em": "italic", "u": "underline", "ins": "underline",
		"s": "strikethrough", "strike": "strikethrough", "del": "strikethrough", "a": "text_link",
		"code": "code", "pre": "pre", "blockquote": "blockquote", "tg-spoiler": "spoiler", "span": "spoiler",
		"tg-emoji": "custom_emoji", "tg-time": "date_time",
	}
	attribute = regexp.MustCompile(`([\w-]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|([\w.-]+)))?`)
)

func (s *scanner) startTag(rest string) error {
	inside, _, closed := strings.Cut(rest[1:], ">")
	name, attributes := inside, ""
	if i := strings.IndexAny(inside, " \t\r\n"); i >= 0 {
		name, attributes = inside[:i], inside[i:]
	} else if !closed {
		return parseError("Unclosed start tag at byte offset %d", s.at)
	}
	name = strings.ToLower(name)
	e := Entity{Type: entityTypes[name], Offset: len(s.units)}
	switch {
	case e.Type == "":
		return parseError("Unsupported start tag %q at byte offset %d", name, s.at)
	case !closed:
		return parseError("Unclosed start tag at byte offset %d", s.at)
	case name == "span" && !strings.Contains(attributes, "tg-spoiler"):
		return parseError(`Tag "span" must have class "tg-spoiler" at byte offset %d`, s.at)
	}
	for _, m := range attribute.FindAllStringSubmatch(attributes, -1) {
		switch value := m[2] + m[3] + m[4]; name + " " + m[1] {
		case "a href":
			e.URL = value
		case "code class":
			if language, ok := strings.CutPrefix(value, "language-"); ok {
				e.Language = language
			}
		case "blockquote expandable":
			e.Type = "expandable_blockquote"
		}
	}
	s.open = append(s.open, openTag{name, e})
	s.at += len(inside) + 2
	return nil
}

func (s *scanner) endTag(rest string) error {
	if len(s.open) == 0 {
		return parseError("Unexpected end tag at byte offset %d", s.at)
	}
	inside, _, closed := strings.Cut(rest[2:], ">")
	name, tag := strings.ToLower(strings.TrimSpace(inside)), s.open[len(s.open)-1]
	switch {
	case !closed:
		return parseError("Unclosed end tag at byte offset %d", s.at)
	case name != "" && name != tag.name:
		return parseError(`Unmatched end tag at byte offset %d, expected "</%s>", found "</%s>"`, s.at, tag.name, name)
	}
	s.open, s.at = s.open[:len(s.open)-1], s.at+len(inside)+3
	tag.Length = len(s.units) - tag.Offset
	if n := len(s.open); n > 0 && s.open[n-1].name == "pre" && tag.name == "code" {
		s.open[n-1].Language = tag.Language
	}
	// Nothing counts inside code or pre, nor a quote inside a quote.
	if !slices.ContainsFunc(s.open, func(o openTag) bool { return o.mono() || o.quoted() && tag.quoted() }) {
		s.entities = append(s.entities, tag.Entity)
	}
	return nil
}

// finish trims the text, repairs the nesting and applies the entity limit.
func (s *scanner) finish() Parsed {
	blank := func(i int) bool { return s.units[i] == ' ' || s.units[i] == '\n' }
	start, end := 0, len(s.units)
	for end > 0 && blank(end-1) {
		end--
	}
	first := end
	for _, e := range s.entities {
		if e.Length > 0 {
			first = min(first, e.Offset)
		}
	}
	for start < first && blank(start) {
		start++
	}
	var kept []Entity
	keep := func(e Entity, from, to int) {
		e.Offset, e.Length = from-start, min(to, end)-from
		if e.Length > 0 {
			kept = append(kept, e)
		}
	}
	for _, e := range s.entities {
		from := e.Offset
		if !e.mono() && !e.quoted() { // a style is cut around the code in it
			for _, inner := range s.entities {
				if inner.mono() && inner.Length > 0 && inner.Offset >= from && inner.end() <= e.end() {
					keep(e, from, inner.Offset)
					from = inner.end()
				}
			}
		}
		keep(e, from, e.end())
	}
	slices.SortStableFunc(kept, func(a, b Entity) int { return cmp.Or(a.Offset-b.Offset, b.Length-a.Length) })
	n := min(len(kept), MaxEntities)
	return Parsed{string(utf16.Decode(s.units[start:end])), kept[:n:n], kept[n:]}
}
