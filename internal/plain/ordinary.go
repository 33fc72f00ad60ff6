package plain

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// syntax starts or ends a string, a comment or a command, and so does "//". Prose on
// one side of it excuses nothing on the other.
const syntax = "\"'`#*;|&=<>{}"

// Misleads reports a line with a Misleading character that the writing around it
// does not call for. Tabs are ordinary.
func Misleads(line string) bool {
	if line == "\f" { // a page break
		return false
	}
	t := text(line)
	for from, i := 0, 0; i <= len(t); i++ {
		if i < len(t) && !strings.ContainsRune(syntax, t[i]) && (t[i] != '/' || t.at(i+1) != '/') {
			continue
		}
		if t[from:i].reorders(i == len(t)) || t.hides(from, i) {
			return true
		}
		from = i + 1
	}
	return false
}

type text []rune

// at is a line break past either end.
func (t text) at(i int) rune {
	if i < 0 || i >= len(t) {
		return '\n'
	}
	return t[i]
}

// beside is the nearest character before (-1) or after (1) i, past one invisible one
// at most: a longer run carries data.
func (t text) beside(i, step int) rune {
	if r := t.at(i + step); !Invisible(r) {
		return r
	}
	return t.at(i + 2*step)
}

// hides looks at all but the bidirectional controls, in a stretch without syntax.
func (t text) hides(from, to int) bool {
	prose := slices.ContainsFunc(t[from:to], foreign)
	for i := from; i < to; i++ {
		switch r := t[i]; {
		case r == blackFlag:
			i += t[i+1:].region()
		case !Misleading(r) || r == '\t' || unicode.Is(unicode.Bidi_Control, r):
		case unicode.Is(unicode.Zs, r) && t.spaces(i, prose):
		case !t.spells(i):
			return true
		}
	}
	return false
}

// spells reports a character that is part of an emoji, or of a word's spelling.
func (t text) spells(i int) bool {
	r, last, before, after := t[i], t.at(i-1), t.beside(i, -1), t.beside(i, 1)
	switch {
	case unicode.Is(unicode.Prepended_Concatenation_Mark, r): // which can be seen
		return true
	case r == '\u030a': // å and ů, as macOS writes them
		return strings.ContainsRune("aAuU", last)
	case r == '\u2800':
		return foreign(last) && unicode.Is(unicode.Braille, last)
	case unicode.Is(unicode.Variation_Selector, r):
		keycap := t.at(i+1) == '\u20e3' && strings.ContainsRune("0123456789#*", last)
		return keycap || foreign(last) && !unicode.In(last, unicode.Latin, unicode.Greek, unicode.Cyrillic)
	case r == '\u200d' && symbol(before) && symbol(t.at(i+1)):
		return true
	case strings.ContainsRune("\u200c\u200d\u034f\u180e", r): // joiners
		return joins(before) || joins(after)
	case r == '\u200b' || r == '\u2060': // where a line may or may not break
		return unspaced(before) || unspaced(after)
	}
	return false
}

// spaces reports a space of another kind that stands in prose. In code it would join
// what seems to be apart: two arguments, or a word and the comment after it.
func (t text) spaces(i int, prose bool) bool {
	last, next := t.at(i-1), t.at(i+1)
	switch {
	case t[i] == '\u3000' && (foreign(next) || next == '\u3000'), last == '«':
		return prose
	case strings.ContainsRune(" \t\n", last):
		return false
	case next == '!' || next == '?': // as in French
		return prose || word(last) && strings.ContainsRune(" \n", t.at(i+2))
	}
	return prose && (word(next) || foreign(next) || strings.ContainsRune(":;%(", next))
}

// reorders reports a bidirectional control that could move code, in a stretch without
// syntax. In right-to-left text, marks are ordinary, and so are embeddings that end
// with it. No override is.
func (t text) reorders(endsLine bool) bool {
	first := slices.IndexFunc(t, rightToLeft)
	var closers []rune
	for i, r := range t {
		if r < utf8.RuneSelf || !unicode.Is(unicode.Bidi_Control, r) {
			continue
		}
		before, after := t.beside(i, -1), t.beside(i, 1)
		if first < 0 || word(before) && word(after) || Invisible(before) && Invisible(after) {
			return true
		}
		switch r {
		case '\u200e', '\u200f', '\u061c':
			if i < first && word(before) { // the end of a key or a command
				return true
			}
		case '\u202a', '\u202b':
			closers = append(closers, '\u202c')
		case '\u2066', '\u2067', '\u2068':
			closers = append(closers, '\u2069')
		default:
			if len(closers) == 0 || closers[len(closers)-1] != r {
				return true
			}
			closers = closers[:len(closers)-1]
		}
	}
	return len(closers) > 0 && !endsLine
}

const blackFlag = '\U0001f3f4'

// region is the length of the code that makes a black flag Scotland's, say, or 0.
func (t text) region() int {
	const tags, cancel, longest = 0xe0000, 0xe007f, 7
	n := 0
	for n < longest && word(t.at(n)-tags) {
		n++
	}
	if n < 3 || t.at(n) != cancel {
		return 0
	}
	return n + 1
}

// word reports what an ASCII identifier is made of.
func word(r rune) bool {
	return r == '_' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z'
}

// foreign reports a character beyond ASCII that can be seen.
func foreign(r rune) bool { return r >= utf8.RuneSelf && r != utf8.RuneError && !Misleading(r) }

// symbol takes in the emoji that are newer than Go's tables.
func symbol(r rune) bool { return foreign(r) && (unicode.IsSymbol(r) || r >= 0x1f000 && r <= 0x1faff) }

func rightToLeft(r rune) bool {
	return foreign(r) && unicode.IsLetter(r) &&
		unicode.In(r, unicode.Arabic, unicode.Hebrew, unicode.Syriac, unicode.Thaana, unicode.Nko, unicode.Adlam)
}

// joins reports a script whose letters take their shape from their neighbours.
func joins(r rune) bool {
	const hebrew, myanmar = 0x590, 0x109f // between them lie the scripts of Arabia, India and Tibet
	return foreign(r) && (r >= hebrew && r <= myanmar || unicode.In(r, unicode.Arabic, unicode.Khmer, unicode.Mongolian,
		unicode.Tifinagh, unicode.Balinese, unicode.Javanese, unicode.Adlam))
}

// unspaced reports a script that puts no space between words.
func unspaced(r rune) bool {
	return foreign(r) && unicode.In(r, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan,
		unicode.Han, unicode.Hiragana, unicode.Katakana)
}
