package picture

import (
	"fmt"
	"html"
	"slices"
	"strings"
	"unicode/utf16"

	"pullgate/test/fakebot"
)

// In pixels. A line of the columns fits the bubble in any common font.
const (
	columns = 60
	bubble  = 500
	margin  = 16
	padding = 14
	leading = 21
)

// styles are the attributes for Telegram's kinds of entity.
var styles = map[string]string{
	"bold": `font-weight="bold"`,
	"code": `font-family="Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="13" fill="#1f6397"`,
	"pre":  `font-family="Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="13"`,
}

// cell is a character, and the kind of entity that covers it.
type cell struct {
	char rune
	kind string
}

// wrap breaks a message at its newlines, and at spaces to fit the columns.
func wrap(m fakebot.Message) (lines [][]cell) {
	var line []cell
	offset := 0
	for _, char := range m.Text {
		c := cell{char: char}
		for _, e := range m.Entities {
			if e.Offset <= offset && offset < e.Offset+e.Length {
				c.kind = e.Type
			}
		}
		offset += utf16.RuneLen(char)
		if char == '\n' {
			lines, line = append(lines, line), nil
		} else if line = append(line, c); len(line) > columns {
			space := columns
			for line[space].char != ' ' {
				space--
			}
			lines, line = append(lines, line[:space]), slices.Clone(line[space+1:])
		}
	}
	return append(lines, line)
}

func spans(line []cell) (svg string) {
	for len(line) > 0 {
		kind, text := line[0].kind, ""
		for ; len(line) > 0 && line[0].kind == kind; line = line[1:] {
			text += string(line[0].char)
		}
		if text = html.EscapeString(text); kind != "" {
			text = "<tspan " + styles[kind] + ">" + text + "</tspan>"
		}
		svg += text
	}
	return svg
}

// draw is a message as a chat's bubble, with its buttons below.
func draw(m fakebot.Message) string {
	var body strings.Builder
	box := func(x, y, width, height, radius int, fill string) string {
		return fmt.Sprintf(`<rect x="%d" y="%d" width="%d" height="%d" rx="%d" fill="%s"/>`+"\n", x, y, width, height, radius, fill)
	}
	y := margin + padding/2
	for _, line := range wrap(m) {
		if len(line) == 0 {
			y += leading / 2
			continue
		}
		x := margin + padding
		if line[0].kind == "pre" {
			body.WriteString(box(x, y, bubble-2*padding, leading+1, 0, "#eaf1f7") + box(x, y, 3, leading+1, 0, "#4a90c6"))
			x += 10
		}
		fmt.Fprintf(&body, `<text x="%d" y="%d">%s</text>`+"\n", x, y+15, spans(line))
		y += leading
	}
	y += padding / 2
	back := box(margin, margin, bubble, y-margin, 12, "#ffffff")

	const gap, height = 4, 36
	for _, row := range m.Keyboard.Rows {
		width := (bubble+gap)/len(row) - gap
		for i, button := range row {
			x, fill := margin+i*(width+gap), "#5f7a90"
			if button.Style == "success" {
				fill = "#2e8540"
			}
			body.WriteString(box(x, y+gap, width, height, 8, fill))
			fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="middle" font-weight="bold" fill="#ffffff">%s</text>`+"\n",
				x+width/2, y+gap+23, html.EscapeString(button.Text))
		}
		y += gap + height
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" `+
		`font-family="Helvetica, Arial, DejaVu Sans, sans-serif" font-size="14" fill="#111111" xml:space="preserve">`+"\n%s</svg>\n",
		bubble+2*margin, y+margin, box(0, 0, bubble+2*margin, y+margin, 12, "#cfdde8")+back+body.String())
}
