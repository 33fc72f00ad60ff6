package knockout

func table() []knockout {
	return []knockout{
		// What makes root apply a commit.
		{"Code.Equal", saysYes, "TestRootTakesOnlyACodeThatItGaveOut"},
		{"wasGiven", doesNothing, "TestNoWrongApprovalInTheStateIsApplied"},
		{"wasShown", doesNothing, "TestNoWrongApprovalInTheStateIsApplied"},
		{"inHours", doesNothing, "TestNoWrongApprovalInTheStateIsApplied"},
		{"wasOrdered", doesNothing, "TestAMemberAppliesNoWrongOrderFromItsState"},
		{"Tx.MayOrder", doesNothing, "TestAFrozenLeadOrdersNoHostAgainAndNoNewOne"},
		{"State.remember", doesNothing, "TestAMissedKeepMakesAutoModeAsk"},
		{"Offer.Live", saysYes, "TestAnApprovalCountsOnlyInTime"},
		{"Tx.WithdrawAll", doesNothing, "TestAnApplyVoidsEveryOlderQuestion"},
		{"Progress.NeedsKeep", doesNothing, "TestOnlyKeepCancelsTheDeadline"},
		{"Driver.NextAsk", doesNothing, "TestTheDailyLimitHoldsInBothModes"},
		{"Mark.Blocks", doesNothing, "TestAFailedCommitGetsItsTriesAndNoMore"},
		{"Role.Confined", doesNothing, "TestNothingRunsAsRootBeforeTheTap"},
		{"offer.doubt", doesNothing, "TestOnlyTheOwnersTapOnTheMessageAsSentCounts"},

		// What makes a member apply one.
		{"Order.Live", doesNothing, "TestABadOrderMovesNothingAndNamesItsCause"},
		{"Member.Conclude", doesNothing, "TestAFailureWhileCatchingUpIsToldOnceAndRepeatedOnlyOnRequest"},
		{"Target.Uncovered", doesNothing, "TestAMemberRefusesAChangeThatTheLeadsScopeHid"},
		{"Lead.remembers", saysYes, "TestARestoredLeadOrdersNothingUntilItIsResumed"},

		// Whom root trusts.
		{"safefs:Trusted", saysYes, "TestWhatAnotherUserOwnsIsRefusedAtAnyLevel"},
		{"safefs:CheckTree", doesNothing, "TestOpenRefusesAStoreThatOthersCanChange"},
		{"safefs:CheckProgram", doesNothing, "TestAProgramThatCannotStartIsAFaultThatSaysWhy"},
		{"sandbox:credential", doesNothing, "TestACheckRunsAsItsUserWithNoOtherGroup"},

		// The main fixed limits.
		{"maxNoes", isRaised, "TestPastSixtyFourNoesEverythingAsksOnce"},
		{"maxMarks", isRaised, "TestAFloodOfBadCommitsIsBounded"},
		{"gate:maxQuestions", isRaised, "TestQuestionsAndUnsentMessagesAreBoundedAndTheNewestSurvives"},
		{"maxPending", isRaised, "TestQuestionsAndUnsentMessagesAreBoundedAndTheNewestSurvives"},
		{"maxDirty", isRaised, "TestPastSixteenFailedCommitsEveryFileCountsAsChanged"},
		{"MaxOutbox", isRaised, "TestAFullOutboxTakesNoMoreAndLosesNothingOwed"},
		{"maxServed", isRaised, "TestChatCommandsAreRateLimitedAndCarryOnlyAWord"},
		{"maxMessage", isRaised, "TestNoListPushesOutAnother"},
		{"tg:maxBackoff", isRaised, "TestPollingBacksOffToThirtySecondsAtMost"},
	}
}
