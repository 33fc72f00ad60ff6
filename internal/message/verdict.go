package message

import (
	"pullgate/internal/command"
	"pullgate/internal/repo"
	"pullgate/internal/review"
	"pullgate/internal/review/verdict"
	"pullgate/internal/spool"
)

// Refused tells of a verdict.
func (w Writer) Refused(sha repo.SHA, v *verdict.Verdict) spool.Message {
	what, detail, way := w.explain(sha, v)
	return asWarning(w.message(what, sha, detail, way))
}

// LastRefused is Refused for the last of a day's notices.
func (w Writer) LastRefused(sha repo.SHA, v *verdict.Verdict, count int) spool.Message {
	what, detail, way := w.explain(sha, v)
	last := format("That makes %d refusals in 24 hours. Further ones show only in %s.", count, w.command("status"))
	return asWarning(w.message(what, sha, detail, last, way))
}

// VerdictDetail is the cause of a verdict, and what to do.
func (w Writer) VerdictDetail(v *verdict.Verdict) spool.HTML {
	_, detail, way := w.explain(repo.SHA{}, v)
	return Lines(detail, way)
}

// VerdictText is a verdict for a terminal or a log.
func (w Writer) VerdictText(v *verdict.Verdict) string {
	what, detail, _ := w.explain(repo.SHA{}, v)
	return Plain(what + ": " + detail)
}

// explain words a verdict, under a heading that names the commit headed, if any.
func (w Writer) explain(headed repo.SHA, v *verdict.Verdict) (what, detail, way spool.HTML) {
	if what, detail, way := explainTag(v); what != "" {
		return what, detail, way
	}
	if what, detail, way := explainTemplate(v); what != "" {
		return what, detail, way
	}
	switch v.Kind {
	case verdict.Unchanged:
		return "nothing to apply", "It changes no file of this host.", ""
	case verdict.Alike:
		return "nothing to ask", "It has the same files for this host as a commit that you turned down.", w.toAskAgain()
	case verdict.NotForward:
		return "refused a commit that is not a descendant of the applied commit",
			format("The branch was rewound or force-pushed, and no longer holds %s.", w.commit(v.SHA)),
			"Push a commit on top of that one. Or, to take this one, set <code>allow_older = true</code> under <code>[limits]</code> for one apply."
	case verdict.Empty:
		key := "repo.paths"
		if v.Flaw == verdict.EmptySync {
			key = "sync.from = \"" + v.Path + "\""
		}
		return "refused a commit that has no file for this host",
			format("No file matches %s, and an empty tree is not applied.", Mono(key)),
			"Correct that key in the config, or push the files."
	case verdict.Unsigned:
		way = "Push a commit signed by a key that this host lists, or add the key under <code>[signatures]</code>."
		if v.Flaw == verdict.UnsignedHistory {
			way = "Every commit since the applied one must be signed: sign them and force-push, or add the key under <code>[signatures]</code>."
		}
		unsigned := spool.HTML("It")
		if v.SHA != headed {
			unsigned = "The commit " + w.commit(v.SHA)
		}
		return "refused a commit that has no good signature", format("%s %s.", unsigned, Mono(v.Detail)), way
	case verdict.CheckFailed, verdict.Unfinished:
		what = "the check failed"
		if v.Kind == verdict.Unfinished {
			what = "the check did not finish"
		}
		detail = Result(command.Check, v.Check)
		if v.OutputHeld {
			detail += format("\nIts output may quote a file in <code>diff.hide</code>. Read it with %s.", w.command("plan"))
		}
		return what, detail, format("Push a fix. If the host was at fault, %s.", w.askAgain())
	}
	return explainTree(v)
}

func explainTree(v *verdict.Verdict) (what, detail, way spool.HTML) {
	excess, key := spool.HTML(""), "max_files"
	switch v.Flaw {
	case verdict.ManyFiles:
		excess = format("more than %d files and directories", v.Limit)
	case verdict.ManyOutOfScope:
		excess = "too many entries outside the scope"
	case verdict.ManyLongPaths:
		excess = "too many long paths"
	case verdict.ManyBytes:
		excess, key = format("more than %d bytes", v.Limit), "max_tree_bytes"
	case verdict.Pointer, verdict.Submodule:
		return "refused a commit whose files would be incomplete", format("%s %s.", Mono(v.Path), pathFlaws[v.Flaw]),
			"Commit the files themselves, leave that path out of <code>repo.paths</code>, or switch off <code>limits.refuse_incomplete</code>."
	case verdict.SyncsPointer:
		return "refused a commit whose files would be incomplete",
			format("%s is an LFS pointer, which the sync would write in place of the real file.", Mono(v.Path)),
			"Commit the file itself. If you want pointers on the host, set <code>limits.allow_lfs_pointers = true</code>."
	case verdict.SyncsLink:
		return "refused a commit that would turn a synced place into a symlink",
			format("%s is a symlink, and <code>sync.from</code> names it.", Mono(v.Path)),
			"Commit the files there, or write the path that it leads to in <code>sync.from</code>."
	default:
		return "refused a commit with a bad path", format("%s %s.", Mono(v.Path), pathFlaws[v.Flaw]), "Push a commit without it."
	}
	return "refused a commit that is too large", format("Its tree has %s.", excess),
		format("Push a smaller one, narrow <code>repo.paths</code>, or raise <code>limits.%s</code>.", key)
}

var pathFlaws = map[verdict.Flaw]spool.HTML{
	verdict.Repeated:    "is repeated or out of order",
	verdict.BadName:     "has a name that no file may have",
	verdict.LongPath:    format("is past a limit: %d bytes for a name, %d for a path, %d levels", review.MaxName, review.MaxPath, review.MaxDepth),
	verdict.BadMode:     "is neither a file, a directory, a symlink nor a submodule",
	verdict.BadTarget:   "is a symlink whose target is empty or too long",
	verdict.NulInTarget: "is a symlink with a NUL in its target",
	verdict.Pointer:     "is an LFS pointer, and pullgate does not fetch the file that it stands for",
	verdict.Submodule:   "is a submodule, and pullgate does not fetch its files",
	verdict.LinkOut:     "is a symlink that leads out of the tree or to nothing in it, and refuse_symlinks is set",
}

// Mark says why a commit is not asked about, after its name.
func Mark(kind verdict.Kind) string {
	return map[verdict.Kind]string{
		verdict.Skipped:     "was skipped",
		verdict.Expired:     "was not answered before its question expired",
		verdict.NotForward:  "was refused, as it is not a descendant of the applied commit",
		verdict.BadTree:     "was refused for its size or for one of its files",
		verdict.Empty:       "has no file for this host",
		verdict.Unsigned:    "has no good signature",
		verdict.CheckFailed: "failed its check",
		verdict.Unfinished:  "has a check that did not finish",
		verdict.Failed:      "failed to apply",
		verdict.Held:        "failed to apply, and is not tried again",
		verdict.CutOff:      "was cut off while it was applied",
		verdict.Reverted:    "was reverted",
		verdict.Stopped:     "was rolled out, and the rollout stopped",
		verdict.Left:        "was undone by a rollback",
		verdict.TagMoved:    "was moved on the server",
		verdict.NoCommit:    "leads to no commit",
		verdict.Unchanged:   "changes no file of this host",
		verdict.Alike:       "has the same files for this host as a commit that was skipped or undone",
	}[kind]
}
