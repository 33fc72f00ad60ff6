package message_test

import (
	"testing"

	"pullgate/internal/message"
	"pullgate/internal/spool"
)

func TestGoldenVotes(t *testing.T) {
	none := message.Tally{Need: 3, Awaited: []string{"owner", "dba", "oncall"}}
	one := message.Tally{Need: 3, Approved: []string{"dba"}, Awaited: []string{"owner", "oncall"}}
	two := message.Tally{Need: 3, Approved: []string{"dba", "owner"}, Awaited: []string{"oncall"}}
	golden(t, "votes-prompts", spool.Message{Text: message.Lines(none.Prompt(noon), one.Prompt(noon), two.Prompt(noon))})
	golden(t, "votes-reached", web.QuorumReached(message.About{SHA: newSHA}, message.Tally{Need: 2, Approved: two.Approved}))
	goldenText(t, "votes-turned-away", message.TapByOutsider+"\n"+message.TapByStranger(123456789)+"\n")
	var status string
	for _, tally := range []message.Tally{none, two} {
		status += web.Waiting(message.Wait{For: message.NeedAnswer, SHA: newSHA, Tally: tally}) + "\n"
	}
	goldenText(t, "votes-status", status)
}
