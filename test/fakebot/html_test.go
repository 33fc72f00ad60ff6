package fakebot

import (
	"fmt"
	"html"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

func TestHTMLBecomesPlainTextWithEntities(t *testing.T) {
	for source, want := range map[string]string{
		`<b>a</b> <EM>b</em>`:                                  `"a b" bold:a italic:b`,
		`😀<code>x</code>`:                                      `"😀x" code:x`,
		`&lt;&gt;&amp;&quot;&#39;&#x41; &nbsp; & >`:            `"<>&\"'A &nbsp; & >"`,
		`<pre><code class="language-diff">x</code></pre>`:      `"x" pre:x`,
		`<pre>a<b>b</b></pre>`:                                 `"ab" pre:ab`,
		`<b>a<code>b</code>c</b>`:                              `"abc" bold:a code:b bold:c`,
		`<blockquote expandable><pre>a</pre>b</blockquote>`:    `"ab" expandable_blockquote:ab pre:a`,
		`<blockquote>a<blockquote>b</blockquote></blockquote>`: `"ab" blockquote:ab`,
		`<b></b>a<span class="tg-spoiler">b</span>`:            `"ab" spoiler:b`,
		" \na\r\tb\x01\u202e\u030a\n ":                         `"a b"`,
		" <code> a</code>":                                     `" a" code: a`,
		"a\u200e\u200f\u2066\u200b\x7f":                        `"a\u200c\u200f\u2066\u200b\x7f"`,
	} {
		p, err := ParseHTML(source)
		got := fmt.Sprintf("%q", p.Text)
		for _, e := range p.Entities {
			got += " " + e.Type + ":" + p.Of(e)
		}
		if err != nil || got != want {
			t.Errorf("%q gives %s, %v; want %s", source, got, err, want)
		}
	}
}

func TestBadHTMLIsRefusedInTelegramsWords(t *testing.T) {
	for source, want := range map[string]string{
		"a<br>":                         `can't parse entities: Unsupported start tag "br" at byte offset 1`,
		"a < b":                         `can't parse entities: Unsupported start tag "" at byte offset 2`,
		"a<b":                           "can't parse entities: Unclosed start tag at byte offset 1",
		"a</b>":                         "can't parse entities: Unexpected end tag at byte offset 1",
		"<b>a</i>":                      `can't parse entities: Unmatched end tag at byte offset 4, expected "</b>", found "</i>"`,
		"<b>a":                          `can't parse entities: Can't find end tag corresponding to start tag "b"`,
		"":                              "message text is empty",
		"<b> </b>":                      "text must be non-empty",
		"\xff":                          "text must be encoded in UTF-8",
		strings.Repeat("x", 4097):       "message is too long",
		strings.Repeat("<b></b>", 5000): "text is too long",
	} {
		if _, err := ParseHTML(source); err == nil || err.Error() != "Bad Request: "+want {
			t.Errorf("%.20q gives %v, want %s", source, err, want)
		}
	}
}

func TestLengthCountsCodePointsAfterParsing(t *testing.T) {
	if _, err := ParseHTML("<b>" + strings.Repeat("😀&amp;", MaxText/2) + "</b>\n"); err != nil {
		t.Error(err)
	}
}

func TestFormattingPastTheLimitIsLostSilently(t *testing.T) {
	p, err := ParseHTML(strings.Repeat("<b>x</b> ", MaxEntities) + "<code>deploy.sh</code>")
	if err != nil || len(p.Dropped) != 1 || !slices.Equal(p.AutoLinks(), []string{"deploy.sh"}) {
		t.Errorf("dropped %v, links %q, %v", p.Dropped, p.AutoLinks(), err)
	}
}

func TestAutoLinksAreFoundOnlyOutsideCode(t *testing.T) {
	want := []string{"https://example.com/a", "README.md", "ops@example.com", "@someone", "/pause", "#tag", "$USD"}
	all := strings.Join(want, " ")
	p, _ := ParseHTML("<b>" + all + "</b> 1.2 a/b <pre>" + all + "</pre>")
	if got := p.AutoLinks(); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func FuzzHTML(f *testing.F) {
	for _, seed := range []string{"<b>a<code>😀</code> </b>", " <i> </i>a", "<a href='x'>&#x1F600;</>", "<pre><code>", "&#0;&"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		p, _ := ParseHTML(source)
		for _, e := range p.Entities {
			if e.Offset < 0 || e.Length <= 0 || e.end() > len(utf16.Encode([]rune(p.Text))) {
				t.Errorf("%+v lies outside %q", e, p.Text)
			}
		}
		if _, err := ParseHTML(html.EscapeString(source)); err != nil && strings.Contains(err.Error(), "parse") {
			t.Errorf("escaped text is refused: %v", err)
		}
	})
}
