package fakebot

import (
	"regexp"
	"slices"
)

var fullSHA = regexp.MustCompile(`\b([0-9a-f]{12})[0-9a-f]{28}\b`)

// ShortSHAs cuts each SHA in a text to the 12 digits that a report shows.
func ShortSHAs(text string) string { return fullSHA.ReplaceAllString(text, "$1") }

// WithoutReported lists the messages, but for the questions that have a report
// under them, whose last line only repeats it.
func (b *Bot) WithoutReported() []Message {
	reported := map[int64]bool{}
	all := b.Messages()
	for _, m := range all {
		if m.ReplyTo != nil && m.Text != "" {
			reported[m.ReplyTo.ID] = true
		}
	}
	return slices.DeleteFunc(all, func(m Message) bool { return reported[m.ID] })
}
