package message_test

import (
	"testing"
	"time"

	"pullgate/internal/message"
	"pullgate/internal/pattern"
	"pullgate/internal/repo"
	"pullgate/internal/review"
	"pullgate/internal/review/verdict"
)

func one[T any](example T) review.Warning[T] {
	return review.Warning[T]{Count: 1, Examples: []T{example}}
}

func TestTheWordsOfAQuestion(t *testing.T) {
	old, new := &repo.Entry{Path: "nginx/site.conf", Mode: repo.ModeFile}, &repo.Entry{Path: "nginx/shop.conf", Mode: repo.ModeFile, ID: newSHA}
	question := func(edit func(*message.Question)) message.Question {
		q := message.Question{About: message.About{SHA: newSHA}, Expires: noon.Add(12 * time.Hour), Facts: &review.Facts{
			CommitCount: 1, Commits: []repo.Commit{{Author: "ops", Subject: "Raise the upload limit", Body: "Do not apply before Monday."}},
			Changes: []review.Change{{Path: new.Path, Old: old, New: new}}, Stats: []review.FileStat{{Counted: true, Added: 1, Removed: 1}},
		}}
		edit(&q)
		return q
	}
	golden(t, "question", web.Ask(question(func(q *message.Question) {
		q.Scope, q.OtherCommits = pattern.Scope("nginx"), 12
		q.Patch = []byte("@@ -1 +1 @@\n-\tdeny admin;\n+\tdeny admin\u0333;\n")
		q.Invisible = one(new.Path)
	})))
	golden(t, "question-warnings", web.Ask(question(func(q *message.Question) {
		q.Noes = []message.No{{Kind: verdict.Widened}}
		q.ScopeChanged, q.Older, q.Signer = true, true, "ops@example.com"
		q.Watched, q.OddNames, q.Submodules, q.Pointers, q.Copies = one(new.Path), one("a\u200b.conf"), one("lib"), one("logo.png"), one("db.txt")
		q.OutOfTree, q.OutOfScope = one(repo.Entry{Path: "keys", Target: "/root"}), one(repo.Entry{Path: "nginx/db", Target: "../db"})
		q.Skipped, q.Alike, q.Unsigned = one(oldSHA), one(oldSHA), one(oldSHA)
		q.OldLinks, q.OldIncomplete, q.Omitted = 1, 2, map[review.Omission]int{review.Hidden: 1, review.Withheld: 2}
	})))
	first := message.Writer{Host: web.Host, Instance: web.Instance}
	golden(t, "question-first", first.Ask(question(func(q *message.Question) {
		q.Terminal, q.Changes[0].Old, q.Stats[0].Removed = true, nil, 0
	})))
	golden(t, "question-rollback", web.Ask(question(func(q *message.Question) { q.Rollback = true })))

	failed := web
	failed.Held = newSHA
	golden(t, "question-rollback-after-failure", failed.Ask(question(func(q *message.Question) {
		q.Rollback, q.SHA, q.CommitCount, q.Commits = true, oldSHA, 0, nil
		q.Changes[0], q.Stats[0] = review.Change{Path: old.Path, Old: old, New: old}, review.FileStat{}
	})))
}
