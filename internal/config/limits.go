package config

import "time"

func (c *Instance) limitsSection() section {
	r, recipe := &c.Rules, &c.Rules.Recipe
	return section{keys: []key{
		{"limits.questions_per_day", ceiling, number(&r.QuestionsPerDay, 10, 1, 10_000),
			"The most questions in 24 hours. On a member it counts orders, and has no default."},
		{"limits.approval_ttl", ceiling, duration(&r.ApprovalTTL, 12*time.Hour, instant, 7*day), "How long a question can be answered."},
		{"limits.keep_within", ceiling, duration(&recipe.KeepWithin, 0, 0, day).offAtZero(), "Revert a good apply unless the owner keeps it within this time. 0: off."},
		{"limits.alert_after", ceiling, duration(&r.AlertAfter, time.Hour, instant, 30*day), "How long a fault lasts before it is reported."},
		{"limits.max_failed_tries", ceiling, number(&r.MaxFailedTries, 1, 1, 100), "How often a commit may fail and be rolled back before it is no longer asked."},
		{"limits.max_files", ceiling, number(&r.MaxFiles, 100_000, 1, 10_000_000), "The most files and directories in a tree."},
		{"limits.max_tree_bytes", ceiling, size(&r.MaxTreeBytes, 1<<30, 1, 1<<40), "The most bytes in a tree (1 GiB; up to 1 TiB)."},
		{"limits.max_fetch_bytes", ceiling, size(&c.MaxFetchBytes, 2<<30, 1, 1<<40), "The most bytes in one fetch (2 GiB; up to 1 TiB)."},
		{"limits.max_store_bytes", ceiling, size(&c.MaxStoreBytes, 0, 0, 1<<42).offAtZero(), "The most bytes in the store. 0: four times max_fetch_bytes, and at least 8 GiB."},
		{"limits.fetch_timeout", ceiling, duration(&c.FetchTimeout, 10*time.Minute, instant, day), "The time for a fetch, from connecting to indexing."},
		{"limits.allow_older", ceiling, flag(&r.AllowOlder, false), "Ask about a commit that does not descend from the applied commit."},
		{"limits.refuse_symlinks", floor, flag(&r.RefuseSymlinks, false), "Refuse a commit with a symlink out of the tree, rather than warn."},
		{"limits.refuse_incomplete", floor, flag(&r.RefuseIncomplete, false), "Refuse a commit with a submodule or an LFS pointer, rather than warn. `init` sets it."},
		{"limits.allow_lfs_pointers", ceiling, flag(&r.AllowPointers, false), "Let a sync write an LFS pointer, with a warning, rather than refuse the commit."},
	}}
}
