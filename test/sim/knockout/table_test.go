package knockout

import "slices"

var table = slices.Concat(writeOrder, sixRules, configuredLimits, fixedLimits)

func sim(name string) test     { return test{"test/sim", name} }
func in(pkg, name string) test { return test{"internal/" + pkg, name} }
func hostile(name string) test {
	return in("gitstore", "TestAHostileServerLeavesNoTraceAndTheNextFetchWorks/"+name)
}

var (
	schedules = sim("TestSeededSchedulesKeepEveryInvariant")
	badTrees  = in("gate", "TestABadTreeIsRefusedBeforeAnythingIsWritten")
)

// The rules of the design's "Write order". The seeded schedules must notice
// each without a story that was written for it.
var writeOrder = []knockout{
	{"one commit point: messages go before the state", "gate/process.go",
		"serial := p.st.Serial", "serial := p.st.Serial; _ = p.send()", schedules},
	{"one commit point: a crash drops what is owed", "gate/process.go",
		"st.Instance = p.Name", "st.Instance, st.Pending = p.Name, nil", schedules},
	{"one commit point: no repair at a start", "gate/process.go",
		"p.flush() return nil } func (p *process) configure", "return nil\n}\nfunc (p *process) configure", schedules},
	{"record then unlink", "gate/apply.go",
		"waiting := p.st.Approved", "waiting := p.st.Approved; _ = p.Spool.Remove(file)", schedules},
	{"tied to what it showed: an apply", "gate/progress.go",
		`st.voidAll("an apply has started since", now)`, "st.supersede(now)", schedules},
	{"tied to what it showed: the config", "gate/state.go",
		`st.voidAll("the config changed", now)`, "", schedules},
	{"tied to what it showed: the branch", "gate/run.go",
		"return !q.Return && slices.Contains(gone, q.SHA)", "return false", schedules},
	{"faults mark nothing: a check that cannot start", "gate/judge.go",
		"case NotStarted:", "case NotStarted: return v; case Interrupted:", schedules},
	{"faults mark nothing: a failed sync", "gate/progress.go",
		"if f.fault != nil {", "if false {", schedules},
	{"faults mark nothing: a question that was never sent", "gate/questions.go",
		`st.void(&q, "it did not reach the chat in time", now)`, "st.expired(&q, now)", schedules},
	{"counters give order: messages", "gate/reports.go",
		"st.LastSeq = st.LastSeq.Next(now)", "st.LastSeq = max(Seq(now.UnixNano()), (st.LastSeq+1)*Seq(min(1, len(st.Pending))))", schedules},
	{"counters give order: questions", "gate/questions.go",
		"max(id+1, QuestionID(max(now.UnixMilli(), 0)))", "QuestionID(now.UnixMilli())", schedules},
}

// The design's "Six rules". The first is kept by code that does not exist, so
// its knock-out adds that.
var sixRules = []knockout{
	{"rule 1: the repo sets the mode", "gate/run.go",
		"if err := p.check(c); err != nil {", `if c.tree.find("web.toml") != nil { r.Mode = ModeAuto }; if err := p.check(c); err != nil {`,
		sim("TestACommitCannotChangeTheGate")},
	{"rule 2: the tip is applied", "gate/apply.go",
		"st, a := p.st, p.st.Approved", "st, a := p.st, p.st.Approved; a.SHA = st.Tip", sim("TestApplyAppliesTheCommitThatWasShown")},
	{"rule 3: no tap is needed", "gate/questions.go", "if mode != ModeAuto {", "if false {", sim("TestNothingRunsAsRootBeforeTheTap")},
	{"rule 3: summary is not confined", "gate/runner.go",
		"r == RoleCheck || r == RoleSummary", "r == RoleCheck", sim("TestNothingRunsAsRootBeforeTheTap")},
	{"rule 3: a check keeps its user", "sandbox/confined.go",
		"as, err := credential(r.User)", "as, err := credential(r.User); as = nil", in("sandbox", "TestACheckRunsAsItsUserWithNoOtherGroup")},
	{"rule 4: others may read the token", "tg/token.go",
		"read, credentials := safefs.ReadSecret,", "read, credentials := safefs.ReadFile,", in("tg", "TestATokenThatOthersCanReadOrSwapIsRefused")},
	{"rule 4: a tap may carry more", "gate/spool.go", "dec.DisallowUnknownFields()", "", sim("TestRootTakesOnlyACodeThatItGaveOut")},
	{"rule 4: any word is served", "gate/requests.go",
		"!slices.Contains(rules.Words, req.Command)", "slices.Contains(rules.Words, \"\")", sim("TestAskAgainAndRollbackAreOffUnlessListed")},
	{"rule 4: anyone may tap", "tg/poll.go", "u.Tap.From.ID == l.set.Owner &&", "", sim("TestOnlyTheOwnersTapOnTheMessageAsSentCounts")},
	{"rule 4: an edited message counts", "tg/taps.go",
		`why := o.doubt(&tap.Message); why != ""`, `why := ""; false`, sim("TestOnlyTheOwnersTapOnTheMessageAsSentCounts")},
	{"rule 5: any code counts", "gate/questions.go", "return q.Code.Equal(a.Code)", "return true", sim("TestRootTakesOnlyACodeThatItGaveOut")},
	{"rule 5: a late tap counts", "gate/questions.go",
		"return !now.Before(q.Asked) && now.Before(q.Expires)", "return true", sim("TestAnApprovalCountsOnlyInTime")},
	{"rule 5: any direction", "gate/judge.go", "if descends || p.rules.AllowOlder {", "if true {", sim("TestTheHostMovesForwardOnly")},
	{"rule 6: any owner", "safefs/check.go",
		"return uid == 0 || int(uid) == os.Geteuid()", "return true", in("safefs", "TestWhatAnotherUserOwnsIsRefusedAtAnyLevel")},
	{"rule 6: any mode", "safefs/check.go", "info.Mode()&0o022 != 0", "false", in("config", "TestGateFilesMustBeRoots")},
	{"rule 6: any directory above", "safefs/check.go",
		"!sticky || !Trusted(stat(info).Uid)", "sticky && false", in("host", "TestADirectoryThatOthersCanWriteStopsTheInstance")},
	{"rule 6: any store", "gitstore/store.go",
		"safefs.CheckTree(dir)", "safefs.CheckDir(dir)", in("gitstore", "TestOpenRefusesAStoreThatOthersCanChange")},
	{"rule 6: any program", "sandbox/run.go",
		"safefs.CheckProgram(c.Argv[0]); err != nil", "safefs.CheckProgram(c.Argv[0]); false", in("sandbox", "TestAProgramThatCannotStartIsAFaultThatSaysWhy")},
}

// The keys of [limits], and the commands' timeouts. Rule 5 has allow_older.
var configuredLimits = []knockout{
	{"questions_per_day", "gate/questions.go", "len(asks) < r.QuestionsPerDay", "true", sim("TestTheDailyLimitHoldsInBothModes")},
	{"approval_ttl", "gate/questions.go", "Expires: now.Add(ttl)", "Expires: now.Add(ttl + 1000*day)", sim("TestAnUnansweredQuestionExpires")},
	{"keep_within", "gate/apply.go", "p.st.lapse(p.now())", "", sim("TestOnlyKeepCancelsTheDeadline")},
	{"alert_after", "gate/faults.go", "&& now.Sub(f.Since) >= st.AlertAfter", "", sim("TestAFaultThatLastsIsToldThenDailyThenOnRecovery")},
	{"max_failed_tries", "gate/marks.go", "m.Tries >= r.MaxFailedTries", "false", sim("TestAFailedCommitGetsItsTriesAndNoMore")},
	{"max_files", "gate/tree.go", "w.files > w.limits.files", "false", sim("TestATreePastALimitIsRefused")},
	{"max_tree_bytes", "gate/tree.go", "e.Size > w.limits.bytes-w.bytes", "false", sim("TestATreePastALimitIsRefused")},
	{"refuse_symlinks", "gate/tree.go", "w.limits.refuseSymlinks && e.escapes()", "false", in("gate", "TestRefuseSymlinksRefusesEveryLinkThatMayLeave")},
	{"max_fetch_bytes", "gitstore/remote.go", "c.left < 0", "false", in("gitstore", "TestTheByteLimitIsExact")},
	{"max_fetch_bytes, on its way", "host/load.go", "MaxBytes: cfg.MaxFetchBytes,", "", in("host", "TestTheConfigsLimitsReachTheFetch")},
	{"fetch_timeout", "gitstore/remote.go",
		"cmp.Or(r.Timeout, defaultTimeout)", "defaultTimeout", in("gitstore", "TestTheTimeoutCoversEveryTransportAndTheIndexing")},
	{"fetch_timeout, on its way", "host/load.go", "Timeout: cfg.FetchTimeout,", "", in("host", "TestTheConfigsLimitsReachTheFetch")},
	{"apply_timeout", "sandbox/run.go", "time.AfterFunc(c.Timeout,", "time.AfterFunc(time.Hour,", in("sandbox", "TestTheTimeoutKillsTheWholeGroup")},
	{"check_timeout", "sandbox/confined.go",
		"context.WithTimeout(ctx, c.Timeout)", "context.WithCancel(ctx)", in("sandbox", "TestTheTimeoutKillsTheWholeGroup")},
}

var fixedLimits = []knockout{
	{"tree: a name", "gate/tree.go", "len(name) > maxName", "false", badTrees},
	{"tree: a path", "gate/tree.go", "len(p) > maxPath", "false", badTrees},
	{"tree: levels", "gate/tree.go", "depth >= maxDepth", "false", badTrees},
	{"tree: a link's target", "gate/tree.go", "e.Size > maxPath", "false", badTrees},
	{"tree: bytes of paths", "gate/tree.go", "w.names < 0", "false", sim("TestATreeOfTooManyLongPathsIsRefused")},
	{"tree: entries out of scope", "gate/tree.go", "w.visits < 0", "false", sim("TestATreeWithMillionsOfEntriesOutsideTheScopeIsRefused")},
	{"tree: work on watched links", "gate/changes.go",
		"maxWatchSteps = 200_000", "maxWatchSteps = 1 << 30", sim("TestWhenWatchedLinksAreTooMuchWorkEveryPathIsWatched")},

	{"state: tries of a check", "gate/run.go", "tries < checkTries", "true", sim("TestACheckThatDoesNotFinishGetsThreeTries")},
	{"state: marks", "gate/marks.go", "len(st.Marks) >= maxMarks", "false", sim("TestAFloodOfBadCommitsIsBounded")},
	{"state: notices of refusals", "gate/marks.go", "len(st.Verdicts) >= maxVerdicts", "false", sim("TestAFloodOfBadCommitsIsBounded")},
	{"state: questions", "gate/questions.go",
		"max(0, len(st.Questions)-maxQuestions)", "0", sim("TestQuestionsAndUnsentMessagesAreBoundedAndTheNewestSurvives")},
	{"state: unsent messages", "gate/reports.go",
		"len(st.Pending) >= maxPending", "false", sim("TestQuestionsAndUnsentMessagesAreBoundedAndTheNewestSurvives")},
	{"state: dirty commits", "gate/state.go", "len(st.Dirty) > maxDirty", "false", sim("TestPastSixteenFailedCommitsEveryFileCountsAsChanged")},
	{"state: past commits", "gate/progress.go", "max(0, len(st.Past)-maxPast)", "0", sim("TestARollbackGoesOnlyToOneOfTheLastTenCommits")},
	{"state: edited paths", "gate/drift.go",
		"min(len(paths), maxDriftPaths)", "len(paths)", sim("TestAnEditBeyondThoseThatAQuestionKeepsIsStillNoticed")},
	{"history", "host/history.go", "size >= maxHistoryBytes", "false", in("host", "TestHistoryIsBoundedAndSurvivesACutRotation")},
	{"copies of edits", "filesync/saves.go", "max(0, len(spare)-maxSets)", "0", in("filesync", "TestPruneKeepsTheNewestAndWhatARollbackNeeds")},

	{"spool: the outbox", "gate/process.go", "&& room > 0", "", sim("TestAFullOutboxTakesNoMoreAndLosesNothingOwed")},
	{"spool: a message", "tg/disk.go", "spool.MaxMessageBytes", "1<<30", in("tg", "TestTheRealOutboxSurvivesWhateverLiesInIt")},
	{"spool: a tap", "host/spool.go", "spool.MaxApprovalBytes", "1<<30", in("host", "TestAFileOfTheListenersIsReadOnlyUpToItsLimit")},
	{"spool: chat commands", "gate/requests.go", "const maxServed = 10", "const maxServed = 1 << 30", sim("TestChatCommandsAreRateLimitedAndCarryOnlyAWord")},

	{"a question's length", "gate/question.go", "room := maxMessage -", "room := 1<<20 -", in("gate", "TestNoListPushesOutAnother")},
	{"a diff's size", "gate/patch.go", "maxPatchBytes = 1 << 20", "maxPatchBytes = 1 << 30", in("gate", "TestWhatIsLeftOutOfADiffIsSaid")},
	{"a command's output", "sandbox/output.go", "max(0, len(o.kept)-command.MaxOutput)", "0", in("sandbox", "TestOutputIsBounded")},
	{"a trusted file's size", "safefs/check.go", "int64(len(data)) > limit", "false", in("safefs", "TestReadsHaveALimitAndSecretsAMode")},
	{"listener: a reply", "tg/client.go", "len(data) > maxReplyBytes", "false", in("tg", "TestAnEndlessReplyIsCutOff")},
	{"listener: backoff", "tg/poll.go", "maxBackoff = 30 * time.Second", "maxBackoff = time.Hour", in("tg", "TestPollingBacksOffToThirtySecondsAtMost")},
	{"listener: its state", "tg/state.go", "len(in.Questions) >= maxQuestions", "false", in("tg", "TestTheStateIsBounded")},

	{"fetch: objects", "gitstore/index.go", "count > maxObjects", "false", hostile("declares_four_billion_objects")},
	{"fetch: inflated bytes", "gitstore/limits.go", "maxInflated = 32 << 30", "maxInflated = 1 << 62", hostile("declares_a_petabyte")},
	{"fetch: a commit", "gitstore/index.go", "k == kindCommit && size > maxInMemory", "false", hostile("declares_a_huge_commit")},
	{"fetch: a chain of deltas", "gitstore/limits.go", "maxDeltaDepth = 4095", "maxDeltaDepth = 1 << 20", hostile("chain_of_5000_deltas")},
}
