package setup

func (o *Options) syncEntries() draft {
	return draft{
		{key: "sync.to", to: &o.syncTo, example: `"/srv/stack"`, note: "is brought to the commit after the tap",
			flag: "sync-to", usage: "bring `DIR` to the commit after a tap"},
		{key: "sync.from", to: new(string), example: `"hosts/{host}"`, note: "the part of the repo that goes there",
			flag: "sync-from", usage: "take only `PATH` of the repo there"},
		{key: "sync.owner", to: new(string), example: `"root:www-data"`,
			flag: "sync-owner", usage: "give the synced files to `USER[:GROUP]`"},
		{key: "sync.mode", to: new(string), example: `"0640"`,
			flag: "sync-mode", usage: "give the synced files the `MODE`, such as 0640"},
	}
}
