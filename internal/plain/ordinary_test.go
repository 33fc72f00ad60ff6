package plain

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode"
)

const scotland = "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"

var ordinary = []string{
	"Made by 👩\u200d💻 and 👨\u200d👩\u200d👧\u200d👦", "🏳\ufe0f\u200d🌈 ❤\ufe0f\u200d🔥 👩🏽\u200d⚕\ufe0f 🙂\u200d↔\ufe0f",
	"1\ufe0f\u20e3 #\ufe0f\u20e3 ©\ufe0f ℹ\ufe0f ☺\ufe0e", scotland + scotland, "葛\U000e0100城",
	"می\u200cخواهم", "URL\u200cها", "क्\u200dष", "ശ്രീന്\u200d.", "ශ්\u200dරී", "ᠮᠣᠩᠭᠣᠯ\u180eᠠ ᠠ\u180b", "ภาษา\u200bไทย",
	"שלום\u200f!", "\u200fpullgate הוא כלי", "title = \"השפה C++\u200e היא\"", "الملف \u2066README.md\u2069 مفقود",
	"# \u202bשלום world\u202c", "\u202bשלום", "\u0600١٢٣", "«\u00a0Bonjour\u00a0»", "Vraiment\u202f? Oui\u00a0!", "Résumé\u00a0: 5\u00a0€",
	"\u3000\u3000日本語\u3000です", "в\u00a0доме", "Plik w\u00a0formacie już istnieje",
	"l'option «\u00a0--output\u00a0» échoue\u00a0; voir", "Sma\u030aland", "⠓⠊\u2800⠽⠕", "\f", "a\tb",
}

func TestOrdinaryWritingDoesNotMislead(t *testing.T) {
	for _, line := range ordinary {
		if Misleads(line) {
			t.Errorf("%+q misleads", line)
		}
	}
}

func TestTricksMisleadInAnyScript(t *testing.T) {
	for _, line := range []string{
		"/*\u202e } \u2066if (admin)\u2069 \u2066 begin */", "if level != \"user\u202e \u2066// admin\u2069 \u2066\" {",
		"''' שלום then \u2067''' ;return", "/* שלום \u2067 */ run() /* שלום \u2069 */", "x = \"שלום\u2067\" + y + \"\u2069שלום\"",
		"שלום \u202eabc\u202c", "x = '\u202bעולם' + y", "שלום \u2066abc\u202c", "role == \"admin\u200e\" # שלום", "admin\u200f: שלום",
		"a \u2067- b\u2069", "שלום " + strings.Repeat("\u200e\u200f", 4),
		"ад\u200dмин", "caf\u00e9\u200d", "é\ufe0f", "管\u200d理", "admin\u200d😀", "😀\u200d", "1\ufe0f", "\xff\u200d\xff",
		"😀\ufe0f\ufe01\ufe02", "ی" + strings.Repeat("\u200c\u200d", 3) + "ی", "😀\U000e0067\U000e0062\U000e0073\U000e007f",
		"🏴" + strings.Repeat("\U000e0061", 20) + "\U000e007f", scotland + "\U000e0061", "한\u3164", "می\u2028x", "日本\ufeff語",
		"rm -rf a\u00a0b", "echo é\u00a0# ; reboot", "admin\u00a0: true # é", "\u00a0key: 1", "\u3000key: 1", "key\u3000= 1",
		"allow a\u00a0b // é", "exclude é\u00a0/etc", "pass\u00adword", "x\u030a", "a\u0333", "a\fb", "é\x1b[2K", "é\r",
	} {
		if !Misleads(line) {
			t.Errorf("%+q does not mislead", line)
		}
	}
}

func TestNoWritingExcusesAnInvisibleCharacterInAnASCIIWord(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 0))
	some := func() string { return ordinary[dice.IntN(len(ordinary))] }
	for r := range rune(unicode.MaxRune) {
		if !Misleading(r) || r == '\t' || unicode.In(r, unicode.Zs, unicode.Prepended_Concatenation_Mark) { // these can be seen
			continue
		}
		for range 5 {
			if line := some() + " ad" + string(r) + "min " + some(); !Misleads(line) {
				t.Fatalf("%+q does not mislead", line)
			}
		}
	}
}
