package message_test

import (
	"testing"

	"pullgate/internal/message"
	"pullgate/internal/review"
	"pullgate/internal/review/tags"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

func TestGoldenReleases(t *testing.T) {
	tag := message.Tag{From: "v1.9.1", To: "v1.10.0", Annotation: tags.Annotation{Tagger: "ops", Message: "Larger uploads."},
		Lacks: []message.Lacking{{SHA: oldSHA, Subject: "Serve shop.example.com"}}, LackCount: 1}
	golden(t, "release-question", web.Ask(message.Question{About: message.About{SHA: newSHA}, Expires: noon, Facts: &review.Facts{}, Tag: tag}))
	tag = message.Tag{From: "v2026.12.15", To: "v2027.01.12", Dormant: true}
	golden(t, "release-dormant",
		web.Ask(message.Question{About: message.About{SHA: newSHA}, Expires: noon, Facts: &review.Facts{}, Tag: tag}))
	ignored := []tags.Ignored{{Tag: "vnext-prod", Why: tags.NoVersion}, {Tag: "v2.0.0-rc.1-prod", Why: tags.Prerelease},
		{Tag: "v1.8.4-prod", Why: tags.NotHigher}}
	golden(t, "release-ignored", web.TagsIgnored(ignored, tags.Rule{Pattern: "v*-prod"}, "v1.9.1-prod"))
	golden(t, "release-tag-moved", web.TagMoved("v1.10.0", newSHA, "v1.9.1"))
	golden(t, "release-applied-tag-moved", web.TagMoved("v1.9.1", oldSHA, "v1.9.1"))
	for name, v := range map[string]*verdict.Verdict{
		"lower-version": {Kind: verdict.NotForward, Flaw: verdict.LowerVersion, Detail: "v1.9.1"},
		"on-ancestor":   {Kind: verdict.NotForward, Flaw: verdict.TagOnAncestor, SHA: oldSHA},
		"unsigned":      {Kind: verdict.Unsigned, Flaw: verdict.UnsignedTag, Path: "v1.10.0", Detail: "is not signed"},
	} {
		golden(t, "release-"+name, web.Refused(newSHA, v))
	}
}

func TestGoldenNotesOfAReport(t *testing.T) {
	incomplete := message.Question{Facts: &review.Facts{Submodules: one("lib"), Pointers: one("logo.png")}}.Incomplete()
	golden(t, "report-notes", spool.Message{Text: message.Lines(incomplete, message.WasCutOff(apply(nil)),
		web.NoWindow(), message.Writer{}.NoWindow())})
}
