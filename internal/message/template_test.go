package message_test

import (
	"testing"

	"pullgate/internal/message"
	"pullgate/internal/review/verdict"
)

func TestFlawsOfTemplates(t *testing.T) {
	v := &verdict.Verdict{Kind: verdict.BadTree, Flaw: verdict.UnknownName, Path: "web/site.conf.tmpl", Line: 3, Name: "prot", Host: "web2"}
	golden(t, "refused-template", web.Refused(newSHA, v))

	all := ""
	for flaw := verdict.NameClash; flaw <= verdict.NameTwice; flaw++ {
		all += message.Plain(web.VerdictDetail(&verdict.Verdict{Kind: verdict.BadTree, Flaw: flaw, Path: "FILE", Name: "NAME"})) + "\n\n"
	}
	goldenText(t, "template-flaws", all)
}
